import * as z from 'zod';
import { measurementSchema } from './charter.ts';

export const SEVERITIES = ['critical', 'major', 'minor'] as const;

export const MAX_NEW_DEFECTS = 20;

const evidenceSchema = z.string().trim().min(1).max(1500);

const findingSchema = z.object({
  severity: z.enum(SEVERITIES),
  title: z.string().min(1).max(200),
  location: z.string().max(200).describe('file:line'),
  reproduce: evidenceSchema,
  command: z
    .string()
    .max(4000)
    .nullish()
    .describe('A self-contained shell command that fails now and exits 0 once this is fixed; null if none can'),
  reopens: z.string().nullable().describe('The id of the dismissed or fixed defect that this raises again'),
  newEvidence: z.string().max(1500).nullable().describe('With reopens: what the ruling did not have'),
});
export type Finding = z.infer<typeof findingSchema>;

const defectVerdictSchema = z.object({
  id: z.string(),
  fixed: z.boolean(),
  commandIsObsolete: z.boolean().nullish().describe('Its command fails for a reason other than the defect'),
  evidence: evidenceSchema,
});

/** A reviewer's structured output. */
export const reviewAnswerSchema = z.object({
  scores: z.array(z.object({ key: z.string(), score: z.number().min(0).max(10), evidence: evidenceSchema })).max(8),
  targets: z.array(z.object({ target: z.int(), met: z.boolean(), evidence: evidenceSchema })).max(20),
  openDefects: z.array(defectVerdictSchema).max(100),
  newDefects: z.array(findingSchema).max(MAX_NEW_DEFECTS),
  assessment: z.string().max(600).describe('Two sentences: where the work stands'),
  checkByHand: z.array(z.string().max(300)).max(5).describe('What only a person can verify'),
});
export type ReviewAnswer = z.infer<typeof reviewAnswerSchema>;

/** A reviewer's ruling on one questioned test change. */
export const testRulingSchema = z.object({
  id: z.string().describe('T1, T2…'),
  justified: z.boolean(),
  evidence: evidenceSchema,
});
export type TestRuling = z.infer<typeof testRulingSchema>;

export interface Review extends Omit<ReviewAnswer, 'scores'> {
  /** What the whole task changed and why. Set if no worker could write that. */
  summary?: string;
  model: string;
  /** The model that `gate` configures for this reviewer, if a fallback model was used. */
  fallbackFor?: string;
  full: boolean;
  /** Set if the commit has questioned test changes. */
  testRulings?: TestRuling[];
  /** One for each key of the charter, in its order. */
  scores: Array<{ key: string; score: number; evidence: string; carried: boolean }>;
}

export const rulingSchema = z.object({
  point: z.string(),
  /** Verified evidence supports the more lenient view. If false, the stricter view applies. */
  overturned: z.boolean(),
  score: z.number().nullable(),
  reason: z.string(),
  /** The command that Marathon ran or the file that it found, with the result. */
  evidence: z.string(),
});
export type Ruling = z.infer<typeof rulingSchema>;

export const defectSchema = z.object({
  /** `D1`, `D2`…, stable across rounds. */
  id: z.string(),
  /** `reverted`: it was raised in an extra round whose changes were reverted. */
  status: z.enum(['open', 'fixed', 'dismissed', 'reverted']),
  raisedInRound: z.int(),
  /** Set once a later task has inherited the defect. */
  raisedInTask: z.int().optional(),
  severity: z.enum(SEVERITIES),
  title: z.string(),
  location: z.string(),
  reproduce: z.string(),
  /** A command that failed on the commit for which the defect was raised. */
  command: z.string().optional(),
  /** `command` exited 0 in the latest checks. */
  commandPasses: z.boolean().optional(),
  /** The reason for dismissal, or the evidence of the fix. */
  closedBecause: z.string().optional(),
  /** A worker's evidence that this is no defect. Each defect gets at most one ruling on that. */
  objection: z.object({ evidence: z.string(), ruling: rulingSchema.optional() }).optional(),
});
export type Defect = z.infer<typeof defectSchema>;

/** A disagreement between reviewers. `id` is a key's name or a defect's id; `scores` is the lower and the higher. */
export const disputeSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('key'), id: z.string(), scores: z.tuple([z.number(), z.number()]) }),
  z.object({ kind: z.literal('defect'), id: z.string(), defect: defectSchema }),
]);
export type Dispute = z.infer<typeof disputeSchema>;

export const verdictSchema = z.object({
  /** The merged score of each key, in the charter's order. */
  keys: z.array(z.object({ key: z.string(), score: z.number() })),
  total: z.number(),
  targets: z.array(measurementSchema),
  openCriticals: z.int(),
  /** Since the previous round, a target was met or improved, or a critical defect was closed. */
  advanced: z.boolean(),
});
export type Verdict = z.infer<typeof verdictSchema>;

/** The gate's evaluation of one commit. */
export interface Round {
  number: number;
  commit: string;
  /** The number of user notes given to the reviewers. */
  notes: number;
  /** Indexed by reviewer; `null` until that reviewer has answered. */
  reviews: Array<Review | null>;
  /** The board shows ADJUDICATE while this is non-empty and `rulings` is absent. */
  disputes: Dispute[];
  rulings?: Ruling[];
  /** A defect that lowered the scores has since been dismissed, so the commit is reviewed again. */
  isOutdated?: boolean;
  /** Set when the round is concluded. */
  verdict?: Verdict;
  /** The task's spend and active time at the verdict. */
  usd: number;
  activeMs: number;
}
