import type { Agents } from '../../../agents/agent.ts';
import type { HostEvent } from '../../../engine/ports.ts';
import type { CommitStyle } from '../../../git/commit-message.ts';
import type { PendingHistory } from '../../../git/shallow.ts';
import type { FilteredNetwork } from '../../../process/launcher.ts';
import type { JobCapabilities } from '../../../run/journal/schemas.ts';
import type { State } from '../../../run/state.ts';
import type { Access, RunSettings } from '../../../settings/run-settings.ts';
import type { MarathonDirectory } from '../../../workspace/marathon-directory.ts';
import type { Workspace } from '../../../workspace/workspace.ts';
import type { Job } from '../../actions/job.ts';
import type { Remote } from '../../state/remote.ts';
import type { RunHandle } from '../run-handle.ts';

/** The job's log groups and step summary. Callers must pass escaped, redacted text. */
export interface JobPage {
  startGroup(title: string): void;
  endGroup(): void;
  writeSummary(markdown: string): Promise<void>;
}

/** The Actions cache. Either method can reject or hang. */
export interface Cache {
  /** Returns the files of the newest entry whose key starts with `prefix`. */
  restore(prefix: string): Promise<Map<string, Buffer>>;
  save(key: string, files: ReadonlyMap<string, Buffer>): Promise<void>;
}

/** The job's transcript, as a workflow artifact. */
export interface TranscriptArtifact {
  append(text: string): void;
  /** Can reject or hang. */
  upload(): Promise<void>;
}

export interface AgentRuntimeOptions {
  state: State;
  settings: RunSettings;
  access: Access;
  commitStyle: CommitStyle;
  jobStartedAt: number;
  /** The fetched base branch, unless it no longer exists. */
  base: { name: string; commit: string } | undefined;
  history: PendingHistory;
}

/** The workspace and agent pool on this runner. */
export interface AgentRuntime {
  workspace: Workspace;
  agents: Agents;
  /** The job must end by this time, because its model credential then expires. */
  loginDeadline?: number;
  /** Undefined if the network is open. */
  network?: FilteredNetwork | undefined;
  capabilities: Omit<JobCapabilities, 'access' | 'attended'>;
  /** The main worktree's `.marathon/` directory. */
  marathonDirectory: MarathonDirectory;
  close(): Promise<void>;
}

/** The state of one relay job's work on a run. */
export interface RelayContext {
  run: RunHandle;
  inbox(state: State): Promise<HostEvent[]>;
  stepStartedAt: number;
}

/** The dependencies of a relay job. */
export interface RelayJob extends Job {
  remote: Remote;
  /** Aborts when the job is cancelled or times out. */
  abortSignal: AbortSignal;
  page: JobPage;
  cache: Cache;
  transcript?: TranscriptArtifact | undefined;
  /** Throws `UsageError`, with the fix, if agents cannot run as configured. Another runner may not have any other error. */
  openAgentRuntime(options: AgentRuntimeOptions): Promise<AgentRuntime>;
}
