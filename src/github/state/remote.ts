/**
 * A compare-and-swap of `ref` from `expected` to `commit`. An undefined `expected` creates it; an undefined
 * `commit` deletes it.
 */
export interface RefUpdate {
  ref: string;
  commit: string | undefined;
  expected: string | undefined;
}

/** Maps paths to new content, applied in order. `undefined` removes a file or a directory. */
export type FileChanges = ReadonlyMap<string, string | Uint8Array | undefined>;

/**
 * The GitHub repository, accessed through Marathon's private git directory. Contains no policy. Ref names are fully
 * qualified. Every method except `push` rejects on a network error.
 */
export interface Remote {
  /** Fetches a ref and returns its tip, or `undefined` if there is no such ref. */
  fetch(ref: string, depth: 'tip' | 'history'): Promise<string | undefined>;
  /** Fetches the tip of every ref whose name starts with `prefix`. */
  fetchAll(prefix: string): Promise<Map<string, string>>;
  /** Fetches `commit`, which may be unreachable from any ref. Returns whether it now exists locally. */
  fetchCommit(commit: string): Promise<boolean>;
  /**
   * Fetches `commit` and the tip of `ref` without their ancestors, so that later fetches stop there. Returns the tip, or
   * `undefined` if GitHub lacks either and nothing was fetched. Methods that need the ancestors call `completeHistory`.
   */
  fetchShallow(commit: string, ref: string): Promise<string | undefined>;
  /** Fetches what `fetchShallow` omitted, with its tags. Concurrent calls share one fetch. */
  completeHistory(): Promise<void>;
  /** Ends the fetch of `completeHistory`, and makes later ones fail. */
  abortHistoryFetch(): void;
  /** Applies `updates` atomically. Returns git's stderr if success was not confirmed. */
  push(updates: readonly RefUpdate[]): Promise<string | undefined>;

  /** Reads the files of `commit` at or below `paths`. */
  readFiles(commit: string, paths: readonly string[]): Promise<Map<string, Buffer>>;
  commitFiles(parent: string | undefined, changes: FileChanges, message: string): Promise<string>;
  /** Creates an empty commit for the work branch, signed if signing is configured. */
  createEmptyCommit(parent: string, message: string): Promise<string>;
  /** A commit is its own ancestor. */
  isAncestor(ancestor: string, commit: string): Promise<boolean>;
  /** Creates a git bundle of `commits`, excluding objects reachable from `baseCommit`. */
  createBundle(commits: readonly string[], baseCommit: string): Promise<Buffer>;
  /** Returns false if GitHub no longer has a prerequisite commit of `bundle`. */
  unbundle(bundle: Buffer): Promise<boolean>;
}

export const getBranchRef = (branch: string): string => `refs/heads/${branch}`;
