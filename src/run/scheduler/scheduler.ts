import { getHoursDeadlines } from '../budget.ts';
import { getJobTimes, getLegStartDeadline, getReviewStartDeadline } from '../deadline.ts';
import type { EventInput } from '../journal/events.ts';
import type { Step, Stop } from '../journal/schemas.ts';
import { getLeadModels, selectModel } from '../model-selection.ts';
import { getMainBrief, getPhase, getRunningSteps } from '../phase.ts';
import { canPublishHead, isBranchWritable, needsReconciliation } from '../publishing.ts';
import { getAnswerDeadline, getFallback } from '../selectors.ts';
import type { State } from '../state.ts';
import { planPhaseSteps } from './phase-steps.ts';
import { type DesiredStep, getStepKey } from './step-key.ts';
import { createBudgetStop, getCompletionStop, getFailureStop } from './stop-rules.ts';

export interface Schedule {
  /** Every step that should be running. */
  steps: Step[];
  /** An event to append immediately. */
  event?: EventInput;
  /** The run cannot advance until the head is pushed to the work branch. */
  publish?: boolean;
  /** The job has no work left. */
  isJobDone?: boolean;
  replanAt?: number;
}

/** A `Schedule` whose steps have no ids yet. */
type DraftSchedule = Omit<Schedule, 'steps'> & { steps?: DesiredStep[] };

const MAIN_WORKTREE_STEPS: ReadonlyArray<Step['kind']> = [
  'recover',
  'setup',
  'kickoff',
  'merge',
  'reconcile',
  'sync',
  'checks',
  'confirm',
  'revert',
];

/** Steps that may start after `wrapUpAt`: they are short or free to abort, and would otherwise need another job. */
const WRAP_UP_EXEMPT_STEPS: ReadonlyArray<Step['kind']> = ['reconcile', 'sync', 'ci', 'confirm', 'revert'];

const usesMainWorktree = (step: DesiredStep): boolean =>
  step.kind === 'leg' ? step.worker === 0 : MAIN_WORKTREE_STEPS.includes(step.kind);

/** Returns the steps that should be running at `now`, any event to append, and when to call again. */
export function planNextSteps(state: State, now: number): Schedule {
  const { wrapUpAt, endAt } = getJobTimes(state);
  const { steps: desiredSteps = [], ...plan } =
    state.status === 'running' ? planWhileRunning(state, now) : planWhileInactive(state, now);
  const stepCounts = { ...state.stepsStarted };
  const isMainWorktreeBusy = state.running.some(({ step }) => usesMainWorktree(step));

  const getStartDeadline = ({ kind }: DesiredStep): number => {
    if (kind === 'leg') return getLegStartDeadline(state);
    if (kind === 'review') return getReviewStartDeadline(state);
    return WRAP_UP_EXEMPT_STEPS.includes(kind) ? endAt : wrapUpAt;
  };

  const steps = [...desiredSteps, ...planAnswerSteps(state, now)].flatMap((step): Step[] => {
    const running = state.running.find((entry) => getStepKey(entry.step) === getStepKey(step));
    if (running) return now < endAt ? [running.step] : [];
    if (now >= getStartDeadline(step) || (isMainWorktreeBusy && usesMainWorktree(step))) return [];
    stepCounts[step.kind] = (stepCounts[step.kind] ?? 0) + 1;
    return [{ ...step, id: `${step.kind}-${stepCounts[step.kind]}` }];
  });

  const isIdle = steps.length === 0 && state.running.length === 0 && !plan.event;
  // Waiting for an answer or a push starts no step, but must still end by the job's deadline.
  const exitAt = Math.min(
    plan.publish ? endAt : wrapUpAt,
    state.job?.deadline ?? Infinity,
    ...desiredSteps.map(getStartDeadline),
  );
  const times = [plan.replanAt ?? Infinity, wrapUpAt, endAt, exitAt].filter((time) => time > now);
  const isJobDone = isIdle && (state.status !== 'running' || now >= exitAt);
  return { ...plan, steps, isJobDone, replanAt: Math.min(...times) };
}

