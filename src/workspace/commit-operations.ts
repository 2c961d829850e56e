// Operations on commits that need no worktree.

import {
  type Commit,
  commitSnapshot,
  findMergeBase,
  isAncestor,
  joinMessages,
  listCommitsSince,
  readCommit,
  type Tip,
} from '../git/commits.ts';
import { type MergeResult, mergeTrees } from '../git/merge.ts';
import type { Repository } from '../git/repository.ts';
import {
  type Change,
  copyPathsFromTree,
  type GitPath,
  listChanges,
  listParentDirectories,
  toGitPath,
  toRevertEntries,
  toText,
  updateTree,
} from '../git/trees.ts';
import type { Position, Withheld } from '../run/journal/schemas.ts';
import { truncateAtWord } from '../text/truncate.ts';
import type { ChangeFilter, WithholdReason } from './filter/filter.ts';
import { isWorkflowPath } from './filter/paths.ts';
import type { RejectedChange } from './filter/report.ts';

interface CommitRange {
  from: string;
  to: string;
}

/** Adds a commit to `tip`, unless it would be empty. */
async function appendCommit(
  repository: Repository,
  tip: Tip,
  tree: string,
  template: Commit,
  merged: string[],
): Promise<Tip> {
  if (tree === tip.tree && merged.length === 0) return tip;
  const { message, authoredAt } = template;
  return { tree, id: await repository.commit({ tree, parents: [tip.id, ...merged], message, authoredAt }) };
}

export async function replayCommits(
  repository: Repository,
  { from, to }: CommitRange,
  onto: string,
): Promise<Position> {
  if (onto === from) return { commit: to };
  const commits = await listCommitsSince(repository, [from, onto], to);
  let tip: Tip = await readCommit(repository, onto);

  /** Merges the combined changes of `picked` onto `tip`. */
  async function cherryPick(picked: Commit[]): Promise<MergeResult & { merged: string[] }> {
    const merged: string[] = [];
    for (const parent of picked.flatMap(({ parents }) => parents.slice(1))) {
      if (!(await isAncestor(repository, parent, tip.id))) merged.push(parent);
    }
    const sides = { bases: picked[0]?.parents.slice(0, 1) ?? [], ours: tip.id, theirs: (picked.at(-1) as Commit).id };
    return { ...(await mergeTrees(repository, { ...sides, labels: ['work branch', 'your work'] })), merged };
  }

  for (const [index, commit] of commits.entries()) {
    const pickResult = await cherryPick([commit]);
    if (pickResult.conflicts.length === 0) {
      tip = await appendCommit(repository, tip, pickResult.tree, commit, pickResult.merged);
      continue;
    }
    // Squash the remaining commits, so that there is at most one conflict to resolve.
    const remainingCommits = commits.slice(index);
    const { tree, conflicts, merged } = remainingCommits.length > 1 ? await cherryPick(remainingCommits) : pickResult;
    const message = joinMessages(remainingCommits.map((remainingCommit) => remainingCommit.message));
    if (conflicts.length === 0)
      return { commit: (await appendCommit(repository, tip, tree, { ...commit, message }, merged)).id };
    const merging = merged.slice(-1);
    const unfinished = await commitSnapshot(repository, { tree, parents: [tip.id, ...merging], message });
    return { commit: onto, unfinished, conflict: { files: conflicts.map(toText), merging: merging[0] } };
  }
  return { commit: tip.id };
}

export async function revertToCommit(
  repository: Repository,
  head: string,
  target: string,
  message: string,
): Promise<string> {
  const [{ tree: headTree }, { tree }] = await Promise.all([
    readCommit(repository, head),
    readCommit(repository, target),
  ]);
  return tree === headTree ? head : repository.commit({ tree, parents: [head], message });
}

export async function mergeCommits(repository: Repository, ours: string, theirs: string): Promise<MergeResult> {
  const bases = (await repository.tryGit(['merge-base', '--all', ours, theirs])).stdout.toString().match(/\w+/g) ?? [];
  return mergeTrees(repository, { bases, ours, theirs, labels: ['work branch', 'base branch'] });
}

const MAX_CONFLICT_LIST_LENGTH = 1000;

export async function mergeBaseBranch(repository: Repository, head: string, base: string): Promise<Position> {
  if (await isAncestor(repository, base, head)) return { commit: head };
  const { tree, conflicts } = await mergeCommits(repository, head, base);
  const merge = {
    tree,
    parents: [head, base],
    message: 'Merge the base branch\n\nThe base has moved, and the work must hold together with its changes.',
  };
  if (conflicts.length === 0) return { commit: await repository.commit(merge) };
  const files = conflicts.map(toText);
  const message = `${merge.message}\n\n${truncateAtWord(`Resolved conflicts: ${files.join(', ')}`, MAX_CONFLICT_LIST_LENGTH)}`;
  const unfinished = await commitSnapshot(repository, { ...merge, message });
  return { commit: head, unfinished, conflict: { files, merging: base } };
}

