import type { TextStore } from '../../engine/ports.ts';
import type { Event } from '../../run/journal/events.ts';
import {
  buildSegmentFiles,
  concatFiles,
  EVENTS_PER_SEGMENT,
  getStateRef,
  getTextPath,
  HOST_FILE,
  type HostRecord,
  splitBundle,
  WORK_DIRECTORY,
} from './layout.ts';
import { parseRejectedPaths } from './push-errors.ts';
import type { RefUpdate, Remote } from './remote.ts';
import type { StoredRun } from './stored-run.ts';

export interface WriteRequest {
  events: readonly Event[];
  /** The commits to bundle, and a base commit that GitHub has. If omitted, the stored bundle is unchanged. */
  work?: { keep: readonly string[]; baseCommit: string } | undefined;
  comments: HostRecord['comments'];
  /** A branch update that is applied atomically with the state ref update. */
  branch?: RefUpdate | undefined;
}

export type WriteResult =
  | { outcome: 'stored' | 'superseded' }
  /** An earlier unconfirmed write had succeeded and published `published`. The caller must repeat this write. */
  | { outcome: 'overtaken'; published: string | undefined }
  | { outcome: 'rejected'; message: string };

const MAX_CACHED_TEXTS = 100;
const SECRET_NOTICE = 'This text was not stored, because GitHub found a secret in it.\n';

/** One job's handle on a run's state ref, which is both the source of truth and the lock. Writes must not overlap. */
export class StateRef {
  readonly #remote: Remote;
  readonly #ref: string;
  #tip: string;
  /** The events of the journal's last, partial segment. `#tailStartIndex` is the index of the first. */
  #tail: Event[];
  #tailStartIndex: number;
  #bufferedEvents: Event[] = [];
  readonly #pendingTexts = new Map<string, string>();
  readonly #textCache = new Map<string, Buffer>();
  #bundleKey: string | undefined;
  /** Maps the commit of each unconfirmed write to the branch commit that it would have published. */
  readonly #unconfirmedWrites = new Map<string, string | undefined>();
  #isOutcomeUnknown = false;

  constructor(remote: Remote, { run, tip, events, isMigrated }: StoredRun) {
    this.#remote = remote;
    this.#ref = getStateRef(run);
    this.#tip = tip;
    this.#tailStartIndex = isMigrated ? 0 : events.length - (events.length % EVENTS_PER_SEGMENT);
    this.#tail = events.slice(this.#tailStartIndex);
  }

  readonly texts: TextStore = {
    write: (file, content) => {
      this.#pendingTexts.set(file, content);
      this.#cacheText(file, Buffer.from(content));
    },
    read: async (file) => {
      const pendingText = this.#pendingTexts.get(file);
      if (pendingText !== undefined) return Buffer.from(pendingText);
      const path = getTextPath(file);
      const content = this.#textCache.get(file) ?? (await this.#remote.readFiles(this.#tip, [path])).get(path);
      if (!content) throw new Error(`${this.#ref} lacks the file ${path}.`);
      this.#cacheText(file, content);
      return content;
    },
  };

  #cacheText(file: string, content: Buffer): void {
    this.#textCache.delete(file);
    this.#textCache.set(file, content);
    const [oldestKey] = this.#textCache.keys();
    if (oldestKey && this.#textCache.size > MAX_CACHED_TEXTS) this.#textCache.delete(oldestKey);
  }

  /** Whether the outcome of the last write is unknown. */
  get isOutcomeUnknown(): boolean {
    return this.#isOutcomeUnknown;
  }

