import { QUIET_PERIOD_MS } from '../auto-fix.ts';
import type { EventOf } from '../journal/events.ts';
import type { Stop } from '../journal/schemas.ts';
import { isCompletionRestored } from '../selectors.ts';
import type { State } from '../state.ts';

export function applyStatusEvent(
  state: State,
  event: EventOf<'stop-requested' | 'stopped' | 'parked' | 'resumed'>,
): void {
  switch (event.type) {
    case 'stop-requested':
      requestStop(state, event.stop);
      break;
    case 'stopped':
      state.status = event.stop.status;
      state.stop = { ...event.stop, at: event.at };
      if (state.autoFix) state.autoFix.activeUntil = getAutoFixDeadline(state, event.at);
      if (state.autoFix && state.status === 'complete' && !isCompletionRestored(state))
        state.autoFix.completedAt = event.at;
      state.stopping = state.parked = undefined;
      state.posts = [...withoutMemo(state), { key: getMemoKey(state), kind: 'stop' }];
      state.lastMemo = undefined;
      for (const commandRecord of state.commands)
        if (commandRecord.kind === 'stop') commandRecord.effectiveAt ??= event.at;
      break;
    case 'parked':
      state.status = 'parked';
      state.parked = { until: event.until, reason: event.reason, fresh: event.fresh };
      if (event.isAwaited) state.parked.isAwaited = true;
      break;
    case 'resumed':
      if (state.parked?.fresh) {
        state.retriedAccess = true;
        state.outages = {};
      }
      if (state.status === 'parked') setRunning(state);
  }
}

function getAutoFixDeadline(state: State, stoppedAt: number): number | undefined {
  // A run can complete while a requested stop is pending.
  if (state.status !== 'complete' || state.stopping) return undefined;
  return isCompletionRestored(state) ? state.autoFix?.activeUntil : stoppedAt + QUIET_PERIOD_MS;
}

function getMemoKey(state: State): string {
  const { lastMemo, status, events } = state;
  return status === 'complete' && lastMemo && isCompletionRestored(state) ? lastMemo.key : `stop-${events}`;
}

/** A memo describes the state at its stop, so an unposted one is obsolete once the run resumes. */
const withoutMemo = ({ posts }: State): State['posts'] => posts.filter(({ kind }) => kind !== 'stop');

export function setRunning(state: State): void {
  state.status = 'running';
  state.stop = state.parked = undefined;
  state.posts = withoutMemo(state);
}

export function requestStop(state: State, stop: Stop): void {
  if (state.stop) return;
  setRunning(state);
  // `closed` and `branch` override other causes, because nothing more can be pushed.
  if (!state.stopping || stop.cause === 'closed' || stop.cause === 'branch') state.stopping = stop;
}

/** Resumes the run at the user's request, and resets every counter that can cause a stop. */
export function resumeRun(state: State, at: number): void {
  const { task } = state;
  if (state.stop?.cause === 'withheld') task.paths.omitted.push(...task.paths.withheld.splice(0));
  if ((state.stop?.cause === 'setup' || state.stop?.cause === 'network') && state.job) state.job.isSetUp = false;
  setRunning(state);
  state.stopping = state.failingSince = undefined;
  state.failures = {};
  state.outages = {};
  state.retriedAccess = false;
  task.verification.restartCount = task.verification.conflictCount = 0;
  if (task.verification.confirmation) task.verification.confirmation.isStale = true;
  task.gate.plateauFrom = Math.max(task.gate.rounds.filter(({ verdict }) => verdict).length - 1, 0);
  for (const job of state.jobs.slice(0, state.job?.open ? -1 : undefined)) job.madeProgress = true;
  for (const commandRecord of state.commands) if (commandRecord.kind === 'stop') commandRecord.effectiveAt ??= at;
  unblockBriefs(state);
}

/** Reopens blocked briefs and resets stall counters, because any user input may unblock the workers. */
export function unblockBriefs({ task }: State): void {
  task.verification.failures = [];
  for (const brief of task.plan.briefs) {
    brief.idleLegs = 0;
    brief.mergeFailures = [];
    if (brief.status === 'blocked') brief.status = 'open';
  }
}
