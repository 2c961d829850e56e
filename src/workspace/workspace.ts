import type { CommandOptions, CommandResult } from '../process/launcher.ts';
import type { DiffSize, Position, Uncommitted, Withheld } from '../run/journal/schemas.ts';
import type { CommitComparison, ComparisonOptions } from './commit-comparison.ts';

/** Name of the host's worktree. Every other worktree is a copy of it, with working dependencies. */
export const MAIN_WORKTREE = 'main';

export interface FilterResult {
  /** Changes excluded from the commits. `patch` is input for `git apply`. */
  withheld: Array<Omit<Withheld, 'patch'> & { patch?: string }>;
  /** The paths in `pending` that have since been committed in an acceptable form, deleted or ignored. */
  cleared: string[];
}

export interface CommitResult extends FilterResult {
  /**
   * Unchanged if the tree is unchanged. While conflict markers remain, nothing is committed: the work is
   * stored in `unfinished`, and `conflict` remains set.
   */
  position: Position;
  diff: DiffSize;
  /** Protected paths whose changes were reverted, both in the commit and on disk. */
  undone: string[];
}

export interface UncommittedReport {
  /** Changes that are new or different since the last report. `patch` is the content for `patchFile`. */
  changes: Array<Uncommitted & { patch?: string | undefined }>;
  /** The ids of changes that have since been committed or that an agent has deleted. */
  resolved: string[];
}

/** A message, or a function that builds it. `getDiffstat` describes the commit's changes, at the cost of a git process. */
export type CommitMessage = string | ((getDiffstat: () => Promise<string>) => Promise<string>);

export interface Directory {
  readonly path: string;
  /** Runs a shell command. Files that it writes are not attributed to an agent. */
  run(command: string, options: CommandOptions): Promise<CommandResult>;
  /**
   * Runs `commands` unless they have already passed here with the same lockfiles. Returns the first failure.
   * `isForAgent` also brings the agents' home up to date, which is separate from that of the checks.
   */
  runSetup(
    commands: string[],
    options: CommandOptions,
    isForAgent?: boolean,
  ): Promise<(CommandResult & { command: string }) | undefined>;
  /**
   * Imports all work since the directory's position into Marathon's repository: the agent's commits with their
   * messages, plus one commit for uncommitted changes. Leaves the directory at the new position.
   */
  commit(options: { message: CommitMessage; protect: string[]; pending: string[] }): Promise<CommitResult>;
  /** Stages the files while an agent is running, so that `commit` is faster if none changes until then. */
  prepareCommit?(): Promise<void>;
  /** Records unfinished work while an agent is running. Returns the same position if nothing has changed. */
  snapshot(): Promise<Position>;
  /**
   * Reports what agents changed here that the last commit or snapshot neither contains nor withheld. `recorded` holds
   * the changes of earlier reports, of any worktree. Without `includeUpdates`, a log or a large file is reported only once.
   * With `isAfterCommit`, the scan of the commit that has just been made is reused.
   */
  reportUncommitted(options: {
    recorded: readonly Uncommitted[];
    includeUpdates: boolean;
    isAfterCommit?: boolean;
  }): Promise<UncommittedReport>;
  /** Returns a diffstat of the changes since the directory's position, short enough for a prompt. */
  describeChanges(): Promise<string>;
  /**
   * `fileVersion` changes on every write, even of the same text. Returns `undefined` for a symlink or an empty file.
   */
  readHandoff(): Promise<{ text: string; fileVersion: string } | undefined>;
  /** Writes `name` under `.marathon/` without following symlinks. An `undefined` `content` removes the file. */
  writeFile(name: string, content: string | Uint8Array | undefined): Promise<void>;
  /** Whether `path` is a non-empty regular file inside the directory. */
  hasFile(path: string): Promise<boolean>;
}

export interface CheckoutRequest {
  commit: string;
  /** The commands that the caller passes to `runSetup`. */
  setup: string[];
  /** Removes the output of other commits, except dependencies and caches, so that `setup` runs again on this one. */
  isExact: boolean;
}

