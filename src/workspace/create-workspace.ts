import { findMergeBase } from '../git/commits.ts';
import { getDiffSize } from '../git/trees.ts';
import type { Launcher } from '../process/launcher.ts';
import type { Position } from '../run/journal/schemas.ts';
import { compareCommits } from './commit-comparison.ts';
import {
  getDiffText,
  mergeBaseBranch,
  replayCommits,
  revertToCommit,
  withBaseChanges,
  withholdPaths,
} from './commit-operations.ts';
import type { WorkspaceContext } from './context.ts';
import { reportWithheld } from './filter/report.ts';
import { waitForHistory } from './managed/agent-git.ts';
import { stripCommitBodies } from './strip-commit-bodies.ts';
import { updateBaseMerge } from './update-base-merge.ts';
import { createSeed, type Seed } from './verification/seed.ts';
import { trackChanges } from './verification/track-changes.ts';
import { createVerificationCheckout } from './verification/verification-checkout.ts';
import { createCopyManager } from './working-copies/copy-manager.ts';
import { type CopyForecast, MAIN_WORKTREE, type Workspace } from './workspace.ts';
import type { Worktree } from './worktree/worktree.ts';

export interface HostWorkspace extends Workspace {
  enter(worktreeName: string, position: Position): Promise<Worktree>;
  /** The host's launcher, extended with the paths and variables that these worktrees need. Used to start agents. */
  readonly launcher: Launcher;
  /** Removes all working copies. */
  close(): Promise<void>;
}

/** `openMainWorktree` is called once, before the main worktree is first entered. */
export function createWorkspace(
  context: WorkspaceContext,
  openMainWorktree: (position: Position) => Promise<Worktree>,
): HostWorkspace {
  const { repository, launcher } = context;
  const copyManager = createCopyManager(context);
  const worktrees = new Map<string, Promise<Worktree>>();
  const findWorktree = async (name: string): Promise<Worktree | undefined> =>
    worktrees.get(name)?.catch(() => undefined);
  const findMainWorktree = (): Promise<Worktree | undefined> => findWorktree(MAIN_WORKTREE);
  const createCopy = async (position: Position): Promise<Worktree> =>
    copyManager.createCopy({ source: await findMainWorktree() }, position);
  let seed: Seed | undefined;

  async function openMainWorktreeWithSeed(position: Position): Promise<Worktree> {
    const mainWorktree = await openMainWorktree(position);
    if (context.publishing) seed = await createSeed(context, copyManager, mainWorktree, position.commit);
    return mainWorktree;
  }

  async function requireMainWorktree(): Promise<Worktree> {
    const mainWorktree = await findMainWorktree();
    if (!mainWorktree) throw new Error('The main worktree must be entered before it is verified or tracked.');
    return mainWorktree;
  }

  const getSeed = (): Promise<Seed> => requireMainWorktree().then(() => seed as Seed);
  const verifier = context.publishing && createVerificationCheckout(context, { copyManager, getSeed, findWorktree });

  async function prepareCopies({ commit, workCount, reviewCount }: CopyForecast): Promise<void> {
    const source = await requireMainWorktree();
    const requests = verifier
      ? [{ source, count: workCount }, ...(await verifier.listExpectedCopies(reviewCount))]
      : [{ source, count: Math.max(workCount, reviewCount) }];
    copyManager.prepareCopies(requests, commit);
  }

  return {
    launcher,
    withVerificationCheckout: verifier?.withCheckout,
    waitForHistory: (signal) => waitForHistory(context, signal),
    prepareCopies: (forecast) => void prepareCopies(forecast).catch(() => {}),
    trackChanges: async () => trackChanges(repository, await requireMainWorktree()),
    async enter(name, position) {
      const opening =
        worktrees.get(name) ?? (name === MAIN_WORKTREE ? openMainWorktreeWithSeed(position) : createCopy(position));
      worktrees.set(name, opening);
      const worktree = await opening.catch((error: unknown) => {
        worktrees.delete(name);
        throw error;
      });
      await worktree.enter(position);
      return worktree;
    },
    stripCommitBodies: (start, head) => stripCommitBodies(context, start, head),
    async withTemporaryCopy(commit, use) {
      const temporaryCopy = await createCopy({ commit });
      try {
        return await use(temporaryCopy);
      } finally {
        await copyManager.removeCopy(temporaryCopy);
      }
    },
    replay: (range, onto) => replayCommits(repository, range, onto),
    merge(head, tip) {
      context.base = { name: context.base?.name ?? 'base', commit: tip };
      return mergeBaseBranch(repository, head, tip);
    },
    revert: (head, target, message) => revertToCommit(repository, head, target, message),
    findMergeBase: (commit, other) => findMergeBase(repository, commit, other),
    withBaseChanges: async (from, to) =>
      context.base ? withBaseChanges(repository, { from, to }, context.base.commit) : from,
    updateBaseMerge(range, tip) {
      context.base = { name: context.base?.name ?? 'base', commit: tip };
      return updateBaseMerge(repository, range, tip);
    },
    async withhold(range, paths) {
      const { commit, rejected } = await withholdPaths(context, range, paths);
      (await findMainWorktree())?.keepOnDisk?.(rejected.map(({ change }) => change));
      return { commit, withheld: await reportWithheld(context, rejected), cleared: [] };
    },
    getDiffSize: (from, to) => getDiffSize(repository, from, to),
    compareCommits: (options) => compareCommits(repository, options),
    getDiffText: (from, to) => getDiffText(repository, from, to),
    close: copyManager.removeAll,
  };
}
