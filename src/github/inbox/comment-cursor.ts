import { formatIsoTime } from '../../text/format.ts';
import { fetchAllPages } from '../api/pagination.ts';

/** A comment can appear in list responses this long after its timestamp. */
const LIST_LAG_MS = 60_000;
const MIN_ITEMS_TO_ADVANCE = 20;

/**
 * A `since` cursor over a comment list. It advances only when the list is long, so that the URL and its ETag
 * stay valid.
 */
export class CommentCursor {
  #since: number;
  #nextSince: number;

  constructor(since: number) {
    this.#since = since;
    this.#nextSince = since;
  }

  async read<Item extends { updated_at: string }>(
    now: number,
    fetchPage: (query: { since: string; per_page: number; page: number }) => Promise<{ data: Item[] }>,
  ): Promise<Item[]> {
    // Subtract one second, so that the result is complete whether `since` is inclusive or exclusive.
    const items = await fetchAllPages((page) => fetchPage({ ...page, since: formatIsoTime(this.#since - 1000) }));
    const stableTimestamps = items
      .map(({ updated_at }) => Date.parse(updated_at))
      .filter((time) => time < now - LIST_LAG_MS);
    this.#nextSince =
      stableTimestamps.length < MIN_ITEMS_TO_ADVANCE
        ? this.#since
        : stableTimestamps.reduce((a, b) => Math.max(a, b)) + 2000;
    return items;
  }

  /** Call after every item from the last `read` has been processed. */
  advance(): void {
    this.#since = this.#nextSince;
  }
}
