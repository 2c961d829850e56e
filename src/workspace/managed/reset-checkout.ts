import { copyFileSync, readdirSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { type GitPath, SUBMODULE_MODE, splitRecords, type TreeEntry, toBytes } from '../../git/trees.ts';
import { listInside, moveInside, removeInside, statInside } from '../../system/nofollow-fs.ts';
import { isMarathonPath, LOCKFILE } from '../filter/paths.ts';
import { createPreexistingFiles, type PreexistingFiles } from '../worktree/preexisting-files.ts';
import type { ScannedFile, ShadowIndex } from '../worktree/shadow-index.ts';

interface IndexEntry extends TreeEntry {
  /** True if the entry is skip-worktree, assume-unchanged or unmerged. */
  hidden: boolean;
}

async function readIndex(shadowIndex: ShadowIndex): Promise<Map<GitPath, IndexEntry>> {
  const lines = splitRecords(await shadowIndex.git(['ls-files', '-z', '--stage', '-v']));
  return new Map(
    lines.map((line) => {
      const tab = line.indexOf('\t');
      const [flag, mode = '', id = ''] = line.slice(0, tab).split(' ');
      return [line.slice(tab + 1), { mode, id, hidden: flag !== 'H' }];
    }),
  );
}

/** Reuses the index of an earlier checkout, whose stat data identifies modified files without reading the others. */
async function inheritIndex(shadowIndex: ShadowIndex): Promise<Map<GitPath, IndexEntry>> {
  rmSync(shadowIndex.indexFile, { force: true });
  if (!statInside(shadowIndex.root, '.git/index')?.isFile()) return new Map();
  const checkoutIndexFile = join(shadowIndex.root, '.git/index');
  for (const { name } of listInside(shadowIndex.root, '.git').filter((entry) =>
    entry.name.startsWith('sharedindex.'),
  )) {
    copyFileSync(join(shadowIndex.root, '.git', name), join(shadowIndex.gitDirectory, name));
  }
  copyFileSync(checkoutIndexFile, shadowIndex.indexFile);
  const { atime, mtime } = statSync(checkoutIndexFile);
  utimesSync(shadowIndex.indexFile, atime, mtime);
  try {
    const entries = await readIndex(shadowIndex);
    await shadowIndex.setEntries([...entries].filter(([, { hidden }]) => hidden));
    return entries;
  } catch {
    rmSync(shadowIndex.indexFile, { force: true });
    return new Map();
  }
}

/**
 * Checks out `tree` in a job's workspace, whatever earlier workflow steps did there. Their files remain available to
 * agents, but their `.git` directory is removed because it may contain a token.
 */
export async function resetCheckout(
  shadowIndex: ShadowIndex,
  tree: string,
): Promise<{ preexistingFiles: PreexistingFiles; scannedFiles: ScannedFile[] }> {
  const { root } = shadowIndex;
  const wasEmpty = readdirSync(root).length === 0;
  const entriesBefore = await inheritIndex(shadowIndex);
  const edited = entriesBefore.size > 0 ? splitRecords(await shadowIndex.git(['ls-files', '-z', '--modified'])) : [];
  const modified = edited.filter((path) => statInside(root, toBytes(path))?.isFile());
  removeInside(root, '.git');
  for (const [path, { mode }] of entriesBefore)
    if (mode === SUBMODULE_MODE) removeInside(root, toBytes(`${path}/.git`));

  for (const [index, path] of modified.entries()) moveInside(root, toBytes(path), `.git/${index}`);
  await shadowIndex.checkOut(tree);
  const entriesAfter = modified.length > 0 ? await readIndex(shadowIndex) : undefined;
  // Keep a local modification only if `tree` has the same version of the file as the earlier checkout.
  const kept = new Set(modified.filter((path) => entriesAfter?.get(path)?.id === entriesBefore.get(path)?.id));
  for (const [index, path] of modified.entries()) if (kept.has(path)) moveInside(root, `.git/${index}`, toBytes(path));
  removeInside(root, '.git');

  const scannedFiles = await shadowIndex.scan();
  const untracked = scannedFiles.filter(({ tracked }) => !tracked).map(({ path }) => path);
  const otherPaths = wasEmpty
    ? []
    : [...untracked, ...(shadowIndex.getScannedIgnored() ?? (await shadowIndex.listIgnored()))].filter(
        (path) => !isMarathonPath(path),
      );
  // Installs often rewrite lockfiles. Treat those as setup output, so that an agent can still commit changes to them.
  const edits = [...kept].filter((path) => !LOCKFILE.test(path));
  return { preexistingFiles: createPreexistingFiles(root, [...edits, ...otherPaths], Date.now()), scannedFiles };
}
