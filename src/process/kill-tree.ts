import { setTimeout as sleep } from 'node:timers/promises';
import { listProcesses, type RunningProcess, withDescendants } from './process-table.ts';

export const GRACE_PERIOD_MS = 2000;
/** A process in uninterruptible sleep, or one that runs as another user through sudo, cannot be killed. */
const KILL_TIMEOUT_MS = 10_000;

export function sendSignal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // The process has already exited.
  }
}

/**
 * Terminates the processes that match `isSelected` and their descendants: SIGTERM, then SIGKILL after a grace period.
 */
export async function killProcessTree(isSelected: (candidate: RunningProcess) => boolean): Promise<void> {
  const startTime = performance.now();
  // Remember processes across iterations, so that a child is still found after its parent exits.
  let seenProcesses = new Map<number, RunningProcess>();
  const wasSeen = (candidate: RunningProcess): boolean =>
    seenProcesses.has(candidate.pid) && seenProcesses.get(candidate.pid)?.startedAt === candidate.startedAt;
  for (let delayMs = 2; performance.now() - startTime < KILL_TIMEOUT_MS; delayMs = Math.min(delayMs * 2, 100)) {
    const tree = withDescendants(await listProcesses(), (candidate) => wasSeen(candidate) || isSelected(candidate));
    if (tree.length === 0) return;
    const shouldForceKill = performance.now() - startTime > GRACE_PERIOD_MS;
    for (const candidate of tree)
      if (shouldForceKill || !wasSeen(candidate)) sendSignal(candidate.pid, shouldForceKill ? 'SIGKILL' : 'SIGTERM');
    seenProcesses = new Map(tree.map((candidate) => [candidate.pid, candidate]));
    await sleep(delayMs);
  }
}
