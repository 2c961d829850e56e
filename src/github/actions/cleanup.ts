import type { Environment } from '../../process/launcher.ts';
import { sanitizeWorkTree } from '../../sandbox/work-tree.ts';
import { removeRecursively } from '../../system/remove.ts';
import { getRunnerPaths } from './runner-paths.ts';

/** The post step. Removes agents' git hooks and Marathon's keys, even if the main step was killed. */
export async function runCleanup(environment: Environment): Promise<void> {
  const paths = getRunnerPaths(environment);
  await sanitizeWorkTree(paths);
  await Promise.all([removeRecursively(paths.privateDirectory), removeRecursively(paths.cacheDirectory)]);
}