/** Merges into `from` the commits of `base` that `to` has, so that a diff from the result to `to` omits them. */
export async function withBaseChanges(
  repository: Repository,
  { from, to }: CommitRange,
  base: string,
): Promise<string> {
  const mergedBase = await findMergeBase(repository, to, base);
  if (!mergedBase || !(await isAncestor(repository, from, to)) || (await isAncestor(repository, mergedBase, from)))
    return from;
  const merge = await mergeCommits(repository, from, mergedBase);
  // A conflicted path keeps its version in `from`, so that the diff shows its resolution.
  const conflictedPaths = new Set(merge.conflicts);
  const tree = await copyPathsFromTree(repository, merge.tree, from, (path) => conflictedPaths.has(path));
  return repository.commit({ tree, parents: [from, mergedBase], message: 'Merge the base branch', internal: true });
}

/** Rewrites `from..to` without its changes to `paths`. Returns the new tip and the rejected changes. */
export async function withholdPaths(
  { repository, filter }: { repository: Repository; filter: ChangeFilter },
  { from, to }: CommitRange,
  paths: Array<Omit<Withheld, 'patch'>>,
): Promise<{ commit: string; rejected: RejectedChange[] }> {
  const reasons = new Map(paths.map(({ path, reason }) => [toGitPath(path).replace(/\/$/, ''), reason]));
  // GitHub names only the first workflow file that it rejects.
  const workflowReason = paths.find(({ reason }) => reason === 'workflow')?.reason;
  const getReason = (path: GitPath): WithholdReason | undefined =>
    [path, ...listParentDirectories(path)].map((candidatePath) => reasons.get(candidatePath)).find(Boolean) ??
    (isWorkflowPath(path) ? workflowReason : undefined);
  const listWithheldChanges = async (before: string, after: string): Promise<Change[]> =>
    (await listChanges(repository, before, after)).filter(({ path }) => getReason(path));

  const commits = await listCommitsSince(repository, [from], to);
  let source = from;
  let conflictedWorkflows: GitPath[] = [];
  const steps: Array<{ commit: Commit; changes: Change[] }> = [];
  for (const commit of commits) {
    const mergedParent = commit.parents[1];
    if (mergedParent) {
      // After a merge, compare with git's result: the version of either parent would revert the other's changes.
      const { tree, conflicts } = await mergeCommits(repository, from, mergedParent);
      source = await copyPathsFromTree(repository, tree, mergedParent, (path) => conflicts.includes(path));
      conflictedWorkflows = conflicts.filter(isWorkflowPath);
    }
    // The resolution of a conflicted workflow stays, even if that makes the merge impossible to push.
    const changes = await listWithheldChanges(source, commit.id);
    steps.push({ commit, changes: changes.filter(({ path }) => !conflictedWorkflows.includes(path)) });
  }
  const versions = steps.flatMap(({ changes }) => changes);
  for (const path of new Set(versions.map((version) => version.path))) {
    await filter.recordRejection(
      versions.filter((version) => version.path === path),
      getReason(path) as WithholdReason,
    );
  }

  let tip: Tip = await readCommit(repository, from);
  for (const { commit, changes } of steps) {
    const tree = await updateTree(repository, commit.tree, toRevertEntries(changes));
    const untouched = tree === commit.tree && commit.parents[0] === tip.id;
    const template = { ...commit, message: filter.redact(commit.message) };
    tip = untouched ? commit : await appendCommit(repository, tip, tree, template, commit.parents.slice(1));
  }

  // A later commit may have removed the secret, in which case the final version of the file can be pushed.
  const omittedChanges = await listWithheldChanges(tip.id, to);
  const { withheld } = await filter.inspect(omittedChanges, from);
  const acceptedChanges = omittedChanges.filter(({ path }) => !withheld.has(path));
  const tree = await updateTree(
    repository,
    tip.tree,
    acceptedChanges.map(({ path, after }) => [path, after]),
  );
  const last = commits.at(-1);
  if (last) tip = await appendCommit(repository, tip, tree, { ...last, message: filter.redact(last.message) }, []);
  const rejected = omittedChanges.flatMap((change) =>
    withheld.has(change.path) ? [{ change, reason: withheld.get(change.path) as WithholdReason }] : [],
  );
  return { commit: tip.id, rejected };
}

const MAX_DIFF_BYTES = 400_000;

export async function getDiffText(repository: Repository, from: string, to: string): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  const { exitCode } = await repository.tryGit(['diff-tree', '-r', '-M', '--stat=160,120,300', '--patch', from, to], {
    onOutput(chunk) {
      if (length < MAX_DIFF_BYTES) chunks.push(chunk);
      length += chunk.length;
    },
  });
  if (exitCode !== 0) return undefined;
  const text = Buffer.concat(chunks).toString('utf8', 0, MAX_DIFF_BYTES);
  return length > MAX_DIFF_BYTES ? `${text}\n[${length - MAX_DIFF_BYTES} bytes cut]\n` : text;
}
