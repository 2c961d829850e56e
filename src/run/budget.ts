import { DEFAULT_BUDGET } from '../settings/run-settings.ts';
import type { Role } from './journal/schemas.ts';
import { isGated } from './selectors.ts';
import type { State } from './state.ts';

/** A running job appends events more often than this, so a longer gap means a suspended machine or a crashed job. */
const MAX_CHARGED_GAP_MS = 5 * 60_000;
const HOUR_MS = 3_600_000;
/** Tolerance for floating-point error in sums of prices. */
const EPSILON_USD = 1e-9;

/**
 * How many requests, at the latest request's cost, the budget must cover. A concurrent leg, or one after the budget
 * ran out, needs more. `leg` is below 2 because a fresh context makes requests cheaper.
 */
const MIN_REQUEST_COUNTS = { leg: 1.5, concurrentLeg: 5, legAfterExhaustion: 4, handoff: 3 } as const;

export function getChargeableMs(state: State, now: number): number {
  if (state.status !== 'running' || !state.job?.open) return 0;
  return Math.min(Math.max(now - state.updatedAt, 0), MAX_CHARGED_GAP_MS);
}

/** Returns the part of `limit` that workers may not use, so that their last commit can still be reviewed. */
function getGateReserve(state: State, role: Role, limit: number, gateCost: number, headroom = 0): number {
  if (role !== 'worker' || !isGated(state)) return 0;
  return Math.min(0.4 * limit, Math.max(1.25 * gateCost + headroom, 0.05 * limit));
}

export function getRemainingUsd(state: State, role: Role): number {
  const { usage, gate } = state.task;
  const configuredLimit = state.settings.budget.usd;
  if (configuredLimit === null && state.settings.hasUnlimitedCredits) return Infinity;
  // Without a dollar budget, the default one applies to what a subscription draws from paid credits.
  const spentUsd = configuredLimit === null ? usage.creditUsd : usage.usd;
  if (spentUsd === undefined) return Infinity;
  const limit = configuredLimit ?? DEFAULT_BUDGET.usd;
  return limit - spentUsd - getGateReserve(state, role, limit, gate.cost.usd, state.reviewHeadroomUsd) + EPSILON_USD;
}

/** Returns when the hours budget makes agents of `role` wrap up, and when it aborts them. */
export function getHoursDeadlines(state: State, now: number, role: Role): { wrapUpAt: number; endAt: number } {
  const { hours } = state.settings.budget;
  if (hours === null) return { wrapUpAt: Infinity, endAt: Infinity };
  const limit = hours * HOUR_MS;
  const usedMs = state.task.usage.activeMs + getChargeableMs(state, now);
  const endAt = now + limit - usedMs - getGateReserve(state, role, limit, state.task.gate.cost.ms);
  return { wrapUpAt: endAt - (role === 'worker' ? Math.min(0.1 * limit, 5 * 60_000) : 0), endAt };
}

/** Returns the budget limit that prevents starting an agent of `role` in addition to `runningCount` others. */
export function getExhaustedLimit(
  state: State,
  now: number,
  role: Role,
  runningCount = 0,
): 'usd' | 'hours' | 'legs' | undefined {
  const { task, settings } = state;
  let requestCount: number = runningCount + 1;
  if (role === 'worker' && runningCount > 0) requestCount *= MIN_REQUEST_COUNTS.concurrentLeg;
  else if (role === 'worker')
    requestCount = task.budgetExhausted.workers ? MIN_REQUEST_COUNTS.legAfterExhaustion : MIN_REQUEST_COUNTS.leg;

  const requiredUsd = requestCount * state.requestUsd + (state.requestUsd ? 0 : 2 * EPSILON_USD);
  if (task.budgetExhausted.others || getRemainingUsd(state, role) <= requiredUsd) return 'usd';
  if (now >= getHoursDeadlines(state, now, role).wrapUpAt) return 'hours';
  return role === 'worker' && task.usage.legsUsed + runningCount >= settings.budget.legs ? 'legs' : undefined;
}

/** Whether `remainingUsd` covers no more than a handoff for each of `agentCount` agents. */
export function isOnlyEnoughForHandoff(remainingUsd: number, requestUsd: number, agentCount: number): boolean {
  return remainingUsd <= MIN_REQUEST_COUNTS.handoff * requestUsd * agentCount + 2 * EPSILON_USD;
}
