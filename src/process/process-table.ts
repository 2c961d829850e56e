import { readdirSync, readFileSync } from 'node:fs';
import { captureOutput } from './capture-output.ts';

export interface RunningProcess {
  pid: number;
  parent: number;
  /** POSIX only. */
  group?: number;
  /** Windows only, where `parent` may be the reused id of a process that has exited. */
  startedAt?: number;
  /** Whether the process environment defines `variable`. Always false on Windows. */
  hasVariable(variable: string): boolean;
}

/** Returns an empty string if the process has exited or belongs to another user. */
function readProcFile(pid: string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, file === 'stat' ? 'utf8' : 'latin1');
  } catch {
    return '';
  }
}

function listFromProc(): RunningProcess[] {
  return readdirSync('/proc').flatMap((pid) => {
    const stat = /^\d/.test(pid) ? readProcFile(pid, 'stat') : '';
    // Parse after the last `)`, because the command name may contain any character.
    const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3);
    if (!state || state === 'Z' || state === 'X') return [];
    const isKernelThread = parent === '2' && group === '0';
    const hasVariable = (variable: string): boolean =>
      !isKernelThread && `\0${readProcFile(pid, 'environ')}`.includes(`\0${variable}=`);
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), hasVariable }];
  });
}

async function listFromPs(): Promise<RunningProcess[]> {
  const environmentFlag = process.platform === 'darwin' ? '-E' : '-e';
  const table = await captureOutput(['/bin/ps', '-axww', environmentFlag, '-o', 'pid=,ppid=,pgid=,stat=,command=']);
  return [...table.matchAll(/^ *(\d+) +(\d+) +(\d+) +[^Z ](.*)$/gm)].map(([, pid, parent, group, rest = '']) => ({
    pid: Number(pid),
    parent: Number(parent),
    group: Number(group),
    hasVariable: (variable) => rest.includes(` ${variable}=`),
  }));
}

async function listFromWindows(): Promise<RunningProcess[]> {
  const script = `Get-CimInstance Win32_Process | Where-Object CreationDate | ForEach-Object {
    '{0} {1} {2}' -f $_.ProcessId, $_.ParentProcessId, ([DateTimeOffset]$_.CreationDate).ToUnixTimeMilliseconds() }`;
  const table = await captureOutput(['powershell.exe', '-NoProfile', '-NonInteractive', '-Command', script]);
  return [...table.matchAll(/^(\d+) (\d+) (\d+)/gm)].map(([, pid, parent, startedAt]) => ({
    pid: Number(pid),
    parent: Number(parent),
    startedAt: Number(startedAt),
    hasVariable: () => false,
  }));
}

/** Lists all running processes, excluding zombies. */
export async function listProcesses(): Promise<RunningProcess[]> {
  if (process.platform === 'linux') return listFromProc();
  return process.platform === 'win32' ? listFromWindows() : listFromPs();
}

/** Returns the processes that match `isSelected` and all their descendants. */
export function withDescendants(
  processes: RunningProcess[],
  isSelected: (candidate: RunningProcess) => boolean,
): RunningProcess[] {
  const selected = new Set(processes.filter(isSelected));
  for (const parent of selected) {
    for (const child of processes) {
      if (child.parent === parent.pid && (child.startedAt ?? 0) >= (parent.startedAt ?? 0)) selected.add(child);
    }
  }
  return [...selected];
}
