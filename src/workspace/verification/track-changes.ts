import type { Repository } from '../../git/repository.ts';
import { type GitPath, listChanges, toText } from '../../git/trees.ts';
import type { Worktree } from '../worktree/worktree.ts';

async function readFileState(worktree: Worktree): Promise<{ commit: string; untrackedPaths: Set<GitPath> }> {
  const { commit, unfinished } = await worktree.snapshot();
  const scannedFiles = await worktree.runExclusive(() => worktree.shadowIndex.scan());
  return { commit: unfinished ?? commit, untrackedPaths: new Set(scannedFiles.map(({ path }) => path)) };
}

/** Returns a function that lists the files of `worktree` that were created, changed or deleted since this call. */
export async function trackChanges(repository: Repository, worktree: Worktree): Promise<() => Promise<string[]>> {
  const before = await readFileState(worktree);
  return async () => {
    const after = await readFileState(worktree);
    const changedPaths = (await listChanges(repository, before.commit, after.commit)).map(({ path }) => path);
    // A file that appears while a command runs counts as that command's output, so it is in no snapshot.
    return [...changedPaths, ...after.untrackedPaths.difference(before.untrackedPaths)].map(toText);
  };
}
