import type { State } from '../../run/state.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import { parseMarker } from '../../views/markers.ts';
import type { Author } from '../api/accounts.ts';
import type { Schemas } from '../api/schemas.ts';
import { formatDiffCommentId, formatReviewId } from './command-event.ts';
import { type InboxItem, isAfterRunStart, type PollContext } from './comments.ts';
import { parseComment } from './parse-comment.ts';
import { type DiffComment, formatCommentLocation, formatThreadContext, listReviewThreads } from './review-threads.ts';

type Review = Schemas['pull-request-review'];

/** Returns the commands and other comments in `reviews`. Diff comments are ordered before review bodies. */
export function readReviews(
  { state, minCreatedAt, isProcessed }: PollContext,
  reviews: Review[],
  comments: DiffComment[],
): InboxItem[] {
  const isNew = (id: string, at: number): boolean =>
    !isProcessed(id) && at >= minCreatedAt && isAfterRunStart(state, id, at);
  const submittedAtByReview = new Map(reviews.map((review) => [review.id, review.submitted_at]));

  const diffItems = comments.flatMap((comment): InboxItem[] => {
    // Use the review's submission time, which can be hours after the comment was drafted.
    const review = comment.pull_request_review_id;
    const at = Date.parse((review ? submittedAtByReview.get(review) : comment.created_at) ?? '');
    const id = formatDiffCommentId(comment.id);
    // Comments of the review that started the run are already in the task's context.
    if (!isNew(id, at) || !comment.user || state.start.command === formatReviewId(review ?? 0)) return [];
    if (parseMarker(comment.body)) return [];
    const botFields = comment.user.type === 'Bot' && ({ isFromBot: true, cause: 'bot-review' } as const);
    const { text, command } = parseComment(comment.body, true) ?? {
      text: comment.body,
      command: { kind: 'review-comment', ...botFields } as const,
    };
    const reactionTarget = comment.reactions?.eyes ? undefined : { reviewComment: comment.id };
    return [
      {
        id,
        author: comment.user,
        at,
        url: comment.html_url,
        text: `${formatCommentLocation(comment)}: ${text}`,
        command,
        reactionTarget,
        diffCommentId: comment.id,
      },
    ];
  });

  const reviewItems = reviews.flatMap((review): InboxItem[] => {
    const { node_id, user: author, submitted_at, html_url: url } = review;
    const [id, at] = [formatReviewId(review.id), Date.parse(submitted_at ?? '')];
    const parsedReview = isNew(id, at) && parseReview(state, review, reviews);
    if (!parsedReview || !author) return [];
    return [{ ...parsedReview, id, author, at, url, reactionTarget: { reviewNode: node_id } }];
  });
  return [...diffItems, ...reviewItems];
}

/** Parses the summary of `review`. A request for changes that its author has since approved is an ordinary note. */
function parseReview(
  { autoFix }: State,
  { id, user, body, state: verdict }: Review,
  reviews: Review[],
): Pick<InboxItem, 'text' | 'command'> | undefined {
  const parsedComment = parseComment(body, true);
  if (parsedComment) return parsedComment;
  const isFromBot = user?.type === 'Bot';
  const isApproved = reviews.some(
    (other) => other.id > id && other.user?.id === user?.id && other.state === 'APPROVED',
  );
  if (autoFix && verdict === 'CHANGES_REQUESTED' && !isFromBot && !isApproved) {
    const text = body?.trim() || 'Changes requested: see the comments on the diff.';
    return { text, command: { kind: 'review-comment', cause: 'changes-requested' } };
  }
  if (!body?.trim() || (verdict !== 'CHANGES_REQUESTED' && verdict !== 'COMMENTED')) return undefined;
  return { text: body, command: { kind: 'review-comment', ...(isFromBot && { isFromBot }) } };
}

/** Returns, by item id, the text to append to each of `items` that is in a review thread: its number and the thread. */
export async function readThreadContexts(
  { job, api, state }: PollContext,
  items: readonly InboxItem[],
  isTrusted: (author: Author) => Promise<boolean>,
): Promise<Map<string, string>> {
  const contexts = new Map<string, string>();
  const commentIds = new Set(items.flatMap(({ diffCommentId }) => diffCommentId ?? []));
  if (commentIds.size === 0 || state.pullRequest === undefined) return contexts;
  for (const thread of await listReviewThreads(job, api, state.pullRequest)) {
    const newComments = thread.comments.filter(({ id }) => commentIds.has(id));
    for (const { id } of newComments) {
      // The thread goes only with its last new comment, so that a prompt has it once.
      const context = id === newComments.at(-1)?.id ? await formatThreadContext(job, thread, id, isTrusted) : '';
      contexts.set(
        formatDiffCommentId(id),
        `\n\nThat is review comment ${id}. ${sanitizeForTerminal(context)}`.trimEnd(),
      );
    }
  }
  return contexts;
}
