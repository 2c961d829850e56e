import type { EventOf } from '../journal/events.ts';
import type { Outage } from '../journal/schemas.ts';
import { getOutageKey, getStepOutageKey } from '../model-selection.ts';
import type { AgentSpend, State } from '../state.ts';

const MINUTE_MS = 60_000;
/** An outage for one step normally ends with that step. */
const MAX_STEP_OUTAGE_MS = 24 * 60 * MINUTE_MS;

/** How long a model stays unavailable if the provider gives no reset time. */
const COOLDOWN_MINUTES: Readonly<Record<Outage['kind'], number>> = {
  limit: 60,
  outage: 5,
  auth: 30,
  credit: 30,
  model: 30,
  refusal: 10,
  crash: 10,
};

export const sumAgentUsd = (agent: Pick<AgentSpend, 'models'> | undefined): number =>
  Object.values(agent?.models ?? {}).reduce((sum, { usd }) => sum + usd, 0);

const sumCreditUsd = (agent: Pick<AgentSpend, 'models'> | undefined): number =>
  Object.values(agent?.models ?? {}).reduce((sum, { creditUsd = 0 }) => sum + creditUsd, 0);

export function applyUsageRecorded(state: State, event: EventOf<'usage-recorded'>): void {
  const { agent, role, models, requestUsd, headroomUsd } = event;
  const addedCreditUsd = sumCreditUsd(event) - sumCreditUsd(state.agents[agent]);
  if (addedCreditUsd > 0) state.task.usage.creditUsd = (state.task.usage.creditUsd ?? 0) + addedCreditUsd;
  if (headroomUsd) state.reviewHeadroomUsd = Math.max(state.reviewHeadroomUsd ?? 0, headroomUsd);
  const addedUsd = sumAgentUsd({ models }) - sumAgentUsd(state.agents[agent]);
  state.agents[agent] = { role, task: state.task.number, models };
  state.task.usage.usd += addedUsd;
  state.requestUsd = requestUsd;
  if (addedUsd <= 0) return;
  state.failingSince = undefined;
  state.retriedAccess = false;
}

export function applyModelUnavailable(
  state: State,
  { model, outage, at, stepKey }: EventOf<'model-unavailable'>,
): void {
  if (stepKey !== undefined) {
    state.outages[getStepOutageKey(model, stepKey)] = { ...outage, stepKey, until: at + MAX_STEP_OUTAGE_MS };
    return;
  }
  if (outage.kind !== 'crash') state.failingSince ??= at;
  // The retry interval grows with the outage's duration, up to one hour.
  const outageDurationMs = outage.kind === 'outage' ? Math.min(at - (state.failingSince ?? at), 60 * MINUTE_MS) : 0;
  const cooldownMs = Math.max((outage.isRateLimit ? 1 : COOLDOWN_MINUTES[outage.kind]) * MINUTE_MS, outageDurationMs);
  const until = outage.until !== undefined && outage.until > at ? outage.until : at + cooldownMs;
  state.outages[getOutageKey(state, model, outage)] = { ...outage, until };
  if (outage.isRateLimit) halveWorkerCapacity(state);
}

/** A rate limit that outlasts the proxy's retries halves the number of workers for the rest of the job. */
function halveWorkerCapacity({ job, running }: State): void {
  const legCount = running.filter(({ step }) => step.kind === 'leg').length;
  if (!job || legCount < 2) return;
  job.capabilities = { ...job.capabilities, capacity: Math.min(job.capabilities.capacity, Math.ceil(legCount / 2)) };
}
