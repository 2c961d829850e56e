/** The fake GitHub's dependencies, so that it runs on either real or simulated git and time. */

// biome-ignore lint/suspicious/noExplicitAny: API payloads; the OpenAPI check gives them their shape.
export type Json = any;

export interface Clock {
  now(): number;
  /** Calls `callback` after `ms`. Returns a function that cancels the timer. */
  after(ms: number, callback: () => void): () => void;
}

/** The repository's git data. Ref names are fully qualified. */
export interface GitStore {
  listRefs(): Map<string, string>;
  /** Points `ref` at `commit`, or deletes it if `commit` is `undefined`. */
  setRef(ref: string, commit: string | undefined): void;
  readFile(commit: string, path: string): string | undefined;
  /** Lists the paths of all files under `directory`, recursively. */
  listFiles(commit: string, directory: string): string[];
  /** Lists the commits in `base..head`, oldest first. */
  listCommitsBetween(base: string, head: string): { sha: string; message: string }[];
  /** Returns the patch of `head` since its merge base with `base`. A simulated repository has none. */
  getDiff?(base: string, head: string): string;
  /** Creates a merge commit without updating any ref. Returns `undefined` on a conflict. */
  merge(base: string, head: string): string | undefined;
}

/** Formats `ms` as GitHub does: ISO 8601 with whole seconds. */
export const formatTimestamp = (ms: number) => new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
