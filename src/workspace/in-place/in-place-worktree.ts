import { cpSync } from 'node:fs';
import { isAncestor } from '../../git/commits.ts';
import { mergeTrees } from '../../git/merge.ts';
import { type GitPath, getDiffSize, listChanges, toBytes, toText } from '../../git/trees.ts';
import type { Position } from '../../run/journal/schemas.ts';
import { createMutex } from '../../system/mutex.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { getAddedPaths } from '../filter/paths.ts';
import { type IgnoredFileTracker, trackIgnoredFiles } from '../uncommitted/ignored-files.ts';
import { createUncommittedReporter } from '../uncommitted/reporter.ts';
import type { Directory } from '../workspace.ts';
import { selectMergeConflicts } from '../worktree/agent-index.ts';
import { createGeneratedFiles, type GeneratedFiles } from '../worktree/generated-files.ts';
import { NO_PREEXISTING_FILES } from '../worktree/preexisting-files.ts';
import {
  createFinishedPosition,
  createUnfinishedPosition,
  getConflicts,
  isAtPosition,
  type ResolvedPosition,
  resolvePosition,
} from '../worktree/resolved-position.ts';
import { openShadowIndex, type ScannedFile, type ShadowIndex } from '../worktree/shadow-index.ts';
import { createStagedCheck } from '../worktree/staged-check.ts';
import {
  type CommandGuard,
  createCommonMethods,
  describeChanges,
  resolveCommitMessage,
  type Worktree,
} from '../worktree/worktree.ts';
import type { EditTracker } from './edit-tracker.ts';
import { switchTreeKeepingModes } from './file-modes.ts';
import type { ProtectedPaths } from './protected-paths.ts';

const selectFilesToStage = (generatedFiles: GeneratedFiles, scanned: ScannedFile[]): ScannedFile[] => [
  ...generatedFiles.selectAgentWork(scanned),
  ...scanned.filter(({ tracked }) => tracked),
];

/** Stages the user's directory, and the ignored files in `alsoIfPresent`. Returns the tree id. */
export async function stageDirectory(
  { shadowIndex, generatedFiles }: Pick<Worktree, 'shadowIndex' | 'generatedFiles'>,
  alsoIfPresent: readonly GitPath[] = [],
): Promise<string> {
  const changed = selectFilesToStage(generatedFiles, await shadowIndex.scan());
  const present = alsoIfPresent.filter((path) => statInside(shadowIndex.root, toBytes(path))?.isDirectory() === false);
  await shadowIndex.stagePaths([...new Set([...changed.map(({ path }) => path), ...present])]);
  return shadowIndex.writeTree();
}

/**
 * The user's own directory. The user may edit it at any time, so its files are authoritative. `.git` is never written.
 */
