import { MIN_KEY_SCORE } from '../../gate/scores.ts';
import { LIMITS } from '../../run/limits.ts';
import { listManualChecks, listTasks } from '../../run/pull-request.ts';
import {
  getBestRound,
  getConcludedRounds,
  getLatestVerdict,
  getTargets,
  hasNoChanges,
  isAssumed,
  isGated,
  isUnmerged,
} from '../../run/selectors.ts';
import type { Brief, State } from '../../run/state.ts';
import { formatScore, pluralize } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import {
  code,
  codeBlock,
  type Doc,
  hasContent,
  heading,
  type Inline,
  joinInline,
  lines,
  list,
  paragraph,
  quote,
  section,
  statusIcon,
} from '../document.ts';
import { formatFirstLine, formatInlineText, parseUntrustedMarkdown } from '../from-markdown.ts';
import { splitTitleAndSummary } from '../handoff-summary.ts';
import type { RenderContext } from '../render-context.ts';
import { renderNextSteps } from './activity.ts';
import { renderAutoFixStatus, renderAutoFixSummaries } from './auto-fix.ts';
import { formatCostUsage, formatTimeUsage, renderSpendNotices } from './budget.ts';
import { isGitHubRun, RESTORE_COMMAND, renderCommitLink } from './command-hints.ts';
import { renderDeniedHosts } from './denied-hosts.ts';
import { getTargetStatus, renderCheckLines, renderCiLine, renderFailedCheckOutput } from './evidence.ts';
import { formatDefect, getOpenDefects, getReviews } from './gate.ts';
import { formatStatus } from './headline.ts';
import { formatDiffSize } from './history.ts';
import { formatAnswer } from './questions.ts';
import {
  formatCompletionNotice,
  renderDeniedTools,
  renderOpenQuestions,
  renderRevertedChanges,
  renderWithheldChanges,
} from './required-actions.ts';
import { getResumeOptions, renderStopReason } from './resume-options.ts';
import { areTestChangesRoutine, renderTestChanges, renderTestIntegrityLines } from './test-integrity.ts';
import { truncateList } from './truncate-list.ts';
import { renderUncommittedChanges } from './uncommitted.ts';

const MAX_EARLIER_SCORES = 10;
const MAX_MANUAL_CHECKS = 30;

/** Renders the worker's summary from a complete `handoff`, or otherwise its progress section. */
export function renderAgentSummary({ handoff }: Pick<State['task'], 'handoff'>): Doc {
  if (!handoff) return undefined;
  return parseUntrustedMarkdown(
    (handoff.status === 'complete' && splitTitleAndSummary(handoff.statement).summary) || handoff.progress,
    2 * LIMITS.summaries,
  );
}

function renderGateLine(state: State): Inline {
  const round = getConcludedRounds(state).at(-1);
  if (!round) return isGated(state) && [statusIcon('open'), 'Not reviewed'];
  const { revertCommit, startCommit } = state.task.gate.extraRounds;
  const wasReverted = revertCommit === round.commit && revertCommit !== startCommit;
  const reviewers = getReviews(round).map(({ model, fallbackFor }) =>
    fallbackFor ? `${model} (for ${fallbackFor})` : model,
  );
  return [
    statusIcon(state.status === 'complete' ? 'good' : 'open'),
    state.task.number > 1 && 'Follow-up: ',
    `Round ${round.number} scored ${formatScore(round.verdict.total)} (pass ${state.settings.passMark}), reviewed by ${reviewers.join(' and ')}`,
    round.commit !== state.head && ', on an earlier commit',
    wasReverted && '. Later attempts at the major defects did not pass, and were reverted',
  ];
}

/** Renders the final score of each recent earlier task, since a follow-up's score covers only its own change. */
function renderEarlierScores({ earlierTasks }: State): Inline[] {
  return earlierTasks.slice(-MAX_EARLIER_SCORES).map(({ title, gate }) => {
    const verdict = gate.rounds.findLast((round) => round.verdict)?.verdict;
    return verdict && [statusIcon('good'), '“', formatInlineText(title), `” scored ${formatScore(verdict.total)}`];
  });
}

/** Renders one line each for the gate, the targets, each check and CI. */
export function renderVerificationLines(
  state: State,
  renderContext: RenderContext,
  { countsTargets = true } = {},
): Inline[] {
  const met = getTargets(state).map((target) => getTargetStatus(state, target)?.met);
  const metCount = met.filter(Boolean).length;
  const targets = countsTargets &&
    met.length > 0 && [
      statusIcon(metCount === met.length ? 'good' : 'open'),
      `${metCount} of ${pluralize(met.length, 'target')} met`,
    ];
  return [
    ...renderEarlierScores(state),
    renderGateLine(state),
    targets,
    ...renderCheckLines(state),
    ...renderTestIntegrityLines(state),
    renderCiLine(state, renderContext),
  ];
}

function renderBestCommit(state: State): Inline {
  const best = getBestRound(state);
  if (!best?.verdict || best.commit === state.head || best.verdict.total <= (getLatestVerdict(state)?.total ?? 0))
    return undefined;
  return [
    'An earlier commit scored best: ',
    renderCommitLink(state, best.commit),
    `, with ${formatScore(best.verdict.total)} in round ${best.number}.`,
    !isGitHubRun(state) && [' To go back to it: ', code(`marathon undo --round ${best.number}`)],
  ];
}

