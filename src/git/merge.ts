import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { statInside } from '../system/nofollow-fs.ts';
import type { Repository } from './repository.ts';
import { formatIndexInfo, type GitPath, joinRecords, splitRecords, toBytes } from './trees.ts';

export interface MergeInputs {
  /** The merge bases; empty for unrelated histories. */
  bases: readonly string[];
  ours: string;
  theirs: string;
  /** Conflict marker labels for `ours` and `theirs`. */
  labels: readonly [string, string];
}

export interface MergeResult {
  /** Includes conflict markers. A conflicted file that cannot hold markers has the `ours` version. */
  tree: string;
  conflicts: GitPath[];
}

/**
 * Merges commits or trees with rename detection, in a temporary directory that holds only the changed files.
 * `merge-tree` would do this in one call, but not before git 2.40.
 */
export async function mergeTrees(
  repository: Repository,
  { bases, ours, theirs, labels }: MergeInputs,
): Promise<MergeResult> {
  const tempDirectory = repository.createTempPath();
  const cwd = join(tempDirectory, 'files');
  await mkdir(cwd, { recursive: true });
  const env = {
    GIT_INDEX_FILE: join(tempDirectory, 'index'),
    GIT_WORK_TREE: cwd,
    [`GITHEAD_${ours}`]: labels[0],
    [`GITHEAD_${theirs}`]: labels[1],
  };
  const gitOptions = { env, cwd };
  try {
    await repository.git(['read-tree', ours], gitOptions);
    const { exitCode, stderr } = await repository.tryGit(['merge-recursive', ...bases, '--', ours, theirs], gitOptions);
    if (exitCode > 1) throw new Error(`git could not merge: ${stderr.trim()}`);
    const conflicts: GitPath[] = [];
    if (exitCode === 1) {
      const listing = splitRecords(await repository.gitBytes(['ls-files', '-z', '--unmerged', '--others'], gitOptions));
      conflicts.push(...new Set(listing.map((line) => line.replace(/^\d{6} \w+ \d\t/, ''))));
      await stageConflicts(repository, gitOptions, listing, conflicts);
    }
    return { tree: await repository.git(['write-tree'], gitOptions), conflicts };
  } finally {
    await rm(tempDirectory, { recursive: true, force: true });
  }
}

/** Stages conflicted files as git wrote them. Git writes no file if it keeps `ours` or if the path is a directory. */
async function stageConflicts(
  repository: Repository,
  gitOptions: { env: Record<string, string>; cwd: string },
  unmerged: string[],
  conflicts: GitPath[],
): Promise<void> {
  const isDirectoryByPath = new Map(
    conflicts.map((path) => [path, statInside(gitOptions.cwd, toBytes(path))?.isDirectory()]),
  );
  const ours = unmerged
    .filter((line) => / 2\t/.test(line) && isDirectoryByPath.get(line.slice(line.indexOf('\t') + 1)) === undefined)
    .map((line) => line.replace(' 2\t', ' 0\t'));
  const entries = Buffer.concat([formatIndexInfo(conflicts.map((path) => [path, undefined])), joinRecords(ours)]);
  await repository.git(['update-index', '-z', '--index-info'], { ...gitOptions, input: entries });
  const written = joinRecords(conflicts.filter((path) => isDirectoryByPath.get(path) === false));
  await repository.git(['update-index', '--add', '--replace', '-z', '--stdin'], { ...gitOptions, input: written });
}
