// Compares a task's head with its start, file by file, and builds commits that combine the two.

import type { FileChange, Overlay } from '../gate/test-integrity/changes.ts';
import { findMergeBase, isAncestor } from '../git/commits.ts';
import { mergeTrees } from '../git/merge.ts';
import type { Repository } from '../git/repository.ts';
import {
  copyPathsFromTree,
  listChanges,
  splitRecords,
  type TreeEntry,
  toRevertEntries,
  toText,
  updateTree,
} from '../git/trees.ts';
import { mergeCommits } from './commit-operations.ts';
import { getBlobIds } from './filter/blobs.ts';

export interface CommitComparison {
  /** The text of a binary or oversized file is its object id. */
  changes: FileChange[];
  originalPaths: string[];
  /** Returns the original text of each of `paths` that exists. */
  readOriginalFiles(paths: string[]): Promise<string[]>;
  getDiff(paths: string[]): Promise<string>;
  /** Returns a commit, on no branch, of the head with `overlay` applied. */
  commitOverlay(overlay: Overlay): Promise<string>;
}

export interface ComparisonOptions {
  start: string;
  head: string;
  /** Changes that users pushed to the work branch, oldest first. */
  userPushes?: ReadonlyArray<{ from: string; to: string }> | undefined;
  /** Called only if `head` contains a merge or no longer descends from `start`. */
  fetchBaseTip(): Promise<string | undefined>;
}

const MAX_TEXT_BYTES = 2 ** 20;

/** Returns `start` plus the changes that `head` took from the base branch, which are not the task's. */
async function resolveOriginal(
  repository: Repository,
  { start, head, fetchBaseTip }: ComparisonOptions,
): Promise<string> {
  const hasStart = await isAncestor(repository, start, head);
  if (hasStart && !(await repository.git(['rev-list', '--merges', '-1', `${start}..${head}`]))) return start;
  const baseTip = await fetchBaseTip();
  const mergedBase = baseTip && (await findMergeBase(repository, head, baseTip));
  if (!mergedBase) return hasStart ? start : (baseTip ?? start);
  if (!hasStart) return mergedBase;
  const { tree, conflicts } = await mergeCommits(repository, start, mergedBase);
  return copyPathsFromTree(repository, tree, mergedBase, (path) => conflicts.includes(path));
}

/** Applies `userPushes` to `original`. A file whose change builds on an agent's keeps its original version. */
async function withUserPushes(
  repository: Repository,
  original: string,
  { start, head, userPushes = [] }: ComparisonOptions,
): Promise<string> {
  let ours = original;
  for (const { from, to } of userPushes) {
    const isInHistory = (await isAncestor(repository, to, head)) && (await isAncestor(repository, from, to));
    if (!isInHistory || (await isAncestor(repository, to, start))) continue;
    const sides = { bases: [from], ours, theirs: to, labels: ['original', 'push'] as const };
    const { tree, conflicts } = await mergeTrees(repository, sides);
    ours = await copyPathsFromTree(repository, tree, ours, (path) => conflicts.includes(path));
  }
  return ours;
}

/** Returns the text of each of `objectNames` that is a text blob of at most `MAX_TEXT_BYTES`, by object id. */
async function readTexts(repository: Repository, objectNames: string[]): Promise<Map<string, string>> {
  const texts = new Map<string, string>();
  if (objectNames.length === 0) return texts;
  const headers = await repository.git(['cat-file', '--batch-check'], { input: `${objectNames.join('\n')}\n` });
  const blobs = Array.from(headers.matchAll(/^(\w+) blob (\d+)$/gm), ([header, id = '', size]) => ({
    id,
    headerLength: header.length + 1,
    size: Number(size),
  })).filter(({ size }) => size <= MAX_TEXT_BYTES);
  const input = blobs.map(({ id }) => `${id}\n`).join('');
  const output = await repository.gitBytes(['cat-file', '--batch', '--buffer'], { input });
  let offset = 0;
  for (const { id, headerLength, size } of blobs) {
    const content = output.subarray(offset + headerLength, offset + headerLength + size);
    if (!content.subarray(0, 8000).includes(0)) texts.set(id, new TextDecoder().decode(content));
    offset += headerLength + size + 1;
  }
  return texts;
}

export async function compareCommits(repository: Repository, options: ComparisonOptions): Promise<CommitComparison> {
  const { head } = options;
  const original = await withUserPushes(repository, await resolveOriginal(repository, options), options);
  const [changes, listing] = await Promise.all([
    listChanges(repository, original, head),
    repository.gitBytes(['ls-tree', '-r', '-z', '--name-only', original]),
  ]);
  const texts = await readTexts(repository, getBlobIds(changes.flatMap(({ before, after }) => [before, after])));
  const getText = (entry: TreeEntry | undefined): string | undefined => entry && (texts.get(entry.id) ?? entry.id);
  const changesByPath = new Map(changes.map((change) => [toText(change.path), change]));
  const selectChanges = (paths: string[]): typeof changes => paths.flatMap((path) => changesByPath.get(path) ?? []);

  return {
    changes: Array.from(changesByPath, ([path, { before, after }]) => ({
      path,
      before: getText(before),
      after: getText(after),
    })),
    originalPaths: splitRecords(listing).map(toText),
    async readOriginalFiles(paths) {
      const objectNames = paths.map((path) => `${original}:${path}`);
      return [...(await readTexts(repository, objectNames)).values()];
    },
    async getDiff(paths) {
      // A tree selects the paths, because their number can exceed the limit on a command line.
      const tree = await updateTree(repository, head, toRevertEntries(selectChanges(paths)));
      return repository.git(['diff-tree', '-r', '--patch', tree, head]);
    },
    async commitOverlay({ revertedPaths, contents }) {
      const entries = [...toRevertEntries(selectChanges(revertedPaths))];
      for (const { path, text } of contents) {
        const id = await repository.git(['hash-object', '-w', '--stdin'], { input: text });
        for (const change of selectChanges([path])) entries.push([change.path, { mode: '100644', id }]);
      }
      // Without entries, `updateTree` returns its argument, which must then be a tree.
      const tree = await updateTree(repository, `${head}^{tree}`, entries);
      return repository.commit({ tree, parents: [head], message: 'Test integrity', internal: true });
    },
  };
}
