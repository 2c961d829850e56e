import * as z from 'zod';
import { limitSchema } from '../gate/kickoff.ts';

/** The structured output of the agent that answers a user's question. */
export const questionAnswerSchema = z.object({
  answer: z.string().min(1).max(6000),
  isRequest: z.boolean().describe('The person really asks for a change to the work'),
  limit: limitSchema.nullish(),
});
