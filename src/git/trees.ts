import { rmSync } from 'node:fs';
import type { DiffSize } from '../run/journal/schemas.ts';
import { runDiffTree } from './diff-tree.ts';
import type { Repository } from './repository.ts';

/** A path decoded as latin1, one character per byte, because file names need not be valid UTF-8. */
export type GitPath = string;

export const toBytes = (path: GitPath): Buffer => Buffer.from(path, 'latin1');
export const toText = (path: GitPath): string => toBytes(path).toString();
export const toGitPath = (text: string): GitPath => Buffer.from(text).toString('latin1');
export const splitRecords = (output: Buffer): GitPath[] => output.toString('latin1').split('\0').slice(0, -1);
export const joinRecords = (records: readonly GitPath[]): Buffer =>
  toBytes(records.map((record) => `${record}\0`).join(''));

/** Returns `a` and `a/b` for the path `a/b/c`. */
export function listParentDirectories(path: GitPath): GitPath[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index));
}

export const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
export const SUBMODULE_MODE = '160000';

export interface TreeEntry {
  mode: string;
  id: string;
}

/** An `undefined` entry removes the path. */
export type TreeEntries = Iterable<readonly [GitPath, TreeEntry | undefined]>;

export interface Change {
  path: GitPath;
  before: TreeEntry | undefined;
  after: TreeEntry | undefined;
}

const toTreeEntry = (mode = '', id = ''): TreeEntry | undefined => (mode === '000000' ? undefined : { mode, id });

export async function listChanges(repository: Repository, from: string, to: string): Promise<Change[]> {
  if (from === to) return [];
  const records = splitRecords(await runDiffTree(repository, ['-z', '--no-renames'], from, to));
  return Array.from({ length: records.length / 2 }, (_, index) => {
    const [oldMode, newMode, oldId, newId] = (records[2 * index] as string).slice(1).split(' ');
    return {
      path: records[2 * index + 1] as string,
      before: toTreeEntry(oldMode, oldId),
      after: toTreeEntry(newMode, newId),
    };
  });
}

/** Formats `entries` as input for `git update-index -z --index-info`. */
export function formatIndexInfo(entries: TreeEntries): Buffer {
  return joinRecords(
    [...entries].map(([path, treeEntry]) => `${treeEntry?.mode ?? 0} ${treeEntry?.id ?? '0'.repeat(40)}\t${path}`),
  );
}

export async function updateTree(repository: Repository, tree: string, entries: TreeEntries): Promise<string> {
  const input = formatIndexInfo(entries);
  if (input.length === 0) return tree;
  const env = { GIT_INDEX_FILE: repository.createTempPath() };
  try {
    await repository.git(['read-tree', tree], { env });
    await repository.git(['update-index', '-z', '--index-info'], { env, input });
    return await repository.git(['write-tree'], { env });
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
}

/** Returns `tree` with the paths that match `isSelected` replaced by their versions in `source`. */
export async function copyPathsFromTree(
  repository: Repository,
  tree: string,
  source: string,
  isSelected: (path: GitPath) => boolean,
): Promise<string> {
  const changes = (await listChanges(repository, source, tree)).filter(({ path }) => isSelected(path));
  return updateTree(repository, tree, toRevertEntries(changes));
}

export function toRevertEntries(changes: readonly Change[]): TreeEntries {
  return changes.map(({ path, before }) => [path, before]);
}

const MAX_DIFFSTAT_FILES = 60;
const DIFFSTAT_OPTIONS = ['-M', `--stat=120,90,${MAX_DIFFSTAT_FILES}`, '--stat-graph-width=10', '--compact-summary'];

/** Returns a line for each of the first files, and a last line with the totals of all. Empty if nothing differs. */
export async function readDiffstat(repository: Repository, from: string, to: string): Promise<string> {
  return from === to ? '' : (await runDiffTree(repository, DIFFSTAT_OPTIONS, from, to)).toString().trimEnd();
}

export async function getDiffSize(repository: Repository, from: string, to: string): Promise<DiffSize> {
  const summary = (await readDiffstat(repository, from, to)).split('\n').at(-1) ?? '';
  const parseCount = (label: string): number => Number(summary.match(`(\\d+) ${label}`)?.[1] ?? 0);
  return { files: parseCount('file'), added: parseCount('insertion'), removed: parseCount('deletion') };
}
