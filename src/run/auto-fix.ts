// The rules for reopening a complete task without a command. The host supplies the pull request's condition.
import { getExhaustedLimit } from './budget.ts';
import type { AutoFixCause } from './journal/schemas.ts';
import type { State } from './state.ts';

export const MAX_UNREQUESTED_FIXES = 3;
export const QUIET_PERIOD_MS = 7 * 24 * 3_600_000;

export const isAutoFixActive = ({ status, autoFix }: State, now: number): boolean =>
  status === 'complete' && now < (autoFix?.activeUntil ?? 0);

/** Counts the task's fixes other than those for a writer's request for changes. */
export const countUnrequestedFixes = ({ task }: State): number =>
  task.autoFixes?.filter(({ cause }) => cause !== 'changes-requested').length ?? 0;

/** Whether a fix that no writer requested may start while the pull request's head is `tip`. */
export function canStartUnrequestedFix(state: State, tip: string, now: number): boolean {
  return (
    tip === state.head &&
    tip === state.autoFix?.pushedCommit &&
    countUnrequestedFixes(state) < MAX_UNREQUESTED_FIXES &&
    !getExhaustedLimit(state, now, 'worker')
  );
}

/** Whether a note with `cause` is waiting for a worker. */
export function hasPendingReview({ task, autoFix }: State, cause: AutoFixCause): boolean {
  const { notes, handledNoteCount } = task.guidance;
  return [...notes.slice(handledNoteCount), ...(autoFix?.deferredNotes ?? [])].some((note) => note.cause === cause);
}
