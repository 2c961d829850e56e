// Tells the user's edits from the run's while both write to one directory, by when each file last changed.
import { statSync } from 'node:fs';
import { join, posix, resolve } from 'node:path';
import { isAncestor } from '../../git/commits.ts';
import { mergeTrees } from '../../git/merge.ts';
import type { Repository } from '../../git/repository.ts';
import {
  type Change,
  copyPathsFromTree,
  type GitPath,
  listChanges,
  listParentDirectories,
  toBytes,
  toRevertEntries,
  toText,
  updateTree,
} from '../../git/trees.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import { resolveRealPaths } from '../../system/paths.ts';

/** A file's times come from a clock that advances only with the kernel's timer. */
export const FILE_CLOCK_LAG_MS = 10;

export interface EditLog {
  /** The user's edits as pairs of trees, oldest first. `commit` is the run's last commit at the time. */
  userEdits: Array<{ before: string; after: string; commit: string }>;
  /** Files that changed during a command which does not name them. They count as the run's. */
  unattributedPaths: GitPath[];
}

export const EMPTY_EDIT_LOG: EditLog = { userEdits: [], unattributedPaths: [] };

/** An `edit` writes only the files in its text. A `command` may write any file while it runs. */
export interface Writer {
  kind: 'edit' | 'command';
  text: string;
  /** The earliest time at which it can have written. Defaults to now. */
  startedAt?: number;
}

interface ActiveWriter extends Writer {
  startedAt: number;
  endedAt: number;
}

/** The first and the last millisecond, since the epoch. */
export type TimeInterval = [number, number];

export interface EditTracking {
  /** The directory as the run last left it. */
  tree: string;
  log: EditLog;
  storeLog(log: EditLog): void;
  storeWriterInterval(interval: TimeInterval): void;
}

/** Whether `text` contains `path` whole, and not as a part of a longer name or path. */
function mentionsPath(text: string, path: string): boolean {
  const name = path.replace(/\s+/g, ' ');
  return text.includes(name) && new RegExp(String.raw`(?<![\w./-])(?:\./)?${RegExp.escape(name)}(?![\w.-])`).test(text);
}

/** A command may run in any directory, so it may name a file by any of these. */
const listPathSuffixes = (path: string): string[] =>
  path.split('/').map((_, index, names) => names.slice(index).join('/'));

export class EditTracker {
  readonly #repository: Repository;
  readonly #root: string;
  readonly #subdirectory: string;
  #tracking: EditTracking | undefined;
  #lastScanStartedAt = 0;
  #writers: ActiveWriter[] = [];

  constructor(repository: Repository, root: string, subdirectory: string) {
    this.#subdirectory = subdirectory;
    this.#repository = repository;
    this.#root = root;
  }

  start(tracking: EditTracking): void {
    this.#tracking = { ...tracking };
  }

  /** Returns the function to call when `writer` has ended. */
  addWriter(writer: Writer): () => void {
    const active = { startedAt: Date.now() - FILE_CLOCK_LAG_MS, ...writer, endedAt: Number.POSITIVE_INFINITY };
    this.#writers.push(active);
    return () => {
      active.endedAt = Date.now() + 1;
      this.#tracking?.storeWriterInterval([active.startedAt - FILE_CLOCK_LAG_MS, active.endedAt]);
    };
  }

