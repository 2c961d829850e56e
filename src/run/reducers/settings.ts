// Validates and applies the user's overrides of the budget and other settings.

import type { BudgetAmounts, SettingsOverrides } from '../../commands/command.ts';
import { DEFAULT_BUDGET, MAX_WORKERS_BY_MODE, validateModelAccess } from '../../settings/run-settings.ts';
import type { ReplyPart, SettingsChange } from '../command-outcome.ts';
import { getChecks, isGated } from '../selectors.ts';
import type { State } from '../state.ts';
import { dropTargets } from './gate.ts';
import { clearDeniedHosts } from './network.ts';
import { restoreChecks } from './questions.ts';
import { mergePersistentOverrides, withOverrides } from './task.ts';

export function validateOverrides(state: State, overrides: SettingsOverrides): ReplyPart | undefined {
  const unknownTarget = overrides.dropTargets?.find(
    (number) => !state.task.gate.charter?.targets.some((target) => target.number === number),
  );
  if (unknownTarget !== undefined) return { kind: 'unknown-target', target: unknownTarget };
  const access = state.job?.capabilities.access;
  return access && validateModelAccess(overrides, access)
    ? { kind: 'inaccessible-model', overrides, access }
    : undefined;
}

/** Returns the limits after adding `increase`. If the spend exceeds the USD limit, `increase` is added to the spend. */
export function getRaisedBudget({ settings, task }: State, increase: BudgetAmounts): BudgetAmounts {
  const { budget, hasUnlimitedCredits } = settings;
  // The default limit on paid credits becomes a dollar budget with the same remainder.
  const { usd: spentUsd, creditUsd } = task.usage;
  const creditLimit = creditUsd && !hasUnlimitedCredits ? spentUsd + DEFAULT_BUDGET.usd - creditUsd : null;
  const usdLimit = budget.usd ?? creditLimit;
  const raiseLimit = (limit: number | null, used: number, increment: number | null): number | null =>
    limit === null || increment === null ? null : Math.max(limit, used) + increment;
  return {
    ...(increase.usd !== undefined && usdLimit !== null && { usd: raiseLimit(usdLimit, spentUsd, increase.usd) }),
    ...(increase.hours !== undefined && { hours: raiseLimit(budget.hours, 0, increase.hours) }),
    ...(increase.legs !== undefined && { legs: budget.legs + increase.legs }),
  };
}

/** Applies `overrides` to `state`. */
export function applyOverrides(state: State, overrides: SettingsOverrides): SettingsChange {
  const { task } = state;
  const { budget, mode, check, dropTargets: dropped } = overrides;
  const wasGated = isGated(state);
  state.settings = withOverrides(state.settings, overrides);
  state.overrides = mergePersistentOverrides(state, overrides);
  const hasNewBudget = budget !== undefined && Object.keys(budget).length > 0;
  if (hasNewBudget) task.budgetExhausted = { workers: false, others: false };
  if (overrides.network) clearDeniedHosts(state, overrides.network);
  if (check) restoreChecks(state, check);
  // Targets are measured only under the gate.
  if (check || (isGated(state) && !wasGated)) task.verification.checksDue = true;
  if (mode) task.plan.isReplanDue = MAX_WORKERS_BY_MODE[mode] > 1 && isGated(state);
  if (dropped) dropTargets(state, dropped);
  return { overrides, budget: state.settings.budget, spentUsd: task.usage.usd, checks: getChecks(state) };
}
