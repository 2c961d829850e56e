import * as z from 'zod';
import { amountsSchema, type Command, commandSchema, overridesSchema } from '../../commands/command.ts';
import { charterSchema, measurementSchema, questionSchema } from '../../gate/charter.ts';
import {
  defectSchema,
  disputeSchema,
  reviewAnswerSchema,
  rulingSchema,
  testRulingSchema,
  verdictSchema,
} from '../../gate/review.ts';
import { runSettingsSchema } from '../../settings/run-settings.ts';
import {
  autoFixCauseSchema,
  checkResultSchema,
  ciResultSchema,
  commitIdSchema,
  confirmationSchema,
  deniedHostSchema,
  diffSizeSchema,
  handoffRecordSchema,
  jobCapabilitiesSchema,
  jobLinkSchema,
  legEndReasonSchema,
  outageSchema,
  plannedBriefSchema,
  positionSchema,
  roleSchema,
  stepSchema,
  stopSchema,
  storedTextSchema,
  testIntegritySchema,
  uncommittedSchema,
  usageSchema,
  withheldSchema,
} from './schemas.ts';

export const JOURNAL_FORMAT = 2;

/** `at` is in milliseconds since the epoch. */
function defineEvent<const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), at: z.number(), ...shape });
}

/** Defines a step's result event; `step` is the id of the step that it ends. */
function defineResultEvent<const Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return defineEvent(type, { step: z.string(), ...shape });
}

const filterResultShape = {
  withheld: z.array(withheldSchema),
  /** Previously withheld paths that are no longer withheld. */
  cleared: z.array(z.string()),
};

/** Stored in place of a command that fails validation. */
export const OUT_OF_RANGE_COMMAND = {
  kind: 'invalid',
  ask: 'A number in that is out of range. Say it again with another.',
} as const satisfies Command;

/** Results of the rules in `scheduler/decisions.ts`. Each directly follows the event that caused it. */
const DECISION_SCHEMAS = [
  /** The open round's disputes, which need rulings. */
  defineEvent('disputes-changed', { disputes: z.array(disputeSchema) }),
  defineEvent('round-concluded', {
    verdict: verdictSchema,
    passed: z.boolean(),
    disputes: z.array(disputeSchema),
    /** The defects that the round raised or changed. */
    changedDefects: z.array(defectSchema),
  }),
  /** A follow-up task takes over the previous task's defects. */
  defineEvent('defects-inherited', {}),
  /** The brief gets no more legs in this round. */
  defineEvent('brief-concluded', { brief: z.string(), isComplete: z.boolean() }),
  /** Workers on a plan's briefs have covered the first `count` notes. */
  defineEvent('notes-handled', { count: z.int() }),
  /** The briefs are dropped, so that the planner replaces them. */
  defineEvent('plan-discarded', {}),
  /** A worker gets the open major defects. `passed` is whether the head passed the gate. */
  defineEvent('extra-round-started', { passed: z.boolean() }),
  /** Unless the head `passed`, it is reverted. The scheduler also appends this event in place of a stop. */
  defineEvent('extra-rounds-ended', { passed: z.boolean() }),
  /** The whole task becomes one brief. */
  defineEvent('planning-skipped', {}),
  /** The work returns to the paused briefs, to the planner or to one worker. */
  defineEvent('work-reopened', { scope: z.enum(['paused-briefs', 'plan', 'whole-task']) }),
] as const;

export const DECISION_TYPES: ReadonlySet<string> = new Set(DECISION_SCHEMAS.map(({ shape }) => shape.type.value));

