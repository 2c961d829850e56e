import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { readdir, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { killProcessTree } from './kill-tree.ts';
import { isInProcessTree, type ProcessTree } from './process-tree.ts';

const HEARTBEAT_MS = 2000;

/** Records a process tree as an empty file whose mtime is a heartbeat. Returns a function that deletes the record. */
export function recordProcessTree(
  recordsDirectory: string,
  { marker, pid, from }: Omit<ProcessTree, 'until'>,
): () => void {
  const file = join(recordsDirectory, `${marker}.${pid}.${from}`);
  try {
    mkdirSync(recordsDirectory, { recursive: true });
    writeFileSync(file, '');
  } catch {
    // A write error, such as a full disk, must not prevent running or terminating the process.
  }
  const heartbeat = setInterval(() => {
    utimes(file, new Date(), new Date()).catch(() => {});
  }, HEARTBEAT_MS).unref();
  return () => {
    clearInterval(heartbeat);
    rmSync(file, { force: true });
  };
}

/** Kills the processes left by a killed Marathon process. No active launcher may be using `recordsDirectory`. */
export async function killOrphanProcesses(recordsDirectory: string): Promise<void> {
  const names = await readdir(recordsDirectory).catch(() => []);
  const trees: ProcessTree[] = [];
  for (const name of names) {
    const [, marker, pid, from] = /^(\w{24,})\.(\d+)\.(\d+)$/.exec(name) ?? [];
    if (!marker) continue;
    trees.push({
      marker,
      pid: Number(pid),
      from: Number(from),
      until: (await stat(join(recordsDirectory, name))).mtimeMs,
    });
  }
  if (trees.length === 0) return;
  // Exclude this process, which may have been started from an orphaned shell.
  await killProcessTree(
    (candidate) => candidate.pid !== process.pid && trees.some((tree) => isInProcessTree(tree, candidate)),
  );
  await Promise.all(names.map((name) => rm(join(recordsDirectory, name), { force: true })));
}
