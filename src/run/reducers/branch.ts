import type { EventOf } from '../journal/events.ts';
import type { Position, Withheld } from '../journal/schemas.ts';
import { getMainBrief } from '../phase.ts';
import { isUnstorable } from '../selectors.ts';
import type { State } from '../state.ts';
import { appendRecent, ensureConflictBrief } from './briefs.ts';
import { setRunning } from './status.ts';

type BranchEvent = EventOf<'pull-request-opened' | 'published' | 'branch-moved' | 'push-rejected'>;

export function applyBranchEvent(state: State, event: BranchEvent): void {
  switch (event.type) {
    case 'pull-request-opened':
      state.pullRequest = event.number;
      break;
    case 'published':
      state.published = event.commit;
      if (state.autoFix) state.autoFix.pushedCommit = event.commit;
      break;
    case 'push-rejected':
      state.rejectedPaths = event.paths;
      break;
    case 'branch-moved':
      if (event.tip === state.published) break;
      state.movedTo = event.tip;
      // The push that would have stored `complete` found a different tip, which has not been verified.
      if (state.status === 'complete' && state.job && (state.stop?.at ?? 0) > state.job.startedAt) setRunning(state);
  }
}

export function applyFilterResult(
  { task }: State,
  { withheld, cleared }: { withheld: Withheld[]; cleared: string[] },
): void {
  const replaced = new Set([...cleared, ...withheld.map(({ path }) => path)]);
  const added = withheld.filter(
    (change) => isUnstorable(change) && !task.paths.withheld.some(({ path }) => path === change.path),
  );
  task.paths.fixable = [
    ...task.paths.fixable.filter((path) => !cleared.includes(path)),
    ...added.map(({ path }) => path),
  ];
  task.paths.withheld = [...task.paths.withheld.filter(({ path }) => !replaced.has(path)), ...withheld];
}

export function applyUncommittedUpdate(state: State, { changes, resolved }: EventOf<'uncommitted-updated'>): void {
  const outdatedIds = new Set([...resolved, ...changes.map(({ id }) => id)]);
  state.uncommitted = [...(state.uncommitted ?? []).filter(({ id }) => !outdatedIds.has(id)), ...changes];
}

/** Call when the head gains a user's changes, which a revert would undo. */
export function discardFallback({ task }: State): void {
  task.gate.extraRounds.fallback = undefined;
}

/** Sets the head to `position.commit`, and assigns any conflict in `position` to a brief. */
export function moveHead(state: State, position: Position): void {
  // Commits made before the task's first leg belong to its start commit, not to its diff.
  if (!state.legs.some(({ task }) => task === state.task.number)) state.task.startCommit = position.commit;
  state.head = position.commit;
  const brief = position.conflict ? ensureConflictBrief(state) : getMainBrief(state);
  if (!brief) return;
  brief.base = position.commit;
  brief.position = position;
}

export function applyBranchReconciled(state: State, event: EventOf<'branch-reconciled'>): void {
  if (event.tip !== state.published) {
    state.task.paths.omitted = [];
    state.task.userPushes = [...(state.task.userPushes ?? []), { from: state.published, to: event.tip }];
  }
  state.published = event.tip;
  discardFallback(state);
  if (state.movedTo === event.tip) state.movedTo = undefined;
  state.rejectedPaths = [];
  applyFilterResult(state, event);
  moveHead(state, event.position);
}

export function applyWorkRecovered(state: State, event: EventOf<'work-recovered'>): void {
  if (state.job) state.job.isRecovered = true;
  if (event.isInPlace && event.position.commit !== state.head) discardFallback(state);
  applyFilterResult(state, event);
  const brief = getMainBrief(state);
  if (brief && event.position.commit !== state.head) brief.idleLegs = 0;
  if (brief && event.undone) brief.undone = event.undone;
  state.task.paths.undone = appendRecent(state.task.paths.undone, event.undone ?? []);
  moveHead(state, event.position);
  if (brief && event.handoff) brief.handoff = state.task.handoff = event.handoff;
}
