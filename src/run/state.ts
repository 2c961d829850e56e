import type { Command, SettingsOverrides } from '../commands/command.ts';
import type { Charter, Measurement, Question } from '../gate/charter.ts';
import type { Defect, Round } from '../gate/review.ts';
import type { RunSettings } from '../settings/run-settings.ts';
import type { Interpretation, ReplyPart } from './command-outcome.ts';
import type { EventOf } from './journal/events.ts';
import type {
  AutoFixCause,
  CheckResult,
  CiResult,
  Confirmation,
  DiffSize,
  HandoffRecord,
  JobCapabilities,
  LegEndReason,
  Outage,
  PlannedBrief,
  Position,
  Role,
  Step,
  Stop,
  StoredText,
  TestIntegrity,
  Uncommitted,
  Usage,
  Withheld,
} from './journal/schemas.ts';

export type Status = 'running' | 'parked' | Stop['status'];

/** One failed run of the checks, after `legCount` legs. */
export interface FailureRecord {
  fingerprint: string;
  figures: number[];
  legCount: number;
}

export interface Brief extends PlannedBrief {
  /** `open` needs a leg; `merging` waits for its merge; `paused` has used its legs for this round. */
  status: 'open' | 'merging' | 'paused' | 'blocked' | 'done';
  /** Set by the brief's first leg. Worker 0 uses the main worktree and commits directly onto the head. */
  worker?: number;
  /** The head that the brief's unmerged work is based on. */
  base?: string;
  position?: Position;
  handoff?: HandoffRecord;
  /** The brief was concluded with a valid claim of completion. */
  complete: boolean;
  /** The number of notes that the worker had received when it wrote `handoff`. */
  receivedNoteCount: number;
  legsInRound: number;
  /** The number of consecutive legs that made no commit. */
  idleLegs: number;
  /** Failed checks. This field and the next two are reported in the next leg's prompt. */
  failedChecks: CheckResult[];
  undone: string[];
  interrupted: boolean;
  /** The last merge failed its checks beside running legs, and is repeated while none is running. */
  isMergeRetryDue?: boolean | undefined;
  /** The number of legs that did not end in an outage. */
  legCount: number;
  /** The check failures of the brief's merges, which the checks on the head never observe. */
  mergeFailures: FailureRecord[];
  /** The brief's last leg was denied a tool. */
  denied: boolean;
}

export interface Leg {
  number: number;
  /** The step id, which is also the key in `State.agents`. */
  agent: string;
  task: number;
  brief: string;
  worker: number;
  model: string;
  /** An index into `State.jobs`. */
  job: number;
  startedAt: number;
  endedAt?: number;
  /** Also `crashed` if the leg's job crashed. */
  ending?: LegEndReason;
  detail?: string;
  /** The agent's last message. */
  lastReply?: string;
  turns: number;
  diff?: DiffSize;
  handoff?: HandoffRecord;
  /** Whether the leg counts towards `max-legs`. */
  counted: boolean;
}

export interface Job {
  id: string;
  url?: string | undefined;
  startedAt: number;
  /** Absent for a running or crashed job. */
  endedAt?: number;
  /** The job completed a step, or had none to run. */
  madeProgress: boolean;
  /** The job could not start its agents, for a reason that may be transient. */
  isStartFailure?: true;
}

export interface AgentSpend {
  role: Role;
  task: number;
  models: Record<string, Usage>;
}

export interface Note {
  /** The id of the source command. */
  id: string;
  by: string;
  text: StoredText;
  /** Set if auto-fix responds to the note. */
  cause?: AutoFixCause;
  /** For an answer: the question and the chosen option as text, in place of `2B`. */
  answers?: Array<{ question: string; answer: string }>;
}

export interface CommandRecord {
  id: string;
  by: string;
  url?: string | undefined;
  text: StoredText;
  kind: Command['kind'];
  interpretation: Interpretation;
  at: number;
  /** Absent while pending: an undelivered note, a stop in progress or an unanswered question. */
  effectiveAt?: number | undefined;
}

