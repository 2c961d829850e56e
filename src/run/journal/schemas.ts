// Schemas of the records shared by events and state.

import * as z from 'zod';
import { runOutcomesSchema, testChangeSchema } from '../../gate/test-integrity/report.ts';
import { accessSchema } from '../../settings/run-settings.ts';

/** A reference to a text file stored with the journal, with an excerpt for views. */
export const storedTextSchema = z.object({
  file: z.string().regex(/^(?:[\w-]+\/)*[\w-][\w.-]*$/),
  excerpt: z.string(),
});
export type StoredText = z.infer<typeof storedTextSchema>;

export const commitIdSchema = z.string().regex(/^[0-9a-f]{40,64}$/);

/** The state of a worktree: its commit, uncommitted work and conflicts. */
export const positionSchema = z.object({
  commit: commitIdSchema,
  /** A snapshot commit of the changes on top of `commit`: uncommitted edits, an agent's commits, conflict markers. */
  unfinished: commitIdSchema.optional(),
  /** Files that hold conflict markers. With `merging`, the commit that resolves them has it as second parent. */
  conflict: z.object({ files: z.array(z.string()), merging: commitIdSchema.optional() }).optional(),
});
export type Position = z.infer<typeof positionSchema>;

/** A change that GitHub rejects, or that must not leave the runner. */
export const withheldSchema = z.object({
  path: z.string(),
  reason: z.enum(['workflow', 'size', 'secret', 'rejected']),
  /** Absent if `reason` is `secret` or `size`. */
  patch: storedTextSchema.optional(),
});
export type Withheld = z.infer<typeof withheldSchema>;

/** A change that an agent made and that no commit contains, although GitHub would not have rejected it. */
export const uncommittedSchema = z.object({
  /** Identifies the worktree, `reason`, `source` and `path`. */
  id: z.string(),
  /** Ends in `/` for a directory with too many files to list. */
  path: z.string(),
  reason: z.enum(['ignored', 'unreadable', 'stash', 'branch', 'worktree', 'protected', 'submodule', 'preexisting']),
  /** The stash, branch or linked worktree that holds the change. */
  source: z.string().optional(),
  /** The stored text that holds the change as a patch. Absent for a file that remains in the user's directory. */
  patchFile: storedTextSchema.shape.file.optional(),
  /** Why no patch is stored. */
  unstored: z.enum(['secret', 'size']).optional(),
});
export type Uncommitted = z.infer<typeof uncommittedSchema>;

export const checkResultSchema = z.object({
  command: z.string(),
  /** `null` if the command timed out. */
  exitCode: z.int().nullable(),
  ms: z.number(),
  /** The check failed, then passed on retry. */
  flaky: z.boolean().optional(),
  /** Set on failure: paths that the worker has and the verification checkout lacks. */
  workerOnlyPaths: z.array(z.string()).optional(),
  /** Set on failure. The excerpt is the end of the output. */
  output: storedTextSchema.optional(),
  /** Set on failure; equal for failures that differ only in `figures`. */
  fingerprint: z.string().optional(),
  /** The counts and other figures in a failure's output. */
  figures: z.array(z.number()).optional(),
});
export type CheckResult = z.infer<typeof checkResultSchema>;

/** How one commit compares with the tests that the task started with. */
export const testIntegritySchema = z.object({
  commit: commitIdSchema,
  /** The checks that `runs` used. */
  commands: z.array(z.string()),
  /** `failure` is the first check that failed with the original tests. */
  runs: runOutcomesSchema.extend({ failure: checkResultSchema.optional() }),
  changes: z.array(testChangeSchema),
  /** The number of legs in the run so far, which tells a later result whether a worker has seen this one. */
  legCount: z.int(),
});
export type TestIntegrity = z.infer<typeof testIntegritySchema>;

/** The result of the last step before `complete`. */
export const confirmationSchema = z.object({
  outcome: z.enum([
    /** The base and the directory have not changed, or there is no check to run on the merge. */
    'unchanged',
    'merge-passed',
    /** The merge with `base` has a conflict or fails where `base` passes, so it becomes the head. */
    'merged',
    /** The merge fails, and so does `base` alone. */
    'base-failed',
    /** As `base-failed`, but the base failed before it moved, so a worker examines the failure once. */
    'inconclusive',
    /** The user edited the directory, and the edits become the head. */
    'edited',
    /** `merged` or `edited` would have restarted verification too often. */
    'unsettled',
  ]),
  /** The head after the step. */
  position: positionSchema,
  /** The tip of the base branch, if it has moved. */
  base: commitIdSchema.optional(),
  failedChecks: z.array(checkResultSchema),
});
export type Confirmation = z.infer<typeof confirmationSchema>;

