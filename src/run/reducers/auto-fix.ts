import { QUIET_PERIOD_MS } from '../auto-fix.ts';
import type { EventOf } from '../journal/events.ts';
import { listOpenMajorDefects } from '../selectors.ts';
import type { State } from '../state.ts';
import { resumeRun } from './status.ts';
import { releaseDeferredNotes } from './task.ts';

export function applyAutoFixConfigured(state: State, { isEnabled, allowedBots }: EventOf<'auto-fix-configured'>): void {
  if (!isEnabled) releaseDeferredNotes(state);
  state.autoFix = isEnabled ? { deferredNotes: [], ...state.autoFix, allowedBots } : undefined;
}

/** Reopens the complete task. Discarding the evidence that `cause` refutes makes the scheduler gather it again. */
export function applyAutoFixStarted(state: State, { cause, at }: EventOf<'auto-fix-started'>): void {
  const { task } = state;
  if (state.status !== 'complete') return;
  const completion = {
    previousHandoff: task.handoff,
    settledNoteCount: task.guidance.handledNoteCount,
    legCount: state.legs.length,
  };
  task.autoFixes = [...(task.autoFixes ?? []), { cause, ...completion, conflictFiles: [] }];
  // A major defect that the fix introduces gets extra rounds of its own.
  if (task.gate.extraRounds.count > 0)
    task.gate.extraRounds = { count: 0, toleratedDefectIds: listOpenMajorDefects(state).map(({ id }) => id) };
  releaseDeferredNotes(state);
  if (cause === 'ci') task.verification.ci = undefined;
  delete task.verification.syncedCommit;
  resumeRun(state, at);
}

/** Restarts the quiet period for a user's command written at `writtenAt`, unless it had already ended. */
export function extendQuietPeriod({ autoFix }: State, writtenAt: number): void {
  if (autoFix?.activeUntil === undefined || writtenAt >= autoFix.activeUntil) return;
  autoFix.activeUntil = Math.max(autoFix.activeUntil, writtenAt + QUIET_PERIOD_MS);
}
