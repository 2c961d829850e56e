import { commitSnapshot, getSnapshotMessage, readCommit, type Tip } from '../../git/commits.ts';
import type { Repository } from '../../git/repository.ts';
import { type GitPath, toGitPath, toText } from '../../git/trees.ts';
import type { Position } from '../../run/journal/schemas.ts';

/** A `Position` with the data read from its commits. */
export interface ResolvedPosition {
  position: Position;
  start: Tip;
  /** The last non-snapshot commit, at which the agent's branch starts. */
  tip: Tip;
  /** The tree of the files, including unfinished work. */
  tree: string;
  /** Message for the commit that will include the unfinished work. */
  message: string;
  merging: string | undefined;
}

export function createFinishedPosition(tip: Tip): ResolvedPosition {
  return { position: { commit: tip.id }, start: tip, tip, tree: tip.tree, message: '', merging: undefined };
}

export async function createUnfinishedPosition(
  repository: Repository,
  work: Omit<ResolvedPosition, 'position'>,
  conflicts: readonly GitPath[],
): Promise<ResolvedPosition> {
  const { start, tip, tree, message, merging } = work;
  if (tip.id === start.id && tree === start.tree && !merging) return createFinishedPosition(start);
  const parents = merging ? [tip.id, merging] : [tip.id];
  const position: Position = {
    commit: start.id,
    unfinished: await commitSnapshot(repository, { tree, parents, message }),
  };
  if (conflicts.length > 0) position.conflict = { files: conflicts.map(toText), merging };
  return { ...work, position };
}

export async function resolvePosition(repository: Repository, position: Position): Promise<ResolvedPosition> {
  const start = await readCommit(repository, position.commit);
  if (!position.unfinished) return { ...createFinishedPosition(start), position };
  const snapshot = await readCommit(repository, position.unfinished);
  const [parent = start.id, merging] = snapshot.parents;
  const tip = parent === start.id ? start : await readCommit(repository, parent);
  return { position, start, tip, tree: snapshot.tree, message: getSnapshotMessage(snapshot), merging };
}

export function getConflicts({ position }: ResolvedPosition): GitPath[] {
  return position.conflict?.files.map(toGitPath) ?? [];
}

export function isAtPosition(
  resolvedPosition: ResolvedPosition | undefined,
  { commit, unfinished }: Position,
): boolean {
  return resolvedPosition?.position.commit === commit && resolvedPosition.position.unfinished === unfinished;
}
