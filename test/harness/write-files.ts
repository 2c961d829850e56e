import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Contents by relative path. `null` deletes the path, and any other object is written as JSON. */
export type Files = Record<string, string | Uint8Array | object | null>;

/** Creates `directory`, applies `files` to it and returns it. A file that starts with `#!` is made executable. */
export function writeFiles(directory: string, files: Files = {}) {
  mkdirSync(directory, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    const path = join(directory, name);
    if (content === null) {
      rmSync(path, { recursive: true });
      continue;
    }
    const data =
      typeof content === 'string' || ArrayBuffer.isView(content) ? (content as string) : JSON.stringify(content);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, data, { mode: typeof data === 'string' && data.startsWith('#!') ? 0o755 : 0o644 });
  }
  return directory;
}