  /** Counts the change from the last observed tree to `tree` as the run's. */
  acceptTree(tree: string): void {
    if (this.#tracking) this.#tracking.tree = tree;
  }

  /** Returns the result of `stageFiles`, and attributes its change since the last call. `commit` is the run's last. */
  async observeTree(stageFiles: () => Promise<string>, commit: string | undefined): Promise<string> {
    const scanStartedAt = Date.now();
    const endedWriters = new Set(this.#writers.filter(({ endedAt }) => Number.isFinite(endedAt)));
    const tree = await stageFiles();
    const tracking = this.#tracking;
    if (!tracking) return tree;
    const changes = tree === tracking.tree ? [] : await listChanges(this.#repository, tracking.tree, tree);
    const editTargets = this.#resolveEditTargets();
    const { user = [], unknown = [] } = Object.groupBy(changes, (change) => this.#getAuthor(change, editTargets));
    this.#lastScanStartedAt = scanStartedAt;
    this.#writers = this.#writers.filter((writer) => !endedWriters.has(writer));
    tracking.tree = tree;
    if (user.length + unknown.length === 0) return tree;

    const userEdits = [...tracking.log.userEdits];
    if (user.length > 0) {
      const before = await updateTree(this.#repository, tree, toRevertEntries(user));
      userEdits.push({ before, after: tree, commit: commit ?? '' });
    }
    const unattributedPaths = [...new Set([...tracking.log.unattributedPaths, ...unknown.map(({ path }) => path)])];
    tracking.log = { userEdits, unattributedPaths };
    tracking.storeLog(tracking.log);
    return tree;
  }

  /** Returns the real paths of the files that the edits wrote, which differ from their text for a symlink. */
  #resolveEditTargets(): Set<string> {
    const names = this.#writers.filter(({ kind }) => kind === 'edit').map(({ text }) => text.replace(/^\S+ /, ''));
    return new Set(resolveRealPaths(names.map((name) => resolve(this.#root, this.#subdirectory, name))));
  }

  /** Returns the latest time at which a file in `parents` can have been deleted, or moved with one of them. */
  #getDirectoryChangeTime(parents: GitPath[]): number {
    const times = parents.map((parent) => Number(statInside(this.#root, toBytes(parent))?.ctimeMs ?? 0));
    return Math.max(statSync(this.#root).ctimeMs, ...times);
  }

  #getAuthor({ path, after }: Change, editTargets: Set<string>): 'user' | 'run' | 'unknown' {
    const stats = statInside(this.#root, toBytes(path));
    // The file has become ignored, or a directory.
    if (stats && !after) return 'run';
    const absolutePath = join(this.#root, toText(path));
    const editNames = [absolutePath, posix.relative(`/${this.#subdirectory}`, `/${toText(path)}`)];
    const isEditOfFile = ({ kind, text }: Writer): boolean =>
      kind === 'edit' && editNames.some((name) => mentionsPath(text, name));
    if (editTargets.has(absolutePath) || this.#writers.some(isEditOfFile)) return 'run';

    // A deleted file has no time, and one that moved with its directory keeps an old one.
    const fileTime = Number(stats?.ctimeMs ?? Number.NEGATIVE_INFINITY);
    const hasOwnTime = fileTime >= this.#lastScanStartedAt - FILE_CLOCK_LAG_MS;
    const parents = hasOwnTime ? [] : listParentDirectories(path);
    const latestTime = hasOwnTime ? fileTime : this.#getDirectoryChangeTime(parents);
    const candidates = this.#writers.filter(
      ({ kind, startedAt, endedAt }) => kind === 'command' && startedAt <= latestTime && fileTime <= endedAt,
    );
    if (candidates.length === 0) return 'user';
    const names = [...editNames, ...[path, ...parents].map(toText).flatMap(listPathSuffixes)];
    return candidates.some(({ text }) => names.some((name) => mentionsPath(text, name))) ? 'run' : 'unknown';
  }
}

/**
 * Returns `commit` with the user's edits that were made after it. An edit that builds on the run's later work cannot be
 * applied: its files stay as they are in `commit`, and are listed in `conflicts`.
 */
export async function applyUserEdits(
  repository: Repository,
  commit: string,
  { userEdits }: EditLog,
): Promise<{ tree: string; conflicts: GitPath[] }> {
  let tree = commit;
  const conflicts = new Set<GitPath>();
  for (const edit of userEdits) {
    if (!(await isAncestor(repository, commit, edit.commit))) continue;
    const labels = ['the run', 'your edit'] as const;
    const merged = await mergeTrees(repository, { bases: [edit.before], ours: tree, theirs: edit.after, labels });
    for (const path of merged.conflicts) conflicts.add(path);
    tree = await copyPathsFromTree(repository, merged.tree, tree, (path) => merged.conflicts.includes(path));
  }
  return { tree, conflicts: [...conflicts] };
}
