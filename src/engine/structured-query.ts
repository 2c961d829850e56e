import * as z from 'zod';
import { DIFF_FILES } from '../prompts/gate.ts';
import { STEERING_MESSAGES } from '../prompts/system.ts';
import type { Role } from '../run/journal/schemas.ts';
import { mapStrings } from '../text/json.ts';
import { truncateEnd } from '../text/truncate.ts';
import type { Directory } from '../workspace/workspace.ts';
import { toAnswerJsonSchema, truncateProse } from './answer-limits.ts';
import { type AgentContext, withAgent } from './session.ts';
import type { StepContext, StepResult } from './step-context.ts';
import { withCleanCopy } from './verification.ts';
import { runSetup, writeAttachments } from './worktree-operations.ts';

export interface StructuredQuery<Answer> {
  role: Role;
  systemPrompt: string;
  prompt: string;
  schema: z.ZodType<Answer>;
  /** Returns an error message if `answer` matches `schema` but is semantically invalid. */
  validate?(answer: Answer): string | undefined;
}

export type QueryResult<Answer> =
  | { answer: Answer }
  /** The agent answered twice, and both answers were invalid. */
  | { invalid: string }
  /** The agent did not finish; the value is the step's result. */
  | { unfinished: StepResult<'step-aborted' | 'step-failed'> };

/** Runs `use` in a temporary working copy of the head, with the task's attachments and, except for answers, `setup` run. */
export function withWorkingCopy<T>(context: AgentContext, use: (directory: Directory) => Promise<T>): Promise<T> {
  return context.workspace.withTemporaryCopy(context.state.head, async (directory) => {
    await writeAttachments(context, directory);
    if (context.step.kind !== 'answer') await runSetup(context, directory);
    return use(directory);
  });
}

/** As `withWorkingCopy`, but the copy is of the verification checkout. For agents that judge the head. */
export async function withReviewCopy<T>(context: AgentContext, use: (directory: Directory) => Promise<T>): Promise<T> {
  const { head, start } = context.state;
  // A commit's body is a worker's claim, which reviewers must not see.
  const copyCommit = await context.workspace.stripCommitBodies(start.head, head);
  return withCleanCopy(
    context,
    head,
    async (directory) => {
      await writeAttachments(context, directory);
      return use(directory);
    },
    copyCommit,
  );
}

export async function writeDiffFile(
  { workspace, state }: AgentContext,
  directory: Directory,
  file: string = DIFF_FILES.whole,
  from: string = state.task.startCommit,
): Promise<void> {
  const diff = await workspace.getDiffText(await workspace.withBaseChanges(from, state.head), state.head);
  await directory.writeFile(file, diff ?? 'The earlier commit is gone, so there is no diff. Use git log.');
}

/** Writes the withheld patches to `copy`. Without them, reviewers would penalize changes that only the user can push. */
export async function writeWithheldPatches({ state, read }: StepContext, copy: Directory): Promise<void> {
  const patches = await Promise.all(state.task.paths.withheld.flatMap(({ patch }) => (patch ? read(patch) : [])));
  if (patches.length > 0) await copy.writeFile(DIFF_FILES.withheld, patches.join(''));
}

/** Asks a new agent for a structured answer. An invalid one is retried once in the same session, which is cheaper. */
export async function queryAgent<Answer>(
  context: AgentContext,
  directory: Directory,
  { role, systemPrompt, prompt, schema, validate }: StructuredQuery<Answer>,
): Promise<QueryResult<Answer>> {
  const sessionOptions = {
    role,
    systemPrompt,
    directory: directory.path,
    schema: toAnswerJsonSchema(schema),
    wrapUp: () => STEERING_MESSAGES.answerNow,
  };
  const parseOutput = (output: unknown): { answer: Answer } | { invalid: string } => {
    if (output === undefined) return { invalid: 'It was not given in the structured form.' };
    const parsed = schema.safeParse(truncateProse(schema, mapStrings(output, context.host.redact)));
    const invalid = parsed.success ? validate?.(parsed.data) : truncateEnd(z.prettifyError(parsed.error), 1000);
    return invalid === undefined ? { answer: parsed.data as Answer } : { invalid };
  };

  let result = parseOutput(undefined);
  let answeredTwice = false;
  const session = await withAgent(context, sessionOptions, async (agent) => {
    let reply = await agent.ask(prompt);
    // After an error the work is incomplete, so the agent resumes it instead of answering with what it has.
    if (reply.end === 'failed' && agent.progress.turns > 0) reply = await agent.ask(STEERING_MESSAGES.resume);
    result = parseOutput(reply.output);
    const { turns } = agent.progress;
    if ('answer' in result || turns === 0 || reply.end === 'failed') return;
    result = parseOutput((await agent.ask(STEERING_MESSAGES.answerAgain(result.invalid), { last: true })).output);
    answeredTwice = agent.progress.turns > turns;
  });

  if ('answer' in result) return result;
  const { abortReason, detail } = session;
  if (abortReason === 'silent' || (!abortReason && !answeredTwice)) {
    return { unfinished: { type: 'step-failed', error: detail ?? 'The agent ended without an answer.' } };
  }
  if (!abortReason) return result;
  return { unfinished: { type: 'step-aborted', budgetExhausted: abortReason === 'budget' && !context.signal.aborted } };
}
