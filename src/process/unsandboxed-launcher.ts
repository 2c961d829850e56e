import type { ChildProcessWithoutNullStreams } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { spawn } from 'cross-spawn';
import { killProcessTree } from './kill-tree.ts';
import type { Environment, LaunchedProcess, Launcher, LaunchOptions } from './launcher.ts';
import { recordProcessTree } from './orphans.ts';
import { isInProcessTree } from './process-tree.ts';
import { superviseProcess, type Terminator } from './supervise.ts';

interface UnsandboxedLauncherOptions {
  env: Environment;
  /** Directory in which running process trees are recorded for `killOrphanProcesses`. */
  recordsDirectory?: string | undefined;
}

/** Creates a launcher that runs processes without a sandbox. */
export function createUnsandboxedLauncher({ env, recordsDirectory }: UnsandboxedLauncherOptions): Launcher {
  function launch({ file, args, cwd, env: extraEnv }: LaunchOptions): LaunchedProcess {
    const marker = `STARTED_BY_MARATHON_${randomBytes(8).toString('hex').toUpperCase()}`;
    const from = Date.now();

    function createTerminator(pid: number): Terminator {
      const deleteRecord =
        recordsDirectory === undefined ? undefined : recordProcessTree(recordsDirectory, { marker, pid, from });
      const tree = { marker, pid, from, until: Number.POSITIVE_INFINITY };
      // Match by process group too, to include processes that cleared their environment.
      const terminate = (): Promise<void> =>
        killProcessTree((candidate) => candidate.group === pid || isInProcessTree(tree, candidate));
      return {
        terminate,
        cleanUp() {
          tree.until = Date.now();
          return terminate().finally(deleteRecord);
        },
      };
    }

    // Use a new session, so that Ctrl-C reaches only Marathon, which wraps up first.
    const detached = process.platform !== 'win32';
    const options = { cwd, env: { ...env, ...extraEnv, [marker]: '1' }, detached, windowsHide: true };
    return superviseProcess(() => spawn(file, args, options) as ChildProcessWithoutNullStreams, createTerminator);
  }
  return { sandboxed: false, launch };
}
