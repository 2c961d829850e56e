import { parseHandoff } from '../run/handoff.ts';
import type { CheckResult, CiResult, Withheld } from '../run/journal/schemas.ts';
import { LIMITS } from '../run/limits.ts';
import { WHOLE_TASK_ID } from '../run/plan.ts';
import { getRevisableDecisionIds } from '../run/pull-request.ts';
import { getReviewCommentId } from '../run/review-threads.ts';
import { isBehindHead, isGated } from '../run/selectors.ts';
import type { Brief, State } from '../run/state.ts';
import { buildCiExcerpt } from './ci-excerpt.ts';
import { buildGateFeedback } from './feedback.ts';
import { buildRelatedWorkSections } from './related-work.ts';
import { buildReportSection, REPORT_INSTRUCTIONS } from './report.ts';
import {
  buildDefectCommandSections,
  buildFailedCheckSections,
  buildNotesSection,
  buildTaskSection,
  formatBullets,
  joinSections,
  type PromptContext,
  wrapInTag,
} from './sections.ts';
import { STEERING_MESSAGES } from './system.ts';
import { buildTestQuestionSection } from './test-integrity.ts';
import { buildUncommittedSection } from './uncommitted.ts';
import { buildBaseSections, buildInstallInstructions, buildWorkerOnlySection } from './verification.ts';

const WITHHELD_REASONS: Readonly<Record<Withheld['reason'], string>> = {
  workflow: 'a workflow file cannot be pushed, so your change is kept as a patch for the person; do not make it again',
  size: 'it is too large to push; do without it, or have git ignore it',
  secret: 'it holds a secret; write it without',
  rejected: 'GitHub refused it, or it is in Git LFS or a submodule; do not change it again',
};

export interface LegPromptOptions {
  number: number;
  brief: Brief;
  /** The previous handoff, without its status line. */
  handoff: string | undefined;
  failedSetup: CheckResult | undefined;
  /** The checks run in a verification checkout, and there is no `setup`. */
  needsInstallCommand?: boolean;
  /** The pull request template to fill in. */
  template?: string | undefined;
}

const NOTE_INSTRUCTIONS =
  'Act on a note only where it touches your brief. Keep a line for it in the handoff: "Note <number>: done" if you did all that it asks, "Note <number>: followed" if it is a rule for everyone, or else "Note <number>: not mine".';

/** Builds the message that tells a running worker of the notes with indexes from `from` up to `to`. */
export async function buildNoteMessage(context: PromptContext, from: number, to: number): Promise<string> {
  const { plan, guidance } = context.state.task;
  const isParallel = plan.briefs.length > 1;
  const notes = guidance.notes.slice(from, to);
  const instructions = [
    isParallel ? NOTE_INSTRUCTIONS : 'Follow it, and cover it in your handoff.',
    // The leg's prompt may predate every open review comment.
    notes.some(getReviewCommentId) && `Add the section ${REPORT_INSTRUCTIONS.replies}`,
  ];
  const text = await buildNotesSection(context, notes, { firstNumber: isParallel ? from + 1 : undefined });
  return STEERING_MESSAGES.note(joinSections(instructions, ' '), text);
}

/** Omits a `goal` that equals the title: it is redundant, and the title may be untrusted text. */
function formatBrief({ task, start }: State, { goal, files, howToCheck }: Brief): string | false {
  const isParallel = task.plan.briefs.length > 1;
  if (!isParallel && [task.title, start.title].includes(goal)) return false;
  return joinSections(
    [
      isParallel &&
        'Other workers have the rest of the task. Do only this: act on failing checks and review points only where they touch it. COMPLETE means that this brief is done, and your summary covers only it.',
      goal,
      isParallel && files.length > 0 && `Yours to change: ${files.join(', ')}`,
      isParallel && task.guidance.notes.length > task.guidance.handledNoteCount && NOTE_INSTRUCTIONS,
      howToCheck && `Check it with: ${howToCheck}`,
    ],
    '\n',
  );
}

