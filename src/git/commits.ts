import type { Repository } from './repository.ts';

export interface Commit {
  id: string;
  tree: string;
  parents: string[];
  authoredAt: string;
  message: string;
}

export type Tip = Pick<Commit, 'id' | 'tree'>;

async function readLog(repository: Repository, revisions: string[]): Promise<Commit[]> {
  const format = '--format=%H%n%T%n%P%n%at%n%B';
  const output = await repository.git(['log', '-z', format, ...revisions, '--']);
  return output
    .split('\0')
    .slice(0, -1)
    .map((record) => {
      const [id = '', tree = '', parents = '', seconds, ...message] = record.split('\n');
      return {
        id,
        tree,
        parents: parents.split(' ').filter(Boolean),
        authoredAt: `@${seconds || 0} +0000`,
        message: message.join('\n').trim(),
      };
    });
}

export async function readCommit(repository: Repository, id: string): Promise<Commit> {
  return (await readLog(repository, ['--no-walk', id]))[0] as Commit;
}

/** Lists the first-parent commits of `tip` that are not reachable from `excludedCommits`, oldest first. */
export async function listCommitsSince(
  repository: Repository,
  excludedCommits: readonly string[],
  tip: string,
): Promise<Commit[]> {
  if (excludedCommits.includes(tip)) return [];
  return readLog(repository, ['--first-parent', '--reverse', tip, ...excludedCommits.map((id) => `^${id}`)]);
}

export async function isAncestor(repository: Repository, ancestor: string, commit: string): Promise<boolean> {
  if (ancestor === commit) return true;
  return (await repository.tryGit(['merge-base', '--is-ancestor', ancestor, commit])).exitCode === 0;
}

/** Returns the best common ancestor of `commit` and any of `others`. */
export async function findMergeBase(
  repository: Repository,
  commit: string,
  ...others: string[]
): Promise<string | undefined> {
  return (await repository.tryGit(['merge-base', commit, ...others])).stdout.toString().trim() || undefined;
}

export function joinMessages(messages: ReadonlyArray<string | undefined>): string {
  return messages.filter(Boolean).join('\n\n');
}

const SNAPSHOT_SUBJECT = 'Unfinished work';

/** Stores unfinished work. `parents[0]` is the last non-snapshot commit; `message` is for the eventual real commit. */
export function commitSnapshot(
  repository: Repository,
  { tree, parents, message }: Pick<Commit, 'tree' | 'parents' | 'message'>,
): Promise<string> {
  return repository.commit({ tree, parents, message: joinMessages([SNAPSHOT_SUBJECT, message]), internal: true });
}

export function getSnapshotMessage(snapshot: Commit): string {
  return snapshot.message.slice(SNAPSHOT_SUBJECT.length).trim();
}
