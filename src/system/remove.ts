import { chmod, lstat, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';

/** Recursively gives the owner full access to the directories under `path`. Does not follow symlinks. */
async function makeDirectoriesWritable(path: string): Promise<void> {
  try {
    if (!(await lstat(path)).isDirectory()) return;
    await chmod(path, 0o700);
    for (const entry of await readdir(path, { withFileTypes: true })) {
      if (entry.isDirectory()) await makeDirectoriesWritable(join(path, entry.name));
    }
  } catch {
    // Either `path` no longer exists, or the following `rm` reports the error.
  }
}

/** Removes `path` recursively, including read-only directories such as Go's module cache. */
export async function removeRecursively(path: string): Promise<void> {
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true, maxRetries: 2 });
  await remove().catch(() => makeDirectoriesWritable(path).then(remove));
}
