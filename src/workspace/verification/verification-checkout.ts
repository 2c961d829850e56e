// The checkout in which evidence is gathered. It holds a commit, the seed and the output of `setup`, and no agent runs in it.

import { type Change, listChanges, SUBMODULE_MODE, toBytes, toText } from '../../git/trees.ts';
import { createMutex } from '../../system/mutex.ts';
import { removeInside, statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { LOCKFILE, MANIFEST } from '../filter/paths.ts';
import type { CopyManager, ExpectedCopies } from '../working-copies/copy-manager.ts';
import { copyDependencies } from '../working-copies/dependencies.ts';
import type { CheckoutRequest, VerificationCheckout, Workspace } from '../workspace.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { createReusablePathMatcher } from './reusable-paths.ts';
import { listUncommittedPaths, type Seed } from './seed.ts';
import { createUnsandboxedHome } from './unsandboxed-home.ts';
import { listWorkerOnlyPaths } from './worker-only-paths.ts';

export interface VerificationSources {
  copyManager: CopyManager;
  getSeed(): Promise<Seed>;
  findWorktree(name: string): Promise<Worktree | undefined>;
}

interface Verifier {
  withCheckout: NonNullable<Workspace['withVerificationCheckout']>;
  /** Lists the copies that verification and `reviewerCount` reviewers will request. */
  listExpectedCopies(reviewerCount: number): Promise<ExpectedCopies[]>;
}

/** `isExact` is set while the worktree holds no output of another commit, outside dependencies and caches. */
interface CurrentCheckout extends CheckoutRequest {
  worktree: Worktree;
}

/** Whether dependencies or seed files from before `change` may be invalid after it. */
function isInputChange({ path, before, after }: Change, seed: Seed): boolean {
  const isSubmodule = before?.mode === SUBMODULE_MODE || after?.mode === SUBMODULE_MODE;
  return isSubmodule || LOCKFILE.test(path) || MANIFEST.test(path) || seed.paths.has(path);
}

/** Moves `worktree` to `commit`, and removes what commands wrote in it, except dependencies and caches. */
async function resetToCommit(worktree: Worktree, commit: string, seed: Seed): Promise<void> {
  const { shadowIndex, generatedFiles, setupCache } = worktree;
  const { root } = shadowIndex;
  const isReusable = createReusablePathMatcher(root);
  const files = await listUncommittedPaths(worktree);
  for (const { path } of files.filter(({ path, tracked }) => !tracked && !isReusable(path)))
    removeInside(root, toBytes(path.replace(/\/$/, '')));
  await shadowIndex.restore(
    files.filter(({ path, tracked }) => tracked && !seed.paths.has(path)).map(({ path }) => path),
  );
  await worktree.enter({ commit });
  setupCache.passedKey = undefined;
  if (!seed.worktree) return;
  const missingPaths = [...seed.paths].filter((path) => !statInside(root, toBytes(path.replace(/\/$/, ''))));
  await copyDependencies(seed.worktree.shadowIndex.root, root, missingPaths.map(toText), { isComplete: true });
  generatedFiles.add(await shadowIndex.scan());
}

export function createVerificationCheckout(
  context: WorkspaceContext,
  { copyManager, getSeed, findWorktree }: VerificationSources,
): Verifier {
  const runExclusive = createMutex();
  let current: CurrentCheckout | undefined;

  async function canReuse(checkout: CurrentCheckout, { commit, setup }: CheckoutRequest, seed: Seed): Promise<boolean> {
    if (JSON.stringify(checkout.setup) !== JSON.stringify(setup)) return false;
    // A `setup` that failed or was aborted may have left a partial installation.
    if (setup.length > 0 && checkout.worktree.setupCache.passedKey === undefined) return false;
    const changes = await listChanges(context.repository, checkout.commit, commit);
    return !changes.some((change) => isInputChange(change, seed));
  }

  async function updateCheckout(
    checkout: CurrentCheckout,
    request: CheckoutRequest,
    seed: Seed,
  ): Promise<CurrentCheckout> {
    const { worktree } = checkout;
    if (checkout.commit === request.commit && checkout.isExact) return checkout;
    if (request.isExact) await resetToCommit(worktree, request.commit, seed);
    else await worktree.enter({ commit: request.commit });
    return { ...request, worktree };
  }

  async function prepareCheckout(request: CheckoutRequest, seed: Seed): Promise<CurrentCheckout> {
    const previous = current;
    current = undefined;
    if (previous && (await canReuse(previous, request, seed))) {
      // An update fails if a command left files that cannot be removed. A new checkout is unaffected by them.
      const updated = await updateCheckout(previous, request, seed).catch(() => undefined);
      if (updated) return updated;
    }
    if (previous) await copyManager.removeCopy(previous.worktree);
    const worktree = await copyManager.createCopy(
      { source: seed.worktree, isForVerification: true },
      { commit: request.commit },
    );
    if (!context.launcher.sandboxed) createUnsandboxedHome(context, worktree.shadowIndex.root, seed.homeEntries);
    return { ...request, worktree, isExact: true };
  }

  function toVerificationCheckout({ worktree }: CurrentCheckout, seed: Seed): VerificationCheckout {
    return {
      directory: worktree,
      async createCopy(commit) {
        const copy = await copyManager.createCopy({ source: worktree }, { commit });
        return { directory: copy, remove: () => copyManager.removeCopy(copy) };
      },
      async listModifiedFiles() {
        const scannedFiles = await worktree.shadowIndex.scan();
        return scannedFiles
          .filter(({ path, tracked }) => tracked && !seed.paths.has(path))
          .map(({ path }) => toText(path));
      },
      async listWorkerOnlyPaths(worktreeName) {
        const workerWorktree = await findWorktree(worktreeName);
        return workerWorktree ? listWorkerOnlyPaths(context, workerWorktree, worktree) : [];
      },
    };
  }

  return {
    withCheckout: (request, use) =>
      runExclusive(async () => {
        const seed = await getSeed();
        current = await prepareCheckout(request, seed);
        return use(toVerificationCheckout(current, seed));
      }),
    async listExpectedCopies(reviewerCount) {
      if (current) return [{ source: current.worktree, count: reviewerCount }];
      const { worktree: source } = await getSeed();
      return [
        { source, isForVerification: true, count: 1 },
        { source, count: reviewerCount },
      ];
    },
  };
}
