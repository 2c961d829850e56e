import * as z from 'zod';
import { approachSchema } from '../gate/kickoff.ts';

/** The id of the brief that covers the whole task. */
export const WHOLE_TASK_ID = 'task';

/** The planner's structured output. */
export const planAnswerSchema = z.object({
  approach: approachSchema,
  briefs: z
    .array(
      z.object({
        id: z.string().min(1).max(40).describe('A short name, such as "lexer"'),
        goal: z.string().min(1).max(3000).describe('One line, then all that its worker needs to know'),
        files: z.array(z.string().max(200)).max(50).describe('Paths or globs that only this brief changes'),
        howToCheck: z.string().max(1000),
        dependsOn: z.array(z.string()).describe('Ids of briefs earlier in this list that must be merged first'),
      }),
    )
    .min(1)
    .max(30),
});

/** Returns an error message for an invalid plan. A brief may depend only on earlier briefs, which prevents cycles. */
export function validatePlan({ briefs }: z.infer<typeof planAnswerSchema>): string | undefined {
  const earlierIds = new Set<string>();
  for (const { id, dependsOn } of briefs) {
    if (earlierIds.has(id)) return `Two briefs have the id "${id}".`;
    if (id === WHOLE_TASK_ID && briefs.length > 1) return `The id "${id}" is taken; choose another.`;
    const unknownId = dependsOn.find((dependencyId) => !earlierIds.has(dependencyId));
    if (unknownId !== undefined) return `"${id}" depends on "${unknownId}", which is not an earlier brief.`;
    earlierIds.add(id);
  }
  return undefined;
}
