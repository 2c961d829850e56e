import type { Defect } from '../gate/review.ts';
import { listAllQuestions, listTasks, sumTaskUsage } from '../run/pull-request.ts';
import { getOpenQuestions, hasNoChanges, isAssumed, isUnverified } from '../run/selectors.ts';
import type { State, Task } from '../run/state.ts';
import { escapeReferences } from '../text/escape-markdown.ts';
import { toSingleLine } from '../text/sanitize.ts';
import { truncateAtWord, truncateEnd } from '../text/truncate.ts';
import { MAX_BODY_LENGTH } from './comment.ts';
import { DESCRIPTION_END } from './description-section.ts';
import { type Doc, dim, hasContent, heading, lines, list, paragraph, section, statusIcon, strong } from './document.ts';
import { MAX_TITLE_LENGTH, splitTitleAndSummary } from './handoff-summary.ts';
import { DESCRIPTION_KEY, formatMarker } from './markers.ts';
import type { RenderContext } from './render-context.ts';
import { toMarkdown } from './renderers/markdown.ts';
import { renderChangeSummary } from './sections/change-summary.ts';
import { renderChangedFiles } from './sections/changed-files.ts';
import { getFileUrl, renderCommitLink } from './sections/command-hints.ts';
import { formatDefect, getOpenDefects } from './sections/gate.ts';
import { formatStatus } from './sections/headline.ts';
import { renderManualChecks, renderVerificationLines } from './sections/memo.ts';
import { formatAnswer, formatQuestion } from './sections/questions.ts';
import { renderWithheldChanges } from './sections/required-actions.ts';
import { renderRequirements } from './sections/requirements.ts';
import { areTestChangesRoutine, renderEarlierTestChanges, renderTestChanges } from './sections/test-integrity.ts';
import { truncateList } from './sections/truncate-list.ts';
import { renderUncommittedChanges } from './sections/uncommitted.ts';
import { applyTemplate } from './template.ts';
import { formatCheckboxRecord } from './template-answers.ts';

export const MAX_TEMPLATE_LENGTH = 20_000;
/** The most that the markers, the status, the headings and the notices of truncation take. */
const FRAME_LENGTH = 1200;
const MAX_VISIBLE_FOLLOW_UPS = 5;
const MAX_LISTED_ITEMS = 20;
/** Each part's share of the characters that the template leaves. */
const PART_SHARES = {
  summary: 0.25,
  checks: 0.25,
  testChanges: 0.12,
  decisions: 0.06,
  files: 0.2,
  open: 0.12,
} as const;

function formatTitle({ start }: State, title: string): string {
  return escapeReferences(truncateAtWord(toSingleLine(title), MAX_TITLE_LENGTH)) || `Marathon run ${start.run}`;
}

/** Uses the first task, which remains most of the change: its kickoff's title, or else its first completion's. */
export function formatPullRequestTitle(state: State): string {
  const [task = state.task] = state.earlierTasks;
  const handoff = task.autoFixes?.[0]?.previousHandoff ?? task.handoff;
  const hasCompleted = task !== state.task || task.autoFixes !== undefined || state.status === 'complete';
  const hasKickoffTitle = task.gate.charter?.fallback === false;
  const usesHandoff = !hasKickoffTitle && hasCompleted && handoff?.status === 'complete';
  return formatTitle(state, (usesHandoff && splitTitleAndSummary(handoff.statement).title) || task.title);
}

/** Returns every title that Marathon may have given the pull request. Any other title is a user's. */
export function listGeneratedTitles(state: State): string[] {
  const handoffTitles = state.legs.flatMap(({ task, handoff }) =>
    task === 1 && handoff?.status === 'complete' ? splitTitleAndSummary(handoff.statement).title : [],
  );
  const titles = [state.start.title, listTasks(state)[0]?.title ?? '', ...handoffTitles];
  // Version 1.0.0 truncated in mid-word.
  return titles
    .flatMap((title) => [title, truncateEnd(title, MAX_TITLE_LENGTH)])
    .map((title) => formatTitle(state, title));
}

/** Returns the first task and the latest follow-ups. */
const listVisibleTasks = (state: State): Task[] =>
  listTasks(state).filter(({ number }) => number === 1 || number > state.task.number - MAX_VISIBLE_FOLLOW_UPS);

function renderStatusNotice(state: State): Doc {
  if (!state.stop)
    return paragraph(
      statusIcon('running'),
      strong('In progress.'),
      " Marathon's board, in the comments, shows where it stands.",
    );
  if (state.stop.cause === 'plan')
    return paragraph(statusIcon('needed'), strong('The plan waits for approval.'), ' It is in the comments.');
  if (state.status !== 'complete')
    return paragraph(formatStatus(state), '. This work is not finished; the last comment says how to go on.');
  return (hasNoChanges(state) || isUnverified(state)) && paragraph(formatStatus(state), '.');
}

function renderVerification(state: State, renderContext: RenderContext): Doc {
  const cost = `$${sumTaskUsage(state, 'usd').toFixed(2)}`;
  return [
    isUnverified(state) && paragraph('Unverified: no check and no gate ran.'),
    listVisibleTasks(state).map(renderRequirements),
    lines(...renderVerificationLines(state, renderContext, { countsTargets: false })),
    paragraph(dim('As of ', renderCommitLink(state, state.head), `. The pull request has cost ${cost}.`)),
  ];
}

