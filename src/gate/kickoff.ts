import * as z from 'zod';
import { charterKeySchema, getOptionLetter, proposedTargetSchema, type Question } from './charter.ts';

const MAX_QUESTIONS = 5;

const proposedQuestionSchema = z.object({
  text: z.string().min(1).max(400),
  options: z.array(z.string().min(1).max(200)).min(2).max(5),
  default: z
    .int()
    .min(0)
    .max(4)
    .nullable()
    .describe('Index into options; null for sign-ins, payments, publishing, deleting data or more budget'),
});

export const approachSchema = z
  .string()
  .max(2000)
  .nullish()
  .describe('For the person: how the task will be done, and the choices that matter, in a few sentences');

export const limitSchema = z
  .object({ usd: z.number().nullable(), hours: z.number().nullable() })
  .describe("What the person allows this run to spend, in any language; null if unstated or the task's subject");

/** The kickoff agent's structured output. */
export const kickoffAnswerSchema = z.object({
  title: z.string().min(1).max(100).describe('The task as a pull request title'),
  approach: approachSchema,
  files: z.array(z.string().max(200)).max(50).nullish().describe('Paths or globs that the work will change'),
  repositoryNotes: z
    .string()
    .max(1500)
    .nullish()
    .describe('For the workers, who then need not explore: layout, conventions, commands'),
  keys: z.array(charterKeySchema).min(3).max(8),
  targets: z.array(proposedTargetSchema).max(10),
  checks: z.array(z.string().min(1).max(500)).max(5).describe("The repository's own test commands, if none is set"),
  installCommand: z.string().max(1000).nullish().describe('null unless the prompt asks for it'),
  redOutsideTask: z
    .array(z.string())
    .describe('The exact commands of checks that fail today for reasons that the task does not cover'),
  answers: z.array(z.string().max(2000)).max(5).describe('Direct answers to anything that the person asked'),
  questions: z.array(proposedQuestionSchema).max(MAX_QUESTIONS),
  limit: limitSchema,
  hasTask: z.boolean().describe('False only if the task asks for no work, such as thanks or approval'),
  splits: z.boolean().describe('The work is large and has independent parts for several workers'),
});
export type KickoffAnswer = z.infer<typeof kickoffAnswerSchema>;

export function validateKickoff({ keys, questions, targets }: KickoffAnswer): string | undefined {
  if (new Set(keys.map(({ name }) => name.toLowerCase())).size < keys.length) return 'Two keys have the same name.';
  if (targets.some(({ goal, command }) => goal && !command)) return 'A target with a goal needs a command.';
  const invalidQuestion = questions.find((question) => (question.default ?? 0) >= question.options.length);
  return invalidQuestion && `The default of "${invalidQuestion.text}" is not one of its options.`;
}

export interface FailingBaselineCheck {
  command: string;
  cannotRun: boolean;
  /** The user configured the check, so it is dropped only on their explicit answer. */
  required: boolean;
}

function buildCheckQuestion({ command, cannotRun, required }: FailingBaselineCheck): Omit<Question, 'number'> {
  const problem = cannotRun ? 'cannot run' : 'already fails, for reasons outside this task';
  return {
    text: `The check \`${command}\` ${problem}. What should be done?`,
    options: [{ text: 'Keep it: the work must make it pass' }, { text: 'Leave it out', dropsCheck: command }],
    fallback: required ? 'A' : 'B',
  };
}

/** Returns at most `MAX_QUESTIONS` numbered questions. Those without a default come first, so they are never truncated. */
export function buildKickoffQuestions(
  proposed: KickoffAnswer['questions'],
  checks: FailingBaselineCheck[],
): Question[] {
  const agentQuestions = proposed.map(({ text, options, default: index }) => ({
    text,
    options: options.map((option) => ({ text: option })),
    fallback: index === null ? null : getOptionLetter(index),
  }));
  return [
    ...agentQuestions.filter(({ fallback }) => fallback === null),
    ...checks.map(buildCheckQuestion),
    ...agentQuestions.filter(({ fallback }) => fallback !== null),
  ]
    .slice(0, MAX_QUESTIONS)
    .map((question, index) => ({ ...question, number: index + 1 }));
}
