import type { Actor } from '../github/access.ts';
import type { Json } from '../github/ports.ts';
import type { Workflow } from './actions.ts';
import type { ExpressionScope } from './expressions.ts';

export type Status = 'queued' | 'pending' | 'in_progress' | 'completed';
export type Conclusion = 'success' | 'failure' | 'cancelled' | 'skipped' | 'action_required';

export interface WorkflowEvent {
  name: string;
  actor: Actor;
  payload: Json;
  /** `ref` and `sha` default to the default branch and its head. */
  ref?: string;
  sha?: string;
}

export interface WorkflowRun {
  id: number;
  number: number;
  attempt: number;
  workflow: Workflow;
  event: WorkflowEvent;
  triggeredBy: string;
  ref: string;
  sha: string;
  title?: string;
  /** Secrets are read when a run is queued, so a waiting job keeps stale values. */
  secrets: Record<string, string>;
  status: Status;
  conclusion?: Conclusion;
  group?: string;
  createdAt: number;
  updatedAt: number;
  jobs: Job[];
}

export interface Job {
  id: number;
  /** The job's key under `jobs:`. */
  key: string;
  name: string;
  run: WorkflowRun;
  attempt: number;
  /** The job's entry in the workflow file. */
  definition: Json;
  scope: ExpressionScope;
  group?: string;
  token?: string;
  status: Status;
  conclusion?: Conclusion;
  /** Set when the job was terminated externally. */
  interruption?: 'cancelled' | 'timed out' | 'killed' | 'reclaimed';
  createdAt: number;
  startedAt?: number;
  completedAt?: number;
  steps: { name: string; conclusion?: Conclusion; startedAt?: number; completedAt?: number }[];
  /** The log with secrets masked. */
  log: string;
  /** The steps' unmasked output. */
  rawLog: string;
  /** The workflow commands that took effect. */
  commands: { name: string; value: string }[];
  annotations: { level: string; message: string }[];
  /** The merged outputs of all steps. */
  outputs: Record<string, string>;
  summary: string;
}

/** A handle to a running job. */
export interface Execution {
  done: Promise<Conclusion>;
  /** Requests graceful termination, as the Cancel button and a timeout do. */
  cancel(): void;
  /** Terminates the job immediately, as a runner crash does. */
  kill(): void;
}

/** Executes a job: with real processes in the harness, in memory in the simulation. */
export type Runner = (job: Job) => Execution;
