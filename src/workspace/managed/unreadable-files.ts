import { type GitPath, toText } from '../../git/trees.ts';
import type { Launcher } from '../../process/launcher.ts';

const MAX_PATHS = 1000;

/** Grants the owner read access to `paths` under `root`. Runs in the sandbox, so a symlink cannot redirect it. */
export async function makeReadable(launcher: Launcher, root: string, paths: readonly GitPath[]): Promise<void> {
  const args = ['-R', 'u+rX', ...paths.slice(0, MAX_PATHS).map((path) => `./${toText(path)}`)];
  const chmod = launcher.launch({ file: 'chmod', args, cwd: root });
  chmod.stdin.end();
  chmod.stdout.resume();
  chmod.stderr.resume();
  await chmod.exited;
}
