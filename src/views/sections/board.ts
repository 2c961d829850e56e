import { isGated, isUnverified } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import {
  type Doc,
  details,
  dim,
  type Inline,
  joinInline,
  lines,
  link,
  list,
  paragraph,
  relativeTime,
  section,
} from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import type { RenderContext } from '../render-context.ts';
import { renderActivity, renderBars, renderNextSteps } from './activity.ts';
import { renderSpendNotices } from './budget.ts';
import { isGitHubRun, renderCommand, renderCommandHint } from './command-hints.ts';
import { renderDeniedHosts } from './denied-hosts.ts';
import { renderCheckLines, renderCiLine, renderFailedCheckOutput, renderTargetLines } from './evidence.ts';
import { renderAssessments, renderForecast, renderScoreChart } from './forecast.ts';
import { renderDefects, renderKeyScores } from './gate.ts';
import { renderHeadline } from './headline.ts';
import { renderCommandHistory, renderDecisions, renderEarlierTasks, renderLegs } from './history.ts';
import { renderDeniedTools, renderRequiredActions, renderRevertedChanges } from './required-actions.ts';
import { renderConfiguration, renderWithheldVariables } from './settings.ts';
import { truncateList } from './truncate-list.ts';
import { renderUncommittedChanges } from './uncommitted.ts';
import { renderUsageTables } from './usage.ts';

export function renderNotices(state: State): Inline[] {
  const notices = new Set([
    ...state.start.notices,
    ...(state.job?.capabilities.notices ?? []),
    ...(state.task.gate.kickoff?.notices ?? []),
  ]);
  return truncateList([...notices], 12, (notice) => formatInlineText(notice, 500));
}

function renderFooter(state: State, renderContext: RenderContext): Doc {
  const nextUpdateAt = state.status === 'running' ? renderContext.nextUpdateAt : undefined;
  const url = state.jobs.at(-1)?.url;
  const queuedJobUrl = state.status === 'running' ? renderContext.queuedJobUrl : undefined;
  const nextUpdateHint = nextUpdateAt !== undefined && [
    ' Next update due ',
    relativeTime(nextUpdateAt),
    '; if none comes, ',
    renderCommandHint(state, 'continue'),
    '.',
  ];
  return lines(
    dim('Updated ', relativeTime(renderContext.now), '.', nextUpdateHint),
    isGitHubRun(state) &&
      dim(
        joinInline([
          url && link('Job log', url),
          queuedJobUrl && link('Queued job', queuedJobUrl),
          [renderCommand(state, 'help'), ' lists the commands'],
        ]),
      ),
  );
}

/** Renders the top of the board: headline, required actions, progress bars and current activity. */
export const renderOverview = (state: State, renderContext: RenderContext): Doc => [
  paragraph(renderHeadline(state, renderContext)),
  renderRequiredActions(state, renderContext),
  renderBars(state, renderContext),
  renderActivity(state, renderContext),
];

export const renderOutlook = (state: State, renderContext: RenderContext): Doc => [
  renderForecast(state, renderContext),
  renderAssessments(state),
];

export const renderEvidence = (state: State, renderContext: RenderContext): Doc =>
  section(
    state.task.gate.charter?.targets.length ? 'Targets and checks' : 'Checks',
    lines(...renderTargetLines(state), ...renderCheckLines(state), renderCiLine(state, renderContext)),
  );

export function buildBoardDocument(state: State, renderContext: RenderContext): Doc {
  const unverifiable = isUnverified(state) && !isGated(state) && !state.stop;
  return [
    renderOverview(state, renderContext),
    section(
      state.stop ? 'Score' : 'Outlook',
      renderOutlook(state, renderContext),
      renderScoreChart(state),
      renderKeyScores(state),
    ),
    renderEvidence(state, renderContext),
    renderNextSteps(state),
    renderCommandHistory(state),
    section(
      'Worth knowing',
      list([
        unverifiable && 'With no check and no gate, the result will be unverified.',
        ...renderSpendNotices(state),
        renderWithheldVariables(state),
        ...renderNotices(state),
      ]),
      renderDeniedTools(state),
      renderDeniedHosts(state),
      renderRevertedChanges(state),
      renderUncommittedChanges(state),
    ),
    renderFailedCheckOutput(state),
    renderDefects(state),
    renderDecisions(state),
    renderLegs(state),
    details('Cost by role and model', renderUsageTables(state)),
    details('Limits and settings', renderConfiguration(state)),
    renderEarlierTasks(state),
    renderFooter(state, renderContext),
  ];
}
