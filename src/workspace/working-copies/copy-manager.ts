import { readCommit } from '../../git/commits.ts';
import { listChanges, toBytes, toText } from '../../git/trees.ts';
import type { Position } from '../../run/journal/schemas.ts';
import { removeInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { listFilesWithDrivers } from '../managed/filter-drivers.ts';
import { createManagedWorktree } from '../managed/managed-worktree.ts';
import { openMarathonDirectory } from '../marathon-directory.ts';
import { readCommitLayout } from '../worktree/commit-layout.ts';
import { NO_PREEXISTING_FILES } from '../worktree/preexisting-files.ts';
import { resolvePosition } from '../worktree/resolved-position.ts';
import type { Worktree } from '../worktree/worktree.ts';
import type { Checkout, CheckoutContent } from './checkout.ts';
import { CheckoutPool, type SpareKind } from './checkout-pool.ts';
import { copyDependencies } from './dependencies.ts';
import { buildCopyEnvironment, findEditableSources } from './environment.ts';

interface CopyRequest {
  /** The copy gets the dependencies, other uncommitted files and home of this worktree. */
  source: Worktree | undefined;
  /** The copy gets all files of `source`, however large, in a directory to which no agent has ever had access. */
  isForVerification?: boolean;
}

export interface ExpectedCopies extends CopyRequest {
  count: number;
}

export interface CopyManager {
  createCopy(request: CopyRequest, position: Position): Promise<Worktree>;
  /** Prepares files in the background for `count` later calls of `createCopy` with each of `requests`. */
  prepareCopies(requests: ExpectedCopies[], commit: string): void;
  removeCopy(copy: Worktree): Promise<void>;
  removeAll(): Promise<void>;
}

export function createCopyManager(context: WorkspaceContext): CopyManager {
  const { repository, mainRoot, environmentByRoot } = context;
  const pool = new CheckoutPool(context);
  const checkoutByCopy = new Map<Worktree, { checkout: Checkout; kind: SpareKind }>();

  function getSpareKind({ source, isForVerification = false }: CopyRequest): SpareKind {
    // `setup` runs again at each commit of the verification checkout, and seldom in the main worktree.
    const changesWithCommit = source?.shadowIndex.root !== mainRoot && source?.setupCache.passedKey !== undefined;
    const version = changesWithCommit ? source.shadowIndex.getHead() : '';
    return { key: [source?.shadowIndex.root, version, isForVerification].join(), isAgentFree: isForVerification };
  }

  async function readContent(request: CopyRequest, commit: string, tree: string): Promise<CheckoutContent> {
    const { source, isForVerification = false } = request;
    return { source, tree, layout: await readCommitLayout(repository, commit), isComplete: isForVerification };
  }

  /** Copies the tracked files that commands or filter drivers changed in the source. Returns whether there are any. */
  async function copyEditedFiles(content: CheckoutContent, root: string): Promise<boolean> {
    const { source, layout, tree } = content;
    if (!source) return false;
    const editedPaths = source.generatedFiles.listFilesToCopy().flatMap(({ path, tracked }) => (tracked ? path : []));
    if (layout.hasDrivers) editedPaths.push(...(await listFilesWithDrivers(source.shadowIndex)));
    if (editedPaths.length === 0) return false;
    const changes = await listChanges(repository, await source.runExclusive(source.shadowIndex.writeTree), tree);
    const changedPaths = new Set(changes.map(({ path }) => path));
    const pathsToCopy = editedPaths.filter((path) => !changedPaths.has(path));
    for (const path of pathsToCopy) removeInside(root, toBytes(path));
    await copyDependencies(source.shadowIndex.root, root, pathsToCopy.map(toText), content);
    return true;
  }

  async function createCopy(request: CopyRequest, position: Position): Promise<Worktree> {
    const { source } = request;
    const sourceRoot = source?.shadowIndex.root ?? mainRoot;
    const resolvedPosition = await resolvePosition(repository, position);
    const content = await readContent(request, position.commit, resolvedPosition.tree);
    const kind = getSpareKind(request);
    const [{ checkout, hasCopiedFiles, isFullyCopied }, editablePaths] = await Promise.all([
      pool.acquire(content, kind),
      source ? findEditableSources(context, sourceRoot, source.path) : [],
    ]);
    const { shadowIndex } = checkout;
    const { root } = shadowIndex;
    const hasEditedFiles = await copyEditedFiles(content, root);
    openMarathonDirectory(root, context.subdirectory).clear();

    environmentByRoot.set(root, buildCopyEnvironment(context, sourceRoot, root, editablePaths));
    const scannedFiles = hasCopiedFiles || hasEditedFiles ? await shadowIndex.scan() : [];
    const preexistingFiles = source?.preexistingFiles ?? NO_PREEXISTING_FILES;
    const copy = await createManagedWorktree(
      context,
      { shadowIndex, layout: content.layout, preexistingFiles, scannedFiles },
      resolvedPosition,
    );
    if (source) context.homes.inherit(root, sourceRoot);
    if (isFullyCopied) copy.setupCache.passedKey = source?.setupCache.passedKey;
    checkoutByCopy.set(copy, { checkout, kind });
    return copy;
  }

  return {
    createCopy,
    prepareCopies: (requests, commit) =>
      pool.prepare(
        requests.map((request) => ({
          ...getSpareKind(request),
          count: request.count,
          getContent: async () => readContent(request, commit, (await readCommit(repository, commit)).tree),
        })),
      ),
    async removeCopy(copy) {
      const { root } = copy.shadowIndex;
      const entry = checkoutByCopy.get(copy);
      checkoutByCopy.delete(copy);
      environmentByRoot.delete(root);
      context.homes.remove(root);
      if (entry) await pool.release(entry.checkout, entry.kind);
    },
    removeAll: () => pool.close(),
  };
}
