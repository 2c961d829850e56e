import type { Change, GitPath } from '../../git/trees.ts';
import type { WorkspaceContext } from '../context.ts';
import { isBuildOutput } from '../filter/build-output.ts';
import type { AgentHistory } from '../managed/agent-history.ts';
import type { Directory } from '../workspace.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { type IgnoredFileTracker, trackIgnoredFiles } from './ignored-files.ts';
import { createUncommittedReporter, type UncommittedCandidate } from './reporter.ts';
import { createSideWorkReader } from './side-work.ts';

/** Finds every change in a managed worktree that is neither committed nor withheld. */
export interface UncommittedTracker extends Pick<IgnoredFileTracker, 'recordCommand'> {
  report: Directory['reportUncommitted'];
  /** Records that `history` was committed, less the `reverted` changes. */
  recordCommit(history: AgentHistory, reverted: Record<'protected' | 'submodule', readonly Change[]>): void;
}

/** `getCurrentCommits` returns the commits of the worktree's position and latest snapshot. */
export async function createUncommittedTracker(
  context: WorkspaceContext,
  worktree: Pick<Worktree, 'shadowIndex' | 'preexistingFiles' | 'generatedFiles'>,
  getCurrentCommits: () => string[],
): Promise<UncommittedTracker> {
  const { shadowIndex, preexistingFiles, generatedFiles } = worktree;
  const ignoredFiles = await trackIgnoredFiles(shadowIndex, context.commandOutputs);
  const listSideWork = createSideWorkReader(context, shadowIndex);
  const includedCommits = new Set(context.base ? [context.base.commit] : []);
  /** Changes that commits left out. A later one replaces an earlier one to the same path. */
  const omittedChanges: UncommittedCandidate[] = [];

  async function listCandidates(ignoredPaths?: GitPath[]): Promise<UncommittedCandidate[]> {
    const knownCommits = new Set([...includedCommits, ...getCurrentCommits()]);
    if (context.base) knownCommits.add(context.base.commit);
    const [ignored, sideWork] = await Promise.all([
      ignoredFiles.listAgentFiles(ignoredPaths),
      listSideWork([...knownCommits]),
    ]);
    return [
      ...ignored.map(
        ({ path, fileVersion }): UncommittedCandidate =>
          preexistingFiles.has(path) ? { reason: 'preexisting', path } : { reason: 'ignored', path, fileVersion },
      ),
      ...shadowIndex.listUnreadable().map((path): UncommittedCandidate => ({ reason: 'unreadable', path })),
      ...sideWork.filter(({ path }) => preexistingFiles.has(path) || !generatedFiles.isExcluded(path, false)),
      ...omittedChanges,
    ];
  }

  return {
    recordCommand: ignoredFiles.recordCommand,
    report: createUncommittedReporter(context, worktree, listCandidates),
    recordCommit(history, reverted) {
      for (const commit of history.includedCommits) includedCommits.add(commit);
      for (const { path } of history.changes) {
        if (preexistingFiles.has(path) && !isBuildOutput(shadowIndex.root, path))
          omittedChanges.push({ reason: 'preexisting', path });
      }
      for (const reason of ['protected', 'submodule'] as const) {
        for (const change of reverted[reason]) omittedChanges.push({ reason, path: change.path, change });
      }
    },
  };
}