function renderUnmergedBrief({ id, goal, position, failedChecks }: Brief): Inline {
  const [failedCheck] = failedChecks;
  const reason = position?.conflict
    ? 'conflicts with the branch'
    : failedCheck && ['fails ', code(truncateEnd(failedCheck.command, 120))];
  return [
    'Brief ',
    code(truncateEnd(id, 60)),
    ' ',
    reason ?? 'is unfinished',
    ', so it is stored but not merged: ',
    formatFirstLine(goal, 200),
  ];
}

function renderOpenItems(state: State): Doc {
  const lowScoringKeys = (getLatestVerdict(state)?.keys ?? [])
    .filter((key) => key.score < MIN_KEY_SCORE)
    .sort((a, b) => a.score - b.score);
  const assumptions = state.task.guidance.questions.filter(isAssumed);
  const unmet = getTargets(state).filter((target) => !getTargetStatus(state, target)?.met);
  return list([
    ...state.task.plan.briefs.filter(isUnmerged).map(renderUnmergedBrief),
    lowScoringKeys.length > 0 && [
      `Under ${MIN_KEY_SCORE}: `,
      joinInline(
        lowScoringKeys.map((key) => [formatInlineText(key.key), ` (${formatScore(key.score)})`]),
        ', ',
      ),
    ],
    ...truncateList(unmet, 5, ({ number, text }) => [`Target ${number}: `, formatInlineText(text)]),
    ...truncateList(getOpenDefects(state), 5, (defect) => formatDefect(defect)),
    ...truncateList(assumptions, 5, formatAnswer),
  ]);
}

export function renderManualChecks(state: State, { statesAbsence = true } = {}): Doc {
  const flaky = state.task.verification.latestResults.filter((result) => result.flaky);
  const unreviewed = getConcludedRounds(state).at(-1)?.commit !== state.head && !hasNoChanges(state);
  const items = [
    ...truncateList(listManualChecks(listTasks(state)), MAX_MANUAL_CHECKS, (text) => formatInlineText(text)),
    ...truncateList(flaky, 3, ({ command }) => [
      'Why ',
      formatInlineText(`\`${command}\``),
      ' passed only on a retry.',
    ]),
    unreviewed && 'Read the diff: no reviewer has seen its latest state. Look for weakened tests.',
  ].filter(Boolean);
  return list(
    items.length > 0 || hasNoChanges(state) || !statesAbsence
      ? items
      : ['The reviewers named nothing that only a person can verify.'],
  );
}

/** Renders the stop reason, the results, the open items and the resume options. */
export function renderMemo(state: State, renderContext: RenderContext): Doc {
  const complete = state.status === 'complete';
  const { by } = state.task;
  const { checked } = state.task.verification;
  const { legsUsed } = state.task.usage;
  const unchanged = hasNoChanges(state);
  const diffSummary = checked?.commit === state.head && !unchanged && formatDiffSize(checked.diff);
  // The pull request description, if Marathon writes it, already has the details of the completed change.
  const isDescribed = complete && !unchanged && state.start.github?.ownPullRequest === false;
  const fixSummary = complete && renderAutoFixSummaries(state.task).at(-1);
  const resumeSection = section(
    'Ways to go on',
    getResumeOptions(state).map(({ purpose, commands }) => [paragraph(`${purpose}:`), commands.map(codeBlock)]),
  );
  return [
    heading(3, formatStatus(state)),
    paragraph(
      isGitHubRun(state) && [{ kind: 'mention', login: by }, ': '],
      complete ? formatCompletionNotice(state) : 'The run has stopped short of complete.',
    ),
    fixSummary,
    paragraph(renderAutoFixStatus(state)),
    !complete && [renderStopReason(state), unchanged && paragraph('No file was changed.')],
    !(isDescribed && areTestChangesRoutine(state)) && section('Changes to the tests', renderTestChanges(state)),
    renderOpenQuestions(state),
    renderWithheldChanges(state),
    renderDeniedTools(state),
    renderDeniedHosts(state),
    renderRevertedChanges(state),
    renderUncommittedChanges(state),
    !complete && resumeSection,
    section(
      'What was reached',
      lines(...renderVerificationLines(state, renderContext), renderBestCommit(state)),
      lines(
        joinInline([
          formatCostUsage(state),
          formatTimeUsage(state, renderContext),
          pluralize(legsUsed, 'leg'),
          diffSummary,
        ]),
        ...renderSpendNotices(state),
      ),
    ),
    !isDescribed && !hasContent(fixSummary) && section("The agent's account", quote(renderAgentSummary(state.task))),
    section('Still open', renderOpenItems(state), renderFailedCheckOutput(state)),
    renderNextSteps(state),
    section('Check by hand', renderManualChecks(state)),
    complete && resumeSection,
    !isGitHubRun(state) &&
      !unchanged && [
        paragraph(code('marathon diff'), ' shows the change, and ', code('marathon undo'), ' takes it back.'),
        paragraph(code(RESTORE_COMMAND), ' copies out the start.'),
      ],
  ];
}
