// The seed is a copy of the main worktree from before any agent or `setup` ran: what earlier workflow steps left.

import { join } from 'node:path';
import type { GitPath } from '../../git/trees.ts';
import { listInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { isMarathonPath } from '../filter/paths.ts';
import type { CopyManager } from '../working-copies/copy-manager.ts';
import { readCommitLayout } from '../worktree/commit-layout.ts';
import type { ScannedFile } from '../worktree/shadow-index.ts';
import type { Worktree } from '../worktree/worktree.ts';

export interface Seed {
  /** Undefined if earlier steps left nothing. */
  worktree: Worktree | undefined;
  /** The paths at which the seed differs from its commit. */
  paths: ReadonlySet<GitPath>;
  /** The absolute paths of the entries in the job's home directory. Empty in the sandbox, which has its own seed. */
  homeEntries: string[];
}

/** Lists the modified, untracked and ignored paths of `worktree`. An ignored directory is one path that ends in `/`. */
export async function listUncommittedPaths({ shadowIndex, runExclusive }: Worktree): Promise<ScannedFile[]> {
  const { scannedFiles, ignoredPaths } = await runExclusive(async () => ({
    scannedFiles: await shadowIndex.scan(),
    ignoredPaths: shadowIndex.getScannedIgnored() ?? (await shadowIndex.listIgnored()),
  }));
  return [...scannedFiles, ...ignoredPaths.map((path) => ({ path, tracked: false }))].filter(
    ({ path }) => !isMarathonPath(path),
  );
}

export async function createSeed(
  { repository, launcher, environment: { HOME: home } }: WorkspaceContext,
  copyManager: CopyManager,
  mainWorktree: Worktree,
  commit: string,
): Promise<Seed> {
  const [files, layout] = await Promise.all([listUncommittedPaths(mainWorktree), readCommitLayout(repository, commit)]);
  const homeEntries = launcher.sandboxed || !home ? [] : listInside(home, '.').map(({ name }) => join(home, name));
  if (files.length + layout.submodulePaths.length === 0 && !layout.hasDrivers)
    return { worktree: undefined, paths: new Set(), homeEntries };
  const worktree = await copyManager.createCopy({ source: mainWorktree, isForVerification: true }, { commit });
  return { worktree, homeEntries, paths: new Set((await listUncommittedPaths(worktree)).map(({ path }) => path)) };
}
