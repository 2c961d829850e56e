// Decides whether, and to which commit, the work branch may move. The scheduler and the checkpoints both follow it.
import { getConcludedRounds } from './selectors.ts';
import type { State } from './state.ts';

/**
 * `commit` is the desired tip of the work branch and `expected` its last known remote tip; they are equal if there is
 * nothing to publish. Unless `due` is set, a host that publishes once per round may skip the push.
 */
export interface BranchUpdate {
  commit: string;
  expected: string;
  due: boolean;
}

/** False once the pull request is closed, or the branch has rejected a push in a way that only a user can resolve. */
export function isBranchWritable({ stopping, stop }: State): boolean {
  const cause = (stopping ?? stop)?.cause;
  return cause !== 'closed' && cause !== 'branch';
}

/** Whether the head must be rewritten before the next push, because of a user's push or a rejected path. */
export const needsReconciliation = ({ movedTo, rejectedPaths }: State): boolean =>
  movedTo !== undefined || rejectedPaths.length > 0;

/** Whether the head is unpublished and may be pushed now. */
export const canPublishHead = (state: State): boolean =>
  state.head !== state.published && isBranchWritable(state) && !needsReconciliation(state);

/** `isPublishAwaited` means that the scheduler cannot advance until the head is pushed. */
export function getBranchUpdate(state: State, isPublishAwaited: boolean): BranchUpdate {
  const { head, published, task } = state;
  const isRoundOver = task.verification.checked?.commit === head || getConcludedRounds(state).at(-1)?.commit === head;
  return {
    commit: canPublishHead(state) ? head : published,
    expected: published,
    due: isPublishAwaited || isRoundOver || state.status !== 'running',
  };
}
