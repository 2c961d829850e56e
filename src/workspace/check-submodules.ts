import { readDeclaredSubmodules } from '../git/gitmodules.ts';
import type { Repository } from '../git/repository.ts';
import { toText } from '../git/trees.ts';
import { listInside } from '../system/nofollow-fs.ts';
import { readCommitLayout } from './worktree/commit-layout.ts';

/** Returns an error message with the fix if `commit` has submodules that are not checked out in `root`. */
export async function checkSubmodules(
  repository: Repository,
  root: string,
  commit: string,
  setup: readonly string[],
): Promise<string | undefined> {
  if (setup.some((command) => /\bsubmodule\b/.test(command))) return undefined;
  const [{ submodulePaths }, declared] = await Promise.all([
    readCommitLayout(repository, commit),
    readDeclaredSubmodules(repository, commit),
  ]);
  const missing = submodulePaths
    .filter((path) => declared.get(path)?.isOptional === false)
    .map(toText)
    .filter((path) => listInside(root, path).length === 0);
  if (missing.length === 0) return undefined;
  return (
    `The repository has submodules that are not checked out: ${missing.slice(0, 5).join(', ')}. ` +
    'Add an `actions/checkout` step with `submodules: recursive` and `if: inputs.run` before Marathon, ' +
    'or, if they are public, `git submodule update --init` to `setup`.'
  );
}
