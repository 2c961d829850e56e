import type { Review, Round } from '../../gate/review.ts';
import type { Leg, State } from '../../run/state.ts';
import { buildFence } from '../../text/escape-markdown.ts';
import { formatIsoTime, formatScore } from '../../text/format.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { code, type Doc, hasContent, heading, list, paragraph, section, strong } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatReviewerName } from '../log-lines.ts';
import type { RenderContext } from '../render-context.ts';
import { toMarkdown } from '../renderers/markdown.ts';
import { buildBoardDocument } from '../sections/board.ts';
import { renderCharter } from '../sections/charter.ts';
import { renderDecisionLines } from '../sections/history.ts';
import { sumAgentUsage } from '../sections/usage.ts';

const MAX_EVIDENCE_LENGTH = 2000;

const renderPage = (title: string, doc: Doc): string =>
  `${toMarkdown([heading(1, title), hasContent(doc) ? doc : paragraph('None so far.')])}\n`;

export const formatJson = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

export const renderStateFile = (state: State, renderContext: RenderContext): string =>
  renderPage(toSingleLine(state.task.title), buildBoardDocument(state, renderContext));

export const renderCharterFile = (state: State): string =>
  renderPage('Charter', [
    paragraph("Only a person's words amend the charter. Editing this copy changes nothing."),
    renderCharter(state, { showLevels: true }),
  ]);

export const renderDecisionsFile = (state: State): string => renderPage('Decisions', list(renderDecisionLines(state)));

/** Renders one entry of `PROMPTS.md`. `text` is fenced but not escaped, so that it stays verbatim. */
export function renderPromptEntry({ by, at }: { by: string; at: number }, text: string): string {
  const fence = buildFence(text, 3);
  return `${toMarkdown(heading(2, `${toSingleLine(by)}, ${formatIsoTime(at)}`))}\n\n${fence}\n${text}\n${fence}\n`;
}

export function renderReviewFile(round: Round, reviewerIndex: number, review: Review): string {
  const { model, fallbackFor, full, assessment, scores, targets, openDefects, newDefects, checkByHand } = review;
  const renderFinding = (title: string, evidence: string): Parameters<typeof list>[0] => [
    strong(title),
    ' ',
    formatInlineText(evidence, MAX_EVIDENCE_LENGTH),
  ];
  return renderPage(`Round ${round.number}, ${formatReviewerName(reviewerIndex).toLowerCase()}`, [
    paragraph(
      `${full ? 'A full' : 'A delta'} review of `,
      code(round.commit),
      ` by ${model}`,
      fallbackFor && `, standing in for ${fallbackFor}`,
      '.',
    ),
    paragraph(formatInlineText(assessment, MAX_EVIDENCE_LENGTH)),
    section(
      'Scores',
      list(
        scores.map((entry) =>
          renderFinding(
            `${entry.key}: ${formatScore(entry.score)}${entry.carried ? ' (carried)' : ''}.`,
            entry.evidence,
          ),
        ),
      ),
    ),
    section(
      'Targets',
      list(
        targets.map(({ target, met, evidence }) =>
          renderFinding(`Target ${target}: ${met ? 'met' : 'not met'}.`, evidence),
        ),
      ),
    ),
    section(
      'Earlier defects',
      list(
        openDefects.map(({ id, fixed, evidence }) =>
          renderFinding(`${id}: ${fixed ? 'fixed' : 'still open'}.`, evidence),
        ),
      ),
    ),
    section(
      'New defects',
      list(
        newDefects.map(({ severity, title, location, reproduce }) =>
          renderFinding(`${severity}: ${title} (${location}).`, reproduce),
        ),
      ),
    ),
    section('To check by hand', list(checkByHand.map((text) => formatInlineText(text)))),
  ]);
}

export function renderLegResult(state: State, leg: Leg): string {
  const { usd, estimated, ...tokens } = sumAgentUsage(state, [leg.agent]);
  const { number, task, brief, worker, model, ending, detail, turns, diff, handoff, counted, startedAt } = leg;
  return formatJson({
    ...{ leg: number, task, brief, worker, model, ending, detail, counted, turns },
    startedAt: formatIsoTime(startedAt),
    seconds: Math.round(((leg.endedAt ?? startedAt) - startedAt) / 1000),
    costUsd: Number(usd.toFixed(6)),
    costIsEstimate: estimated,
    tokens,
    diff,
    lastReply: leg.lastReply,
    handoff: handoff && { status: handoff.status, recovery: handoff.recovery, progress: handoff.progress },
  });
}

export function renderRunFile({ start, task, status, pullRequest, settings, jobs }: State): string {
  return formatJson({
    run: start.run,
    status,
    task: { number: task.number, title: task.title, by: task.by, startedAt: formatIsoTime(task.startedAt) },
    branch: start.github?.branch,
    pullRequest,
    jobs: jobs.length,
    settings,
  });
}
