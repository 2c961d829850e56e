import { getChargeableMs } from '../../run/budget.ts';
import type { Usage } from '../../run/journal/schemas.ts';
import { sumTaskUsage } from '../../run/pull-request.ts';
import type { State } from '../../run/state.ts';
import { getProvider } from '../../settings/run-settings.ts';
import { formatDollarLimit, formatDollars, formatDuration, HOUR_MS } from '../../text/format.ts';
import type { Bar, Inline } from '../document.ts';
import type { RenderContext } from '../render-context.ts';

export const getActiveMs = (state: State, renderContext: RenderContext): number =>
  state.task.usage.activeMs + getChargeableMs(state, renderContext.now);

export function isOnSubscription(state: State, model: string): boolean {
  const access = state.job?.capabilities.access ?? {};
  return access[getProvider(model, access)] === 'subscription';
}

const listTaskUsage = (state: State): Array<[model: string, usage: Usage]> =>
  Object.values(state.agents).flatMap(({ task, models }) => (task === state.task.number ? Object.entries(models) : []));

export const isCostEstimated = (state: State): boolean =>
  state.task.usage.estimatedUsd > 0 || listTaskUsage(state).some(([, { estimated }]) => estimated);

function hasSubscriptionUsage(state: State): boolean {
  const accessKinds = Object.values(state.job?.capabilities.access ?? {});
  return accessKinds.includes('subscription') && listTaskUsage(state).some(([model]) => isOnSubscription(state, model));
}

export function formatCostUsage(state: State): string {
  const limit = state.settings.budget.usd;
  return [
    isCostEstimated(state) ? '≈' : '',
    formatDollars(state.task.usage.usd),
    limit === null ? '' : ` of ${formatDollarLimit(limit)}`,
    hasSubscriptionUsage(state) ? ' at list price' : '',
    state.earlierTasks.length > 0 ? ` (${formatDollars(sumTaskUsage(state, 'usd'))} with the earlier tasks)` : '',
  ].join('');
}

export function formatTimeUsage(state: State, renderContext: RenderContext): string {
  const limit = state.settings.budget.hours;
  return (
    formatDuration(getActiveMs(state, renderContext)) + (limit === null ? '' : ` of ${formatDuration(limit * HOUR_MS)}`)
  );
}

/** Returns one bar per budget limit, with the used and remaining amounts. */
export function buildBudgetBars(state: State, renderContext: RenderContext): Bar[] {
  const { usd, hours, legs } = state.settings.budget;
  const buildBar = (name: string, used: number, limit: number | null, format: (amount: number) => string): Bar[] => {
    if (limit === null) return [];
    const remainder = `${format(Math.abs(limit - used))} ${used > limit + 0.005 ? 'over' : 'left'}`;
    return [{ fraction: used / limit, text: `${name}: ${format(used)} used, ${remainder}` }];
  };
  return [
    ...buildBar('Cost', state.task.usage.usd, usd, formatDollars),
    ...buildBar('Time', getActiveMs(state, renderContext), hours && hours * HOUR_MS, formatDuration),
    ...buildBar('Legs', state.task.usage.legsUsed, legs, String),
  ];
}

/** Renders notices for spend that exceeds the budget or includes an estimate. */
export function renderSpendNotices(state: State): Inline[] {
  const { usd, estimatedUsd } = state.task.usage;
  const overspendUsd = usd - (state.settings.budget.usd ?? usd);
  return [
    overspendUsd >= 0.005 &&
      `The budget was passed by ${formatDollars(overspendUsd)}. It was lowered, or a provider billed more than a request's limits allow.`,
    estimatedUsd > 0 &&
      `${formatDollars(estimatedUsd)} of the spend is an estimate, for time that a dead job did not record.`,
  ];
}
