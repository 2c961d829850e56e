// Paths on the runner that are hidden from the sandbox.

import { existsSync, lstatSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { listAncestorDirectories, resolveRealPaths } from '../system/paths.ts';

/** User files, service sockets and temporary files of other processes. */
const HIDDEN_SYSTEM_DIRECTORIES =
  '/home /root /run /var/run /var/tmp /var/log /var/lib/docker /var/lib/waagent /var/lib/cloud /opt/hca /mnt /media /github /etc/ssl/private';
const COMMAND_FILE_VARIABLES = [
  'GITHUB_ENV',
  'GITHUB_PATH',
  'GITHUB_OUTPUT',
  'GITHUB_STATE',
  'GITHUB_STEP_SUMMARY',
  'GITHUB_EVENT_PATH',
];

export function listHiddenDirectories(jobEnv: Environment): string[] {
  // The runner's directory holds its registration and logs. The parent of `RUNNER_WORKSPACE` holds other repositories.
  const runnerDirectories = [process.execPath, jobEnv.RUNNER_TEMP ?? '/']
    .flatMap(listAncestorDirectories)
    .filter((directory) => ['.runner', '.credentials'].some((name) => existsSync(join(directory, name))));
  const workDirectory = jobEnv.RUNNER_WORKSPACE && dirname(jobEnv.RUNNER_WORKSPACE);
  return resolveRealPaths([
    ...HIDDEN_SYSTEM_DIRECTORIES.split(' '),
    ...runnerDirectories,
    workDirectory,
    jobEnv.RUNNER_TEMP,
    jobEnv.TMPDIR,
  ]).filter((directory) => directory !== '/');
}

export function listHiddenFiles(jobEnv: Environment): string[] {
  return resolveRealPaths(['/etc/shadow', ...COMMAND_FILE_VARIABLES.map((name) => jobEnv[name])]);
}

/**
 * Lists Unix sockets to mask: a read-only mount allows connecting, and a daemon such as Docker acts outside the
 * sandbox.
 */
export function listUnixSockets(): string[] {
  const paths = readFileSync('/proc/net/unix', 'utf8').match(/(?<=^(?:\S+ +){7})\/.*$/gm) ?? [];
  return resolveRealPaths([...new Set(paths)]).filter((path) => lstatSync(path, { throwIfNoEntry: false })?.isSocket());
}