/** A checkout of one commit, with the files that earlier workflow steps left and a home of its own. */
export interface VerificationCheckout {
  directory: Directory;
  /**
   * Copies the checkout for an agent, or for a command that may change it. The copy can outlive the checkout.
   * `copyCommit` is the copy's HEAD, and must have the checkout's tree.
   */
  createCopy(copyCommit: string): Promise<{ directory: Directory; remove(): Promise<void> }>;
  /** Lists the tracked files that `setup` has changed. */
  listModifiedFiles(): Promise<string[]>;
  /** Lists the paths that the worktree `worktreeName` or its agents' home has, and this checkout lacks. */
  listWorkerOnlyPaths(worktreeName: string): Promise<string[]>;
}

/** The copies that the next steps will probably need. */
export interface CopyForecast {
  commit: string;
  /** Copies of the main worktree, for planners and workers. */
  workCount: number;
  reviewCount: number;
}

/** Marathon's git repository and its worktrees. Safe to call from concurrent steps. */
export interface Workspace {
  /**
   * Updates the worktree `worktreeName` to `position`; fast if it is already there. An in-place main directory is
   * authoritative: the first call keeps its current files, and no call overwrites an unrecorded edit.
   */
  enter(worktreeName: string, position: Position): Promise<Directory>;
  /**
   * Calls `use` with a temporary copy of `commit` that has an empty `.marathon/`. Removes the copy when `use` settles.
   */
  withTemporaryCopy<T>(commit: string, use: (directory: Directory) => Promise<T>): Promise<T>;
  /**
   * Calls `use` with the verification checkout; calls are serialized. It is rebuilt when `setup`, a lockfile or a
   * manifest changes. Undefined for an in-place workspace, whose directory is itself the result to verify.
   */
  readonly withVerificationCheckout?:
    | (<T>(request: CheckoutRequest, use: (checkout: VerificationCheckout) => Promise<T>) => Promise<T>)
    | undefined;
  /**
   * Resolves once every existing worktree has the repository's whole history, which a job may still be fetching. Commands
   * and queries of ancestry wait for it by themselves.
   */
  waitForHistory(signal: AbortSignal): Promise<void>;
  /** Starts to prepare files in the background, which makes later copies faster and never changes their content. */
  prepareCopies(forecast: CopyForecast): void;
  /** Returns a function that lists the files of the main worktree that have changed since this call. */
  trackChanges(): Promise<() => Promise<string[]>>;
  /** Returns the merge of `base` into `head`: a merge commit, a position with a conflict, or `head` if it has `base`. */
  merge(head: string, base: string): Promise<Position>;
  /** Returns a child of `head` with the tree of `target`, or `head` if it has that tree. */
  revert(head: string, target: string, message: string): Promise<string>;
  /** Returns a commit with the tree of `head`, whose history after `start` has subjects but no bodies. */
  stripCommitBodies(start: string, head: string): Promise<string>;
  findMergeBase(commit: string, other: string): Promise<string | undefined>;
  /** Returns a commit with the files of `from` and the base branch's changes that were merged between it and `to`. */
  withBaseChanges(from: string, to: string): Promise<string>;
  /** Replays `from..to` onto `onto`. On a conflict, returns `onto` with the conflicted files as unfinished work. */
  replay(range: { from: string; to: string }, onto: string): Promise<Position>;
  /** Redoes a merge in `from..to` with `base`, if that has changed a workflow since. Otherwise returns `undefined`. */
  updateBaseMerge(range: { from: string; to: string }, base: string): Promise<Position | undefined>;
  /** Rewrites `from..to` without its changes to `paths`, and excludes them from later commits and snapshots. */
  withhold(
    range: { from: string; to: string },
    paths: Array<Omit<Withheld, 'patch'>>,
  ): Promise<FilterResult & { commit: string }>;
  getDiffSize(from: string, to: string): Promise<DiffSize>;
  /** Returns the diff, truncated to a size that an agent can read, or `undefined` if `from` no longer exists. */
  getDiffText(from: string, to: string): Promise<string | undefined>;
  compareCommits(options: ComparisonOptions): Promise<CommitComparison>;
}
