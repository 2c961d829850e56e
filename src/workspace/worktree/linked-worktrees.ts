import { dirname, join, resolve } from 'node:path';
import { type GitPath, toBytes, toText } from '../../git/trees.ts';
import { readInside } from '../../system/nofollow-fs.ts';

const MAX_GIT_FILE_BYTES = 8192;

/** Returns the git directory that `.git` in `directory` refers to, if `.git` is a file. */
function readGitFile(root: string, directory: GitPath): string | undefined {
  const content = readInside(root, toBytes(`${directory}.git`), MAX_GIT_FILE_BYTES)?.content.toString();
  const target = content?.match(/^gitdir: (.+)/)?.[1];
  return target && resolve(root, toText(directory), target);
}

/** Whether `directory`, which ends in `/`, was created by `git worktree add` in the repository at `root`. */
export function isLinkedWorktree(root: string, directory: GitPath): boolean {
  const gitDirectory = readGitFile(root, directory);
  if (!gitDirectory) return false;
  const rootGitDirectory = readGitFile(root, '');
  const parents = rootGitDirectory
    ? [dirname(rootGitDirectory), join(rootGitDirectory, 'worktrees')]
    : [join(root, '.git', 'worktrees')];
  return /worktrees$/.test(dirname(gitDirectory)) && parents.includes(dirname(gitDirectory));
}
