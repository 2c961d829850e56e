import { joinMessages } from '../../git/commits.ts';
import { type Change, type GitPath, getDiffSize, listChanges, toRevertEntries, toText } from '../../git/trees.ts';
import { createMutex } from '../../system/mutex.ts';
import { makeDirectoryInside } from '../../system/nofollow-fs.ts';
import type { WorkspaceContext } from '../context.ts';
import { createGlobMatcher } from '../filter/paths.ts';
import { reportWithheld } from '../filter/report.ts';
import { createUncommittedTracker } from '../uncommitted/managed-tracker.ts';
import type { CommitMessage, Directory } from '../workspace.ts';
import type { CommitLayout } from '../worktree/commit-layout.ts';
import { createGeneratedFiles } from '../worktree/generated-files.ts';
import {
  createFinishedPosition,
  createUnfinishedPosition,
  getConflicts,
  isAtPosition,
  type ResolvedPosition,
  resolvePosition,
} from '../worktree/resolved-position.ts';
import type { ScannedFile } from '../worktree/shadow-index.ts';
import {
  type CommandGuard,
  createCommonMethods,
  describeChanges,
  resolveCommitMessage,
  type Worktree,
} from '../worktree/worktree.ts';
import { resetAgentGit } from './agent-git.ts';
import { type CollectedWork, createChangeCollector, type EarlyCollection } from './change-collector.ts';
import { findPathsRequiringDrivers } from './filter-drivers.ts';
import {
  type FilterContext,
  type FilteredTree,
  filterTree,
  type RewrittenCommits,
  rewriteCommits,
  withDefaultBody,
} from './rewrite-commits.ts';
import { createSubmoduleTracker } from './submodules.ts';
import { makeReadable } from './unreadable-files.ts';
import { findClearedPaths, hideWithheldFiles } from './withheld-files.ts';

/**
 * Creates a worktree that Marathon may overwrite: a job's workspace or a copy. `initial` must be checked out already.
 * `scannedFiles` are the files on disk that differ from it, none of which is an agent's work.
 */
