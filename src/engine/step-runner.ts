import type { Event, EventInput } from '../run/journal/events.ts';
import type { Step } from '../run/journal/schemas.ts';
import { createStoredText } from '../run/limits.ts';
import { truncateEnd } from '../text/truncate.ts';
import { describeStepEnd } from '../views/step-end.ts';
import { formatTranscriptEntry, type TranscriptEntry } from '../views/transcript.ts';
import { createBudgetTracker } from './budget-tracker.ts';
import type { Journal } from './journal.ts';
import { createDenialReporter } from './network.ts';
import type { Activity, Ports } from './ports.ts';
import type { StepContext, StepResult } from './step-context.ts';
import { runAdjudicateStep } from './steps/adjudicate.ts';
import { runAnswerStep } from './steps/answer.ts';
import { runMergeStep, runReconcileStep, runRecoverStep, runSyncStep } from './steps/branch.ts';
import { runChecksStep, runCiStep } from './steps/checks.ts';
import { runConfirmStep } from './steps/confirm.ts';
import { runKickoffStep, runPlanStep } from './steps/kickoff.ts';
import { runLegStep } from './steps/leg.ts';
import { runRevertStep } from './steps/revert.ts';
import { runReviewStep } from './steps/review.ts';
import { runSetupStep } from './steps/setup.ts';
import { runTestIntegrityStep } from './steps/test-integrity.ts';

const STEP_HANDLERS: {
  [Kind in Step['kind']]: (context: StepContext<Extract<Step, { kind: Kind }>>) => Promise<StepResult>;
} = {
  recover: runRecoverStep,
  setup: runSetupStep,
  kickoff: runKickoffStep,
  plan: runPlanStep,
  leg: runLegStep,
  merge: runMergeStep,
  reconcile: runReconcileStep,
  sync: runSyncStep,
  checks: runChecksStep,
  'test-integrity': runTestIntegrityStep,
  review: runReviewStep,
  adjudicate: runAdjudicateStep,
  ci: runCiStep,
  confirm: runConfirmStep,
  revert: runRevertStep,
  answer: runAnswerStep,
};

interface RunningStep {
  abortController: AbortController;
  listeners: Array<() => void>;
  done: Promise<void>;
}

export interface StepRunner {
  /** Starts each of `steps` that is not running, and aborts running steps that are not in `steps`. */
  reconcile(steps: Step[]): void;
  /** Notifies the running steps' listeners and the host's display of the current state. */
  refresh(): void;
  waitUntilIdle(): Promise<void>;
}

export function createStepRunner(ports: Ports, journal: Journal): StepRunner {
  const { host } = ports;
  const { state } = journal;
  const budgetTracker = createBudgetTracker(state);
  const running = new Map<string, RunningStep>();
  let activity: Activity = {};

  function recordTranscript(step: Step, kind: TranscriptEntry['kind'], text: string): void {
    if (!text.trim()) return;
    host.appendTranscript?.(
      formatTranscriptEntry({ at: ports.clock.now(), step, kind, text }, (raw) => host.redact(raw)),
    );
  }

  function logStepBoundary(step: Step, kind: 'begin' | 'end', text: string): void {
    host.log({ step, kind, text });
    recordTranscript(step, kind, text);
  }

  function createStepContext(step: Step, { abortController, listeners }: Omit<RunningStep, 'done'>): StepContext {
    let storedTextCount = 0;
    return {
      ...ports,
      step,
      state,
      budgetTracker,
      networkObserver: createDenialReporter((event) => journal.append(event)),
      signal: abortController.signal,
      instructions: host.instructions,
      commitInstructions: host.commitInstructions,
      report: (event) => journal.append(event),
      watch: (listener) => listeners.push(listener),
      read: async ({ file }) => (await host.texts.read(file)).toString(),
      setActivity(text) {
        activity = { ...activity, [step.id]: truncateEnd(host.redact(text), 200) };
        host.show(state, activity);
      },
      log: (text) => host.log({ step, kind: 'detail', text: truncateEnd(host.redact(text), 4000) }),
      recordTranscript: (kind, text) => recordTranscript(step, kind, text),
      storeText(directory, extension, text) {
        storedTextCount += 1;
        const file = `${directory}/${step.id}-${storedTextCount}.${extension}`;
        const redactedText = host.redact(text);
        host.texts.write(file, redactedText);
        return createStoredText(file, redactedText);
      },
    };
  }

  async function runStep(step: Step, context: StepContext): Promise<void> {
    const handler = STEP_HANDLERS[step.kind] as (context: StepContext) => Promise<StepResult>;
    const endStep = (result: StepResult): Event => {
      running.delete(step.id);
      const { [step.id]: _ended, ...remainingActivity } = activity;
      activity = remainingActivity;
      return journal.append({ ...result, step: step.id } as EventInput);
    };
    let event: Event;
    try {
      // A result that fails journal validation fails the step, not the job.
      event = endStep(await handler(context));
    } catch (thrown) {
      const error = truncateEnd(host.redact(thrown instanceof Error ? thrown.message : String(thrown)), 1500);
      event = endStep(context.signal.aborted ? { type: 'step-aborted' } : { type: 'step-failed', error });
    }
    logStepBoundary(step, 'end', describeStepEnd(state, event));
  }

  return {
    reconcile(steps) {
      for (const [id, { abortController }] of running)
        if (!steps.some((step) => step.id === id)) abortController.abort();
      for (const step of steps.filter(({ id }) => !running.has(id))) {
        journal.append({ type: 'step-started', step });
        logStepBoundary(step, 'begin', 'model' in step ? step.model : '');
        const controls = { abortController: new AbortController(), listeners: [] };
        running.set(step.id, { ...controls, done: runStep(step, createStepContext(step, controls)) });
      }
    },
    refresh() {
      for (const { listeners } of running.values()) for (const listener of listeners) listener();
      host.show(state, activity);
    },
    async waitUntilIdle() {
      await Promise.all([...running.values()].map(({ done }) => done));
    },
  };
}
