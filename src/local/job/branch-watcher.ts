import type { HostEvent } from '../../engine/ports.ts';

const MIN_READ_INTERVAL_MS = 1000;

const formatBranch = (branch: string | undefined): string => branch ?? 'a detached HEAD';

/** Returns a function that requests a stop once `readBranch` returns another branch than it does now. */
export async function watchBranch(readBranch: () => Promise<string | undefined>): Promise<() => Promise<HostEvent[]>> {
  const initialBranch = await readBranch();
  let lastReadAt = performance.now();
  return async () => {
    if (performance.now() - lastReadAt < MIN_READ_INTERVAL_MS) return [];
    lastReadAt = performance.now();
    const branch = await readBranch();
    if (branch === initialBranch) return [];
    const detail = `The checkout changed from ${formatBranch(initialBranch)} to ${formatBranch(branch)} during the run. Switch to the branch that the work belongs on, then continue.`;
    return [{ type: 'stop-requested', stop: { status: 'blocked', cause: 'host', detail } }];
  };
}
