import * as z from 'zod';

export const charterKeySchema = z.object({
  name: z.string().trim().min(1).max(60),
  weight: z.number().positive().max(1000),
  five: z.string().max(400).describe('What a score of 5 looks like'),
  eight: z.string().max(400).describe('What 8 looks like'),
  ten: z.string().max(400).describe('What 10 looks like'),
});

export const proposedTargetSchema = z.object({
  text: z.string().min(1).max(300),
  command: z
    .string()
    .min(1)
    .max(1000)
    .nullable()
    .describe('Shows it by exit 0, or prints the number; null if none can'),
  goal: z
    .object({ compare: z.enum(['at most', 'at least']), value: z.number() })
    .nullable()
    .describe('For a command whose last output line is a number'),
});

/** A target keeps its number when another is dropped. */
const targetSchema = proposedTargetSchema.extend({ number: z.int() });
export type Target = z.infer<typeof targetSchema>;

export const charterSchema = z.object({
  keys: z.array(charterKeySchema).min(1),
  targets: z.array(targetSchema),
  /** The repository's own test commands, proposed when no `check` is set. */
  checks: z.array(z.string()),
  /** The kickoff gave no valid answer, so this is `FALLBACK_CHARTER`. */
  fallback: z.boolean(),
});
export type Charter = z.infer<typeof charterSchema>;

export const FALLBACK_CHARTER: Charter = {
  keys: [
    {
      name: 'The task is done',
      weight: 100,
      five: 'The main part works; some of what was asked is missing or untested.',
      eight: 'All that was asked works and is tested, with small blemishes.',
      ten: 'All that was asked works, is tested and fits the code around it.',
    },
  ],
  targets: [],
  checks: [],
  fallback: true,
};

export const questionSchema = z.object({
  number: z.int(),
  text: z.string(),
  /** Lettered from A. Choosing one with `dropsCheck` takes that command out of the checks. */
  options: z.array(z.object({ text: z.string(), dropsCheck: z.string().optional() })),
  /** The default option's letter; `null` if the user must decide. */
  fallback: z.string().nullable(),
});
export type Question = z.infer<typeof questionSchema>;

export const getOptionLetter = (index: number): string => String.fromCharCode(65 + index);

/** The result of running a target's command. */
export const measurementSchema = z.object({ target: z.int(), met: z.boolean(), value: z.number().nullable() });
export type Measurement = z.infer<typeof measurementSchema>;
