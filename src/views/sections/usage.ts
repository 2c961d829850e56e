import type { Role, Usage } from '../../run/journal/schemas.ts';
import { sumTaskUsage } from '../../run/pull-request.ts';
import type { State } from '../../run/state.ts';
import { getProvider } from '../../settings/run-settings.ts';
import { formatDollars, formatTokenCount, HOUR_MS } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { type Doc, type Inline, lines, strong, table } from '../document.ts';
import { isOnSubscription } from './budget.ts';

const ROLE_LABELS: Readonly<Record<Role, string>> = {
  planner: 'Planning',
  worker: 'Workers',
  reviewer: 'Reviewers',
  adjudicator: 'Adjudicator',
  answerer: 'Answers',
};

const ZERO_USAGE: Usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, usd: 0, estimated: false };

const addUsage = (a: Usage, b: Usage): Usage => ({
  input: a.input + b.input,
  output: a.output + b.output,
  cacheRead: a.cacheRead + b.cacheRead,
  cacheWrite: a.cacheWrite + b.cacheWrite,
  usd: a.usd + b.usd,
  estimated: a.estimated || b.estimated,
});

export const sumAgentUsage = (state: State, agents: readonly string[]): Usage =>
  agents.flatMap((agent) => Object.values(state.agents[agent]?.models ?? {})).reduce(addUsage, ZERO_USAGE);

/** Aggregates the usage of the whole run, including follow-up tasks. */
function sumRunUsage(state: State): { byRole: Map<Role, Usage>; byModel: Map<string, Usage>; total: Usage } {
  const byRole = new Map<Role, Usage>();
  const byModel = new Map<string, Usage>();
  for (const { role, models } of Object.values(state.agents)) {
    for (const [model, usage] of Object.entries(models)) {
      byRole.set(role, addUsage(byRole.get(role) ?? ZERO_USAGE, usage));
      byModel.set(model, addUsage(byModel.get(model) ?? ZERO_USAGE, usage));
    }
  }
  return { byRole, byModel, total: [...byRole.values()].reduce(addUsage, ZERO_USAGE) };
}

function renderUsageRow(name: Inline, usage: Usage): Inline[] {
  const counts = [usage.input, usage.output, usage.cacheRead, usage.cacheWrite].map(formatTokenCount);
  return [name, `${usage.estimated ? '≈' : ''}${formatDollars(usage.usd)}`, ...counts];
}

export function renderUsageTables(state: State): Doc {
  const { byRole, byModel, total } = sumRunUsage(state);
  if (byRole.size === 0) return undefined;
  const headers = ['Cost', 'In', 'Out', 'Cache read', 'Cache write'];
  const roles = (Object.keys(ROLE_LABELS) as Role[]).flatMap((role) =>
    byRole.has(role) ? [renderUsageRow(ROLE_LABELS[role], byRole.get(role) ?? ZERO_USAGE)] : [],
  );
  const unrecorded: Usage = { ...ZERO_USAGE, usd: sumTaskUsage(state, 'usd') - total.usd, estimated: true };
  const hasUnrecordedUsage = unrecorded.usd >= 0.005;
  const grandTotal = hasUnrecordedUsage ? addUsage(total, unrecorded) : total;
  const models = [...byModel].sort(([, a], [, b]) => b.usd - a.usd);
  const claudeModels = models.filter(
    ([model]) => getProvider(model, state.job?.capabilities.access ?? {}) === 'anthropic',
  );
  const hours = sumTaskUsage(state, 'activeMs') / HOUR_MS;
  const subscriptionModels = models.flatMap(([model]) => (isOnSubscription(state, model) ? [model] : []));
  return [
    table(
      ['Role', ...headers],
      [
        ...roles,
        ...(hasUnrecordedUsage ? [renderUsageRow('Unrecorded', unrecorded).slice(0, 2)] : []),
        renderUsageRow(strong('Total'), grandTotal),
      ],
      1,
    ),
    table(
      ['Model', ...headers],
      models.slice(0, 20).map(([model, usage]) => renderUsageRow(truncateEnd(model, 60), usage)),
      1,
    ),
    lines(
      claudeModels.length > 0 &&
        hours > 0 &&
        `Claude spend per active hour: ${formatDollars(claudeModels.reduce((sum, [, { usd }]) => sum + usd, 0) / hours)}.`,
      grandTotal.estimated &&
        "≈ marks an estimate: a model's price is not known, a response was cut off or a job died.",
      subscriptionModels.length > 0 &&
        `On a subscription, shown as its list-price equivalent: ${subscriptionModels.slice(0, 10).join(', ')}.`,
      state.earlierTasks.length > 0 && 'These figures include the earlier tasks.',
    ),
  ];
}