/** Returns the URL of the defect's lines in the commit for which it was raised, where the line numbers hold. */
function getDefectUrl(state: State, { location, raisedInRound, raisedInTask }: Defect): string | undefined {
  const [, path, startLine, endLine] = /^(?:\.\/)?([^\s:,/][^\s:,]*)(?::(\d+)(?:[-–](\d+))?|$)/.exec(location) ?? [];
  if (!path || (!startLine && !/[./]/.test(path))) return undefined;
  const task = listTasks(state).find(({ number }) => number === raisedInTask) ?? state.task;
  const commit = task.gate.rounds.find(({ number }) => number === raisedInRound)?.commit ?? state.head;
  const range = [startLine, endLine].flatMap((line) => (line ? `L${line}` : [])).join('-');
  return getFileUrl(state, commit, path) + (range && `#${range}`);
}

function renderOpenWork(state: State): Doc {
  const manualChecks = renderManualChecks(state, { statesAbsence: false });
  return [
    list([
      ...truncateList(getOpenDefects(state), MAX_LISTED_ITEMS, (defect) =>
        formatDefect(defect, getDefectUrl(state, defect)),
      ),
      ...truncateList(getOpenQuestions(state), MAX_LISTED_ITEMS, formatQuestion),
      ...truncateList(listAllQuestions(state).filter(isAssumed), MAX_LISTED_ITEMS, formatAnswer),
    ]),
    renderWithheldChanges(state),
    renderUncommittedChanges(state),
    hasContent(manualChecks) && [paragraph('To check by hand:'), manualChecks],
  ];
}

/** Renders Marathon's section of the description, inside the repository's template if that fits in `maxLength`. */
export function renderPullRequestBody(state: State, renderContext: RenderContext, maxLength = Infinity): string {
  const issue = state.start.github?.issue;
  const { template: rawTemplate = '', changedFiles = [], currentDescription } = renderContext;
  const hasResults = state.stop !== undefined && state.stop.cause !== 'plan';
  const contentLength = Math.max(Math.min(MAX_BODY_LENGTH, maxLength - FRAME_LENGTH), 0);
  const workerTemplate = state.legs.findLast(({ handoff }) => handoff?.template)?.handoff?.template ?? '';
  const checkboxRecord = formatCheckboxRecord(rawTemplate, workerTemplate, currentDescription);
  // Escaping can lengthen the worker's text.
  const templateLength = rawTemplate.length + 2 * workerTemplate.length + checkboxRecord.length;
  const hasRoom = rawTemplate.length <= MAX_TEMPLATE_LENGTH && templateLength <= contentLength;
  const template = hasRoom && (state.stop?.cause !== 'plan' || state.legs.length > 0) ? rawTemplate : '';
  const availableLength = contentLength - (template ? templateLength : 0);
  // A deeper heading would belong to the template's last section.
  const headingLevel = /^##? /m.test(template) ? 2 : 3;
  const render = (part: keyof typeof PART_SHARES, doc: Doc): string =>
    toMarkdown(doc, availableLength * PART_SHARES[part]);
  const renderAtStop = (part: keyof typeof PART_SHARES, title: string, doc: Doc): string =>
    render(part, hasResults && hasContent(doc) && [heading(headingLevel, title), doc]);

  const sections = {
    summary: render('summary', renderChangeSummary(state, listVisibleTasks(state))),
    checks: render('checks', hasResults && renderVerification(state, renderContext)),
    issue: toMarkdown(issue !== undefined && paragraph({ kind: 'closes', issue })),
  };
  const { filled, placed } = applyTemplate(template, sections, { workerTemplate, currentDescription });
  const renderUnplacedSection = (name: keyof typeof sections, title?: string): string[] =>
    placed.has(name) || sections[name] === ''
      ? []
      : [toMarkdown(title ? heading(headingLevel, title) : undefined), sections[name]];
  const decisions = listAllQuestions(state).filter((question) => question.answer && !isAssumed(question));
  const testChanges = [renderTestChanges(state), renderEarlierTestChanges(state)];
  const isRoutine = areTestChangesRoutine(state);
  const body = [
    toMarkdown(renderStatusNotice(state)),
    !isRoutine && render('testChanges', hasResults && section('Changes to the tests', testChanges)),
    ...renderUnplacedSection('summary', hasResults ? 'What changed' : undefined),
    placed.has('summary') && filled,
    ...renderUnplacedSection('checks', 'How it was checked'),
    isRoutine && renderAtStop('testChanges', 'Changes to the tests', testChanges),
    renderAtStop('decisions', 'Decisions', list(truncateList(decisions, MAX_LISTED_ITEMS, formatAnswer))),
    renderAtStop('files', 'Files, in reading order', renderChangedFiles(state, changedFiles)),
    renderAtStop('open', 'Still open', renderOpenWork(state)),
    ...renderUnplacedSection('issue'),
    !placed.has('summary') && filled,
    template && checkboxRecord,
    DESCRIPTION_END,
  ];
  return `${formatMarker(state.start.run, DESCRIPTION_KEY)}\n${body.filter(Boolean).join('\n\n')}\n`;
}