export const eventSchema = z.discriminatedUnion('type', [
  ...DECISION_SCHEMAS,

  /** Always the first event. */
  defineEvent('started', {
    format: z.int(),
    run: z.string(),
    title: z.string(),
    /** The task text as the user wrote it. */
    task: storedTextSchema,
    /** The issue, its thread and linked issues, with untrusted text already marked as quoted. */
    context: storedTextSchema.optional(),
    /** Stored files, such as images, that agents find under `.marathon/` by the same name. */
    attachments: z.array(z.string()),
    /** Plain-text notices for the board, such as omitted context. */
    notices: z.array(z.string()),
    by: z.string(),
    /** The id of the command that started the run, so that the inbox ignores it. */
    command: z.string().optional(),
    settings: runSettingsSchema,
    /** Overrides parsed from the starting command. */
    overrides: overridesSchema,
    /** The work branch's tip. */
    head: commitIdSchema,
    /** An initial handoff. Its status is ignored. */
    handoff: storedTextSchema.optional(),
    /** Set only on GitHub. `issue` is absent if the run began on the pull request. */
    github: z
      .object({
        /** The repository's URL. */
        url: z.string(),
        issue: z.int().optional(),
        branch: z.string(),
        base: z.string(),
        /** The user opened the pull request, so Marathon does not edit its title or description. */
        ownPullRequest: z.boolean(),
        /** Comments made before this time, other than `command`, are context and not commands. */
        since: z.number(),
        /** What started the run, for triggers that may have only one run at a time. */
        trigger: z.string().optional(),
        /** The workflow file whose jobs relay the run. */
        workflow: z.string().optional(),
      })
      .optional(),
  }),
  defineEvent('pull-request-opened', { number: z.int() }),

  defineEvent('job-started', {
    job: jobLinkSchema,
    /** The time by which the job's steps must end; `null` for no deadline. */
    deadline: z.number().nullable(),
    settings: runSettingsSchema,
    capabilities: jobCapabilitiesSchema,
    /** When the previous job ended, if it crashed and the host knows the time. */
    previousEndedAt: z.number().optional(),
  }),
  defineEvent('job-ended', {}),
  /** Jobs that ended before they could write to the journal. */
  defineEvent('jobs-lost', {
    jobs: z.array(jobLinkSchema),
    /** The job reported that it could not start its agents. */
    isStartFailure: z.literal(true).optional(),
  }),
  /** Advances `updatedAt` and the active time when there is no other event. */
  defineEvent('tick', {}),

  defineEvent('command-received', {
    /** Unique in the run; a second event with the same id is ignored. */
    id: z.string(),
    by: z.string(),
    url: z.string().optional(),
    writtenAt: z.number(),
    text: storedTextSchema,
    command: commandSchema,
  }),
  /** The host requests a stop: a cancelled job, a closed pull request, or a fault that only the user can fix. */
  defineEvent('stop-requested', { stop: stopSchema }),
  defineEvent('stopped', { stop: stopSchema }),
  /** `fresh`: the job's credentials were rejected, so the next job must come from a new dispatch. */
  /** `isAwaited`: a job is to wait for the rest of the pause. */
  defineEvent('parked', {
    until: z.number(),
    reason: z.string(),
    fresh: z.boolean(),
    isAwaited: z.literal(true).optional(),
  }),
  defineEvent('resumed', {}),
  defineEvent('defaults-taken', {}),
  defineEvent('auto-fix-configured', { isEnabled: z.boolean(), allowedBots: z.array(z.string()) }),
  /** Reopens the complete task. */
  defineEvent('auto-fix-started', { cause: autoFixCauseSchema }),

  defineEvent('published', { commit: commitIdSchema }),
  /** Another author pushed to the work branch; `tip` has been fetched. */
  defineEvent('branch-moved', { tip: commitIdSchema }),
  defineEvent('push-rejected', { paths: z.array(z.object({ path: z.string(), reason: withheldSchema.shape.reason })) }),

  defineEvent('step-started', { step: stepSchema }),
  /** One agent's cumulative usage, by model. `requestUsd` is the expected cost of its next request. */
  defineEvent('usage-recorded', {
    agent: z.string(),
    role: roleSchema,
    models: z.record(z.string(), usageSchema),
    requestUsd: z.number(),
    /** For roles other than `worker`: how far a request's worst-case cost exceeds its expected cost. */
    headroomUsd: z.number().optional(),
  }),
  /** With `stepKey`, the model is unavailable to that step only. */
  defineEvent('model-unavailable', { model: z.string(), outage: outageSchema, stepKey: z.string().optional() }),
  /** `changes` are new or replace the record with the same id. `resolved` lists the ids that no longer apply. */
  defineEvent('uncommitted-updated', { changes: z.array(uncommittedSchema), resolved: z.array(z.string()) }),
  defineEvent('host-denied', deniedHostSchema.shape),
  /** `hosts` are public. `requiredHosts` are private ones without which a command failed; they block the run. */
  defineEvent('hosts-learned', {
    hosts: z.array(z.string()),
    requiredHosts: z.array(z.string()),
    isComplete: z.boolean(),
  }),
  defineEvent('notes-delivered', { count: z.int() }),
  /** A parallel brief's work was moved onto `onto`, the head, before its next leg. */
  defineEvent('brief-rebased', { brief: z.string(), onto: commitIdSchema, position: positionSchema }),
  defineEvent('snapshot', { brief: z.string(), position: positionSchema, handoff: handoffRecordSchema.optional() }),

  /** The step was aborted without failing; it runs again if still required. */
  defineResultEvent('step-aborted', { budgetExhausted: z.boolean().optional() }),
  defineResultEvent('step-failed', { error: z.string() }),
  defineResultEvent('work-recovered', {
    /** Protected paths whose changes by an interrupted leg were undone. */
    undone: z.array(z.string()).optional(),
    /** The recovered changes may be the user's. */
    isInPlace: z.boolean().optional(),
    position: positionSchema,
    handoff: handoffRecordSchema.optional(),
    ...filterResultShape,
  }),
  defineResultEvent('setup-completed', { failure: checkResultSchema.optional() }),
  defineResultEvent('kicked-off', {
    charter: charterSchema,
    installCommand: z.string().optional(),
    title: z.string().optional(),
    /** `noteCount` is the number of user notes in the kickoff's prompt. */
    proposal: z.object({ approach: z.string(), files: z.array(z.string()), noteCount: z.int() }).optional(),
    repositoryNotes: z.string().optional(),
    /** Checks that an earlier task left out, and that still fail for reasons outside the task. */
    droppedChecks: z.array(z.string()).optional(),
    /** Answers to questions in the task text. */
    answers: z.array(z.string()),
    questions: z.array(questionSchema),
    /** Limits that the kickoff read in the task. They only lower the budget. */
    budget: amountsSchema.optional(),
    /** The work may be worth splitting among workers. */
    splits: z.boolean(),
    /** Results of the checks and targets on the task's start commit. */
    baseline: z.array(checkResultSchema),
    measurements: z.array(measurementSchema),
    notices: z.array(z.string()),
  }),
  /** The kickoff of a follow-up found that it asks for no work. */
  defineResultEvent('follow-up-dismissed', {}),
  /** `notes` is the number of user notes in the planner's prompt. */
  defineResultEvent('planned', {
    briefs: z.array(plannedBriefSchema),
    notes: z.int().optional(),
    approach: z.string().optional(),
  }),
  defineResultEvent('leg-ended', {
    ending: legEndReasonSchema,
    detail: z.string().optional(),
    lastReply: z.string().optional(),
    turns: z.int(),
    position: positionSchema,
    diff: diffSizeSchema,
    handoff: handoffRecordSchema.optional(),
    /** The number of notes that the agent had received when it wrote the handoff. */
    notes: z.int(),
    /** Protected paths whose changes were undone. */
    undone: z.array(z.string()),
    /** For each tool that was denied, the `allowed-tools` entry that would allow it. */
    denied: z.array(z.string()),
    ...filterResultShape,
  }),
  /** If `position` has a conflict or `failedChecks` lists failed checks, the brief returns to its worker. */
  defineResultEvent('merged', {
    onto: commitIdSchema,
    position: positionSchema,
    results: z.array(checkResultSchema),
    failedChecks: z.array(checkResultSchema),
    /** A running leg may have caused the failure, so the merge is repeated once no leg is running. */
    isRetryDue: z.boolean().optional(),
  }),
  defineResultEvent('branch-reconciled', { tip: commitIdSchema, position: positionSchema, ...filterResultShape }),
  /** `commit` is absent if a revert would undo a merge of the base. `defectResults` are for the defects raised since. */
  defineResultEvent('reverted', { commit: commitIdSchema.optional(), defectResults: z.array(checkResultSchema) }),
  defineResultEvent('synced', { position: positionSchema }),
  defineResultEvent('checked', {
    commit: commitIdSchema,
    results: z.array(checkResultSchema),
    measurements: z.array(measurementSchema),
    /** `commit` adds edits of an in-place directory to the head, and replaces it. */
    isNewHead: z.boolean().optional(),
    /** The results of the open defects' commands. */
    defectResults: z.array(checkResultSchema).optional(),
    /** Relative to the task's start commit. */
    diff: diffSizeSchema,
    /** The commit changes tests or check definitions, so the `test-integrity` step must verify it. */
    hasTestChanges: z.boolean().optional(),
  }),
  defineResultEvent('test-integrity-checked', { result: testIntegritySchema }),
  defineResultEvent('confirmed', { confirmation: confirmationSchema }),
  defineResultEvent('reviewed', {
    answer: reviewAnswerSchema,
    testRulings: z.array(testRulingSchema).optional(),
    summary: z.string().optional(),
  }),
  defineResultEvent('ruled', { rulings: z.array(rulingSchema) }),
  defineResultEvent('ci-completed', { commit: commitIdSchema, ci: ciResultSchema }),
  defineResultEvent('answered', {
    answer: storedTextSchema,
    isRequest: z.boolean(),
    /** Limits that the agent read in the question or note. They only lower the budget. */
    budget: amountsSchema.optional(),
  }),
]);

export type Event = z.infer<typeof eventSchema>;
export type EventOf<Type extends Event['type']> = Extract<Event, { type: Type }>;

/** An event without its `at` timestamp. */
export type EventInput<Type extends Event['type'] = Event['type']> = Type extends unknown
  ? Omit<EventOf<Type>, 'at'>
  : never;

export type DecisionInput = EventInput<z.infer<(typeof DECISION_SCHEMAS)[number]>['type']>;
