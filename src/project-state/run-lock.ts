import { readdirSync, readFileSync } from 'node:fs';
import { uptime } from 'node:os';
import { join } from 'node:path';
import { getErrorCode, readTextIfExists } from '../system/text-file.ts';

/** The directory with one lock file per process that requests the run lock. Each holds the work directory's path. */
export const getLockDirectory = (stateDirectory: string): string => join(stateDirectory, 'claims');

function isProcessAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return getErrorCode(error) === 'EPERM';
  }
}

/**
 * Returns the start time of process `pid`, or `undefined` if it is not running. Lock file names include it because
 * pids are reused. Outside Linux the start time is unavailable, so the system's boot time is used.
 */
function getProcessStartTime(pid: number): number | undefined {
  if (process.platform !== 'linux') return isProcessAlive(pid) ? Math.round(Date.now() / 1000 - uptime()) : undefined;
  try {
    const [state, ...fields] = readFileSync(`/proc/${pid}/stat`, 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ');
    return state === 'Z' ? undefined : Number(fields[18]);
  } catch {
    return undefined;
  }
}

// The boot time is derived from the wall clock, which may have been adjusted since the lock file was written.
const START_TIME_TOLERANCE_SECONDS = process.platform === 'linux' ? 0 : 120;

export const getLockFileName = (pid: number): string => `${pid}-${getProcessStartTime(pid)}`;

export function readLockFiles(stateDirectory: string): Array<{ name: string; pid: number; alive: boolean }> {
  try {
    return readdirSync(getLockDirectory(stateDirectory)).map((name) => {
      const [pid = 0, startTime = 0] = name.split('-').map(Number);
      return {
        name,
        pid,
        alive: Math.abs((getProcessStartTime(pid) ?? Number.NaN) - startTime) <= START_TIME_TOLERANCE_SECONDS,
      };
    });
  } catch (error) {
    if (getErrorCode(error) === 'ENOENT' || getErrorCode(error) === 'ENOTDIR') return [];
    throw error;
  }
}

/** Returns the pid of the live process that holds the run lock in `stateDirectory`, if any. */
export const getLockHolderPid = (stateDirectory: string): number | undefined =>
  readLockFiles(stateDirectory).find((lockFile) => lockFile.alive)?.pid;

/** Lists the work directories that a live process has locked. `stateRoot` holds the state directories of all projects. */
export function listLockedDirectories(stateRoot: string): Array<{ path: string; pid: number }> {
  return readdirSync(stateRoot).flatMap((project) =>
    readLockFiles(join(stateRoot, project)).flatMap(({ name, pid, alive }) => {
      const path = alive && readTextIfExists(join(getLockDirectory(join(stateRoot, project)), name));
      return path ? [{ path, pid }] : [];
    }),
  );
}
