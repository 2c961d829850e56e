import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Launcher } from '../../process/launcher.ts';
import { isWithinDirectory, resolveRealPath } from '../../system/paths.ts';
import type { UserRepository } from './user-repository.ts';

/** The index is replaced by a rename, which a mount would prevent. Lock files vanish at any time. */
const WRITABLE_GIT_ENTRY = /^(?:index|sharedindex\..*|.*\.lock)$/;

/** Lists the user's history, configuration and hooks. Only the index is left out, so that `git mv` works. */
function listGitPaths({ root, gitDirectory }: UserRepository): string[] {
  const dotGit = join(root, '.git');
  if (gitDirectory !== dotGit) return [dotGit];
  return readdirSync(dotGit)
    .filter((name) => !WRITABLE_GIT_ENTRY.test(name))
    .map((name) => join(dotGit, name));
}

/** Returns a launcher whose agents and checks can write neither git's data nor `getProtectedPaths()` of the user. */
export function withReadOnlyPaths(
  launcher: Launcher,
  userRepository: UserRepository,
  getProtectedPaths: () => string[],
): Launcher {
  if (!launcher.sandboxed) return launcher;
  const { root, gitDirectory } = userRepository;
  return {
    ...launcher,
    launch(options) {
      // Without a home, the process is Marathon's own git.
      if (options.home === 'none' || !isWithinDirectory(root, options.cwd)) return launcher.launch(options);
      // A mount follows a symlink, which would expose its target.
      const paths = [...listGitPaths(userRepository), ...getProtectedPaths()].filter(
        (path) => resolveRealPath(path) === path,
      );
      // That of a linked worktree or a submodule is outside `root`.
      const externalPaths = gitDirectory && !isWithinDirectory(root, gitDirectory) ? [gitDirectory] : [];
      return launcher.launch({ ...options, readable: [...(options.readable ?? []), ...paths, ...externalPaths] });
    },
  };
}
