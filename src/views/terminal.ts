import type { AskedQuestion, Post, State } from '../run/state.ts';
import type { RunSettings } from '../settings/run-settings.ts';
import { codeBlock, type Doc, hasContent, list, paragraph, strong } from './document.ts';
import type { RenderContext } from './render-context.ts';
import { renderInline, type Screen, toTerminalLines } from './renderers/terminal.ts';
import { renderEvidence, renderOverview } from './sections/board.ts';
import { renderForecast } from './sections/forecast.ts';
import { renderKeyScores } from './sections/gate.ts';
import { renderHeadline } from './sections/headline.ts';
import { buildHelpDocument, buildPostDocument, buildProgressDocument } from './sections/posts.ts';
import { formatQuestion, renderOptions } from './sections/questions.ts';
import { formatCompletionNotice, renderDeniedTools } from './sections/required-actions.ts';
import { getResumeOptions, renderStopReason } from './sections/resume-options.ts';
import { renderSettingLines } from './sections/settings.ts';
import { renderUsageTables } from './sections/usage.ts';

export type { Screen };

const renderText = (doc: Doc, screen: Screen): string => toTerminalLines(doc, screen).join('\n');

/** Only visible rows can be redrawn, so sections are added in priority order while they fit `screen.rows`. */
export function renderTerminalBoard(state: State, renderContext: RenderContext, screen: Screen): string {
  const maxRows = Math.max(1, (screen.rows ?? Number.POSITIVE_INFINITY) - 1);
  const visibleLines = toTerminalLines(renderOverview(state, renderContext), screen);
  for (const section of [
    renderDeniedTools(state),
    renderEvidence(state, renderContext),
    renderForecast(state, renderContext),
    renderKeyScores(state),
  ]) {
    const sectionLines = toTerminalLines(section, screen);
    if (sectionLines.length > 0 && visibleLines.length + sectionLines.length < maxRows)
      visibleLines.push('', ...sectionLines);
  }
  return visibleLines.slice(0, maxRows).join('\n');
}

/** The rows that blank lines and the shell's prompt take below a post. */
const RESERVED_ROW_COUNT = 4;
const MAX_REASON_ROW_COUNT = 8;

/** Renders the status, the start of the stop's reason and the first resume option. */
function renderVerdict(state: State, renderContext: RenderContext, screen: Screen): string[] {
  const isComplete = state.status === 'complete';
  const reason = toTerminalLines(
    isComplete ? paragraph(formatCompletionNotice(state)) : renderStopReason(state),
    screen,
  );
  const [option] = isComplete ? [] : getResumeOptions(state);
  return [
    ...toTerminalLines(paragraph(renderHeadline(state, renderContext)), screen),
    ...reason.slice(0, MAX_REASON_ROW_COUNT),
    ...toTerminalLines(option && [paragraph(`${option.purpose}:`), option.commands.map(codeBlock)], screen),
  ];
}

/** A memo that is taller than `screen.rows` ends with its verdict, because its top scrolls out of view. */
export function renderTerminalPost(
  state: State,
  post: Post,
  renderContext: RenderContext,
  screen: Screen,
  fullAnswer?: string,
): string {
  const postLines = toTerminalLines(buildPostDocument(state, post, renderContext, fullAnswer), screen);
  const isTooTall = postLines.length + RESERVED_ROW_COUNT > (screen.rows ?? Number.POSITIVE_INFINITY);
  const needsVerdict = post.kind === 'stop' && state.stop && isTooTall;
  return [...postLines, ...(needsVerdict ? ['', ...renderVerdict(state, renderContext, screen)] : [])].join('\n');
}

export const renderTerminalProgress = (state: State, renderContext: RenderContext, screen: Screen): string =>
  renderText(buildProgressDocument(state, renderContext), screen);

export const renderTerminalHelp = (screen: Screen): string => renderText(buildHelpDocument(false), screen);

export const renderTerminalQuestion = (question: AskedQuestion, screen: Screen): string =>
  renderText([paragraph(formatQuestion(question)), list(renderOptions(question, strong))], screen);

export function renderTerminalUsage(state: State, screen: Screen): string {
  const tables = renderUsageTables(state);
  return renderText(hasContent(tables) ? tables : paragraph('No model has been called yet.'), screen);
}

export const renderTerminalSettings = (settings: RunSettings, screen: Screen): string =>
  renderText(list(renderSettingLines(settings, false)), screen);

export const renderStatusLine = (state: State, renderContext: RenderContext): string =>
  renderInline(renderHeadline(state, renderContext), { columns: Number.POSITIVE_INFINITY, color: false });
