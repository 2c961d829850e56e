// A repository whose history is still being fetched.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { replaceFile } from '../system/replace-file.ts';
import type { Repository } from './repository.ts';
import type { GitOptions } from './runner.ts';

export interface PendingHistory {
  isComplete(): boolean;
  /** Resolves once the history is complete. Rejects if it cannot be fetched, or when `signal` aborts. */
  waitUntilComplete(signal?: AbortSignal): Promise<void>;
}

/** Lists the commits whose parents git ignores. */
function listShallowCommits({ gitDir }: Repository): string[] {
  const file = join(gitDir, 'shallow');
  return existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : [];
}

/** Makes the ancestors of `commits` visible. They must exist, and no shallow fetch may be running. */
export function unshallowCommits(repository: Repository, commits: readonly string[]): void {
  const file = join(repository.gitDir, 'shallow');
  const remainingCommits = listShallowCommits(repository).filter((commit) => !commits.includes(commit));
  if (remainingCommits.length > 0) replaceFile(file, `${remainingCommits.join('\n')}\n`);
  else rmSync(file, { force: true });
}

const ANCESTRY_COMMANDS = ['log', 'merge-base', 'merge-recursive', 'rev-list'];

/** Returns `repository`, except that a command whose result depends on ancestry first waits for `history`. */
export function withCompleteHistory(repository: Repository, history: PendingHistory): Repository {
  const withWait =
    <T>(run: (args: readonly string[], options?: GitOptions) => Promise<T>) =>
    (args: readonly string[], options?: GitOptions): Promise<T> => {
      const needsWait =
        !history.isComplete() && ANCESTRY_COMMANDS.includes(args[0] ?? '') && !args.includes('--no-walk');
      return needsWait ? history.waitUntilComplete().then(() => run(args, options)) : run(args, options);
    };
  const { git, gitBytes, tryGit } = repository;
  return { ...repository, git: withWait(git), gitBytes: withWait(gitBytes), tryGit: withWait(tryGit) };
}
