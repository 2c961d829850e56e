import {
  type Commit,
  findMergeBase,
  isAncestor,
  joinMessages,
  listCommitsSince,
  readCommit,
} from '../../git/commits.ts';
import { type MergeResult, mergeTrees } from '../../git/merge.ts';
import type { Repository } from '../../git/repository.ts';
import { type Change, listChanges } from '../../git/trees.ts';
import type { AgentRefs } from './agent-git.ts';

/** An agent's git operations, normalized relative to the work branch. */
export interface AgentHistory {
  /** The agent's commits on top of the worktree's start commit. */
  commits: Commit[];
  /** Messages of rewritten or off-branch commits, for the commit that will include their changes. */
  message: string;
  /** The base-branch commit that the agent merged or rebased onto. */
  merging: string | undefined;
  /** Set if HEAD is off the work branch: the files on disk are edits of `from`, to be merged into `onto`. */
  offBranch?: { from: string; onto: string } | undefined;
  autostashes: string[];
  /** Changes between the commit at which the agent got its branch and its HEAD. */
  changes: Change[];
  /** The agent's own ids of the commits whose work this history includes. */
  includedCommits: string[];
}

export const EMPTY_HISTORY: AgentHistory = {
  commits: [],
  message: '',
  merging: undefined,
  autostashes: [],
  changes: [],
  includedCommits: [],
};

export interface KnownCommits {
  /** The worktree's start commit. */
  start: string;
  /** The commit at which the agent got its branch. */
  initialTip: string;
  /** The last observed tip of the agent's branch. */
  tip: string;
  /** The tip of the base branch in the agent's repository. */
  upstream: string | undefined;
}

/**
 * Returns the merge base of `commit` and `upstream` unless `start` contains it. Only that may become a merge parent.
 */
export async function findMergedUpstream(
  repository: Repository,
  commit: string | undefined,
  { start, upstream }: Pick<KnownCommits, 'start' | 'upstream'>,
): Promise<string | undefined> {
  const commonAncestor = commit && upstream && (await findMergeBase(repository, commit, upstream));
  return commonAncestor && !(await isAncestor(repository, commonAncestor, start)) ? commonAncestor : undefined;
}

export async function readAgentHistory(
  repository: Repository,
  refs: AgentRefs,
  knownCommits: KnownCommits,
): Promise<AgentHistory> {
  const { start } = knownCommits;
  const upstreamCommits = knownCommits.upstream ? [knownCommits.upstream] : [];
  const branch = refs.branch ?? knownCommits.tip;
  const head = refs.head ?? branch;
  const tip = !refs.rebasing && (await isAncestor(repository, branch, head)) ? head : branch;
  const [agentCommits, changes] = await Promise.all([
    listCommitsSince(repository, [start, ...upstreamCommits], tip),
    listChanges(repository, knownCommits.initialTip, head),
  ]);
  // Pushed history is never rewritten. After an amend, reset or rebase, all differences become one new commit.
  const rewritten = tip !== start && agentCommits[0]?.parents[0] !== start;
  const messages = rewritten ? agentCommits.map(({ message }) => message) : [];

  let offBranch: AgentHistory['offBranch'];
  if (head !== tip) {
    const from = refs.rebasing ? head : await findMergeBase(repository, head, tip, ...upstreamCommits);
    if (from) offBranch = { from, onto: tip };
    const offBranchCommits = refs.rebasing ? [] : await listCommitsSince(repository, [tip, ...upstreamCommits], head);
    messages.push(...offBranchCommits.map(({ message }) => message));
  }
  return {
    commits: rewritten ? [] : agentCommits,
    message: joinMessages(messages),
    merging: await findMergedUpstream(repository, refs.merging ?? (rewritten ? tip : undefined), knownCommits),
    offBranch,
    autostashes: refs.autostashes,
    changes,
    includedCommits: [branch, head],
  };
}

/** Merges `diskTree` with the work branch, if HEAD is off it, and with all autostashes into one tree. */
export async function mergeAgentWork(
  repository: Repository,
  diskTree: string,
  history: AgentHistory,
): Promise<MergeResult> {
  const work: MergeResult = { tree: diskTree, conflicts: [] };
  async function merge(base: string, ours: string, theirs: string, labels: [string, string]): Promise<void> {
    const { tree, conflicts } = await mergeTrees(repository, { bases: [base], ours, theirs, labels });
    work.tree = tree;
    work.conflicts.push(...conflicts);
  }

  const { offBranch } = history;
  if (offBranch) await merge(offBranch.from, offBranch.onto, diskTree, ['work branch', 'edits made off the branch']);
  for (const id of history.autostashes) {
    const { tree, parents } = await readCommit(repository, id);
    const [stashBase] = parents;
    if (!stashBase) continue;
    await merge(stashBase, work.tree, tree, ['your files', 'stash']);
  }
  return work;
}