export const diffSizeSchema = z.object({ files: z.int(), added: z.int(), removed: z.int() });
export type DiffSize = z.infer<typeof diffSizeSchema>;

/** The result of the repository's CI on one commit. `pending`: the wait timed out. `absent`: no CI ran. */
export const ciResultSchema = z.object({
  verdict: z.enum(['passed', 'failed', 'pending', 'absent', 'awaiting-approval', 'cancelled', 'unknown']),
  failures: z.array(z.object({ name: z.string(), output: storedTextSchema, failsOnBase: z.boolean() })),
});
export type CiResult = z.infer<typeof ciResultSchema>;

export const roleSchema = z.enum(['planner', 'worker', 'reviewer', 'adjudicator', 'answerer']);
export type Role = z.infer<typeof roleSchema>;

/** The four token counts do not overlap; reasoning is part of `output`. */
export const usageSchema = z.object({
  input: z.number(),
  output: z.number(),
  cacheRead: z.number(),
  cacheWrite: z.number(),
  usd: z.number(),
  /** The model's price is unknown, or the response ended before it reported usage. */
  estimated: z.boolean(),
  /** The part of `usd` that a subscription drew from paid credits. */
  creditUsd: z.number().optional(),
});
export type Usage = z.infer<typeof usageSchema>;

/** Why a model cannot be used. All but `crash` come from HTTP statuses and headers. */
export const outageSchema = z.object({
  /** `limit`: a usage limit or `plan-share`. `auth`: an invalid key. `credit`: no balance. `model`: an unknown model. */
  kind: z.enum(['limit', 'outage', 'auth', 'credit', 'model', 'refusal', 'crash']),
  /** A per-minute limit, which is waited for instead of falling back. */
  isRateLimit: z.boolean().optional(),
  /** The model exists, but the account may not use it. */
  isRestricted: z.boolean().optional(),
  /** The reset time, if the provider gave one. */
  until: z.number().optional(),
  /** The limit does not affect the provider's other models. */
  isModelSpecific: z.boolean().optional(),
  detail: z.string(),
});
export type Outage = z.infer<typeof outageSchema>;

export const legEndReasonSchema = z.enum([
  'finished',
  'context',
  'turns',
  'deadline',
  'budget',
  'leg-budget',
  'stopped',
  'outage',
  'silent',
  'crashed',
]);
export type LegEndReason = z.infer<typeof legEndReasonSchema>;

const threadReplySchema = z.object({ text: z.string(), outcome: z.enum(['done', 'declined']).optional() });
export type ThreadReply = z.infer<typeof threadReplySchema>;

export const handoffRecordSchema = z.object({
  text: storedTextSchema,
  status: z.enum(['complete', 'blocked', 'working']),
  /** Marathon generated the handoff, because the agent wrote none. */
  recovery: z.boolean(),
  /** Excerpts for views. If `status` is `complete`, `statement` is a title line and a summary. */
  statement: z.string(),
  progress: z.string(),
  nextSteps: z.string(),
  /** The install command that the handoff names; `null` for "none". */
  installCommand: z.string().nullish(),
  /** Replies to review comments, by comment id. */
  replies: z.record(z.string(), threadReplySchema).optional(),
  /** The leg's last commit. Set if the handoff has `replies` and the leg changed files. */
  commit: commitIdSchema.optional(),
  /** The sections of a complete handoff for the pull request's description. */
  overallSummary: z.string().optional(),
  breaking: z.string().optional(),
  readingOrder: z.string().optional(),
  template: z.string().optional(),
  /** The worker's evidence against defects, by defect id. */
  objections: z.record(z.string(), z.string()).optional(),
  /** Questions for the user, each with what the worker assumes until it is answered. */
  questions: z.array(z.object({ text: z.string(), assumption: z.string() })).optional(),
  /** What holds now in place of each decision that was overruled, by the decision's id. */
  revisions: z.record(z.string(), z.string()).optional(),
  /** What a worker on one of several briefs did about each note, by the note's 1-based number. */
  noteResponses: z.record(z.string(), z.enum(['done', 'followed', 'not mine'])).optional(),
});
export type HandoffRecord = z.infer<typeof handoffRecordSchema>;

export const autoFixCauseSchema = z.enum(['changes-requested', 'bot-review', 'ci', 'conflict']);
export type AutoFixCause = z.infer<typeof autoFixCauseSchema>;

export const deniedHostSchema = z.object({ host: z.string(), reason: z.enum(['unlisted', 'private', 'local']) });

