import { commitSnapshot, isAncestor, joinMessages, listCommitsSince } from '../git/commits.ts';
import type { Repository } from '../git/repository.ts';
import { listChanges, toText } from '../git/trees.ts';
import type { Position } from '../run/journal/schemas.ts';
import { mergeCommits } from './commit-operations.ts';
import { isWorkflowPath } from './filter/paths.ts';

/**
 * GitHub accepts a merged workflow file only while another branch has the same content. If `from..to` merges an
 * ancestor of `base` whose workflows have since changed, replaces the commits from that merge on with one merge of
 * `base`. Otherwise returns `undefined`.
 */
export async function updateBaseMerge(
  repository: Repository,
  { from, to }: { from: string; to: string },
  base: string,
): Promise<Position | undefined> {
  const commits = await listCommitsSince(repository, [from], to);
  const merges = commits.filter(({ parents }) => parents.length > 1);
  const [firstMerge] = merges;
  const [parent] = firstMerge?.parents ?? [];
  const mergedBase = merges.at(-1)?.parents[1];
  if (!firstMerge || !parent || !mergedBase || !(await isAncestor(repository, mergedBase, base))) return undefined;
  if (!(await listChanges(repository, mergedBase, base)).some(({ path }) => isWorkflowPath(path))) return undefined;

  const { tree, conflicts } = await mergeCommits(repository, to, base);
  const messages = commits.slice(commits.indexOf(firstMerge)).map(({ message }) => message);
  const merge = { tree, parents: [parent, base], message: joinMessages(messages) };
  if (conflicts.length === 0) return { commit: await repository.commit(merge) };
  const conflict = { files: conflicts.map(toText), merging: base };
  return { commit: parent, unfinished: await commitSnapshot(repository, merge), conflict };
}
