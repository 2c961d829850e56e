import * as z from 'zod';
import { MAX_NEW_DEFECTS, reviewAnswerSchema, testRulingSchema } from '../../gate/review.ts';
import { validateReview } from '../../gate/rounds.ts';
import { toRejectionFindings, validateTestRulings } from '../../gate/test-integrity/rulings.ts';
import { buildReviewPrompt, DIFF_FILES } from '../../prompts/gate.ts';
import { SYSTEM_PROMPTS } from '../../prompts/system.ts';
import type { StepOf } from '../../run/journal/schemas.ts';
import { lacksOverallSummary } from '../../run/pull-request.ts';
import { getGateCriteria } from '../../run/selectors.ts';
import { getTestChanges } from '../../run/test-integrity.ts';
import { withVerifiedCommands } from '../defect-commands.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { queryAgent, withReviewCopy, writeDiffFile, writeWithheldPatches } from '../structured-query.ts';

/** Replaces `reviewAnswerSchema` if the commit has questioned test changes. */
const testReviewSchema = reviewAnswerSchema.extend({ testRulings: z.array(testRulingSchema).max(100) });

const summarySchema = z
  .string()
  .max(2000)
  .nullish()
  .describe('The opening of the pull request: what the change does and why, main point first. No verdict');

type Answer = z.infer<typeof reviewAnswerSchema> &
  Partial<z.infer<typeof testReviewSchema>> & { summary?: z.infer<typeof summarySchema> };

export async function runReviewStep(context: StepContext<StepOf<'review'>>): Promise<StepResult> {
  const { round, reviewerIndex, full } = context.step;
  const commit = context.state.head;
  const criteria = getGateCriteria(context.state);
  if (!criteria) return { type: 'step-aborted' };
  const previous = full ? undefined : criteria.previous;
  const prompt = await buildReviewPrompt(context, round, previous?.reviews[reviewerIndex] ?? undefined);
  const testChanges = getTestChanges(context.state).filter(({ isQuestioned }) => isQuestioned);
  const schema: z.ZodObject<typeof reviewAnswerSchema.shape> =
    testChanges.length > 0 ? testReviewSchema : reviewAnswerSchema;
  // The reviewer reads the whole change anyway, so its summary costs no further agent.
  const needsSummary = full && reviewerIndex === 0 && lacksOverallSummary(context.state.task);
  const result = await withReviewCopy(context, async (copy) => {
    await writeDiffFile(context, copy);
    if (previous) await writeDiffFile(context, copy, DIFF_FILES.sinceLast, previous.commit);
    await writeWithheldPatches(context, copy);
    return queryAgent<Answer>(context, copy, {
      role: 'reviewer',
      systemPrompt: SYSTEM_PROMPTS.reviewer,
      prompt,
      schema: needsSummary ? schema.extend({ summary: summarySchema }) : schema,
      validate: (answer) =>
        validateReview(answer, full, criteria) ?? validateTestRulings(testChanges, answer.testRulings),
    });
  });
  if ('unfinished' in result) return result.unfinished;
  if ('invalid' in result)
    return { type: 'step-failed', error: `The reviewer gave no valid answer. ${result.invalid}` };
  const { testRulings, summary, ...answer } = result.answer;
  const findings = await withVerifiedCommands(context, commit, answer.newDefects);
  const newDefects = [...toRejectionFindings(testChanges, testRulings), ...findings].slice(0, MAX_NEW_DEFECTS);
  return { type: 'reviewed', answer: { ...answer, newDefects }, testRulings, ...(summary && { summary }) };
}