export const stopSchema = z.object({
  status: z.enum(['complete', 'plateau', 'budget', 'stalled', 'blocked', 'stopped']),
  cause: z.enum([
    'done',
    'plateau',
    ...['usd', 'hours', 'legs'],
    ...['no-change', 'same-failure'],
    ...['agent', 'questions', 'withheld', 'setup', 'access', 'outage', 'denied', 'crashes', 'branch', 'host', 'size'],
    'tests',
    'plan',
    'unsettled',
    'network',
    ...['asked', 'cancelled', 'closed'],
  ] as const),
  /** Plain text: the cause and, if the user must act, the fix. Empty if `by` or `failedSetup` is set. */
  detail: z.string(),
  /** The user whose command stopped the run. */
  by: z.string().optional(),
  failedSetup: checkResultSchema.pick({ command: true, exitCode: true }).optional(),
  /** The end of the failed command's output. */
  output: z.string().optional(),
  /** The denied hosts without which the run cannot go on. */
  hosts: z.array(z.string()).optional(),
  /** URLs of relevant logs. */
  links: z.array(z.string()).optional(),
});
export type Stop = z.infer<typeof stopSchema>;

/** Identifies an Actions job, or one invocation of the command. */
export const jobLinkSchema = z.object({ id: z.string(), url: z.string().optional() });

/** The capabilities of the environment that a job runs in, as reported by the host. */
export const jobCapabilitiesSchema = z.object({
  access: accessSchema,
  /** The maximum number of workers that fit in memory. */
  capacity: z.int().positive(),
  /** A user may answer questions. If false, defaults apply immediately. */
  attended: z.boolean(),
  /** Detected executables and credentials, such as `node 24.1.0`. */
  tools: z.array(z.string()),
  /** Variables kept from agents because they look like credentials. */
  withheldVariables: z.array(z.string()),
  /** Set if the network is filtered. `rules` is the `network` setting, and `servicePorts` are shared by all agents. */
  network: z.object({ rules: z.array(z.string()), servicePorts: z.array(z.int()) }).optional(),
  /** Plain-text notices for the board, such as that the sandbox is off. */
  notices: z.array(z.string()),
});
export type JobCapabilities = z.infer<typeof jobCapabilitiesSchema>;

export const plannedBriefSchema = z.object({
  id: z.string(),
  goal: z.string(),
  files: z.array(z.string()),
  howToCheck: z.string(),
  dependsOn: z.array(z.string()),
});
export type PlannedBrief = z.infer<typeof plannedBriefSchema>;

const id = z.string();

/** A unit of work that the engine runs. */
export const stepSchema = z.discriminatedUnion('kind', [
  /** Commits changes left in the main worktree by the previous job, or by a user working in place. */
  z.object({ id, kind: z.literal('recover') }),
  z.object({ id, kind: z.literal('setup') }),
  z.object({ id, kind: z.literal('kickoff'), model: z.string() }),
  z.object({ id, kind: z.literal('plan'), model: z.string() }),
  /** Worker 0 uses the main worktree; other workers use working copies. */
  z.object({ id, kind: z.literal('leg'), model: z.string(), leg: z.int(), brief: z.string(), worker: z.int() }),
  z.object({ id, kind: z.literal('merge'), brief: z.string() }),
  /** Rebases the head onto another author's push, or removes the paths that GitHub rejected. */
  z.object({ id, kind: z.literal('reconcile') }),
  /** Merges the base branch if it conflicts with the head. */
  z.object({ id, kind: z.literal('sync') }),
  z.object({ id, kind: z.literal('checks') }),
  z.object({ id, kind: z.literal('test-integrity') }),
  z.object({
    id,
    kind: z.literal('review'),
    model: z.string(),
    round: z.int(),
    reviewerIndex: z.int(),
    full: z.boolean(),
  }),
  /** Rules on the round's disputes or, if `objections` is set, on the workers' objections to the defects with those ids. */
  z.object({
    id,
    kind: z.literal('adjudicate'),
    model: z.string(),
    round: z.int(),
    objections: z.array(z.string()).optional(),
  }),
  /** Commits the tree that last passed the gate, after extra rounds that did not pass. */
  z.object({ id, kind: z.literal('revert') }),
  z.object({ id, kind: z.literal('ci') }),
  /** Checks the merge with a moved base, or detects the user's edits to an in-place directory. */
  z.object({ id, kind: z.literal('confirm') }),
  z.object({ id, kind: z.literal('answer'), model: z.string(), command: z.string() }),
]);
export type Step = z.infer<typeof stepSchema>;
export type StepOf<Kind extends Step['kind']> = Extract<Step, { kind: Kind }>;
