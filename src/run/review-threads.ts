// Selectors on review comments, and on the workers' replies to them.
import type { ThreadReply } from './journal/schemas.ts';
import type { State } from './state.ts';

/** Returns the id of the review comment that the command or note `id` came from, if any. */
export function getReviewCommentId({ id }: { id: string }): number | undefined {
  const digits = /^diff-(\d+)$/.exec(id)?.[1];
  return digits === undefined ? undefined : Number(digits);
}

export const hasReviewThreads = ({ start, commands }: State): boolean =>
  start.github?.ownPullRequest === true || commands.some(getReviewCommentId);

export interface WorkerReply extends ThreadReply {
  /** The commit of the leg that wrote the reply, if that leg changed files. */
  commit: string | undefined;
}

/** Returns the latest reply to one of `commentIds`. A later leg may repeat a reply, so the commit is the first leg's. */
export function findWorkerReply({ legs }: State, commentIds: readonly number[]): WorkerReply | undefined {
  const replies = legs.flatMap(({ handoff }) =>
    commentIds.flatMap((id) => {
      const reply = handoff?.replies?.[id];
      return reply ? { ...reply, commit: handoff.commit } : [];
    }),
  );
  return replies.find(({ text, outcome }) => text === replies.at(-1)?.text && outcome === replies.at(-1)?.outcome);
}