export async function createManagedWorktree(
  context: WorkspaceContext,
  {
    shadowIndex,
    layout,
    preexistingFiles,
    scannedFiles: initialFiles,
  }: Pick<Worktree, 'shadowIndex' | 'preexistingFiles'> & {
    layout: CommitLayout;
    scannedFiles: readonly ScannedFile[];
  },
  initial: ResolvedPosition,
): Promise<Worktree> {
  const { repository, filter } = context;
  const generatedFiles = createGeneratedFiles(shadowIndex.root, preexistingFiles);
  const submodules = createSubmoduleTracker(context, shadowIndex, layout.submodulePaths);
  const collector = createChangeCollector(context, shadowIndex, generatedFiles);
  const setupCache: Worktree['setupCache'] = { passedKey: undefined };
  const runExclusive = createMutex();
  let resolvedPosition = initial;
  let withheldPaths: ReadonlySet<GitPath> = new Set();
  const pushRejectedChanges: Change[] = [];
  let lastSnapshot: { work: CollectedWork; resolvedPosition: ResolvedPosition } | undefined;
  /** True if the directory has been given to a caller since it was last reset to `resolvedPosition`. */
  let isInUse = false;
  let runningCommandCount = 0;
  let earlyCollection: EarlyCollection | undefined;
  const uncommittedTracker = await createUncommittedTracker(
    context,
    { shadowIndex, preexistingFiles, generatedFiles },
    () => [resolvedPosition.tip.id, ...(lastSnapshot?.work.history.includedCommits ?? [])],
  );

  async function resetTo(next: ResolvedPosition): Promise<void> {
    [resolvedPosition, lastSnapshot, isInUse] = [next, undefined, false];
    shadowIndex.setHead(next.start.id);
    await resetAgentGit(context, shadowIndex, next);
  }

  const findDriverPaths: FilterContext['findPathsRequiringDrivers'] = async (changes) => {
    const written = changes.filter(({ after }) => after).map(({ path }) => path);
    const mayHaveDrivers = layout.hasDrivers || written.some((path) => path.endsWith('.gitattributes'));
    return context.publishing && mayHaveDrivers && written.length > 0
      ? findPathsRequiringDrivers(shadowIndex, written)
      : new Map();
  };

  async function filterWork(
    work: CollectedWork,
    commitOptions: Pick<FilterContext, 'isProtected' | 'defaultMessage'> = {},
  ): Promise<[RewrittenCommits, FilteredTree, Omit<ResolvedPosition, 'position'>]> {
    const { start } = resolvedPosition;
    const conflicts = [...getConflicts(resolvedPosition), ...work.conflicts];
    const upstream = context.base?.commit ?? resolvedPosition.merging;
    const filterContext: FilterContext = {
      repository,
      filter,
      shadowIndex,
      generatedFiles,
      preexistingFiles,
      findPathsRequiringDrivers: findDriverPaths,
      start,
      upstream,
      conflicts,
      ...commitOptions,
    };
    const rewritten = await rewriteCommits(filterContext, work.history.commits);
    const merging = work.history.merging ?? rewritten.merging;
    const uncommitted = await filterTree(filterContext, rewritten.tip, work.tree, merging);
    const message = joinMessages([rewritten.message, filter.redact(work.history.message)]);
    return [rewritten, uncommitted, { start, tip: rewritten.tip, tree: uncommitted.tree, message, merging }];
  }

  async function takeSnapshot(): Promise<ResolvedPosition> {
    // Do not snapshot the output of a running command.
    if (runningCommandCount > 0) return lastSnapshot?.resolvedPosition ?? resolvedPosition;
    const work = await collector.collect(resolvedPosition);
    const last = lastSnapshot;
    if (last?.work.tree === work.tree && last.work.history === work.history) return last.resolvedPosition;
    const [, { conflictedPaths }, result] = await filterWork(work);
    const previous = last?.resolvedPosition ?? resolvedPosition;
    const isSameTip = last
      ? last.work.history === work.history
      : (work.history.commits.at(-1) ?? resolvedPosition.start).id === resolvedPosition.tip.id;
    const isUnchanged = isSameTip && result.tree === previous.tree && result.merging === previous.merging;
    const conflicts = conflictedPaths.length > 0 ? conflictedPaths : getConflicts(resolvedPosition);
    lastSnapshot = {
      work,
      resolvedPosition: isUnchanged ? previous : await createUnfinishedPosition(repository, result, conflicts),
    };
    return lastSnapshot.resolvedPosition;
  }

  async function commitRemainder(
    result: Omit<ResolvedPosition, 'position'>,
    defaultMessage: CommitMessage,
    hasMerges: boolean,
  ): Promise<ResolvedPosition> {
    const { start, tip, tree, message, merging } = result;
    if (tree === start.tree && !merging && !hasMerges) return createFinishedPosition(start);
    if (tree === tip.tree && !merging) return createFinishedPosition(tip);
    const parents = merging ? [tip.id, merging] : [tip.id];
    const text = message
      ? await withDefaultBody({ repository, filter, defaultMessage }, message, { from: tip.tree, to: tree })
      : filter.redact(await resolveCommitMessage(repository, defaultMessage, tip.tree, tree));
    return createFinishedPosition({ tree, id: await repository.commit({ tree, parents, message: text }) });
  }

  /** Changes file modes, so it is not for use while an agent is running. */
  async function collectIncludingUnreadable(): Promise<CollectedWork> {
    const work = (await earlyCollection?.(resolvedPosition)) ?? (await collector.collect(resolvedPosition));
    earlyCollection = undefined;
    const unreadablePaths = shadowIndex.listUnreadable();
    if (unreadablePaths.length === 0) return work;
    await makeReadable(context.launcher, shadowIndex.root, unreadablePaths);
    return collector.collect(resolvedPosition);
  }

  const commit: Directory['commit'] = async ({ message, protect, pending }) => {
    const [work, inSubmodules] = await Promise.all([collectIncludingUnreadable(), submodules.revertEdits()]);
    const [rewritten, uncommitted, result] = await filterWork(work, {
      isProtected: createGlobMatcher(protect, context.subdirectory),
      defaultMessage: message,
    });
    const hasMerges = work.history.commits.some(({ parents }) => parents.length > 1);
    const conflicted = uncommitted.conflictedPaths.length > 0;
    const [next, diff] = await Promise.all([
      conflicted
        ? createUnfinishedPosition(repository, result, uncommitted.conflictedPaths)
        : commitRemainder(result, message, hasMerges),
      getDiffSize(repository, conflicted ? resolvedPosition.tree : resolvedPosition.start.tree, result.tree),
    ]);

    // Withheld and dropped changes stay on disk, including those that were made off the work branch.
    if (uncommitted.rejected.length > 0) await shadowIndex.switchTree(work.tree, { force: true });
    await shadowIndex.setEntries(
      toRevertEntries([...uncommitted.rejected.map(({ change }) => change), ...uncommitted.dropped]),
    );
    await shadowIndex.switchTree(next.tree, { force: true });
    await resetTo(next);
    uncommittedTracker.recordCommit(work.history, { protected: uncommitted.undone, submodule: inSubmodules });

    const rejected = [...work.rejected, ...uncommitted.rejected];
    const toRedactedPath = (path: GitPath): string => filter.redact(toText(path));
    const withheldBefore = [...withheldPaths].map(toRedactedPath);
    withheldPaths = new Set(rejected.map(({ change }) => change.path));
    const committed = [...rewritten.changes, ...uncommitted.changes].map(({ path }) => toText(path));
    return {
      position: next.position,
      diff,
      undone: [...uncommitted.undone, ...inSubmodules.filter(({ before }) => before)].map(({ path }) =>
        toRedactedPath(path),
      ),
      withheld: await reportWithheld(context, rejected),
      cleared: await findClearedPaths(shadowIndex, pending, {
        withheldBefore,
        withheldNow: [...withheldPaths].map(toRedactedPath),
        committed,
      }),
    };
  };

  const guard: CommandGuard = async (kind, run) => {
    const restoreWithheldFiles = await runExclusive(async () => {
      await collector.stageFiles(withheldPaths);
      const restore = await hideWithheldFiles(shadowIndex, withheldPaths);
      runningCommandCount++;
      return restore;
    });
    try {
      return await uncommittedTracker.recordCommand(run);
    } finally {
      await runExclusive(async () => {
        runningCommandCount--;
        const [scannedFiles] = await Promise.all([shadowIndex.scan(), submodules.recordState()]);
        // Keep setup's edits, which may be required. Revert a check's edits, so that the next check tests the commit.
        const filesToRevert = new Set(
          scannedFiles.filter(({ path, tracked }) => kind === 'check' && tracked && !generatedFiles.has(path, true)),
        );
        await shadowIndex.restore([...filesToRevert].map(({ path }) => path));
        generatedFiles.add(scannedFiles.filter((file) => !filesToRevert.has(file) && !withheldPaths.has(file.path)));
        restoreWithheldFiles();
      });
    }
  };

  /** Keeps changes that GitHub rejected on disk, unless `next` has a different version of the file. */
  async function keepRejectedOnDisk(next: ResolvedPosition): Promise<void> {
    const rejectedChanges = pushRejectedChanges.splice(0);
    if (rejectedChanges.length === 0) return;
    const kept = (await listChanges(repository, next.tree, await shadowIndex.writeTree())).filter(({ path, before }) =>
      rejectedChanges.some((change) => change.path === path && change.before?.id === before?.id),
    );
    await shadowIndex.setEntries(toRevertEntries(kept));
    withheldPaths = new Set([...withheldPaths, ...kept.map(({ path }) => path)]);
  }

  generatedFiles.add(initialFiles);
  if (context.subdirectory) makeDirectoryInside(shadowIndex.root, context.subdirectory);
  await Promise.all([submodules.recordState(), resetTo(initial)]);
  return {
    keepOnDisk: (changes) => void pushRejectedChanges.push(...changes),
    shadowIndex,
    generatedFiles,
    setupCache,
    runExclusive,
    enter: (position) =>
      runExclusive(async () => {
        const isUpToDate = isAtPosition(resolvedPosition, position)
          ? !isInUse
          : isAtPosition(lastSnapshot?.resolvedPosition, position);
        if (!isUpToDate) {
          const [next] = await Promise.all([
            isAtPosition(resolvedPosition, position) ? { ...resolvedPosition } : resolvePosition(repository, position),
            isInUse && collector.stageFiles(withheldPaths),
          ]);
          await keepRejectedOnDisk(next);
          await shadowIndex.switchTree(next.tree, { force: true });
          await resetTo(next);
        }
        isInUse = true;
      }),
    preexistingFiles,
    ...createCommonMethods(context, { shadowIndex, setupCache, runExclusive }, guard),
    prepareCommit: () =>
      runExclusive(async () => {
        if (runningCommandCount === 0) earlyCollection = await collector.collectEarly(resolvedPosition);
      }),
    commit: (options) => runExclusive(() => commit(options)),
    reportUncommitted: (options) => runExclusive(() => uncommittedTracker.report(options)),
    snapshot: () => runExclusive(async () => (await takeSnapshot()).position),
    describeChanges: () =>
      runExclusive(async () => {
        const { tree } = await takeSnapshot();
        const commits = lastSnapshot?.work.history.commits ?? [];
        const subjects = commits
          .slice(-20)
          .map(({ message }) => `committed: ${filter.redact(message).split('\n', 1)[0]?.slice(0, 120)}`);
        return filter.redact(
          [...subjects, await describeChanges(repository, resolvedPosition.start.tree, tree)].join('\n'),
        );
      }),
  };
}