export interface AskedQuestion extends Question {
  /** A worker asked it and went on. Its only option is the worker's assumption, which is taken at once. */
  isFromWorker?: boolean;
  /** `by` is missing when the default was taken. */
  answer?: {
    option?: string | undefined;
    text: string;
    by?: string | undefined;
    at: number;
    /** What holds in place of `text` since a review or a note overruled it, according to a worker. */
    revision?: string;
  };
}

/** A comment to post in the thread. `key` is unique in the run; for a reply it is `reply-<command id>`. */
export type Post = { key: string } & (
  | { kind: 'kickoff' | 'stop' }
  | { kind: 'plan'; briefs: PlannedBrief[]; approach: string }
  | { kind: 'question'; question: AskedQuestion }
  | { kind: 'progress' | 'help'; to: string }
  | { kind: 'reply'; to: string; parts: ReplyPart[] }
  | { kind: 'answer'; to: string; answer: StoredText; isRequest: boolean }
);

/** The part of the budget that a task has used. */
interface TaskUsage {
  /** Includes `estimatedUsd`, the estimated unrecorded spend of crashed jobs. */
  usd: number;
  estimatedUsd: number;
  /** The part of `usd` that a subscription drew from paid credits. */
  creditUsd?: number;
  /** Time in jobs, without the time parked or queued. */
  activeMs: number;
  legsUsed: number;
}

/** The user's notes, and the questions put to the user. */
interface TaskGuidance {
  notes: Note[];
  deliveredNoteCount: number;
  /** The number of notes covered by the latest plan or whole-task completion claim. */
  handledNoteCount: number;
  questions: AskedQuestion[];
}

/** The last handoff of a brief that is done, or that a new plan replaced. */
export interface BriefHandoff {
  briefId: string;
  goal: string;
  handoff: HandoffRecord;
}

/** The plan that the user is shown before the first leg. It has `files` if the kickoff wrote it, else `briefs`. */
export interface Proposal {
  approach: string;
  files: string[];
  briefs: PlannedBrief[];
  /** The number of notes that it takes into account. */
  noteCount: number;
}

interface TaskPlan {
  /** Empty while a plan is due. */
  briefs: Brief[];
  /** The user asked for more workers, so the task is planned again after the current leg or round. */
  isReplanDue: boolean;
  /** Oldest first, over all rounds. */
  handoffs: BriefHandoff[];
  proposal?: Proposal;
  /** The user who approved `proposal`. */
  approvedBy?: string;
}

/** The results of the checks and of the repository's CI. */
interface TaskVerification {
  droppedChecks: string[];
  /** The latest run of the checks on a head. */
  checked?: { commit: string; results: CheckResult[]; diff: DiffSize; failedDefectCommands?: CheckResult[] };
  /** `checked` is stale: a leg has run since, or the check commands have changed. */
  checksDue: boolean;
  /** The latest result of each check, merges and the baseline included. */
  latestResults: CheckResult[];
  /** The check failures on the head since the checks last passed or the user last intervened. */
  failures: FailureRecord[];
  /** The `test-integrity` step has not run since `checked`, whose commit needs it. */
  isTestIntegrityDue?: boolean;
  /** The latest result of that step, which may be for an earlier head. */
  testIntegrity?: TestIntegrity;
  /** The user who approved each test change, by the change's fingerprint. */
  testApprovals?: Record<string, string>;
  syncedCommit?: string;
  /** The number of consecutive completion claims that conflicted with the base. */
  conflictCount: number;
  /** `isStale`: the checks have run or the run has resumed since, or the outcome changed the head. */
  confirmation?: Confirmation & { isStale: boolean };
  /** How often a confirmation has changed the head. */
  restartCount: number;
  /** `stale`: a leg has run since CI failed. */
  ci?: (CiResult & { commit: string; shownToWorkers: boolean; stale?: boolean }) | undefined;
}

