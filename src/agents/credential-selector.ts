import type { Provider } from '../models/catalog.ts';
import type { Outage } from '../run/journal/schemas.ts';
import type { AgentPoolOptions, Credential } from './agent-pool-options.ts';

const COOLDOWN_MS = 15 * 60_000;

export interface CredentialSelector {
  /** Returns the first credential available for `model`. The last is never skipped: the engine handles its outage. */
  select(provider: Provider, model: string): Credential;
  /** Skips `credential` for at least `COOLDOWN_MS`. Returns false, without skipping, if it is the last one. */
  markUnavailable(provider: Provider, model: string, credential: Credential, outage: Outage): boolean;
}

export function createCredentialSelector({
  credentialsByProvider,
  clock,
}: Pick<AgentPoolOptions, 'credentialsByProvider' | 'clock'>): CredentialSelector {
  const unavailableUntil = new Map<string, number>();
  return {
    select(provider, model) {
      const isAvailable = (_: Credential, index: number): boolean =>
        (unavailableUntil.get(`${index} ${model}`) ?? 0) <= clock.now();
      const credential = credentialsByProvider[provider]?.find(isAvailable);
      if (!credential) throw new Error(`The model ${model} has no API key or sign-in. Add one, or name another model.`);
      return credential;
    },
    markUnavailable(provider, model, credential, { until = 0 }) {
      const candidates = credentialsByProvider[provider] ?? [];
      if (credential === candidates.at(-1)) return false;
      unavailableUntil.set(`${candidates.indexOf(credential)} ${model}`, Math.max(until, clock.now() + COOLDOWN_MS));
      return true;
    },
  };
}
