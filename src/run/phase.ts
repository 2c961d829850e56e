import type { Round } from '../gate/review.ts';
import { isPassingRound, isPassingVerdict } from '../gate/scores.ts';
import { listUnruledChanges } from '../gate/test-integrity/rulings.ts';
import { MAX_WORKERS_BY_MODE } from '../settings/run-settings.ts';
import type { Step, StepOf } from './journal/schemas.ts';
import { getFallback, hasNoChanges, isFailed, isGated, listDisputedDefects, needsProposal } from './selectors.ts';
import type { Brief, State } from './state.ts';
import { getTestChanges, getUnaskedTestChanges } from './test-integrity.ts';

export const MAX_LEGS_PER_ROUND = 5;
export const MAX_IDLE_LEGS = 3;

/** `rework`: verification failed, so the work returns to the workers. `stalled`: no brief can proceed. */
type Phase =
  | 'kickoff'
  | 'plan'
  | 'work'
  | 'stalled'
  | 'sync'
  | 'checks'
  | 'test-integrity'
  | 'gate'
  | 'ci'
  | 'confirm'
  | 'rework'
  | 'revert'
  | 'done';

export const areAllBriefsDone = ({ task }: State): boolean => task.plan.briefs.every(({ status }) => status === 'done');

export function getRunningSteps<Kind extends Step['kind']>(state: State, ...kinds: Kind[]): Array<StepOf<Kind>> {
  const steps = state.running.map(({ step }) => step);
  return steps.filter((step): step is StepOf<Kind> => kinds.some((kind) => kind === step.kind));
}

/** Returns the unfinished brief assigned to the main worktree, if any. */
export function getMainBrief({ task }: State): Brief | undefined {
  return task.plan.briefs.find(({ worker, status }) => worker === 0 && status !== 'done');
}

export function getReadyBriefs({ task }: State): Brief[] {
  const doneIds = new Set(task.plan.briefs.filter(({ status }) => status === 'done').map(({ id }) => id));
  return task.plan.briefs.filter(
    ({ status, idleLegs, dependsOn }) =>
      status === 'open' && idleLegs < MAX_IDLE_LEGS && dependsOn.every((id) => doneIds.has(id)),
  );
}

export const canSplitTask = (state: State): boolean => isGated(state) && MAX_WORKERS_BY_MODE[state.settings.mode] > 1;

export const getMaxWorkerCount = ({ settings, job }: State): number =>
  Math.min(MAX_WORKERS_BY_MODE[settings.mode], job?.capabilities.capacity ?? 1);

/** Whether a planner divides the task into briefs, or writes a plan for approval. */
export function needsPlan(state: State): boolean {
  const { gate, plan } = state.task;
  if (needsProposal(state)) return true;
  if (!canSplitTask(state)) return false;
  return gate.kickoff?.splits === true || plan.isReplanDue;
}

/** Returns the latest round if it is valid for the current head, notes and gate settings. */
export function getCurrentRound(state: State): Round | undefined {
  const { task, settings } = state;
  const round = task.gate.rounds.at(-1);
  if (round?.commit !== state.head || round.reviews.length !== settings.gate.length || round.isOutdated)
    return undefined;
  if (areAllBriefsDone(state) && round.notes < task.guidance.notes.length) return undefined;
  // A round from before the completion claim has no rulings on the test changes.
  if (
    round.reviews.some((review) => review && listUnruledChanges(getTestChanges(state), review.testRulings).length > 0)
  )
    return undefined;
  // After the pass mark is lowered an incremental round may meet it, but passing requires full reviews.
  const lacksFullReview =
    round.verdict && isPassingVerdict(round.verdict, settings.passMark) && !isPassingRound(round, settings.passMark);
  return lacksFullReview ? undefined : round;
}

/** Returns the verification that the head still needs or else its result: `rework` or `passed`. */
export function getVerificationStatus(state: State): 'checks' | 'test-integrity' | 'gate' | 'rework' | 'passed' {
  const { task } = state;
  if (task.verification.checksDue || task.verification.checked?.commit !== state.head) return 'checks';
  if (task.verification.checked.results.some(isFailed)) return 'rework';
  if (areAllBriefsDone(state) && task.verification.isTestIntegrityDue) return 'test-integrity';
  if (areAllBriefsDone(state) && getUnaskedTestChanges(state).length > 0) return 'rework';
  if (!isGated(state)) return 'passed';
  if (listDisputedDefects(state).length > 0) return 'gate';
  if (task.gate.areTargetsImproving || hasNoChanges(state)) return 'rework';
  const round = getCurrentRound(state);
  if (!round?.verdict) return 'gate';
  return isPassingRound(round, state.settings.passMark) ? 'passed' : 'rework';
}

export function getPhase(state: State): Phase {
  const { task, head } = state;
  if (isGated(state) && !task.gate.charter) return 'kickoff';
  if (getFallback(state)?.isRevertDue) return 'revert';
  if (task.plan.briefs.length === 0) return 'plan';
  if (getReadyBriefs(state).length > 0 || task.plan.briefs.some(({ status }) => status === 'merging')) return 'work';

  const isClaimedComplete = areAllBriefsDone(state);
  if (!isClaimedComplete && !task.plan.briefs.some(({ status }) => status === 'paused')) return 'stalled';
  if (
    isClaimedComplete &&
    (task.guidance.handledNoteCount < task.guidance.notes.length || task.paths.fixable.length > 0)
  )
    return 'rework';
  if (isClaimedComplete && task.verification.syncedCommit !== head) return 'sync';
  const verificationStatus = getVerificationStatus(state);
  if (verificationStatus !== 'passed') return verificationStatus;
  if (!isClaimedComplete) return 'rework';

  if (task.verification.ci?.commit !== head || task.verification.ci.stale) return 'ci';
  // Failures that also occur on the base may be unrelated to the task, so they are shown to the workers only once.
  const isPreexistingFailure =
    task.verification.ci.shownToWorkers && task.verification.ci.failures.every(({ failsOnBase }) => failsOnBase);
  if (task.verification.ci.verdict === 'failed' && !isPreexistingFailure) return 'rework';

  const { confirmation } = task.verification;
  if (confirmation?.position.commit !== head || confirmation.isStale) return 'confirm';
  return confirmation.outcome === 'inconclusive' ? 'rework' : 'done';
}
