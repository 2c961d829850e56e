import { getLatestVerdict, hasNoChanges, isGated, isUnverified } from '../../run/selectors.ts';
import type { State, Status } from '../../run/state.ts';
import { formatScore } from '../../text/format.ts';
import { type Inline, joinInline, type StatusIcon, statusIcon, strong, time } from '../document.ts';
import type { RenderContext } from '../render-context.ts';
import { formatCostUsage, formatTimeUsage } from './budget.ts';
import { isDisputed } from './gate.ts';

const STATUS_LABELS: Readonly<Record<Status, [StatusIcon, string]>> = {
  running: ['running', 'Running'],
  parked: ['parked', 'Parked'],
  complete: ['good', 'Complete'],
  plateau: ['warn', 'Plateau'],
  budget: ['warn', 'Out of budget'],
  stalled: ['warn', 'Stalled'],
  blocked: ['needed', 'Blocked'],
  stopped: ['stopped', 'Stopped'],
};

const BUDGET_UNIT_LABELS: Readonly<Record<string, string>> = { usd: 'dollars', hours: 'hours', legs: 'legs' };

function formatStatusSuffix(state: State): Inline {
  const { status, stop, parked } = state;
  if (status === 'parked' && parked) return [' until ', time(parked.until)];
  if (status === 'running')
    return state.stopping ? ', wrapping up' : isDisputed(state.task.gate.rounds.at(-1)) && ': ADJUDICATE';
  if (status === 'budget') return ` (${BUDGET_UNIT_LABELS[stop?.cause ?? ''] ?? 'used up'})`;
  return status === 'complete' && [hasNoChanges(state) && ', nothing changed', isUnverified(state) && ', unverified'];
}

export function formatStatus(state: State): Inline {
  const [icon, name] = STATUS_LABELS[state.status];
  const needsWarning = state.status === 'complete' && (isUnverified(state) || hasNoChanges(state));
  return [statusIcon(needsWarning ? 'warn' : icon), strong(name, formatStatusSuffix(state))];
}

function formatScoreSummary(state: State): Inline {
  if (!isGated(state)) return undefined;
  const total = getLatestVerdict(state)?.total;
  return `${total === undefined ? 'no score yet' : `score ${formatScore(total)}`} (pass ${state.settings.passMark})`;
}

/** Renders the status, score, spend and active time on one line. */
export function renderHeadline(state: State, renderContext: RenderContext): Inline {
  return joinInline([
    formatStatus(state),
    formatScoreSummary(state),
    formatCostUsage(state),
    formatTimeUsage(state, renderContext),
  ]);
}
