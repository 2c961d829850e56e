// Selects the model for each role, skipping models that are unavailable.
import { MODEL_ALIASES, PREVIOUS_MODELS } from '../models/catalog.ts';
import { getProvider } from '../settings/run-settings.ts';
import type { Outage } from './journal/schemas.ts';
import type { State } from './state.ts';

const { astra = '', sol = '' } = MODEL_ALIASES;
/** How long a rate limit is waited for before a fallback model, which may cost more, takes over. */
const MAX_RATE_LIMIT_WAIT_MS = 30 * 60_000;
const FALLBACK_MODELS = ['opus', 'sonnet', astra, sol];

function filterAccessibleModels(state: State, models: Array<string | undefined>): string[] {
  const access = state.job?.capabilities.access ?? {};
  return [...new Set(models)].filter((model): model is string => !!model && !!access[getProvider(model, access)]);
}

export const getWorkerModels = (state: State): string[] => filterAccessibleModels(state, state.settings.workers);

/** Models for the kickoff, plans, rulings and answers: Claude first, then configured models before `FALLBACK_MODELS`. */
export function getLeadModels(state: State): string[] {
  const { gate, workers } = state.settings;
  const models = filterAccessibleModels(state, gate.length > 0 ? [...gate, ...FALLBACK_MODELS, ...workers] : workers);
  const isClaude = (model: string): boolean => getProvider(model, state.job?.capabilities.access ?? {}) === 'anthropic';
  return [...models.filter(isClaude), ...models.filter((model) => !isClaude(model))];
}

/** Models for one reviewer. The other reviewer's model is last, because identical models miss the same defects. */
export function getReviewerModels(state: State, reviewerIndex: number): string[] {
  const { gate } = state.settings;
  const otherModel = gate[1 - reviewerIndex];
  return filterAccessibleModels(state, [
    gate[reviewerIndex],
    ...FALLBACK_MODELS.filter((model) => model !== otherModel),
    otherModel,
  ]);
}

/** Returns the key in `state.outages`: the provider for auth, credit and provider-wide limit errors, otherwise `model`. */
export function getOutageKey(state: State, model: string, { kind, isModelSpecific }: Outage): string {
  const isProviderWide = kind === 'auth' || kind === 'credit' || (kind === 'limit' && !isModelSpecific);
  return isProviderWide ? getProvider(model, state.job?.capabilities.access ?? {}) : model;
}

export const getStepOutageKey = (model: string, stepKey: string): string => `${model} ${stepKey}`;

type ActiveOutage = State['outages'][string];

/** Returns the first of `configuredModels` that is available at `now`, or else the outage of each. */
export function selectModel(
  state: State,
  now: number,
  configuredModels: string[],
  stepKey = '',
): { model: string } | { outages: ActiveOutage[] } {
  const access = state.job?.capabilities.access ?? {};
  const findOutage = (model: string): ActiveOutage | undefined =>
    [getProvider(model, access), model, getStepOutageKey(model, stepKey)]
      .map((key) => state.outages[key])
      .find((outage) => outage && outage.until > now);
  const listPrevious = (model: string, isDue: boolean | undefined): string[] =>
    (isDue && PREVIOUS_MODELS.get(model)) || [];
  // The previous model of a family directly replaces a restricted model, and is the last resort after a refusal.
  const models = [
    ...configuredModels.flatMap((model) => [model, ...listPrevious(model, findOutage(model)?.isRestricted)]),
    ...configuredModels.flatMap((model) => listPrevious(model, findOutage(model)?.kind === 'refusal')),
  ];
  const outages = models.map(findOutage);
  const rateLimit = outages.find((outage) => !outage || outage.isRateLimit);
  if (rateLimit && now - (state.failingSince ?? now) < MAX_RATE_LIMIT_WAIT_MS) return { outages: [rateLimit] };
  // A crash has no cause that waiting would fix, so a crashed model is retried if no other is available.
  const model = models[outages.indexOf(undefined)] ?? models[outages.findIndex((outage) => outage?.kind === 'crash')];
  return model ? { model } : { outages: outages.filter((outage) => outage !== undefined) };
}
