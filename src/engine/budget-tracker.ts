import type { AdmissionRequest, Charge, CostBounds, Meter, Reservation } from '../proxy/meter.ts';
import { getRemainingUsd, isOnlyEnoughForHandoff } from '../run/budget.ts';
import type { EventInput } from '../run/journal/events.ts';
import type { Role, Usage } from '../run/journal/schemas.ts';
import { sumAgentUsd } from '../run/reducers/spend.ts';
import type { State } from '../run/state.ts';

/** Enforces the budget for one agent. */
export interface AgentBudget {
  admit: Meter['admit'];
  /** The limit that caused a request to be rejected. */
  exceededLimit: 'budget' | 'leg-budget' | undefined;
  /** Returns the limit whose remainder covers only a handoff, if any. */
  getNearlyExhaustedLimit(): 'budget' | 'leg-budget' | undefined;
  close(): void;
}

export interface BudgetTracker {
  open(agent: string, role: Role, report: (event: EventInput<'usage-recorded'>) => void): AgentBudget;
}

function addUsage(total: Usage | undefined, charge: Charge): Usage {
  const { input, output, cacheRead, cacheWrite, usd, estimated } = charge;
  const creditUsd = (charge.creditUsd ?? 0) + (total?.creditUsd ?? 0);
  return {
    input: input + (total?.input ?? 0),
    output: output + (total?.output ?? 0),
    cacheRead: cacheRead + (total?.cacheRead ?? 0),
    cacheWrite: cacheWrite + (total?.cacheWrite ?? 0),
    usd: usd + (total?.usd ?? 0),
    estimated: estimated || (total?.estimated ?? false),
    ...(creditUsd > 0 && { creditUsd }),
  };
}

/** Creates a tracker that reserves the worst-case cost of each in-flight request, so that spend stays within the budget. */
export function createBudgetTracker(state: State): BudgetTracker {
  const reservations = new Set<{ agent: string; usd: number }>();
  const settleListeners = new Set<() => void>();
  let agentCount = 0;

  const sumReservedUsd = (agent?: string): number =>
    reservations
      .values()
      .reduce((sum, reservation) => sum + (agent && agent !== reservation.agent ? 0 : reservation.usd), 0);

  function waitForSettlement(signal: AbortSignal): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    function listener(): void {
      settleListeners.delete(listener);
      signal.removeEventListener('abort', listener);
      resolve();
    }
    settleListeners.add(listener);
    signal.addEventListener('abort', listener);
    return promise;
  }

  return {
    open(agent, role, report) {
      let models: Record<string, Usage> = {};
      let recentCosts: number[] = [];
      let latestMinUsd = 0;
      agentCount += 1;
      // The maximum of the last two costs, so that a cheap auxiliary request does not lower the estimate.
      const getExpectedCost = (): number => (recentCosts.length > 0 ? Math.max(...recentCosts) : state.requestUsd);
      /** How much more than its expected cost a request needs to be admitted. */
      const getHeadroomUsd = (): number => Math.max(0, latestMinUsd - getExpectedCost());
      const getRemainingLegUsd = (): number =>
        role === 'worker' && state.settings.maxBudget !== null
          ? state.settings.maxBudget - sumAgentUsd({ models }) + 1e-9
          : Infinity;

      const getAvailableUsd = (remainingUsd: number, remainingLegUsd: number): number =>
        Math.min(remainingUsd - sumReservedUsd(), remainingLegUsd - sumReservedUsd(agent));

      function reportUsage(requestUsd: number): void {
        const headroomUsd = role === 'worker' ? 0 : getHeadroomUsd();
        report({ type: 'usage-recorded', agent, role, models, requestUsd, ...(headroomUsd > 0 && { headroomUsd }) });
      }

      function reserve(usd: number, isKeepAlive = false): Reservation {
        const reservation = { agent, usd };
        reservations.add(reservation);
        function settle(charge?: Charge): void {
          reservations.delete(reservation);
          // Listeners resume asynchronously, after the charge is applied.
          for (const listener of settleListeners) listener();
          if (!charge) return;
          models = { ...models, [charge.model]: addUsage(models[charge.model], charge) };
          if (!isKeepAlive) recentCosts = [...recentCosts.slice(-1), charge.usd];
          reportUsage(getExpectedCost());
        }
        return { usd, settle };
      }

      function tryAdmit({ minUsd, maxUsd }: CostBounds): Reservation | 'wait' | undefined {
        latestMinUsd = minUsd;
        // Below its expected cost, a response would probably be truncated by the lowered output limit.
        const requiredUsd = Math.max(minUsd, getExpectedCost());
        const remainingUsd = getRemainingUsd(state, role);
        if (requiredUsd > remainingUsd) {
          agentBudget.exceededLimit = 'budget';
          reportUsage(requiredUsd);
          return undefined;
        }
        // A leg's first request is exempt from `maxBudget`; otherwise no leg might ever start.
        const remainingLegUsd = recentCosts.length > 0 ? getRemainingLegUsd() : Infinity;
        if (requiredUsd > remainingLegUsd) {
          agentBudget.exceededLimit ??= 'leg-budget';
          return undefined;
        }
        const desiredUsd = Math.min(Math.max(maxUsd, requiredUsd), remainingUsd, remainingLegUsd);
        return desiredUsd <= getAvailableUsd(remainingUsd, remainingLegUsd) ? reserve(desiredUsd) : 'wait';
      }

      /** Admits a cache renewal only if the agent's next request would still fit after its worst case. */
      function tryAdmitKeepAlive({ maxUsd }: CostBounds): Reservation | undefined {
        return maxUsd + latestMinUsd <= getAvailableUsd(getRemainingUsd(state, role), getRemainingLegUsd())
          ? reserve(maxUsd, true)
          : undefined;
      }

      const agentBudget: AgentBudget = {
        exceededLimit: undefined,
        async admit(request: AdmissionRequest) {
          if (request.isKeepAlive) return tryAdmitKeepAlive(request);
          while (!request.signal.aborted) {
            const admission = tryAdmit(request);
            if (admission !== 'wait') return admission;
            await waitForSettlement(request.signal);
          }
          return undefined;
        },
        getNearlyExhaustedLimit() {
          const isNearlyExhausted = (remainingUsd: number, count: number): boolean =>
            isOnlyEnoughForHandoff(remainingUsd - getHeadroomUsd(), getExpectedCost(), count);
          if (isNearlyExhausted(getRemainingUsd(state, role), agentCount)) return 'budget';
          return isNearlyExhausted(getRemainingLegUsd(), 1) ? 'leg-budget' : undefined;
        },
        close() {
          agentCount -= 1;
        },
      };
      return agentBudget;
    },
  };
}