/** The task as it was when it last passed the gate. */
export interface Fallback {
  round: Round;
  defects: Defect[];
  measurements: Measurement[];
  handoff: HandoffRecord | undefined;
  handoffs: BriefHandoff[];
  paths: TaskPaths;
  testIntegrity: TestIntegrity | undefined;
  installCommand: string | null;
  isRevertDue: boolean;
}

/** The rounds that major defects get after the gate has passed. */
interface ExtraRounds {
  count: number;
  /** The head at the start of the latest extra round. */
  startCommit?: string;
  /** Set during extra rounds, unless reverting would undo a user's change. */
  fallback?: Fallback | undefined;
  /** The commit that restored a fallback's tree. */
  revertCommit?: string;
  /** The major defects that outlasted their extra rounds before an auto-fix, and get no more. */
  toleratedDefectIds?: string[];
}

interface TaskGate {
  /** Missing before the kickoff, and with `gate: off`. */
  charter?: Charter;
  kickoff?: {
    at: number;
    answers: string[];
    baseline: CheckResult[];
    splits: boolean;
    notices: string[];
    droppedChecks: string[];
  };
  /** The latest value of each target that has a command. */
  measurements: Measurement[];
  /** An unmet numeric target improved in the latest checks. */
  areTargetsImproving: boolean;
  /** The last one is the current one. That is not the highest number after a revert. */
  rounds: Round[];
  extraRounds: ExtraRounds;
  /** Includes the defects of earlier tasks, so that ids are unique in the pull request. */
  defects: Defect[];
  /** The latest verdict has not been sent back to the workers yet. */
  hasUnaddressedVerdict: boolean;
  /** The index of the first round that counts towards a plateau. */
  plateauFrom: number;
  /** The highest cost of any round's reviews; before the first round, an estimate from the kickoff. */
  cost: { usd: number; ms: number };
}

/** Changes that agents made and that are not on the branch. */
interface TaskPaths {
  withheld: Withheld[];
  /** Withheld changes that the user resumed without, and has not pushed since. */
  omitted: Withheld[];
  /** Withheld paths that a leg could fix, and that no whole-task leg has been told of. */
  fixable: string[];
  /** Protected paths whose changes were undone. */
  undone: string[];
}

/** Per-task state. A follow-up task starts afresh, apart from the defects. */
export interface Task {
  /** 1-based. */
  number: number;
  title: string;
  text: StoredText;
  by: string;
  startedAt: number;
  startCommit: string;
  /** What users have pushed to the work branch during the task, oldest first. */
  userPushes?: Array<{ from: string; to: string }>;
  usage: TaskUsage;
  guidance: TaskGuidance;
  plan: TaskPlan;
  verification: TaskVerification;
  gate: TaskGate;
  paths: TaskPaths;
  /** The latest handoff of any brief. Once all briefs are done, its `statement` summarizes all of them. */
  handoff?: HandoffRecord;
  /** Each time that auto-fix reopened the task, with the handoff that had completed it. */
  autoFixes?: Array<{
    cause: AutoFixCause;
    previousHandoff: HandoffRecord | undefined;
    /** The number of notes that the complete work covered. */
    settledNoteCount: number;
    /** The number of legs before the fix. */
    legCount: number;
    /** The files that conflicted with the base during the fix. */
    conflictFiles: string[];
  }>;
  /** Which roles have hit the USD limit without a result since the budget last changed. */
  budgetExhausted: { workers: boolean; others: boolean };
  /** `allowed-tools` entries that would allow what agents were denied. */
  deniedTools: string[];
}

interface AutoFixState {
  allowedBots: string[];
  /** The end of the quiet period. Absent unless the latest stop was `complete`, and after `stop`. */
  activeUntil?: number | undefined;
  /** When the work last completed. A later close of the pull request ends auto-fix, even if it is reopened. */
  completedAt?: number;
  /** The commit that Marathon last pushed. */
  pushedCommit?: string;
  /** Bots' comments since the task first completed. They reach a worker only with a fix, which bounds a review loop. */
  deferredNotes: Note[];
}

