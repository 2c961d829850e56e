import type { HostEvent, TextStore } from '../../engine/ports.ts';
import { getErrorMessage } from '../../errors.ts';
import type { EventInput } from '../../run/journal/events.ts';
import type { State } from '../../run/state.ts';
import { mapStrings } from '../../text/json.ts';
import { extractVisibleText } from '../../text/untrusted-text.ts';
import type { Job } from '../actions/job.ts';
import type { Author } from '../api/accounts.ts';
import { getDataOrUndefined } from '../api/errors.ts';
import { fetchAllPages } from '../api/pagination.ts';
import type { Api } from '../api/schemas.ts';
import { isAuthorized } from '../repository/authorize.ts';
import { createClosedStop } from '../state/stop-reasons.ts';
import { createCommandEvent } from './command-event.ts';
import { CommentCursor } from './comment-cursor.ts';
import { type InboxItem, type PollContext, readThreadComment } from './comments.ts';
import { addReaction } from './reactions.ts';
import { readReviews, readThreadContexts } from './reviews.ts';

/** Polls are all-or-nothing, so a command written this long before the last recorded command is also recorded. */
const LOOKBACK_MS = 10 * 60_000;
/** GitHub allows about 80 writes a minute, and a review can have more comments than that. */
const MAX_REACTIONS_PER_POLL = 20;
/** List responses further apart than this can include a later command but miss an earlier one on another thread. */
const MAX_RESPONSE_SKEW_MS = 2000;

/** Detects a closed pull request. Polls the branch's closed pull requests, whose ETag does not change on a push. */
async function detectClosure({ job, api, state }: PollContext): Promise<EventInput<'stop-requested'> | undefined> {
  if (state.pullRequest === undefined) return undefined;
  const { repo } = job.context;
  const head = `${repo.owner}:${state.start.github?.branch}`;
  const { data } = await api.rest.pulls.list({ ...repo, head, state: 'closed' });
  const closed = data.find(({ number }) => number === state.pullRequest);
  if (!closed) return undefined;
  return { type: 'stop-requested', stop: createClosedStop(state, Boolean(closed.merged_at)) };
}

class Inbox {
  readonly #job: Job;
  readonly #texts: Pick<TextStore, 'write'>;
  readonly #cursors = new Map<string, CommentCursor>();
  /** Commands returned by every poll until the run state records them. */
  readonly #pendingCommands = new Map<string, EventInput<'command-received'>>();
  readonly #ignoredIds = new Set<string>();
  #minCreatedAt: number | undefined;
  #lastPoll: 'none' | 'read' | 'failed' = 'none';

  constructor(job: Job, texts: Pick<TextStore, 'write'>) {
    this.#job = job;
    this.#texts = texts;
  }

