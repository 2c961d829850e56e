import { chmodSync, mkdirSync, realpathSync, statSync, writeFileSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { replaceInside } from './nofollow-fs.ts';

/** Replaces the content of `path` atomically. Preserves the file mode, and writes to the target of a symlink. */
export function replaceFile(path: string, content: string | Uint8Array, { flush = true } = {}): void {
  const existingStats = statSync(path, { throwIfNoEntry: false });
  const target = existingStats ? realpathSync(path) : path;
  mkdirSync(dirname(target), { recursive: true });
  replaceInside(dirname(target), basename(target), (temporaryPath) => {
    writeFileSync(temporaryPath, content, { flag: 'wx', flush, mode: existingStats?.mode });
    if (existingStats) chmodSync(temporaryPath, existingStats.mode);
  });
}
