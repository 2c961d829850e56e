import type { Repository } from '../git/repository.ts';
import type { PendingHistory } from '../git/shallow.ts';
import type { Environment, Launcher } from '../process/launcher.ts';

/** Options for a main directory that is a job's workspace and whose commits are pushed. */
export interface PublishingOptions {
  /** Name of the work branch in the agent's repository. */
  branch: string;
  /** The URL of `origin` in the agent's repository. Must not contain a credential. */
  remoteUrl?: string | undefined;
  /** The fetched base branch, which agents see as `origin/<name>`. */
  base?: { name: string; commit: string } | undefined;
  /** Set if the repository's history is fetched in the background. */
  history?: PendingHistory | undefined;
  /** Returns the currently registered secret values. */
  getSecrets(): readonly string[];
  /** Whether the token may push changes to `.github/workflows/`. */
  canPushWorkflows(): boolean;
  /** The agents' working directory relative to the repository root. Defaults to the root. */
  workDir?: string | undefined;
}

export interface WorkspaceOptions {
  repository: Repository;
  /** The job's workspace, or the directory to edit in place. */
  path: string;
  /** Directory for working copies, outside `path` and the git directory. Its contents are deleted. */
  copiesDir: string;
  launcher: Launcher;
  /** The process environment: `PATH` and, locally, the variables that locate the user's global ignore file. */
  environment: Environment;
}
