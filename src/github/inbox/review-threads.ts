// Reads a pull request's review threads, and formats them for agents.
import { formatCodeBlock } from '../../text/escape-markdown.ts';
import { truncateEnd, truncateMiddle } from '../../text/truncate.ts';
import { extractVisibleText, quoteUntrustedText } from '../../text/untrusted-text.ts';
import { parseMarker } from '../../views/markers.ts';
import type { Job } from '../actions/job.ts';
import type { Author } from '../api/accounts.ts';
import { fetchAllPages } from '../api/pagination.ts';
import type { Api, Schemas } from '../api/schemas.ts';

export type DiffComment = Schemas['pull-request-review-comment'];

export interface ReviewThread {
  /** The comment that opened the thread. */
  root: DiffComment;
  /** `root` and its replies, oldest first. */
  comments: DiffComment[];
  /** Undefined if the state could not be read. */
  isResolved: boolean | undefined;
}

/** GitHub shows this many lines above a comment's range. */
const CONTEXT_LINE_COUNT = 3;
const MAX_CODE_LINES = 60;
const MAX_LINE_LENGTH = 300;
const MAX_QUOTED_COMMENTS = 10;
const MAX_QUOTED_LENGTH = 2000;

// Only the GraphQL API exposes whether a thread is resolved.
const THREADS_QUERY = `query($owner: String!, $repo: String!, $number: Int!, $cursor: String) {
  repository(owner: $owner, name: $repo) { pullRequest(number: $number) { reviewThreads(first: 100, after: $cursor) {
    nodes { isResolved comments(first: 1) { nodes { id } } } pageInfo { hasNextPage endCursor } } } } }`;

interface ThreadsResponse {
  repository: {
    pullRequest: {
      reviewThreads: {
        nodes: Array<{ isResolved: boolean; comments: { nodes: Array<{ id: string }> } }>;
        pageInfo: { hasNextPage: boolean; endCursor: string | null };
      };
    };
  };
}

/** Returns the node id of the first comment of each resolved thread. */
async function listResolvedRootIds({ context }: Job, api: Api, number: number): Promise<Set<string | undefined>> {
  const rootIds = new Set<string | undefined>();
  let cursor: string | null = null;
  do {
    const response: ThreadsResponse = await api.graphql(THREADS_QUERY, { ...context.repo, number, cursor });
    const { nodes, pageInfo } = response.repository.pullRequest.reviewThreads;
    for (const { isResolved, comments } of nodes) if (isResolved) rootIds.add(comments.nodes[0]?.id);
    cursor = pageInfo.hasNextPage ? pageInfo.endCursor : null;
  } while (cursor);
  return rootIds;
}

export async function listReviewThreads(job: Job, api: Api, pullNumber: number): Promise<ReviewThread[]> {
  const pull = { ...job.context.repo, pull_number: pullNumber };
  const allComments = await fetchAllPages((page) => api.rest.pulls.listReviewComments({ ...pull, ...page }));
  if (allComments.length === 0) return [];
  const resolvedRootIds = await listResolvedRootIds(job, api, pullNumber).catch(() => undefined);
  const commentsByRoot = Map.groupBy(allComments, ({ id, in_reply_to_id }) => in_reply_to_id ?? id);
  return [...commentsByRoot.values()].flatMap((comments) => {
    const [root] = comments;
    return root ? { root, comments, isResolved: resolvedRootIds?.has(root.node_id) } : [];
  });
}

/** Formats a location such as `src/a.ts, lines 3-7`. An outdated `comment` has only its original line numbers. */
export function formatCommentLocation(comment: DiffComment): string {
  const [startLine, endLine] = comment.line
    ? [comment.start_line, comment.line]
    : [comment.original_start_line, comment.original_line];
  if (!endLine || comment.subject_type === 'file') return comment.path;
  return startLine ? `${comment.path}, lines ${startLine}-${endLine}` : `${comment.path}, line ${endLine}`;
}

/** Formats the thread's state and its code. A `diff_hunk` ends at the last line that the comment is on. */
export function formatThreadCode({ root, isResolved }: ReviewThread): string {
  const isOnFile = root.subject_type === 'file';
  const states = [
    isResolved !== undefined && (isResolved ? 'resolved' : 'unresolved'),
    !isOnFile && !root.line && 'outdated: the code has changed since',
  ].filter(Boolean);
  const stateSentence = states.length > 0 ? `The thread is ${states.join(' and ')}. ` : '';
  if (isOnFile) return `${stateSentence}It is on the whole file.`;

  const rangeLength = (root.original_line ?? 0) - (root.original_start_line ?? root.original_line ?? 0) + 1;
  // A range also spans the lines of the other side, so up to twice its length is kept.
  const lineCount = Math.min(2 * Math.max(rangeLength, 1) + CONTEXT_LINE_COUNT, MAX_CODE_LINES);
  const codeLines = root.diff_hunk.split('\n').slice(-lineCount);
  const side =
    root.side === 'LEFT' ? "the old side of the diff, in the base's line numbers" : 'the new side of the diff';
  const code = formatCodeBlock(codeLines.map((line) => truncateEnd(line, MAX_LINE_LENGTH)).join('\n'));
  return `${stateSentence}It is on ${side}, as of commit ${root.original_commit_id.slice(0, 7)}, and ends at the last line here:\n${code}`;
}

/** Formats `thread` without the comment `commentId`. Comments by authors for whom `isTrusted` is false are quoted. */
export async function formatThreadContext(
  { redact }: Job,
  thread: ReviewThread,
  commentId: number,
  isTrusted: (author: Author) => Promise<boolean>,
): Promise<string> {
  const otherComments = thread.comments.filter(({ id }) => id !== commentId);
  const quotedComments = otherComments.filter(
    (_, index) => index === 0 || index > otherComments.length - MAX_QUOTED_COMMENTS,
  );
  const parts = [formatThreadCode(thread)];
  for (const { id, user, body } of quotedComments) {
    const author = parseMarker(body) ? `${user?.login}, as Marathon's reply` : (user?.login ?? 'a deleted user');
    const source = `${id < commentId ? 'an earlier' : 'a later'} comment in the thread by ${author}`;
    const text = truncateMiddle(redact(extractVisibleText(body)).trim(), MAX_QUOTED_LENGTH);
    const isInstruction = user && !parseMarker(body) && (await isTrusted(user));
    parts.push(isInstruction ? `From ${source}:\n${text}` : quoteUntrustedText(source, text));
  }
  return parts.join('\n');
}