  /** Whether another job has written the ref. */
  async isTakenOver(): Promise<boolean> {
    const previousTip = this.#tip;
    const tip = (await this.#remote.fetch(this.#ref, 'tip')) ?? '';
    return tip !== previousTip && tip !== this.#tip && !this.#unconfirmedWrites.has(tip);
  }

  /** Whether `path`, from a push error, is a file that the next write adds to the state ref. */
  isPendingPath(path: string): boolean {
    return (
      /^journal\/\d+\.jsonl$/.test(path) || [...this.#pendingTexts.keys()].some((file) => getTextPath(file) === path)
    );
  }

  /** Buffers `events`. The next write stores them before its own events. */
  appendEvents(events: readonly Event[]): void {
    this.#bufferedEvents.push(...events);
  }

  /** Unbundles the unfinished work into the git directory. Returns false if a prerequisite commit no longer exists. */
  async restoreWork(): Promise<boolean> {
    const bundle = concatFiles(await this.#remote.readFiles(this.#tip, [WORK_DIRECTORY]), WORK_DIRECTORY);
    return bundle.length === 0 || this.#remote.unbundle(bundle);
  }

  /** Rejects if a local git command fails, or if the outcome of the push cannot be determined. */
  async write({ events, work, comments, branch }: WriteRequest): Promise<WriteResult> {
    const journal = [...this.#tail, ...this.#bufferedEvents, ...events];
    const texts = [...this.#pendingTexts];
    const record: HostRecord = { published: branch?.commit, comments };
    const bundleKey = work ? [work.baseCommit, ...work.keep].join(' ') : this.#bundleKey;
    const files = new Map<string, string | Uint8Array | undefined>([
      ...buildSegmentFiles(this.#tailStartIndex, journal),
      ...texts.map(([file, content]) => [getTextPath(file), content] as const),
      [HOST_FILE, `${JSON.stringify(record)}\n`],
      ...(work && bundleKey !== this.#bundleKey ? await this.#buildWorkFiles(work) : []),
    ]);
    const commit = await this.#remote.commitFiles(
      this.#tip,
      files,
      `Store ${this.#tailStartIndex + journal.length} events`,
    );
    this.#unconfirmedWrites.set(commit, branch?.commit);
    this.#isOutcomeUnknown = true;
    const message = await this.#remote.push([
      { ref: this.#ref, commit, expected: this.#tip },
      ...(branch ? [branch] : []),
    ]);
    const tip = message === undefined ? commit : await this.#remote.fetch(this.#ref, 'tip');
    this.#isOutcomeUnknown = false;
    if (tip !== commit) return this.#classifyFailedPush(tip, message ?? '');

    const fullSegmentEventCount = journal.length - (journal.length % EVENTS_PER_SEGMENT);
    this.#tip = commit;
    this.#tail = journal.slice(fullSegmentEventCount);
    this.#tailStartIndex += fullSegmentEventCount;
    this.#bufferedEvents = [];
    this.#bundleKey = bundleKey;
    this.#unconfirmedWrites.clear();
    for (const [file, content] of texts) if (this.#pendingTexts.get(file) === content) this.#pendingTexts.delete(file);
    return { outcome: 'stored' };
  }

  async #buildWorkFiles({
    keep,
    baseCommit,
  }: NonNullable<WriteRequest['work']>): Promise<Array<[string, Buffer | undefined]>> {
    const commits = [...new Set(keep)].filter((commit) => commit !== baseCommit);
    const parts = commits.length > 0 ? splitBundle(await this.#remote.createBundle(commits, baseCommit)) : [];
    return [[WORK_DIRECTORY, undefined], ...parts];
  }

  #classifyFailedPush(tip: string | undefined, message: string): WriteResult {
    if (tip === this.#tip) {
      const secretPaths = parseRejectedPaths(message).flatMap(({ path, reason }) => (reason === 'secret' ? path : []));
      for (const file of this.#pendingTexts.keys()) {
        if (secretPaths.includes(getTextPath(file))) this.texts.write(file, SECRET_NOTICE);
      }
      return { outcome: 'rejected', message };
    }
    if (tip === undefined || !this.#unconfirmedWrites.has(tip)) return { outcome: 'superseded' };
    // The repeated write includes the same events, and overwrites them with identical content.
    this.#tip = tip;
    this.#bundleKey = undefined;
    return { outcome: 'overtaken', published: this.#unconfirmedWrites.get(tip) };
  }
}