export function createInPlaceWorktree(
  context: WorkspaceContext,
  shadowIndex: ShadowIndex,
  wasIgnoredAtBaseline: (path: GitPath) => boolean,
  protectedPaths: ProtectedPaths,
  editTracker: EditTracker,
): Worktree & { scanEdits(): Promise<void> } {
  const generatedFiles = createGeneratedFiles(shadowIndex.root, { ...NO_PREEXISTING_FILES, has: wasIgnoredAtBaseline });
  const { repository, filter } = context;
  const runExclusive = createMutex();
  const setupCache: Worktree['setupCache'] = { passedKey: undefined };
  let resolvedPosition: ResolvedPosition | undefined;
  let lastSnapshot: ResolvedPosition | undefined;
  let conflicts: GitPath[] = [];
  let runningCommandCount = 0;
  /** Set by the first `enter`. */
  let ignoredFiles: IgnoredFileTracker | undefined;
  /** The result of the last `scanEdits`. `baseTree` is the shadow index that it copied. */
  let stagedCopy: { indexCopy: ShadowIndex; baseTree: string; isStillStaged(): Promise<boolean> } | undefined;
  const getCurrentPosition = (): ResolvedPosition => resolvedPosition as ResolvedPosition;

  const stageFiles = (alsoIfPresent?: readonly GitPath[]): Promise<string> =>
    observeTree(() => stageDirectory({ shadowIndex, generatedFiles }, alsoIfPresent));

  function observeTree(stage: () => Promise<string>): Promise<string> {
    return editTracker.observeTree(stage, resolvedPosition?.start.id ?? shadowIndex.getHead());
  }

  /** Stages into a copy of the index, since a staged file stays tracked even if an agent ignores it next. */
  async function scanEdits(): Promise<void> {
    if (runningCommandCount > 0) return;
    stagedCopy = undefined;
    const baseTree = await shadowIndex.writeTree();
    const indexCopy = openShadowIndex(context, `${shadowIndex.gitDirectory}-scan`, shadowIndex.root);
    cpSync(shadowIndex.indexFile, indexCopy.indexFile, { preserveTimestamps: true });
    await observeTree(() => stageDirectory({ shadowIndex: indexCopy, generatedFiles }));
    const isStillStaged = createStagedCheck(indexCopy, (files) => selectFilesToStage(generatedFiles, files).length > 0);
    stagedCopy = { indexCopy, baseTree, isStillStaged };
  }

  /** Like `stageFiles`, but takes the index of the last `scanEdits` if no file has changed since. */
  function stageForCommit(): Promise<string> {
    const copy = stagedCopy;
    stagedCopy = undefined;
    return observeTree(async () => {
      const isCurrent = copy?.baseTree === (await shadowIndex.writeTree()) && (await copy.isStillStaged());
      if (!isCurrent) return stageDirectory({ shadowIndex, generatedFiles });
      await shadowIndex.replaceWith(copy.indexCopy);
      return shadowIndex.writeTree();
    });
  }

  function resetTo(next: ResolvedPosition): void {
    [resolvedPosition, lastSnapshot] = [next, undefined];
    shadowIndex.setHead(next.position.unfinished ?? next.start.id);
  }

  /** Applies the changes `from..to` to the directory by a three-way merge that preserves other edits. */
  async function applyChanges(from: string, to: string): Promise<void> {
    const diskTree = await stageFiles(getAddedPaths(await listChanges(repository, from, to)));
    const sides = { bases: [from], ours: diskTree, theirs: to, labels: ['your edit', 'Marathon'] as const };
    const merged = diskTree === from ? { tree: to, conflicts: [] } : await mergeTrees(repository, sides);
    await switchTreeKeepingModes(repository, shadowIndex, merged.tree);
    editTracker.acceptTree(merged.tree);
    conflicts = merged.conflicts;
  }

  async function enter(position: Position): Promise<void> {
    if (!isAtPosition(resolvedPosition, position) && !isAtPosition(lastSnapshot, position)) {
      const next = await resolvePosition(repository, position);
      const previousHead = shadowIndex.getHead();
      if (resolvedPosition) await applyChanges(resolvedPosition.tree, next.tree);
      // The previous process may have died between merging a worker's brief and writing its files.
      else if (
        previousHead &&
        previousHead !== next.start.id &&
        (await isAncestor(repository, previousHead, next.start.id))
      ) {
        await applyChanges(previousHead, next.start.tree);
      }
      resetTo(next);
    }
    await protectedPaths.acceptCurrentFiles(stageFiles);
    ignoredFiles ??= await trackIgnoredFiles(shadowIndex, context.commandOutputs);
  }

  const commit: Directory['commit'] = async ({ message, protect, pending }) => {
    const { start } = getCurrentPosition();
    const undone = await protectedPaths.revertChanges(await stageForCommit(), protect);
    const tree = await shadowIndex.writeTree();
    editTracker.acceptTree(tree);
    const knownConflicts = [...getConflicts(getCurrentPosition()), ...conflicts];
    const [{ markedPaths }, diff, id] = await Promise.all([
      listChanges(repository, start.tree, tree).then((changes) => filter.inspect(changes, start.id)),
      getDiffSize(repository, start.tree, tree),
      tree === start.tree
        ? start.id
        : resolveCommitMessage(repository, message, start.tree, tree).then((text) =>
            repository.commit({ tree, parents: [start.id], message: text }),
          ),
    ]);
    const conflictedPaths = await selectMergeConflicts(repository, shadowIndex, markedPaths, knownConflicts);
    resetTo(
      conflictedPaths.length > 0
        ? await createUnfinishedPosition(repository, { ...createFinishedPosition(start), tree }, conflictedPaths)
        : createFinishedPosition({ id, tree }),
    );
    conflicts = [];
    return {
      position: getCurrentPosition().position,
      diff,
      undone: undone.map(toText),
      withheld: [],
      cleared: pending,
    };
  };

  async function takeSnapshot(): Promise<ResolvedPosition> {
    const previous = lastSnapshot ?? getCurrentPosition();
    if (runningCommandCount > 0) return previous;
    const tree = await stageFiles();
    if (tree === previous.tree) return previous;
    lastSnapshot = await createUnfinishedPosition(
      repository,
      { ...createFinishedPosition(previous.start), tree },
      getConflicts(previous),
    );
    return lastSnapshot;
  }

  const guard: CommandGuard = async (_, run) => {
    await runExclusive(async () => {
      await stageFiles();
      runningCommandCount++;
    });
    const endWriter = editTracker.addWriter({ kind: 'command', text: '' });
    try {
      return await (ignoredFiles?.recordCommand(run) ?? run());
    } finally {
      endWriter();
      await runExclusive(async () => {
        runningCommandCount--;
        // A tracked file that changed during the command may be the user's edit, so it is not marked as generated.
        generatedFiles.add((await shadowIndex.scan()).filter(({ tracked }) => !tracked));
      });
    }
  };

  // The files remain in the user's directory, so they are only named. An edit to an older file may be the user's.
  const reportUncommitted = createUncommittedReporter(
    context,
    { shadowIndex, preexistingFiles: NO_PREEXISTING_FILES },
    async (ignoredPaths) =>
      ((await ignoredFiles?.listAgentFiles(ignoredPaths)) ?? [])
        .filter(({ isNew }) => isNew)
        .map(({ path }) => ({ reason: 'ignored', path })),
  );

  return {
    reportUncommitted: (options) => runExclusive(() => reportUncommitted(options)),
    scanEdits: () => runExclusive(scanEdits),
    shadowIndex,
    generatedFiles,
    setupCache,
    runExclusive,
    enter: (position) => runExclusive(() => enter(position)),
    preexistingFiles: NO_PREEXISTING_FILES,
    ...createCommonMethods(context, { shadowIndex, setupCache, runExclusive }, guard),
    commit: (options) => runExclusive(() => commit(options)),
    snapshot: () => runExclusive(async () => (await takeSnapshot()).position),
    describeChanges: () =>
      runExclusive(async () => describeChanges(repository, getCurrentPosition().start.tree, await stageFiles())),
  };
}
