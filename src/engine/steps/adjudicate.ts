import { adjudicationAnswerSchema, type ProposedRuling, validateAdjudication } from '../../gate/adjudication.ts';
import type { Dispute, Ruling } from '../../gate/review.ts';
import { buildAdjudicationPrompt } from '../../prompts/gate.ts';
import { SYSTEM_PROMPTS } from '../../prompts/system.ts';
import type { StepOf } from '../../run/journal/schemas.ts';
import type { Directory } from '../../workspace/workspace.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { queryAgent, withReviewCopy, writeDiffFile, writeWithheldPatches } from '../structured-query.ts';
import { getCommandOptions } from '../worktree-operations.ts';

type Context = StepContext<StepOf<'adjudicate'>>;

export async function runAdjudicateStep(context: Context): Promise<StepResult> {
  const { rounds, defects } = context.state.task.gate;
  const { objections } = context.step;
  const disputedDefects = defects.filter(({ id }) => objections?.includes(id));
  const subject = objections
    ? { disputes: disputedDefects.map((defect): Dispute => ({ kind: 'defect', id: defect.id, defect })), reviews: [] }
    : rounds.at(-1);
  if (!subject) return { type: 'step-aborted' };
  const { disputes } = subject;
  const prompt = await buildAdjudicationPrompt(context, subject);
  return withReviewCopy(context, async (copy): Promise<StepResult> => {
    await Promise.all([writeDiffFile(context, copy), writeWithheldPatches(context, copy)]);
    const result = await queryAgent(context, copy, {
      role: 'adjudicator',
      systemPrompt: SYSTEM_PROMPTS.adjudicator,
      prompt,
      schema: adjudicationAnswerSchema,
      validate: (answer) => validateAdjudication(answer.rulings, disputes),
    });
    if ('unfinished' in result) return result.unfinished;

    const rulings: Ruling[] = [];
    for (const { id } of disputes) {
      const proposed = 'answer' in result ? result.answer.rulings.find(({ point }) => point === id) : undefined;
      const { isVerified, evidence } = await verifyRuling(context, copy, proposed);
      const overturned = isVerified && proposed?.side === 'kinder';
      const reason = proposed?.reason ?? 'The adjudicator gave no valid answer.';
      rulings.push({ point: id, overturned, score: overturned ? proposed.score : null, reason, evidence });
    }
    return { type: 'ruled', rulings };
  });
}

interface EvidenceResult {
  isVerified: boolean;
  evidence: string;
}

/** Runs `command` in a new working copy, because the adjudicator may have modified its own. */
async function runEvidenceCommand(context: Context, command: string, exitsZero: boolean): Promise<EvidenceResult> {
  if (!(await context.host.isCommandAllowed(command))) {
    return { isVerified: false, evidence: `\`${command}\` was not run, since your permissions do not allow it.` };
  }
  return withReviewCopy(context, async (cleanCopy) => {
    const { exitCode } = await cleanCopy.run(command, getCommandOptions(context));
    const summary = `Marathon ran \`${command}\`: it ${exitCode === null ? 'ran out of time' : `exited ${exitCode}`}`;
    if (exitCode === null || exitCode === 126 || exitCode === 127 || (exitCode === 0) !== exitsZero) {
      return { isVerified: false, evidence: `${summary}, not as the ruling says.` };
    }
    const control = await cleanCopy.run(`cd "$(mktemp -d)"\n${command}`, getCommandOptions(context));
    const isVerified = control.exitCode !== exitCode;
    return {
      isVerified,
      evidence: isVerified ? `${summary}, as the ruling says.` : `${summary}, but does so without the code too.`,
    };
  });
}

async function verifyRuling(
  context: Context,
  adjudicatorCopy: Directory,
  proposed: ProposedRuling | undefined,
): Promise<EvidenceResult> {
  if (proposed?.command) return runEvidenceCommand(context, proposed.command, proposed.exitsZero);
  const screenshotPath = proposed?.screenshot ?? '';
  const screenshotExists =
    /\.(?:png|jpe?g|webp|gif)$/i.test(screenshotPath) && (await adjudicatorCopy.hasFile(screenshotPath));
  // An image that is already in the commit, such as a logo, is not evidence.
  const isVerified =
    screenshotExists && !(await withReviewCopy(context, (cleanCopy) => cleanCopy.hasFile(screenshotPath)));
  return { isVerified, evidence: isVerified ? `Seen in the screenshot ${screenshotPath}.` : 'No evidence was given.' };
}
