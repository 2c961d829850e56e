import type { Event, EventOf } from '../journal/events.ts';
import type { Step } from '../journal/schemas.ts';
import { getStepKey } from '../scheduler/step-key.ts';
import type { State } from '../state.ts';
import { applyBranchReconciled, applyFilterResult, applyWorkRecovered } from './branch.ts';
import { applyMerged, applyPlanned, endLeg, interruptLeg, startLeg } from './briefs.ts';
import { applyAnswer } from './commands.ts';
import { applyConfirmed, applySynced } from './confirmation.ts';
import { applyReverted } from './extra-rounds.ts';
import { applyChecked, applyKickoff, applyReview, applyRulings, openRound } from './gate.ts';
import { requestStop } from './status.ts';
import { dismissFollowUp } from './task.ts';
import { applyTestIntegrity, scheduleTestIntegrity } from './test-integrity.ts';

type ResultEvent = Extract<Event, { step: string }>;

/** Every job runs these steps, so they do not count as progress. */
const isPreparation = ({ kind }: Step): boolean => kind === 'recover' || kind === 'setup';

export function startStep(state: State, { step, at }: EventOf<'step-started'>): void {
  state.stepsStarted[step.kind] = (state.stepsStarted[step.kind] ?? 0) + 1;
  state.running.push({ step, startedAt: at });
  if (state.job && !isPreparation(step)) state.job.begunAt ??= at;
  if (step.kind === 'leg') startLeg(state, step, at);
  if (step.kind === 'review') openRound(state, step);
}

export function endStep(state: State, event: ResultEvent): void {
  const running = state.running.find(({ step }) => step.id === event.step);
  if (!running) return;
  const { step } = running;
  state.running = state.running.filter((other) => other !== running);

  const error = getStepError(event);
  const key = getStepKey(step);
  const job = state.jobs.at(-1);
  // The wait for CI has its own timeout and may span several short jobs, so it counts as progress.
  if (job && step.kind === 'ci' && event.type === 'step-aborted') job.madeProgress = true;
  if (error !== undefined) state.failures[key] = { count: (state.failures[key]?.count ?? 0) + 1, error };
  else if (event.type !== 'step-aborted') {
    delete state.failures[key];
    const hadNoTurns = event.type === 'leg-ended' && event.turns === 0;
    if (job && !isPreparation(step) && !hadNoTurns) job.madeProgress = true;
  }
  const willRepeat = event.type === 'step-aborted' || (event.type === 'leg-ended' && event.ending === 'outage');
  if (!willRepeat)
    state.outages = Object.fromEntries(Object.entries(state.outages).filter(([, { stepKey }]) => stepKey !== key));
  applyResult(state, running, event);
}

/** Returns the error if `event` is a step failure. A crashed leg that changed files is not one: the next leg continues its work. */
function getStepError(event: ResultEvent): string | undefined {
  if (event.type === 'step-failed') return event.error;
  const hasCrashed = event.type === 'leg-ended' && (event.ending === 'crashed' || event.ending === 'silent');
  return hasCrashed && event.diff.files === 0 ? (event.detail ?? event.ending) : undefined;
}

function applyResult(state: State, { step, startedAt }: State['running'][number], event: ResultEvent): void {
  const { task } = state;
  switch (event.type) {
    case 'step-aborted':
    case 'step-failed':
      if (step.kind === 'leg') interruptLeg(state, step);
      if (step.kind === 'answer' && event.type === 'step-failed') applyAnswer(state, step, event);
      if (event.type === 'step-aborted' && event.budgetExhausted) task.budgetExhausted.others = true;
      break;
    case 'work-recovered':
      applyWorkRecovered(state, event);
      break;
    case 'setup-completed':
      applySetupResult(state, event);
      break;
    case 'kicked-off':
      applyKickoff(state, event, startedAt);
      break;
    case 'follow-up-dismissed':
      dismissFollowUp(state);
      break;
    case 'planned':
      applyPlanned(state, event);
      break;
    case 'leg-ended':
      applyFilterResult(state, event);
      if (step.kind === 'leg') endLeg(state, step, event);
      break;
    case 'merged':
      if (step.kind === 'merge') applyMerged(state, step, event);
      break;
    case 'branch-reconciled':
      applyBranchReconciled(state, event);
      break;
    case 'reverted':
      applyReverted(state, event);
      break;
    case 'synced':
      applySynced(state, event);
      break;
    case 'confirmed':
      applyConfirmed(state, event);
      break;
    case 'checked':
      applyChecked(state, event);
      scheduleTestIntegrity(state, event);
      break;
    case 'test-integrity-checked':
      applyTestIntegrity(state, event);
      break;
    case 'reviewed':
      if (step.kind === 'review') applyReview(state, step, event);
      break;
    case 'ruled':
      if (step.kind === 'adjudicate') applyRulings(state, step, event);
      break;
    case 'ci-completed':
      task.verification.ci = {
        ...event.ci,
        commit: event.commit,
        shownToWorkers: task.verification.ci?.shownToWorkers ?? false,
      };
      break;
    case 'answered':
      if (step.kind === 'answer') applyAnswer(state, step, event);
  }
}

/** A `setup` failure on the start commit blocks the run. On a later commit agents may have caused it, so their prompt reports it. */
function applySetupResult(state: State, { failure }: EventOf<'setup-completed'>): void {
  if (state.job) state.job.isSetUp = true;
  if (!failure || state.head !== state.task.startCommit) return;
  const { command, exitCode, output } = failure;
  requestStop(state, {
    status: 'blocked',
    cause: 'setup',
    detail: '',
    failedSetup: { command, exitCode },
    output: output?.excerpt ?? '',
  });
}
