// Agents' commits are never pushed directly. Each is recreated from the changes that the filter accepts.

import { type Commit, joinMessages, type Tip } from '../../git/commits.ts';
import type { Repository } from '../../git/repository.ts';
import {
  type Change,
  copyPathsFromTree,
  type GitPath,
  listChanges,
  toRevertEntries,
  toText,
  updateTree,
} from '../../git/trees.ts';
import { isUnstorable } from '../../run/selectors.ts';
import { mergeCommits } from '../commit-operations.ts';
import type { ChangeFilter, WithholdReason } from '../filter/filter.ts';
import { getAddedPaths } from '../filter/paths.ts';
import type { RejectedChange } from '../filter/report.ts';
import type { CommitMessage } from '../workspace.ts';
import { selectMergeConflicts } from '../worktree/agent-index.ts';
import type { GeneratedFiles } from '../worktree/generated-files.ts';
import type { PreexistingFiles } from '../worktree/preexisting-files.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';
import { resolveCommitMessage } from '../worktree/worktree.ts';
import { findMergedUpstream } from './agent-history.ts';

export interface FilterContext {
  repository: Repository;
  filter: ChangeFilter;
  shadowIndex: ShadowIndex;
  generatedFiles: GeneratedFiles;
  preexistingFiles: PreexistingFiles;
  /** Returns the paths in `changes` that require a filter driver. */
  findPathsRequiringDrivers(changes: readonly Change[]): Promise<ReadonlyMap<GitPath, WithholdReason>>;
  start: Tip;
  upstream: string | undefined;
  /** Files in which git wrote conflict markers. */
  conflicts: readonly GitPath[];
  /** Undefined for a snapshot, which keeps every change that may leave the runner; the next commit filters the rest. */
  isProtected?: ((path: string) => boolean) | undefined;
  /** Supplies the body of a commit that has none. Undefined for a snapshot. */
  defaultMessage?: CommitMessage | undefined;
}

export interface FilteredTree {
  tree: string;
  /** The accepted changes. */
  changes: Change[];
  rejected: RejectedChange[];
  /** Changes to paths that are never committed. */
  dropped: Change[];
  undone: Change[];
  conflictedPaths: GitPath[];
}

/**
 * Returns the tree to diff against. For a merge it is git's result, so base changes are not attributed to the agent.
 */
async function getReferenceTree(
  repository: Repository,
  tip: Tip,
  merging?: string,
): Promise<{ tree: string; unresolvedPaths: GitPath[] }> {
  if (!merging) return { tree: tip.tree, unresolvedPaths: [] };
  const { tree, conflicts } = await mergeCommits(repository, tip.id, merging);
  return {
    tree: await copyPathsFromTree(repository, tree, merging, (path) => conflicts.includes(path)),
    unresolvedPaths: conflicts,
  };
}

/** Filters `tree` as the next commit after `tip`. */
export async function filterTree(
  context: FilterContext,
  tip: Tip,
  tree: string,
  merging?: string,
): Promise<FilteredTree> {
  const { repository, filter, generatedFiles, preexistingFiles, isProtected } = context;
  const { tree: before, unresolvedPaths } = await getReferenceTree(repository, tip, merging);
  const allChanges = await listChanges(repository, before, tree);
  generatedFiles.registerVirtualenvs(getAddedPaths(allChanges));
  const [dropped, undone, candidates]: [Change[], Change[], Change[]] = [[], [], []];
  for (const change of allChanges) {
    if (generatedFiles.isExcluded(change.path, change.before !== undefined)) dropped.push(change);
    else if (isProtected?.(toText(change.path)) && !unresolvedPaths.includes(change.path)) undone.push(change);
    else candidates.push(change);
  }

  const conflicts = [...context.conflicts, ...unresolvedPaths];
  const [{ withheld, markedPaths }, driverReasons] = await Promise.all([
    filter.inspect(candidates, context.start.id, conflicts),
    context.findPathsRequiringDrivers(candidates),
  ]);
  const [changes, rejected]: [Change[], RejectedChange[]] = [[], []];
  for (const change of candidates) {
    const isPreexistingContent = change.after && preexistingFiles.hasContent(change.after.id);
    const reason = isPreexistingContent ? 'secret' : (withheld.get(change.path) ?? driverReasons.get(change.path));
    if (reason && (isProtected || isUnstorable({ reason }))) rejected.push({ change, reason });
    else changes.push(change);
  }
  const excludedChanges = [...dropped, ...undone, ...rejected.map(({ change }) => change)];
  return {
    tree: await updateTree(repository, tree, toRevertEntries(excludedChanges)),
    changes,
    rejected,
    dropped,
    undone,
    conflictedPaths: await selectMergeConflicts(repository, context.shadowIndex, markedPaths, conflicts),
  };
}

const TRAILER = /^[\w-]+-by: /i;

/** Returns `message` for the changes from tree `from` to tree `to`, with the body of `defaultMessage` if it has none. */
export async function withDefaultBody(
  { repository, filter, defaultMessage }: Pick<FilterContext, 'repository' | 'filter' | 'defaultMessage'>,
  message: string,
  { from, to }: { from: string; to: string },
): Promise<string> {
  const [subject, ...lines] = message.split('\n');
  if (!defaultMessage || lines.some((line) => line.trim() !== '' && !TRAILER.test(line))) return message;
  const body = (await resolveCommitMessage(repository, defaultMessage, from, to)).replace(/^.*/, '').trim();
  return joinMessages([subject, filter.redact(body), lines.join('\n').trim()]);
}

export interface RewrittenCommits {
  tip: Tip;
  /** Messages of skipped commits with conflict markers, for the commit that includes their changes. */
  message: string;
  merging: string | undefined;
  changes: Change[];
}

export async function rewriteCommits(context: FilterContext, commits: readonly Commit[]): Promise<RewrittenCommits> {
  const { repository, filter, upstream } = context;
  const rewritten: RewrittenCommits = { tip: context.start, message: '', merging: undefined, changes: [] };
  for (const commit of commits) {
    const knownCommits = { start: rewritten.tip.id, upstream };
    const merging = (await findMergedUpstream(repository, commit.parents[1], knownCommits)) ?? rewritten.merging;
    const { tree, conflictedPaths, changes } = await filterTree(context, rewritten.tip, commit.tree, merging);
    const message = joinMessages([rewritten.message, filter.redact(commit.message)]);
    if (conflictedPaths.length > 0) {
      Object.assign(rewritten, { message, merging });
    } else if (tree !== rewritten.tip.tree || merging) {
      const parents = merging ? [rewritten.tip.id, merging] : [rewritten.tip.id];
      const internal = !context.isProtected;
      const fullMessage = await withDefaultBody(context, message, { from: rewritten.tip.tree, to: tree });
      const id = await repository.commit({
        tree,
        parents,
        message: fullMessage,
        authoredAt: commit.authoredAt,
        internal,
      });
      Object.assign(rewritten, {
        tip: { id, tree },
        message: '',
        merging: undefined,
        changes: [...rewritten.changes, ...changes],
      });
    }
  }
  return rewritten;
}