interface NetworkState {
  /** The public hosts that `setup` and the checks contacted on the run's starting commit. */
  learnedHosts: string[];
  isLearningComplete: boolean;
  /** The latest last. `legsUsed` is that of the task when the host was last denied. */
  deniedHosts: Array<Pick<EventOf<'host-denied'>, 'host' | 'reason'> & { legsUsed: number }>;
}

/** The result of `foldJournal`, and the only input of the scheduler and the views. */
export interface State {
  /** The first event, with the run's id, first task and GitHub location. */
  start: EventOf<'started'>;
  pullRequest?: number;
  /** Changes of all tasks that are in no commit. */
  uncommitted?: Uncommitted[];
  status: Status;
  /** Set while the status is a stop. */
  stop?: (Stop & { at: number }) | undefined;
  /** A requested stop that waits for agents to wrap up. */
  stopping?: Stop | undefined;
  parked?: { until: number; reason: string; fresh: boolean; isAwaited?: true } | undefined;
  /** Effective settings. In rising precedence: the job's, those fixed at the task's start, the user's overrides. */
  settings: RunSettings;
  overrides: Omit<SettingsOverrides, 'budget' | 'dropTargets'>;
  /** A budget set after the task completed, which applies to the next task. */
  nextBudget?: SettingsOverrides['budget'];
  /** The command that replaces `setup` in the verification checkout. An agent names it. */
  installCommand?: string | null;
  /** The latest kickoff's notes on layout, conventions and commands. */
  repositoryNotes?: string;
  task: Task;
  /** The state that a follow-up replaced, until its kickoff confirms that it is a task. */
  beforeFollowUp?: Pick<State, 'task' | 'settings' | 'nextBudget' | 'lastMemo'> | undefined;
  /** The complete task's memo. A dismissed follow-up reuses its key, so that it is not posted again. */
  lastMemo?: { key: string; legCount: number } | undefined;
  /** Completed tasks, oldest first. `pull-request.ts` combines them with `task`. */
  earlierTasks: Task[];

  /** The local tip of the work branch; `published` is the last known remote tip. */
  head: string;
  published: string;
  /** `movedTo` and `rejectedPaths` block publishing until the branch is reconciled. */
  movedTo?: string | undefined;
  rejectedPaths: EventOf<'push-rejected'>['paths'];

  /** The latest job to have started. */
  job?: {
    settings: RunSettings;
    capabilities: JobCapabilities;
    deadline: number | null;
    startedAt: number;
    usdAtStart: number;
    open: boolean;
    isRecovered: boolean;
    isSetUp: boolean;
    /** When the job first started a step other than `recover` or `setup`. */
    begunAt?: number;
  };
  jobs: Job[];
  running: Array<{ step: Step; startedAt: number }>;
  stepsStarted: Partial<Record<Step['kind'], number>>;
  /** Consecutive failures, by `getStepKey`. */
  failures: Record<string, { count: number; error: string }>;
  legs: Leg[];
  agents: Record<string, AgentSpend>;
  /** The expected cost of the next request. */
  requestUsd: number;
  /** What a reviewer needs beyond its actual cost for its last request to be admitted. */
  reviewHeadroomUsd?: number;
  /** Current outages, keyed by model, by provider if all of its models are affected, or by model and step. */
  outages: Record<string, Outage & { until: number; stepKey?: string }>;
  /** The time of the first failed request since the last successful one. */
  failingSince?: number | undefined;
  /** New credentials have been tried after a rejection. */
  retriedAccess: boolean;

  network: NetworkState;
  /** Set while the workflow enables auto-fix. */
  autoFix?: AutoFixState | undefined;

  commands: CommandRecord[];
  /** The ids of question commands that have no answer yet. */
  unanswered: string[];
  posts: Post[];
  /** The number of events other than decisions. Keys of `stop` posts and ids of conflict briefs contain it. */
  events: number;
  updatedAt: number;
}
