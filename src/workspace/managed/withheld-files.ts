import { type GitPath, joinRecords, splitRecords, toBytes, toGitPath, toText } from '../../git/trees.ts';
import { moveInside, removeInside } from '../../system/nofollow-fs.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

const WITHHELD_DIRECTORY = '.git/withheld';

/**
 * Moves `withheldPaths` aside, so that checks see only the commit. Returns a function that moves them back, since
 * withheld changes stay on disk for an agent to fix.
 */
export async function hideWithheldFiles(
  shadowIndex: ShadowIndex,
  withheldPaths: ReadonlySet<GitPath>,
): Promise<() => void> {
  const paths = [...withheldPaths];
  if (paths.length === 0) return () => {};
  const tracked = splitRecords(await shadowIndex.git(['ls-files', '-z'])).filter((path) => withheldPaths.has(path));
  for (const [index, path] of paths.entries())
    moveInside(shadowIndex.root, toBytes(path), `${WITHHELD_DIRECTORY}/${index}`);
  await shadowIndex.restore(tracked);
  return () => {
    for (const [index, path] of paths.entries()) {
      removeInside(shadowIndex.root, toBytes(path));
      moveInside(shadowIndex.root, `${WITHHELD_DIRECTORY}/${index}`, toBytes(path));
    }
  };
}

/**
 * Returns the resolved paths in `pending`. A path lost with an earlier job is excluded: its change was not reverted.
 */
export async function findClearedPaths(
  shadowIndex: ShadowIndex,
  pending: readonly string[],
  names: { withheldBefore: string[]; withheldNow: string[]; committed: string[] },
): Promise<string[]> {
  const candidates = pending.filter((name) => !names.withheldNow.includes(name));
  if (candidates.length === 0) return [];
  const input = joinRecords(candidates.map((name) => toGitPath(`./${name}`)));
  // `check-ignore` exits with 1 if no path is ignored.
  const ignored = await shadowIndex
    .git(['check-ignore', '-z', '--stdin'], { input })
    .then(splitRecords, (): GitPath[] => []);
  const resolvedPaths = new Set([
    ...names.withheldBefore,
    ...names.committed,
    ...ignored.map((path) => toText(path).slice(2)),
  ]);
  return candidates.filter((name) => resolvedPaths.has(name));
}
