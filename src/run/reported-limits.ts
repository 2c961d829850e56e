import type { BudgetAmounts } from '../commands/command.ts';
import { selectLowerLimits } from '../settings/precedence.ts';
import type { State } from './state.ts';

/** Returns the amounts in a model's `limit` that lower the budget; none if a command set the budget after `statedAt`. */
export function selectReportedLimits(
  { settings, commands }: State,
  limit: BudgetAmounts,
  statedAt: number,
): BudgetAmounts {
  const isSuperseded = commands.some(
    ({ at, interpretation }) =>
      at > statedAt && Object.keys(interpretation.settingsChange?.overrides.budget ?? {}).length > 0,
  );
  const positiveLimits = Object.entries(limit).filter(([, amount]) => amount && amount > 0);
  return isSuperseded ? {} : selectLowerLimits(Object.fromEntries(positiveLimits), settings.budget);
}
