import * as z from 'zod';
import type { Dispute } from './review.ts';

const proposedRulingSchema = z.object({
  point: z.string().describe("The key's name or the defect's id"),
  side: z.enum(['stricter', 'kinder']),
  score: z.number().min(0).max(10).nullable().describe('For a key: the score that the evidence supports'),
  reason: z.string().min(1).max(800),
  command: z.string().max(4000).nullable().describe('A self-contained test or reproduction; Marathon runs it afresh'),
  exitsZero: z.boolean().describe('Whether that command exits 0'),
  screenshot: z.string().max(300).nullable().describe('The path, in this directory, of a picture that shows it'),
});
export type ProposedRuling = z.infer<typeof proposedRulingSchema>;

/** The adjudicator's structured output. */
export const adjudicationAnswerSchema = z.object({ rulings: z.array(proposedRulingSchema).max(60) });

export function validateAdjudication(rulings: ProposedRuling[], disputes: Dispute[]): string | undefined {
  const missing = disputes.filter(({ id }) => !rulings.some(({ point }) => point === id));
  return missing.length > 0 ? `There is no ruling on: ${missing.map(({ id }) => id).join(', ')}.` : undefined;
}