  async poll(state: State): Promise<HostEvent[]> {
    const { client, log } = this.#job;
    for (const { id } of state.commands) this.#pendingCommands.delete(id);
    try {
      // Only the first poll retries, since it may be the job's only one.
      const stopEvent = await this.#readThreads(state, this.#lastPoll === 'none' ? client.api : client.noRetryApi);
      this.#lastPoll = 'read';
      if (stopEvent) return state.status === 'running' || state.status === 'parked' ? [stopEvent] : [];
    } catch (error) {
      if (this.#lastPoll !== 'failed') log.warn(`Comments cannot be read just now: ${getErrorMessage(error)}`);
      this.#lastPoll = 'failed';
      throw error;
    }
    return [...this.#pendingCommands.values()];
  }

  async #readThreads(state: State, api: Api): Promise<EventInput<'stop-requested'> | undefined> {
    const since = state.start.github?.since ?? 0;
    this.#minCreatedAt ??= Math.max(since - 1000, (state.commands.at(-1)?.at ?? 0) - LOOKBACK_MS);
    const appliedIds = new Set([state.start.command, ...state.commands.map(({ id }) => id)]);
    const isProcessed = (id: string): boolean =>
      appliedIds.has(id) || this.#pendingCommands.has(id) || this.#ignoredIds.has(id);
    const pollContext: PollContext = { job: this.#job, api, state, minCreatedAt: this.#minCreatedAt, isProcessed };
    const startedAt = this.#job.clock.now();
    const [stopEvent, items] = await Promise.all([detectClosure(pollContext), this.#listItems(pollContext)]);
    if (stopEvent) return stopEvent;
    const mayBeInconsistent = items.length > 0 && this.#job.clock.now() - startedAt > MAX_RESPONSE_SKEW_MS;
    await this.#acceptItems(pollContext, mayBeInconsistent ? await this.#listItems(pollContext) : items);
    for (const cursor of this.#cursors.values()) cursor.advance();
    return undefined;
  }

  /** Lists new commands on all of the run's threads, oldest first. */
  async #listItems(pollContext: PollContext): Promise<InboxItem[]> {
    const { start, pullRequest } = pollContext.state;
    const threads = [start.github?.issue, pullRequest].filter((thread) => thread !== undefined);
    const lists = await Promise.all([
      this.#listReviewItems(pollContext),
      ...threads.map((thread) => this.#listCommentItems(pollContext, thread)),
    ]);
    return lists.flat().sort((a, b) => a.at - b.at || getCommentNumber(a) - getCommentNumber(b));
  }

  #getCursor(name: string, since: number): CommentCursor {
    const cursor = this.#cursors.get(name) ?? new CommentCursor(since);
    this.#cursors.set(name, cursor);
    return cursor;
  }

  async #listCommentItems(pollContext: PollContext, thread: number): Promise<InboxItem[]> {
    const { context, clock } = this.#job;
    const comments = await this.#getCursor(`thread ${thread}`, pollContext.minCreatedAt).read(
      clock.now(),
      async (query) => {
        const request = pollContext.api.rest.issues.listComments({ ...context.repo, issue_number: thread, ...query });
        // The issue may have been deleted or transferred.
        return { data: (await getDataOrUndefined(request, 404, 410)) ?? [] };
      },
    );
    const items = await Promise.all(comments.map((comment) => readThreadComment(pollContext, comment)));
    return items.filter((item) => item !== undefined);
  }

  async #listReviewItems(pollContext: PollContext): Promise<InboxItem[]> {
    const { api, state, minCreatedAt } = pollContext;
    if (state.pullRequest === undefined) return [];
    const pull = { ...this.#job.context.repo, pull_number: state.pullRequest };
    const reviews = await fetchAllPages((page) => api.rest.pulls.listReviews({ ...pull, ...page }));
    // Every diff comment belongs to a review, including a standalone comment.
    if (reviews.length === 0) return [];
    const comments = await this.#getCursor('diff', minCreatedAt).read(this.#job.clock.now(), (query) =>
      api.rest.pulls.listReviewComments({ ...pull, ...query }),
    );
    return readReviews(pollContext, reviews, comments);
  }

  /** Accepts all authorized `items`, or none if a request fails, so that commands are never reordered. */
  async #acceptItems(pollContext: PollContext, items: InboxItem[]): Promise<void> {
    const authorizedByLogin = new Map<string, boolean>();
    const isTrusted = async (author: Author): Promise<boolean> => {
      const isAllowed = authorizedByLogin.get(author.login) ?? (await isAuthorized(this.#job, pollContext.api, author));
      authorizedByLogin.set(author.login, isAllowed);
      return isAllowed;
    };
    const acceptedItems = [];
    for (const item of items) {
      if (item.isPreauthorized || (await isTrusted(item.author))) acceptedItems.push(item);
      else this.#ignoredIds.add(item.id);
    }
    const threadContexts = await readThreadContexts(pollContext, acceptedItems, isTrusted);
    const reactionTargets = [];
    for (const item of acceptedItems) {
      if (this.#pendingCommands.has(item.id)) continue;
      const { redact } = this.#job;
      const text = redact(extractVisibleText(item.text));
      const commandEvent = createCommandEvent({ ...item, text, command: mapStrings(item.command, redact) });
      this.#texts.write(commandEvent.text.file, text + redact(threadContexts.get(item.id) ?? ''));
      this.#pendingCommands.set(commandEvent.id, commandEvent);
      if (item.reactionTarget) reactionTargets.push(item.reactionTarget);
    }
    await Promise.all(reactionTargets.slice(-MAX_REACTIONS_PER_POLL).map((target) => addReaction(this.#job, target)));
  }
}

/** The sort key for comments with the same timestamp. */
const getCommentNumber = ({ id }: InboxItem): number => Number(/^comment-(\d+)$/.exec(id)?.[1] ?? 0);

/**
 * Implements `Host.inbox`: returns authorized commands in order, or the pull request's closure. Rejects on an
 * API error.
 */
export function createInbox(job: Job, texts: Pick<TextStore, 'write'>): (state: State) => Promise<HostEvent[]> {
  const inbox = new Inbox(job, texts);
  return (state) => inbox.poll(state);
}