function listLegNotices(state: State, brief: Brief): string[] {
  const { task } = state;
  const conflict = brief.position?.conflict;
  const servicePorts = state.job?.capabilities.network?.servicePorts ?? [];
  const allowedHosts = state.overrides.network ?? [];
  const claimedComplete = brief.handoff?.status === 'complete';
  const followsPlan = brief.id === WHOLE_TASK_ID && task.plan.handoffs.some(({ briefId }) => briefId !== WHOLE_TASK_ID);
  const isLastWorker =
    !task.autoFixes &&
    task.plan.handoffs.some(({ briefId }) => briefId !== WHOLE_TASK_ID) &&
    task.plan.briefs.every((other) => other === brief || other.status === 'done');
  const hasNoChanges = claimedComplete && isGated(state) && task.verification.checked?.diff.files === 0;
  return [
    conflict &&
      `First job: other commits conflict with this work. Resolve the conflict markers in ${conflict.files.slice(0, 50).join(', ')}, keeping what both sides meant.`,
    servicePorts.length > 0 &&
      task.plan.briefs.length > 1 &&
      `Other workers and the checks share the services on localhost port ${servicePorts.join(', ')}: use your own database or key prefix, and reset nothing shared.`,
    allowedHosts.length > 0 && `The person has allowed these hosts: ${allowedHosts.join(', ')}.`,
    getRevisableDecisionIds(state).size > 0 &&
      'If later words or a review overrule a numbered decision, put this line in the handoff: "Overruled <number>: <what holds now>".',
    isBehindHead(state, brief) &&
      'This copy lacks work that was merged meanwhile. Marathon joins the two when you finish.',
    task.plan.approvedBy !== undefined &&
      !brief.handoff &&
      'The person has seen the plan and approved it, so do the work.',
    brief.interrupted && 'The last leg was cut off, so the files may be ahead of the handoff.',
    claimedComplete &&
      "The last leg claimed COMPLETE. Settle what this message shows to be open, and the person's later words; redo nothing.",
    followsPlan &&
      !claimedComplete &&
      "The planned briefs are merged. Settle what this message shows to be open, and the person's later words; redo nothing.",
    followsPlan && !task.autoFixes && 'Under the status line, summarize only the work since the briefs.',
    isLastWorker &&
      'You finish last. When complete, add "## Overall Summary" to the handoff: what the whole task changed and why, main point first, for the person. It replaces the briefs\' summaries, so keep all that they must know. Any other section for people covers the whole task too.',
    hasNoChanges && 'Nothing has been changed yet. If nothing needs to be, say why, with status BLOCKED.',
    brief.idleLegs > 0 &&
      !hasNoChanges &&
      'The last leg changed no file. Take the smallest next step first, or another way.',
    brief.undone.length > 0 && `Changes to these protected paths were undone: ${brief.undone.slice(0, 50).join(', ')}.`,
    ...task.paths.withheld
      .slice(0, 20)
      .map(({ path, reason }) => `${path} was not saved: ${WITHHELD_REASONS[reason]}.`),
  ].filter((line) => typeof line === 'string');
}

export function listCiFailures({ task, head }: State): CiResult['failures'] {
  const { ci } = task.verification;
  return ci?.verdict === 'failed' && ci.commit === head ? ci.failures.slice(0, 5) : [];
}

async function buildCiFailureSections({ state, read }: PromptContext): Promise<Array<string | false | undefined>> {
  return Promise.all(
    listCiFailures(state).map(async ({ name, output, failsOnBase }) => {
      const baseNotice = failsOnBase ? ' It is also red on the base branch: fix it only if the task covers it.' : '';
      const text = await read(output);
      const tail = buildCiExcerpt(text, LIMITS.checkOutput);
      const fileNotice = tail === text ? '' : ` The full output is in .marathon/${output.file}.`;
      return wrapInTag('red-ci', `The repository's CI job "${name}" failed.${baseNotice}${fileNotice}\n${tail}`);
    }),
  );
}

export async function buildLegPrompt(
  context: PromptContext,
  { number, brief, handoff, failedSetup, needsInstallCommand, template }: LegPromptOptions,
): Promise<string> {
  const { state } = context;
  const { checked } = state.task.verification;
  const headResults = checked?.commit === state.head ? checked.results : [];
  const checkResults = brief.failedChecks.length > 0 ? brief.failedChecks : headResults;
  const results = failedSetup ? [failedSetup] : checkResults;
  return joinSections([
    await buildTaskSection(context),
    wrapInTag('your-brief', formatBrief(state, brief)),
    buildReportSection(state, template),
    context.commitInstructions,
    wrapInTag('already-answered-to-the-person', formatBullets(state.task.gate.kickoff?.answers ?? [])),
    needsInstallCommand && buildInstallInstructions(state),
    ...(await buildRelatedWorkSections(context, brief)),
    `This is leg ${number}.`,
    formatBullets(listLegNotices(state, brief)),
    buildUncommittedSection(state),
    wrapInTag('last-handoff', handoff),
    ...(await buildFailedCheckSections(context, results)),
    buildWorkerOnlySection(results),
    ...(await buildBaseSections(context)),
    ...(await buildCiFailureSections(context)),
    await buildTestQuestionSection(context),
    buildGateFeedback(state, { canDispute: true }),
    ...(await buildDefectCommandSections(context)),
  ]);
}

const RECOVERY_HEADING = '## Recovery';

/** Builds the handoff for a leg that wrote none. Replaces any earlier recovery section, to bound its size. */
export function buildRecoveryHandoff(options: {
  previous: string | undefined;
  actions: string[];
  changes: string;
}): string {
  const previousBody = parseHandoff(options.previous ?? '')
    .body.split(`\n${RECOVERY_HEADING}\n`)[0]
    ?.trim();
  return `${joinSections([
    previousBody || `## Task\nAs in your first message.\n\n## Next Steps\nLook at the files, and go on with the task.`,
    `${RECOVERY_HEADING}\nThe last leg ended without a handoff, so Marathon wrote this part. What stands above is older. Verify before you trust either.`,
    options.actions.length > 0 && `Its last actions:\n${formatBullets(options.actions)}`,
    options.changes.trim() ? `Its changes:\n${options.changes.trim()}` : 'It changed no file.',
  ])}\n`;
}
