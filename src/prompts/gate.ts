// Initial prompts of the kickoff, planner, reviewer, adjudicator and answerer agents.

import { getTopOpenDefects } from '../gate/defects.ts';
import type { Dispute, Review, Round } from '../gate/review.ts';
import type { CheckResult } from '../run/journal/schemas.ts';
import { listManualChecks, listTasks } from '../run/pull-request.ts';
import { getChecks, getTargets, isFailed, needsProposal } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import { AUTO_FIX_CAUSE_LABELS } from '../views/sections/auto-fix.ts';
import { formatStopDetail } from '../views/stop-detail.ts';
import { buildCiExcerpt } from './ci-excerpt.ts';
import { buildGateFeedback } from './feedback.ts';
import { buildRelatedWorkSections } from './related-work.ts';
import {
  buildDefectCommandSections,
  buildFailedCheckSections,
  buildTaskSection,
  formatBullets,
  formatDefect,
  formatMeasuredTargets,
  joinSections,
  type PromptContext,
  type PromptSection,
  wrapInTag,
} from './sections.ts';
import { buildTestReviewSection } from './test-integrity.ts';
import { buildInstallNotice, KICKOFF_INSTALL_INSTRUCTIONS } from './verification.ts';

/** File names under `.marathon/` in a reviewer's working copy. */
export const DIFF_FILES = {
  whole: 'changes.diff',
  sinceLast: 'since-last-review.diff',
  withheld: 'withheld.diff',
} as const;

const DIFF_NOTICE = `All changes for the task are in .marathon/${DIFF_FILES.whole}.`;

const buildWithheldNotice = ({ task }: State): string | false =>
  task.paths.withheld.some(({ patch }) => patch) &&
  `Only a person can push the changes in .marathon/${DIFF_FILES.withheld}, so the commit lacks them. Judge it as if they were applied.`;

const buildOpenDefectsSection = ({ task }: State): PromptSection =>
  wrapInTag('open-defects', formatBullets(getTopOpenDefects(task.gate.defects).map(formatDefect)));

export async function buildKickoffPrompt(
  context: PromptContext,
  baseline: CheckResult[],
  needsInstallCommand = false,
): Promise<string> {
  const passedCommands = baseline.filter((result) => !isFailed(result)).map(({ command }) => `\`${command}\``);
  return joinSections([
    await buildTaskSection(context),
    buildOpenDefectsSection(context.state),
    baseline.length === 0 && "No check is set: propose the repository's own test commands, if it has any.",
    passedCommands.length > 0 && `Green before any work: ${passedCommands.join(', ')}`,
    ...(await buildFailedCheckSections(context, baseline)),
    needsInstallCommand && KICKOFF_INSTALL_INSTRUCTIONS,
    context.commitInstructions,
    'Write the charter.',
  ]);
}

/** Without `workerCount`, the task is not to be split. */
export async function buildPlanPrompt(context: PromptContext, workerCount: number | undefined): Promise<string> {
  const { state, read } = context;
  const { plan } = state.task;
  const isRevision = needsProposal(state) && plan.proposal !== undefined;
  const proposedBriefs = plan.proposal?.briefs.map(({ id, goal, files }) => `${id} (${files.join(', ')}): ${goal}`);
  const initialHandoff = plan.handoffs.length === 0 && state.task.handoff;
  return joinSections([
    await buildTaskSection(context),
    ...(await buildRelatedWorkSections(context)),
    wrapInTag('last-handoff', initialHandoff && (await read(initialHandoff.text))),
    buildGateFeedback(state),
    isRevision && wrapInTag('proposed-briefs', formatBullets(proposedBriefs ?? [])),
    isRevision && "Revise the proposal to follow the person's later words, and give the approach whole.",
    workerCount
      ? `Plan the briefs. Up to ${workerCount} run at once.`
      : 'Give the approach, and one brief for the whole task.',
  ]);
}

function formatVerdictRequest(state: State): PromptSection {
  const subjects = [
    getTargets(state).some(({ command }) => !command) && 'each target that has no command',
    getTopOpenDefects(state.task.gate.defects).length > 0 && 'each open defect',
  ];
  return subjects.some(Boolean) && `Give a verdict on ${joinSections(subjects, ', and on ')}.`;
}

function buildAutoFixNotice({ task }: State): PromptSection {
  const fix = task.autoFixes?.at(-1);
  if (!fix) return undefined;
  return joinSections(
    [
      `This work passed earlier, and was reopened for ${AUTO_FIX_CAUSE_LABELS[fix.cause]}.`,
      fix.settledNoteCount > 0 && 'Words marked "Settled" predate that.',
      fix.conflictFiles.length > 0 &&
        `Check that the merge of the base kept both sides in ${fix.conflictFiles.slice(0, 50).join(', ')}.`,
    ],
    ' ',
  );
}

