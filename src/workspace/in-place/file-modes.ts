// Git stores only a file's executable bit, so a file that it rewrites loses a mode such as 0600.
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import { listChanges, toText } from '../../git/trees.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

/** Permission bits by path, relative to a root directory. */
export type FileModes = Record<string, number>;

/** Returns `undefined` for a missing path and for a symlink, whose target `chmod` would change. */
function readMode(root: string, path: string): number | undefined {
  const stats = statInside(root, path);
  return stats?.isFile() || stats?.isDirectory() ? Number(stats.mode) & 0o7777 : undefined;
}

export function readFileModes(root: string, paths: Iterable<string>): FileModes {
  const entries = [...paths].map((path) => [path, readMode(root, path)]);
  return Object.fromEntries(entries.filter(([, mode]) => mode !== undefined));
}

export function applyFileModes(root: string, modes: FileModes): void {
  for (const [path, mode] of Object.entries(modes)) {
    if ((readMode(root, path) ?? mode) !== mode) chmodSync(join(root, path), mode);
  }
}

/** Switches to `tree`. A rewritten file keeps its mode, unless `tree` changes its executable bit. */
export async function switchTreeKeepingModes(
  repository: Repository,
  shadowIndex: ShadowIndex,
  tree: string,
): Promise<void> {
  const currentTree = await shadowIndex.writeTree();
  if (currentTree === tree) return;
  const changes = await listChanges(repository, currentTree, tree);
  const rewrittenPaths = changes
    .filter(({ before, after }) => before?.mode === after?.mode)
    .map(({ path }) => toText(path));
  const modes = readFileModes(shadowIndex.root, rewrittenPaths);
  await shadowIndex.switchTree(tree, { force: false });
  applyFileModes(shadowIndex.root, modes);
}
