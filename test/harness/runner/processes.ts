import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

function sendSignal(pid: number, name: NodeJS.Signals) {
  try {
    process.kill(pid, name);
  } catch {
    // The process has already exited.
  }
}

/** Returns the ids of processes whose working directory is under `directory`, and of their descendants. */
function findJobProcesses(directory: string) {
  const processes = readdirSync('/proc').flatMap((name) => {
    try {
      const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`/proc/${Number(name)}/status`, 'utf8'))?.[1]);
      return { pid: Number(name), parent, inside: `${readlinkSync(`/proc/${name}/cwd`)}/`.startsWith(`${directory}/`) };
    } catch {
      return [];
    }
  });
  const jobPids = new Set(processes.filter(({ inside }) => inside).map(({ pid }) => pid));
  for (const jobPid of jobPids) for (const { pid, parent } of processes) if (parent === jobPid) jobPids.add(pid);
  return jobPids;
}

/** Kills a job's processes. All get SIGSTOP first, so that none can react to another's exit. */
export function killJobProcesses(directory: string, processGroups: number[]) {
  if (!existsSync('/proc')) {
    for (const group of processGroups) sendSignal(-group, 'SIGKILL');
    return;
  }
  const stoppedPids = new Set<number>();
  for (let previousCount = -1; stoppedPids.size > previousCount;) {
    previousCount = stoppedPids.size;
    for (const pid of findJobProcesses(directory)) {
      sendSignal(pid, 'SIGSTOP');
      stoppedPids.add(pid);
    }
  }
  for (const pid of stoppedPids) sendSignal(pid, 'SIGKILL');
}
