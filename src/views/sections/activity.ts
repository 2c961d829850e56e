import type { Step } from '../../run/journal/schemas.ts';
import { getLatestVerdict, getTargets } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { formatDuration, formatScore } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import {
  type Bar,
  code,
  type Doc,
  type Inline,
  joinInline,
  lines,
  section,
  statusIcon,
  strong,
  time,
} from '../document.ts';
import { formatFirstLine, formatInlineText, parseUntrustedMarkdown } from '../from-markdown.ts';
import { formatModelName, formatStepTitle } from '../log-lines.ts';
import type { RenderContext } from '../render-context.ts';
import { buildBudgetBars } from './budget.ts';
import { getTargetStatus } from './evidence.ts';
import { truncateList } from './truncate-list.ts';

function buildProgressBars(state: State): Bar[] {
  const { passMark } = state.settings;
  const total = getLatestVerdict(state)?.total;
  const buildRatioBar = (name: string, done: boolean[], verb: string): Bar => {
    const count = done.filter(Boolean).length;
    return { fraction: count / done.length, text: `${name}: ${count} of ${done.length} ${verb}` };
  };
  const met = getTargets(state).map((target) => getTargetStatus(state, target)?.met === true);
  const done = state.task.plan.briefs.map(({ status }) => status === 'done');
  const remainder =
    total !== undefined && total < passMark ? `${formatScore(passMark - total + 0.09)} to go` : 'pass mark reached';
  return [
    ...(total === undefined
      ? []
      : [{ fraction: total / passMark, text: `Score: ${formatScore(total)}, ${remainder}` }]),
    ...(met.length > 0 ? [buildRatioBar('Targets', met, 'met')] : []),
    ...(done.length > 1 && !state.stop ? [buildRatioBar('Briefs', done, 'done')] : []),
  ];
}

export const renderBars = (state: State, renderContext: RenderContext): Doc => ({
  kind: 'bars',
  bars: [...buildProgressBars(state), ...buildBudgetBars(state, renderContext)],
});

function formatStepPurpose(state: State, step: Step): Inline {
  if (step.kind === 'review') return `round ${step.round}${step.full ? '' : ', changes only'}`;
  const hasMultipleBriefs = state.task.plan.briefs.length > 1;
  return (
    'brief' in step &&
    hasMultipleBriefs &&
    formatFirstLine(state.task.plan.briefs.find(({ id }) => id === step.brief)?.goal ?? '', 60)
  );
}

/** Renders one line per running step. */
function renderActivityLines(state: State, renderContext: RenderContext): Inline[] {
  return state.running.map(({ step, startedAt }) => {
    const modelAndDuration = joinInline(
      ['model' in step && formatModelName(step.model), formatDuration(renderContext.now - startedAt)],
      ', ',
    );
    const activity = renderContext.activity?.[step.id];
    return [
      strong(formatStepTitle(step)),
      ' (',
      modelAndDuration,
      ') ',
      joinInline([formatStepPurpose(state, step), activity && code(truncateEnd(activity, 80))], ': '),
    ];
  });
}

function formatIdleReason(state: State): Inline {
  if (state.status !== 'running' || state.running.length > 0) return undefined;
  if (!state.job) return 'Waiting for the first job to start.';
  if (!state.job.open) return 'Between jobs: the next one picks up from here.';
  return state.task.guidance.questions.some(({ answer }) => !answer) ? 'Waiting for answers.' : 'Between steps.';
}

function renderUnavailableModels(state: State, renderContext: RenderContext): Inline[] {
  const unavailable =
    state.status === 'running'
      ? Object.entries(state.outages).filter(([, { until }]) => until > renderContext.now)
      : [];
  return truncateList(unavailable, 4, ([key, { kind, detail, until, stepKey }]) => [
    statusIcon('warn'),
    stepKey ? `${key.split(' ')[0]} is set aside for one step` : [`${key} is set aside until `, time(until)],
    ': ',
    // The `detail` of a model that is not enabled ends with the fix.
    formatInlineText(detail, kind === 'model' ? 800 : 200),
  ]);
}

export function renderActivity(state: State, renderContext: RenderContext): Doc {
  if (state.stop) return undefined;
  return section(
    'Now',
    lines(
      ...renderActivityLines(state, renderContext),
      formatIdleReason(state),
      ...renderUnavailableModels(state, renderContext),
    ),
  );
}

export function renderNextSteps(state: State): Doc {
  const { handoff } = state.task;
  if (!handoff || handoff.status === 'complete' || state.status === 'complete') return undefined;
  return section(
    handoff.recovery ? 'Next steps (from a recovery handoff)' : 'Next steps',
    parseUntrustedMarkdown(handoff.nextSteps, 600),
  );
}
