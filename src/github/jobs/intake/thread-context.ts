import { LIMITS } from '../../../run/limits.ts';
import { sanitizeForTerminal } from '../../../text/sanitize.ts';
import { truncateMiddle } from '../../../text/truncate.ts';
import { extractVisibleText, quoteUntrustedText } from '../../../text/untrusted-text.ts';
import { parseMarker } from '../../../views/markers.ts';
import type { Job } from '../../actions/job.ts';
import type { Author } from '../../api/accounts.ts';
import { fetchAllPages, PAGE_SIZE } from '../../api/pagination.ts';
import { formatCommentId, formatReviewId } from '../../inbox/command-event.ts';
import { formatCommentLocation, formatThreadCode, listReviewThreads } from '../../inbox/review-threads.ts';
import { isAuthorized } from '../../repository/authorize.ts';
import type { IntakeRequest } from './request.ts';

/** Each permission lookup costs a request. Text by further authors is treated as untrusted. */
const MAX_PERMISSION_LOOKUPS = 15;
const MAX_PAGES = 3;

interface ThreadEntry {
  label: string;
  author: Author | null;
  body: string;
  at: number;
  editedAt?: number;
  /** The state and the code of the review thread that the entry opens. */
  code?: string | undefined;
}

/** Returns the newest comments before `request`, and whether older ones were omitted. */
async function listCommentEntries({ client, context }: Job, request: IntakeRequest): Promise<[ThreadEntry[], boolean]> {
  const { number, commentCount: count = Number.POSITIVE_INFINITY } = request.thread;
  if (count === 0) return [[], false];
  const skippedPageCount = Number.isFinite(count) ? Math.max(0, Math.ceil(count / PAGE_SIZE) - MAX_PAGES) : 0;
  const threadComments = await fetchAllPages(({ page, per_page }) =>
    client.api.rest.issues.listComments({
      ...context.repo,
      issue_number: number,
      per_page,
      page: skippedPageCount + page,
    }),
  );
  const requestIndex = threadComments.findIndex(({ id }) => formatCommentId(id) === request.id);
  const entries = (requestIndex < 0 ? threadComments : threadComments.slice(0, requestIndex)).map(
    ({ user, body = '', created_at, updated_at }) => ({
      label: 'a comment',
      author: user,
      body,
      at: Date.parse(created_at),
      editedAt: Date.parse(updated_at),
    }),
  );
  return [entries, skippedPageCount > 0];
}

async function listReviewEntries(job: Job, request: IntakeRequest): Promise<ThreadEntry[]> {
  const { client, context } = job;
  if (!request.thread.isPullRequest) return [];
  const pull = { ...context.repo, pull_number: request.thread.number };
  const [submittedReviews, threads] = await Promise.all([
    fetchAllPages((page) => client.api.rest.pulls.listReviews({ ...pull, ...page })),
    listReviewThreads(job, client.api, request.thread.number),
  ]);
  return [
    ...threads.flatMap((thread) =>
      thread.comments.map((comment) => ({
        label: `review comment ${comment.id}${comment === thread.root ? '' : `, a reply to ${thread.root.id},`} on ${formatCommentLocation(comment)}`,
        code: comment === thread.root ? job.redact(sanitizeForTerminal(formatThreadCode(thread))) : undefined,
        author: comment.user,
        body: comment.body,
        at: Date.parse(comment.created_at),
        editedAt: Date.parse(comment.updated_at),
      })),
    ),
    ...submittedReviews
      .filter(({ id }) => formatReviewId(id) !== request.id)
      .map(({ user, body, submitted_at }) => ({
        label: 'a review',
        author: user,
        body,
        at: Date.parse(submitted_at ?? ''),
      })),
  ];
}

const formatCutNotice = (subject: string): string =>
  `${subject} went with the task without its middle, since the limit for a thread is ${LIMITS.thread} characters.`;

export interface ThreadContext {
  /** The thread, formatted for a prompt. */
  text: string;
  /** The texts to scan for attachments: the description, and comments by users with write permission. */
  sources: string[];
  notices: string[];
}

/** Reads the issue or pull request and its comments as of `request.at`. Untrusted text is marked as quoted. */
export async function readThreadContext(job: Job, request: IntakeRequest): Promise<ThreadContext> {
  const { thread } = request;
  const writeAccessByLogin = new Map([[request.author.login, true]]);
  async function hasWriteAccess(author: Author | null): Promise<boolean> {
    if (author && !writeAccessByLogin.has(author.login) && writeAccessByLogin.size <= MAX_PERMISSION_LOOKUPS) {
      writeAccessByLogin.set(author.login, await isAuthorized(job, job.client.api, author));
    }
    return writeAccessByLogin.get(author?.login ?? '') ?? false;
  }
  function formatEntry({ label, author, body }: Omit<ThreadEntry, 'at'>, isTrusted: boolean): string {
    const source = `${label} by ${author?.login ?? 'a deleted user'}`;
    return isTrusted ? `From ${source}:\n${extractVisibleText(body).trim()}` : quoteUntrustedText(source, body);
  }

  const [[commentEntries, hasOlder], reviewEntries, isAuthorTrusted] = await Promise.all([
    listCommentEntries(job, request),
    listReviewEntries(job, request),
    hasWriteAccess(thread.author),
  ]);
  // Strip hidden text before truncating, so that truncation cannot expose it.
  const visibleBody = job.redact(extractVisibleText(`${thread.title}\n\n${thread.body}`));
  const body = truncateMiddle(visibleBody, LIMITS.thread);
  const label = `${thread.isPullRequest ? 'pull request' : 'issue'} #${thread.number}`;
  const description = formatEntry({ label, author: thread.author, body }, isAuthorTrusted);

  const entries = [...commentEntries, ...reviewEntries]
    .filter((entry) => entry.at <= request.at && entry.body?.trim() && !parseMarker(entry.body))
    .sort((a, b) => a.at - b.at);
  const threadContext: ThreadContext = { text: '', sources: [body], notices: [] };
  const includedEntries: string[] = [];
  if (body !== visibleBody) threadContext.notices.push(formatCutNotice('The description'));
  // The newest comments may correct a long description, so they always get a share.
  let remainingLength = Math.max(LIMITS.thread - description.length, LIMITS.thread / 3);
  let editedCount = 0;
  for (const entry of entries.reverse()) {
    if (remainingLength <= 0) break;
    const isTrusted = await hasWriteAccess(entry.author);
    if (!isTrusted && (entry.editedAt ?? 0) > request.at) {
      editedCount += 1;
      continue;
    }
    const visibleEntry = job.redact(extractVisibleText(entry.body));
    const truncatedBody = truncateMiddle(visibleEntry, Math.max(remainingLength, 200));
    if (truncatedBody !== visibleEntry) threadContext.notices.push(formatCutNotice('One comment'));
    const text = [formatEntry({ ...entry, body: truncatedBody }, isTrusted), entry.code].filter(Boolean).join('\n');
    remainingLength -= text.length;
    includedEntries.unshift(text);
    if (isTrusted) threadContext.sources.push(truncatedBody);
  }
  if (hasOlder || includedEntries.length + editedCount < entries.length) {
    includedEntries.unshift('[Older comments cut]');
    threadContext.notices.push(
      `The thread is long, so only its newest ${includedEntries.length - 1} comments went with the task.`,
    );
  }
  if (editedCount > 0)
    threadContext.notices.push(`Left out, as edited after the command: ${editedCount} of outsiders' comments.`);
  return { ...threadContext, text: [description, ...includedEntries].join('\n\n') };
}
