import type { State } from '../../run/state.ts';
import { BOARD_KEY, parseMarker } from '../../views/markers.ts';
import type { Job } from '../actions/job.ts';
import { getDataOrUndefined, getHttpStatus } from '../api/errors.ts';
import { fetchAllPages } from '../api/pagination.ts';
import { retryOperation } from '../api/retry.ts';
import type { Api } from '../api/schemas.ts';
import type { HostRecord } from '../state/layout.ts';

/** Tolerance for GitHub's clock being behind the runner's. */
const CLOCK_SKEW_MS = 5 * 60_000;

type CommentIndex = NonNullable<HostRecord['comments']>;

/** Returns the pull request number, or the issue number while the run has no pull request. */
export const getPrimaryThread = ({ pullRequest, start }: State): number =>
  pullRequest ?? Number.parseInt(start.run, 10);

/** Marathon's comments for one run. Each key is posted exactly once, even if responses are lost. */
export class CommentStore {
  readonly #job: Job;
  readonly #run: string;
  readonly #ids: Map<string, number>;
  #since: number;
  readonly #deletedIds = new Set<number>();
  readonly #updatedAt = new Map<string, number>();
  readonly #searches = new Map<number, Promise<void>>();

  /** `commentIndex.ids` contains every comment created before `commentIndex.at`. */
  constructor(job: Job, run: string, commentIndex: CommentIndex) {
    this.#job = job;
    this.#run = run;
    this.#ids = new Map(Object.entries(commentIndex.ids));
    this.#since = commentIndex.at;
  }

  /** The comment index to store for the next job. */
  get index(): CommentIndex {
    return { ids: Object.fromEntries(this.#ids), at: this.#since };
  }

  has(key: string): boolean {
    return this.#ids.has(key);
  }

  /** Returns the last edit time of the comment for `key`, if a search has returned it. */
  getUpdatedAt(key: string): number | undefined {
    return this.#updatedAt.get(key);
  }

  /** Indexes new comments on `threads` and advances `#since`, which shortens later searches. */
  async syncIndex(threads: readonly number[]): Promise<void> {
    const now = this.#job.clock.now();
    this.#searches.clear();
    await Promise.all(threads.map((thread) => this.#searchThread(thread)));
    this.#since = now;
  }

  /** Memoized per thread. The entry is invalidated when a create fails or a comment was deleted. */
  #searchThread(thread: number): Promise<void> {
    const search = this.#searches.get(thread) ?? this.#indexThread(thread);
    this.#searches.set(thread, search);
    search.catch(() => this.#searches.delete(thread));
    return search;
  }

  async #indexThread(thread: number): Promise<void> {
    for (const { key, id, updatedAt } of await this.#listRunComments(thread)) {
      if (!this.#ids.has(key)) this.#ids.set(key, id);
      if (this.#ids.get(key) === id) this.#updatedAt.set(key, updatedAt);
    }
  }

  /** Lists this run's comments since `#since`, oldest first. Empty for a deleted or transferred issue. */
  async #listRunComments(thread: number): Promise<Array<{ key: string; id: number; updatedAt: number }>> {
    const { client, context } = this.#job;
    const query = {
      ...context.repo,
      issue_number: thread,
      since: new Date(Math.max(0, this.#since - CLOCK_SKEW_MS)).toISOString(),
    };
    const comments = await fetchAllPages(async (page) => ({
      data: (await getDataOrUndefined(client.api.rest.issues.listComments({ ...query, ...page }), 404, 410)) ?? [],
    }));
    const runComments = [];
    for (const { id, body, user, updated_at } of comments) {
      const marker = parseMarker(body ?? '');
      if (marker?.run !== this.#run || this.#deletedIds.has(id) || !(await client.isMarathonAuthor(user))) continue;
      runComments.push({ key: marker.key, id, updatedAt: Date.parse(updated_at) });
    }
    return runComments;
  }

  /**
   * Keeps only the oldest comment for `key`. An intake job and a relay job can post the same reply or board
   * concurrently.
   */
  async #deleteDuplicates(thread: number, key: string): Promise<void> {
    const { client, context } = this.#job;
    const [first, ...duplicates] = (await this.#listRunComments(thread)).filter((comment) => comment.key === key);
    if (first) this.#ids.set(key, first.id);
    for (const { id } of duplicates)
      await getDataOrUndefined(client.api.rest.issues.deleteComment({ ...context.repo, comment_id: id }), 404);
  }

  /** Posts `body`, which starts with the marker for `key`, unless `key` has a comment. Returns whether it posted. */
  async post(thread: number, key: string, body: string): Promise<boolean> {
    const isNew = await this.#createComment(thread, key, body);
    if (isNew && (key === BOARD_KEY || key.startsWith('reply-')))
      await this.#deleteDuplicates(thread, key).catch(() => {});
    return isNew;
  }

  #createComment(thread: number, key: string, body: string): Promise<boolean> {
    const { client, context, clock, redact } = this.#job;
    return retryOperation(clock, async (isRetry) => {
      if (!this.has(key)) await this.#searchThread(thread);
      if (this.has(key)) return isRetry;
      try {
        const comment = { ...context.repo, issue_number: thread, body: redact(body) };
        this.#ids.set(key, (await client.api.rest.issues.createComment(comment)).data.id);
        return true;
      } catch (error) {
        this.#searches.delete(thread);
        throw error;
      }
    });
  }

  /** Updates the comment for `key`, or creates it if it is missing or was deleted. */
  async upsert(thread: number, key: string, body: string, api: Api = this.#job.client.api): Promise<void> {
    if (await this.post(thread, key, body)) return;
    const { context, redact } = this.#job;
    const id = this.#ids.get(key) ?? 0;
    try {
      await api.rest.issues.updateComment({ ...context.repo, comment_id: id, body: redact(body) });
    } catch (error) {
      if (getHttpStatus(error) !== 404) throw error;
      this.#deletedIds.add(id);
      this.#ids.delete(key);
      this.#searches.delete(thread);
      await this.upsert(thread, key, body, api);
    }
  }
}
