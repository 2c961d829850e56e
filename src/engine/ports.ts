import type { Agents } from '../agents/agent.ts';
import type { CommandOptions, HostRules } from '../process/launcher.ts';
import type { Event, EventInput } from '../run/journal/events.ts';
import type { CheckResult, CiResult, Step, Stop } from '../run/journal/schemas.ts';
import type { BranchUpdate } from '../run/publishing.ts';
import type { State } from '../run/state.ts';
import type { Clock } from '../system/clock.ts';
import type { Workspace } from '../workspace/workspace.ts';

/** Stores the files that events reference. Each is written once, and is persisted by the next checkpoint. */
export interface TextStore {
  read(file: string): Promise<Buffer>;
  write(file: string, content: string): void;
}

export interface Checkpoint {
  /** Events that no earlier checkpoint stored. After a failed or deferred save they are passed again, with any newer ones. */
  events: readonly Event[];
  /** The state after `events`. The engine mutates it, so read or copy it before the first `await`. */
  state: State;
  /** Commits that the next job must have, beyond the published branch. */
  retainedCommits: string[];
  branch: BranchUpdate;
}

/** An external event reported by the host. */
export type HostEvent = EventInput<
  'command-received' | 'stop-requested' | 'published' | 'branch-moved' | 'push-rejected' | 'pull-request-opened'
>;

export type SaveResult =
  /** The events are stored. `hostEvents` reports the result of the branch push. */
  | { outcome: 'saved'; hostEvents: HostEvent[] }
  /** Nothing was stored, and nothing can be until the run has handled `hostEvents`, now or from an earlier save. */
  | { outcome: 'deferred'; hostEvents: HostEvent[]; error: string }
  /** Another job has written to the run, so this one must stop. */
  | { outcome: 'superseded' }
  | { outcome: 'failed'; error: string };

/** The activity text of each running step, by step id. */
export type Activity = Readonly<Record<string, string>>;

/** `text` may be model output; it is redacted but not escaped. */
export interface LogEntry {
  step: Step;
  /** `quiet` suppresses `detail` entries. */
  kind: 'begin' | 'detail' | 'end';
  text: string;
}

/** The job's identity and lifetime. */
export interface JobLifecycle {
  /** This job's first event. */
  readonly job: Omit<EventInput<'job-started'>, 'type'>;
  /** Aborts when the job must end within seconds. */
  readonly abortSignal: AbortSignal;
  /** Whether the parked run in `state` waits in this process; if not, the job ends. */
  shouldWaitWhileParked(state: State): boolean;
}

/** Durable storage for the journal and its texts. */
export interface RunStore {
  readonly texts: TextStore;
  /** The sustained minimum time between saves. A save that the loop waits for is exempt. */
  readonly minSaveIntervalMs: number;
  /** Whether a save is cheap enough to follow every model response. */
  readonly savesEveryCharge?: boolean;
  /** Never called concurrently. The first call claims the run, and no step starts before it succeeds. */
  save(checkpoint: Checkpoint): Promise<SaveResult>;
}

/** The source of commands and other external events. */
export interface HostEventSource {
  readonly pollMs: number;
  /** Returns events in order; commands in `state.commands` are ignored. Called at the start, every `pollMs` and before a stop. */
  pollEvents(state: State): Promise<HostEvent[]>;
}

/** Output for the user. */
export interface RunDisplay {
  /** Called on every change. The host throttles its display and handles its own errors. */
  show(state: State, activity: Activity): void;
  /** Publishes new entries of `state.posts`. Called with the stored state after each checkpoint, never concurrently. */
  announce(state: State): Promise<void>;
  log(entry: LogEntry): void;
  /** Adds redacted lines to the transcript, if the host keeps one. */
  appendTranscript?: ((text: string) => void) | undefined;
}

/** The host's rules for agents and their output. */
export interface AgentPolicy {
  /** The `instructions` setting, and anything else that every agent must be told. */
  readonly instructions: string;
  /** The repository's convention for commit subjects and titles. */
  readonly commitInstructions?: string | undefined;
  /** The pull request template that workers fill in. */
  readonly pullRequestTemplate?: string | undefined;
  /** Removes registered secrets from `text`. */
  redact(text: string): string;
  /** Whether Marathon may run a command that a model wrote. */
  isCommandAllowed(command: string): Promise<boolean>;
  /** Gives the network filter, if there is one, the hosts that the run has allowed and learned. */
  setHostRules?(rules: HostRules): void;
  /** Returns a stop if one of `failedChecks` passes outside the sandbox. Called only before any agent has run. */
  findSandboxConflict?(failedChecks: CheckResult[], options: CommandOptions): Promise<Stop | undefined>;
}

/** The repository that the work will be merged into. */
export interface TargetRepository {
  /** Fetches the tip of the current base branch, if there is one. Stops retrying when `signal` aborts. */
  fetchBaseTip(signal?: AbortSignal): Promise<string | undefined>;
  /** Returns the stop that asks a user to merge the base, if no resolution of `conflictedPaths` could be pushed. */
  checkBaseConflicts?(conflictedPaths: readonly string[]): Promise<Stop | undefined>;
  /** Waits a bounded time for the repository's own CI on a published commit. */
  waitForCi(commit: string, signal: AbortSignal): Promise<CiResult>;
}

/** The part of the host that steps use. They neither save, poll nor display. */
export type StepHost = AgentPolicy & TargetRepository & Pick<RunStore, 'texts'>;

export type Host = JobLifecycle & RunStore & HostEventSource & RunDisplay & AgentPolicy & TargetRepository;

/** The engine's dependencies. `HostPart` is the part of the host that a component needs. */
export interface Ports<HostPart = Host> {
  clock: Clock;
  agents: Agents;
  workspace: Workspace;
  host: HostPart;
}

export interface JobResult {
  /**
   * `ended`: everything is stored, and `state.status` says whether the run continues. `unclaimed` and `superseded`:
   * this job does not own the run. `unsaved`: checkpoints failed repeatedly with `error`.
   */
  outcome: 'ended' | 'unclaimed' | 'superseded' | 'unsaved';
  /** The stored state. */
  state: State;
  error?: string | undefined;
}
