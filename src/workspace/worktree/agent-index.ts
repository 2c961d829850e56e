// Queries of the index in a worktree's own `.git`. Git reads a copy, so that no config or hook of that repository applies.
import { readFile, rm, writeFile } from 'node:fs/promises';
import type { Repository } from '../../git/repository.ts';
import { type GitPath, splitRecords } from '../../git/trees.ts';
import { readInside } from '../../system/nofollow-fs.ts';
import type { ShadowIndex } from './shadow-index.ts';

const MAX_INDEX_BYTES = 256 << 20;

/** Whether the worktree's own index is byte for byte the shadow index, as it is until git writes either one. */
export async function isAgentIndexIdentical({ root, indexFile }: ShadowIndex): Promise<boolean> {
  const agentIndex = readInside(root, '.git/index', MAX_INDEX_BYTES);
  return agentIndex?.content.equals(await readFile(indexFile)) ?? false;
}

/** Returns the records of `git ls-files`, or `undefined` if the index is missing or invalid. */
export async function queryAgentIndex(
  repository: Repository,
  shadowIndex: ShadowIndex,
  args: readonly string[],
): Promise<GitPath[] | undefined> {
  const index = readInside(shadowIndex.root, '.git/index', MAX_INDEX_BYTES);
  if (!index) return undefined;
  const env = { GIT_INDEX_FILE: repository.createTempPath() };
  try {
    await writeFile(env.GIT_INDEX_FILE, index.content);
    return await shadowIndex.git(['ls-files', '-z', ...args], { env }).then(splitRecords, () => undefined);
  } finally {
    await rm(env.GIT_INDEX_FILE, { force: true });
  }
}

/**
 * Returns the `markedPaths` whose conflict markers come from a merge: one of Marathon's, which reported
 * `knownConflicts`, or one of the agent's, whose paths its index records even after `git add`.
 */
export async function selectMergeConflicts(
  repository: Repository,
  shadowIndex: ShadowIndex,
  markedPaths: readonly GitPath[],
  knownConflicts: readonly GitPath[],
): Promise<GitPath[]> {
  if (markedPaths.length === 0) return [];
  const records = (await queryAgentIndex(repository, shadowIndex, ['--unmerged', '--resolve-undo'])) ?? [];
  const conflicts = new Set([...knownConflicts, ...records.map((record) => record.slice(record.indexOf('\t') + 1))]);
  return markedPaths.filter((path) => conflicts.has(path));
}
