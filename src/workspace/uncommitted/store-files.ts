import { rmSync } from 'node:fs';
import { EMPTY_TREE, type GitPath, listChanges, type TreeEntry } from '../../git/trees.ts';
import { openShadowIndex, type ShadowIndexContext } from '../worktree/shadow-index.ts';

/** Writes `paths` under `root` to the object store, without changing any index. Omits those that git cannot read. */
export async function storeFiles(
  context: ShadowIndexContext,
  root: string,
  paths: readonly GitPath[],
): Promise<Map<GitPath, TreeEntry | undefined>> {
  if (paths.length === 0) return new Map();
  const temporaryIndex = openShadowIndex(context, context.repository.createTempPath(), root);
  try {
    await temporaryIndex.stagePaths(paths);
    const changes = await listChanges(context.repository, EMPTY_TREE, await temporaryIndex.writeTree());
    return new Map(changes.map(({ path, after }) => [path, after]));
  } finally {
    rmSync(temporaryIndex.gitDirectory, { recursive: true, force: true });
  }
}
