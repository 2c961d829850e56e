import { join } from 'node:path';
import { type Change, EMPTY_TREE, type GitPath, listChanges, toRevertEntries, toText } from '../../git/trees.ts';
import { isBuildOutput } from '../filter/build-output.ts';
import { openShadowIndex, type ShadowIndex, type ShadowIndexContext } from '../worktree/shadow-index.ts';

/** Tracks the files of checked-out submodules. Edits to them cannot be committed, so checks must not depend on them. */
export interface SubmoduleTracker {
  /** Records the current files as the reference state. */
  recordState(): Promise<void>;
  /** Reverts edits made since `recordState`, and returns them. New files are returned but stay on disk. */
  revertEdits(): Promise<Change[]>;
}

export function createSubmoduleTracker(
  context: ShadowIndexContext,
  parentIndex: ShadowIndex,
  paths: readonly GitPath[],
): SubmoduleTracker {
  if (paths.length === 0) return { recordState: async () => {}, revertEdits: async () => [] };
  const shadowIndex = openShadowIndex(context, join(parentIndex.gitDirectory, 'submodules'), parentIndex.root);
  const pathspecs = paths.map((path) => `:(literal)${toText(path)}/`);
  return {
    recordState: async () => shadowIndex.stagePaths((await shadowIndex.scan(pathspecs)).map(({ path }) => path)),
    async revertEdits() {
      const recordedTree = await shadowIndex.writeTree();
      const scanned = await shadowIndex.scan(pathspecs);
      const edited = scanned.filter(({ path, tracked }) => tracked || !isBuildOutput(shadowIndex.root, path));
      await shadowIndex.stagePaths(edited.map(({ path }) => path));
      // An agent that checks out the submodules has not edited them.
      if (recordedTree === EMPTY_TREE) return [];
      const changes = await listChanges(context.repository, recordedTree, await shadowIndex.writeTree());
      const toRevert = changes.filter(({ before }) => before);
      await shadowIndex.setEntries(toRevertEntries(toRevert));
      await shadowIndex.restore(toRevert.map(({ path }) => path));
      return changes;
    },
  };
}