const CI_TAIL_LENGTH = 3000;

/** CI runs after the gate, so its last result is for an earlier commit. */
function buildEarlierCiFailureSections({ state, read }: PromptContext): Promise<PromptSection[]> {
  const failures = state.task.verification.ci?.failures.filter(({ failsOnBase }) => !failsOnBase) ?? [];
  return Promise.all(
    failures.slice(0, 5).map(async ({ name, output }) => {
      const request = `The repository's CI job "${name}" failed on an earlier commit. Check that the cause is fixed.`;
      return wrapInTag('red-ci', `${request}\n${buildCiExcerpt(await read(output), CI_TAIL_LENGTH)}`);
    }),
  );
}

/** The review prompt has nothing from the other review of this commit, and from workers only their test explanations. */
export async function buildReviewPrompt(
  context: PromptContext,
  round: number,
  previousReview: Review | undefined,
): Promise<string> {
  const { task } = context.state;
  const dismissedDefects = task.gate.defects
    .filter(({ status }) => status === 'dismissed')
    .slice(-20)
    .map(({ id, title, location, closedBecause }) => `${id} ${title}, at ${location}. Dismissed: ${closedBecause}`);
  return joinSections([
    await buildTaskSection(context, { isForJudge: true }),
    `This is round ${round}. ${DIFF_NOTICE}`,
    getChecks(context.state).length > 0 && 'Marathon has just run the checks on this commit, and they are green.',
    buildAutoFixNotice(context.state),
    ...(await buildEarlierCiFailureSections(context)),
    buildInstallNotice(context.state),
    buildWithheldNotice(context.state),
    await buildTestReviewSection(context),
    formatBullets(formatMeasuredTargets(context.state, task.gate.measurements)),
    buildOpenDefectsSection(context.state),
    ...(await buildDefectCommandSections(context)),
    wrapInTag('already-to-check-by-hand-do-not-repeat', formatBullets(listManualChecks(listTasks(context.state)))),
    wrapInTag('dismissed-raise-again-only-with-new-evidence', formatBullets(dismissedDefects)),
    previousReview
      ? `Review only what changed since your last review: .marathon/${DIFF_FILES.sinceLast}. Score the keys that this affects; the others are carried: ${previousReview.scores.map(({ key, score }) => `"${key}" ${score}`).join(', ')}.`
      : 'Review in full, and score every key.',
    formatVerdictRequest(context.state),
  ]);
}

function formatDispute(dispute: Dispute, reviews: Review[]): string {
  if (dispute.kind === 'defect') {
    const { severity, objection } = dispute.defect;
    return joinSections(
      [
        `Point "${dispute.id}". Stricter: this is a ${severity} defect. Kinder: it is not there, or the task intends it.`,
        formatDefect(dispute.defect),
        wrapInTag('objection-of-the-worker-unverified', objection?.evidence),
      ],
      '\n',
    );
  }
  const keyScores = reviews.flatMap(({ scores }) => scores.filter(({ key }) => key === dispute.id));
  const [lower, higher] = keyScores.sort((a, b) => a.score - b.score);
  return `Point "${dispute.id}".\nStricter, ${lower?.score}: ${lower?.evidence}\nKinder, ${higher?.score}: ${higher?.evidence}`;
}

export async function buildAdjudicationPrompt(
  context: PromptContext,
  { disputes, reviews }: Pick<Round, 'disputes' | 'reviews'>,
): Promise<string> {
  const completedReviews = reviews.filter((review) => review !== null);
  return joinSections([
    await buildTaskSection(context, { isForJudge: true }),
    DIFF_NOTICE,
    buildWithheldNotice(context.state),
    ...disputes.map((dispute) => formatDispute(dispute, completedReviews)),
    'Rule on each point.',
  ]);
}

export async function buildAnswerPrompt(context: PromptContext, question: string): Promise<string> {
  const { task, status, stop } = context.state;
  return joinSections([
    await buildTaskSection(context),
    `The run is ${status} after ${task.usage.legsUsed} legs. ${stop ? formatStopDetail(stop) : ''} Its changes are in .marathon/${DIFF_FILES.whole}.`,
    wrapInTag('last-handoff', task.handoff && (await context.read(task.handoff.text))),
    buildGateFeedback(context.state),
    wrapInTag('question', question),
  ]);
}
