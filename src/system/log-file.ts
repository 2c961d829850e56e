import { appendFileSync } from 'node:fs';

/** Appends `text` to the private log at `path`. Drops it on an error, such as a full disk, which must not end a run. */
export function appendToLogFile(path: string, text: string): void {
  try {
    appendFileSync(path, text, { mode: 0o600 });
  } catch {}
}
