import { getDiffHunk } from '../diff.ts';
import type { FakeGitHub } from '../github.ts';
import type { Json } from '../ports.ts';
import { defineRoute, filterUpdatedSince, HttpResponse, paginate, type RouteContext, requireFound } from '../route.ts';
import { getOrCreateList } from '../threads.ts';
import { sortItems } from './issues.ts';

const REVIEW_STATES: Json = { APPROVE: 'APPROVED', REQUEST_CHANGES: 'CHANGES_REQUESTED', COMMENT: 'COMMENTED' };

function submitReview({ github, actor, params, body }: RouteContext) {
  const { threads } = github;
  const pull = threads.getPullRequest(params.pull_number);
  const now = github.getTimestamp();
  const common = { commit_id: pull.head.sha, pull_request_url: threads.buildApiUrl(`pulls/${pull.number}`) };
  const review: Json = {
    ...threads.createAuthorFields(actor, 'PRR'),
    ...common,
    body: body.body ?? '',
    submitted_at: now,
  };
  review.state = REVIEW_STATES[body.event ?? 'COMMENT'];
  review.html_url = `${pull.html_url}#pullrequestreview-${review.id}`;
  getOrCreateList(threads.reviews, pull.number).push(review);
  for (const commentInput of body.comments ?? []) {
    const comment = {
      ...threads.createAuthorFields(actor, 'PRRC'),
      ...common,
      created_at: now,
      updated_at: now,
      ...commentInput,
    };
    threads.reviewComments.push({
      diff_hunk: getDiffHunk(github, pull, commentInput),
      original_commit_id: pull.head.sha,
      original_start_line: commentInput.start_line,
      original_line: commentInput.line,
      side: 'RIGHT',
      pull_request_review_id: review.id,
      html_url: `${pull.html_url}#discussion_r${comment.id}`,
      ...comment,
    });
  }
  threads.getIssue(pull.number).updated_at = now;
  // The event payload has a lower-case `state`, and `null` for an empty `body`.
  const details = { review: { ...review, state: review.state.toLowerCase(), body: review.body || null } };
  threads.emitEvent(actor, pull.number, 'submitted', details, 'pull_request_review');
  return review;
}

/** A reply is the only comment of a new review, and has the position of the thread's first comment. */
function replyToComment(call: RouteContext) {
  const { threads } = call.github;
  const root = requireFound(threads.reviewComments.find(({ id }) => id === Number(call.params.comment_id)));
  const { path, line, side, diff_hunk, original_line, original_commit_id } = root;
  const reply = {
    path,
    line,
    side,
    diff_hunk,
    original_line,
    original_commit_id,
    in_reply_to_id: root.id,
    body: call.body.body,
  };
  submitReview({ ...call, body: { comments: [reply] } });
  return new HttpResponse(201, threads.reviewComments.at(-1));
}

/** A comment is outdated, and has no `line`, once its hunk is no longer part of the diff. */
function withCurrentLine(github: FakeGitHub, pullNumber: string, comment: Json) {
  const pull = github.threads.getPullRequest(pullNumber);
  const getLines = (hunk: string) => hunk.replace(/^@@.*/, '');
  const isCurrent =
    pull.head.sha === comment.original_commit_id ||
    getLines(getDiffHunk(github, pull, comment)) === getLines(comment.diff_hunk);
  return isCurrent ? comment : { ...comment, line: undefined };
}

const listReviews = ({ github, params }: RouteContext) =>
  getOrCreateList(github.threads.reviews, Number(params.pull_number));
const listReviewComments = ({ github, params }: RouteContext) =>
  github.threads.reviewComments
    .filter((comment) => comment.pull_request_url.endsWith(`/${params.pull_number}`))
    .map((comment) => withCurrentLine(github, params.pull_number, comment));

export const reviewRoutes = [
  defineRoute('POST ~/pulls/{pull_number}/comments/{comment_id}/replies', 'pull-requests:write', replyToComment),

  defineRoute('POST ~/pulls/{pull_number}/reviews', 'pull-requests:write', submitReview),

  defineRoute('GET ~/pulls/{pull_number}/reviews', 'pull-requests:read', (call) => paginate(call, listReviews(call))),

  defineRoute('GET ~/pulls/{pull_number}/reviews/{review_id}', 'pull-requests:read', (call) =>
    requireFound(listReviews(call).find(({ id }) => id === Number(call.params.review_id))),
  ),

  defineRoute('GET ~/pulls/{pull_number}/reviews/{review_id}/comments', 'pull-requests:read', (call) =>
    paginate(
      call,
      listReviewComments(call).filter((comment) => comment.pull_request_review_id === Number(call.params.review_id)),
    ),
  ),

  defineRoute('GET ~/pulls/{pull_number}/comments', 'pull-requests:read', (call) =>
    paginate(call, sortItems(call, filterUpdatedSince(call, listReviewComments(call)), 'asc')),
  ),
];
