// Replies in the review threads that agents were given. Resolving a thread is left to the reviewer.
import { findWorkerReply, hasReviewThreads } from '../../run/review-threads.ts';
import type { State } from '../../run/state.ts';
import { parseMarker } from '../../views/markers.ts';
import { renderThreadReply } from '../../views/thread-reply.ts';
import type { Job } from '../actions/job.ts';
import { fetchAllPages } from '../api/pagination.ts';
import { formatDiffCommentId } from '../inbox/command-event.ts';
import { type DiffComment, listReviewThreads, type ReviewThread } from '../inbox/review-threads.ts';
import { isAuthorized } from '../repository/authorize.ts';

/** Whether `comment` reached an agent: as a note, or with the task of a run that began on the pull request. */
function wasDelivered({ commands, start }: State, { id, created_at }: DiffComment): boolean {
  const record = commands.find((command) => command.id === formatDiffCommentId(id));
  if (record) return record.effectiveAt !== undefined && ['review-comment', 'message'].includes(record.kind);
  return start.github?.ownPullRequest === true && Date.parse(created_at) <= start.github.since;
}

/** Whether `author` can be Marathon. A wake job does not know the app or token with which relay jobs post. */
async function canBeMarathon(job: Job, author: DiffComment['user']): Promise<boolean> {
  return (
    author?.type === 'Bot' || (await job.client.isMarathonAuthor(author)) || isAuthorized(job, job.client.api, author)
  );
}

/** Marks the key of a reply that reports no change, and so becomes false if a later leg makes that change. */
const UNCHANGED_SUFFIX = '-unchanged';
const REPLY_KEY = new RegExp(`^thread-(\\d+)(${UNCHANGED_SUFFIX})?$`);

/** Returns Marathon's latest reply in `thread`. `answeredId` is the comment that it replied to, or 0 if there is none. */
async function findLastReply(
  job: Job,
  { comments }: ReviewThread,
): Promise<{ answeredId: number; isUnchanged: boolean }> {
  for (const { body, user } of comments.toReversed()) {
    const [, id, suffix] = REPLY_KEY.exec(parseMarker(body)?.key ?? '') ?? [];
    if (id && (await canBeMarathon(job, user))) return { answeredId: Number(id), isUnchanged: suffix !== undefined };
  }
  return { answeredId: 0, isUnchanged: false };
}

async function replyInThread(
  job: Job,
  state: State,
  thread: ReviewThread,
  context: { pull: Job['context']['repo'] & { pull_number: number }; commits: ReadonlySet<string> },
): Promise<void> {
  const { root, comments, isResolved } = thread;
  const { answeredId, isUnchanged } = await findLastReply(job, thread);
  const deliveredIds = comments
    .filter((comment) => !parseMarker(comment.body) && wasDelivered(state, comment))
    .map(({ id }) => Number(id));
  const unansweredIds = deliveredIds.filter((id) => id > answeredId);
  const latestReply = findWorkerReply(state, deliveredIds);
  const isCorrectionDue = isUnchanged && latestReply?.outcome === 'done';
  if (unansweredIds.length === 0 && !isCorrectionDue) return;
  const reply = isCorrectionDue ? latestReply : findWorkerReply(state, unansweredIds);
  // Without a worker's reply there is little to say, so it is said once, and only when no worker will add to it.
  if (!reply && (state.status !== 'complete' || answeredId > 0 || isResolved)) return;
  if (root.user?.type !== 'User' || !(await isAuthorized(job, job.client.api, root.user))) return;
  const body = renderThreadReply(state, {
    key: `thread-${deliveredIds.at(-1)}${reply?.outcome === 'done' ? '' : UNCHANGED_SUFFIX}`,
    // A rebase may have replaced the worker's commit.
    reply: reply && { ...reply, commit: context.commits.has(reply.commit ?? '') ? reply.commit : undefined },
    reviewedCommit: root.original_commit_id,
  });
  const request = { ...context.pull, comment_id: Number(root.id), body: job.redact(body) };
  await job.client.api.rest.pulls.createReplyForReviewComment(request);
}

/** Posts the missing replies for the stopped run `state`. Idempotent. Rejects with the first error, after trying every thread. */
export async function postThreadReplies(job: Job, state: State): Promise<void> {
  const { pullRequest, head, published, stop } = state;
  if (pullRequest === undefined || !hasReviewThreads(state) || head !== published || stop?.cause === 'closed') return;
  const { api } = job.client;
  const threads = await listReviewThreads(job, api, pullRequest);
  if (threads.length === 0) return;
  const pull = { ...job.context.repo, pull_number: pullRequest };
  const commits = await fetchAllPages((page) => api.rest.pulls.listCommits({ ...pull, ...page }));
  const context = { pull, commits: new Set(commits.map(({ sha }) => sha)) };
  const errors: unknown[] = [];
  for (const thread of threads) await replyInThread(job, state, thread, context).catch((error) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}
