import { buildAnswerPrompt } from '../../prompts/gate.ts';
import { SYSTEM_PROMPTS } from '../../prompts/system.ts';
import { questionAnswerSchema } from '../../run/answer.ts';
import type { StepOf } from '../../run/journal/schemas.ts';
import { selectReportedLimits } from '../../run/reported-limits.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { queryAgent, withWorkingCopy, writeDiffFile } from '../structured-query.ts';

/** Answers a user's question, or finds the limit in a note. A failure is not retried: the reply gives the reason, and the user can ask again. */
export async function runAnswerStep(context: StepContext<StepOf<'answer'>>): Promise<StepResult> {
  const { state, step, read, signal } = context;
  const commandRecord = state.commands.find(({ id }) => id === step.command);
  const prompt = await buildAnswerPrompt(context, commandRecord ? await read(commandRecord.text) : '');
  const result = await withWorkingCopy(context, async (copy) => {
    await writeDiffFile(context, copy);
    return queryAgent(context, copy, {
      role: 'answerer',
      systemPrompt: SYSTEM_PROMPTS.answerer,
      prompt,
      schema: questionAnswerSchema,
    });
  });
  if ('answer' in result) {
    const { answer: text, isRequest, limit } = result.answer;
    const budget = selectReportedLimits(state, limit ?? {}, commandRecord?.at ?? 0);
    return { type: 'answered', answer: context.storeText('answers', 'md', text), isRequest, budget };
  }
  if ('invalid' in result) return { type: 'step-failed', error: 'The agent gave no valid answer.' };
  if (signal.aborted || result.unfinished.type === 'step-failed') return result.unfinished;
  const error = result.unfinished.budgetExhausted ? 'The budget ran out.' : 'The model cannot be reached now.';
  return { type: 'step-failed', error };
}
