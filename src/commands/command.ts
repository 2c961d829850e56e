import * as z from 'zod';

/** Budget amounts. An absent unit is unchanged; `null` is unlimited. */
export const amountsSchema = z.object({
  usd: z.number().positive().nullable().optional(),
  hours: z.number().positive().nullable().optional(),
  legs: z.int().positive().optional(),
});
export type BudgetAmounts = z.infer<typeof amountsSchema>;

export const modeSchema = z.enum(['solo', 'efficient', 'balanced', 'fast']);

/** The settings that a command can override. */
export const overridesSchema = z.object({
  budget: amountsSchema.optional(),
  /** Models in fallback order. */
  workers: z.array(z.string()).min(1).optional(),
  /** One model for each reviewer; empty is `gate: off`. */
  gate: z.array(z.string()).max(2).optional(),
  mode: modeSchema.optional(),
  passMark: z.number().min(1).max(100).optional(),
  check: z.array(z.string()).optional(),
  protect: z.array(z.string()).optional(),
  /** Applies to one task. */
  approvePlan: z.boolean().optional(),
  /** Hosts to add to the `network` setting. */
  network: z.array(z.string()).optional(),
  /** The numbers of the targets to remove from the charter. */
  dropTargets: z.array(z.int().positive()).optional(),
});
export type SettingsOverrides = z.infer<typeof overridesSchema>;

/**
 * The settings in a text. `overrides` are the writer's own sentences in the documented form. `guesses` come from
 * ordinary words, a list or a file, and may only tighten a setting.
 */
const requestSchema = z.object({ overrides: overridesSchema, guesses: overridesSchema.optional() });
export type SettingsRequest = z.infer<typeof requestSchema>;

/** `2B` has an upper-case `option`; `2: use Postgres` has `text`. */
const answerSchema = z.object({ question: z.int(), option: z.string().optional(), text: z.string().optional() });
export type Answer = z.infer<typeof answerSchema>;

/** A parsed command. Its source text is stored separately, in the event. */
export const commandSchema = z.discriminatedUnion('kind', [
  /** A task, a note or a follow-up task, depending on the run's status. `hasAmount`: money or time that set no limit. */
  requestSchema.extend({ kind: z.literal('message'), hasAmount: z.literal(true).optional() }),
  /** A note that was not addressed to Marathon, such as a review comment on the diff. Only auto-fix restarts a run for it. */
  z.object({
    kind: z.literal('review-comment'),
    isFromBot: z.boolean().optional(),
    /** Set if auto-fix responds to the note. */
    cause: z.enum(['changes-requested', 'bot-review']).optional(),
  }),
  z.object({ kind: z.literal('question') }),
  z.object({ kind: z.literal('progress') }),
  z.object({ kind: z.literal('help') }),
  z.object({ kind: z.literal('stop') }),
  /** Accepts what the run waits on. */
  z.object({ kind: z.literal('approve') }),
  /** Thanks or praise, which has no effect. */
  z.object({ kind: z.literal('acknowledgement') }),
  /** `more` is added to the budget; `overrides.budget` replaces it. `note` means that the text also contains a note. */
  requestSchema.extend({ kind: z.literal('continue'), more: amountsSchema, note: z.boolean().optional() }),
  requestSchema.extend({ kind: z.literal('configure') }),
  z.object({ kind: z.literal('answers'), answers: z.array(answerSchema), agree: z.boolean() }),
  /** An invalid or ambiguous command. `ask` is the clarifying question to reply with. */
  z.object({ kind: z.literal('invalid'), ask: z.string() }),
]);
export type Command = z.infer<typeof commandSchema>;