/** Plans an `answer` step for the oldest unanswered question, in any status. */
function planAnswerSteps(state: State, now: number): DesiredStep[] {
  const [command] = state.unanswered;
  if (command === undefined || (state.status === 'running' && !state.job?.isRecovered)) return [];
  const models = getLeadModels(state);
  const selection = selectModel(state, now, models);
  return [{ kind: 'answer', command, model: 'model' in selection ? selection.model : (models[0] ?? 'default') }];
}

function planWhileInactive({ parked }: State, now: number): DraftSchedule {
  if (!parked) return {};
  return now >= parked.until ? { event: { type: 'resumed' } } : { replanAt: parked.until };
}

function planWhileRunning(state: State, now: number): DraftSchedule {
  const failureStop = getFailureStop(state);
  if (failureStop) return planStop(state, state.stopping ?? failureStop, false);
  if (!state.job?.isRecovered) return { steps: [{ kind: 'recover' }] };

  const hasMainLeg = getRunningSteps(state, 'leg').some(usesMainWorktree);
  if (
    isBranchWritable(state) &&
    needsReconciliation(state) &&
    !hasMainLeg &&
    !getMainBrief(state)?.position?.conflict
  ) {
    return { steps: [...getRunningSteps(state, 'leg', 'merge', 'kickoff', 'plan', 'setup'), { kind: 'reconcile' }] };
  }

  if (isBranchWritable(state) && getPhase(state) === 'done') {
    // An unanswered question may still be classified as a change request.
    if (state.unanswered.length > 0 && !state.stopping) return {};
    const stop = getCompletionStop(state);
    return planStop(state, stop.status === 'complete' ? stop : (state.stopping ?? stop), true);
  }
  if (state.stopping) return planStop(state, state.stopping, true);

  const { endAt } = getHoursDeadlines(state, now, 'reviewer');
  if (now >= endAt && !isFinishing(state)) {
    return state.running.length > 0 ? {} : planStopOrRevert(state, createBudgetStop(state, 'hours'));
  }
  const answerDeadline = getAnswerDeadline(state);
  if (answerDeadline !== undefined) {
    return now >= answerDeadline
      ? { event: { type: 'defaults-taken' } }
      : { replanAt: Math.min(answerDeadline, endAt) };
  }

  const phasePlan = planPhaseSteps(state, now);
  const replanAt = Math.min(
    ...[endAt, getHoursDeadlines(state, now, 'worker').endAt, phasePlan.retryAt ?? Infinity].filter(
      (time) => time > now,
    ),
  );
  if (phasePlan.steps.length > 0) {
    const needsSetup =
      !state.job.isSetUp && phasePlan.steps.some(({ kind }) => !['ci', 'sync', 'confirm'].includes(kind));
    return { steps: needsSetup ? [{ kind: 'setup' }] : phasePlan.steps, replanAt };
  }
  if (!phasePlan.blockedBy) return { publish: canPublishHead(state), replanAt };
  if ('status' in phasePlan.blockedBy) return planStopOrRevert(state, phasePlan.blockedBy);
  return state.running.length > 0 ? { replanAt } : { event: phasePlan.blockedBy };
}

/** Whether the work has passed the gate and costs only runner time, so that stopping would discard a finished run. */
function isFinishing(state: State): boolean {
  const phase = getPhase(state);
  const isReverted = state.task.gate.extraRounds.revertCommit === state.head;
  return (
    ['ci', 'confirm', 'revert'].includes(phase) || (isReverted && ['sync', 'checks', 'test-integrity'].includes(phase))
  );
}

/** A run that cannot finish an extra round goes back to the tree that passed, instead of stopping. */
function planStopOrRevert(state: State, stop: Stop): DraftSchedule {
  const schedule = planStop(state, stop, true);
  return schedule.event && getFallback(state) ? { event: { type: 'extra-rounds-ended', passed: false } } : schedule;
}

/** Lets legs wrap up and aborts other steps, then emits `stopped`; with `afterPublishing`, only once the head is pushed. */
function planStop(state: State, stop: Stop, afterPublishing: boolean): DraftSchedule {
  if (state.running.some(({ step }) => step.kind !== 'answer')) {
    return { steps: state.stopping ? getRunningSteps(state, 'leg') : [] };
  }
  if (afterPublishing && canPublishHead(state)) return { publish: true };
  return { event: { type: 'stopped', stop } };
}
