import { isAncestor, listCommitsSince } from '../git/commits.ts';
import type { WorkspaceContext } from './context.ts';

/** Bounds the number of git processes if a force-push has removed both `start` and the base from the history. */
const MAX_REWRITTEN_COMMITS = 500;

/** Returns a commit, on no branch, with the tree and history of `head`, but only subjects for the commits after `start`. */
export async function stripCommitBodies(
  { repository, base }: WorkspaceContext,
  start: string,
  head: string,
): Promise<string> {
  const excludedCommits = [
    ...((await isAncestor(repository, start, head)) ? [start] : []),
    ...(base ? [base.commit] : []),
  ];
  const commits = (await listCommitsSince(repository, excludedCommits, head)).slice(-MAX_REWRITTEN_COMMITS);
  let rewrittenTip: string | undefined;
  for (const { tree, parents, message } of commits) {
    const [subject = ''] = message.split('\n', 1);
    if (rewrittenTip === undefined && subject === message) continue;
    const newParents = rewrittenTip ? parents.with(0, rewrittenTip) : parents;
    rewrittenTip = await repository.commit({ tree, parents: newParents, message: subject, internal: true });
  }
  return rewrittenTip ?? head;
}
