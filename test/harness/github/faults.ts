import type { Json } from './ports.ts';

export interface Fault {
  /**
   * `error` responds with `status` and has no effect. `lost-reply` takes effect, then drops the connection or responds
   * with `status` if set. For dispatches, `lost` reports success with no effect and `doubled` takes effect twice.
   */
  kind: 'error' | 'rate-limit' | 'secondary-rate-limit' | 'lost-reply' | 'lost' | 'doubled';
  status?: number;
  message?: string;
  /** The retry delay that a rate limit response reports. */
  seconds?: number;
}

export interface RequestAttempt {
  /** A route's name, such as `POST /repos/{owner}/{repo}/pulls`, or `git push`, or `git fetch`. */
  route: string;
  body?: Json;
}

export interface FaultRule extends Fault {
  on: RegExp | ((attempt: RequestAttempt) => boolean);
  /** How many matching requests succeed before the first fault. */
  after?: number;
  /** How many matching requests fail. Defaults to 1. */
  times?: number;
}

export class FaultInjector {
  /** Called when no rule applies. The simulation injects random faults here. */
  fallback: (attempt: RequestAttempt) => Fault | undefined = () => undefined;
  #rules = new Set<FaultRule & { hits: number; seen: number }>();

  /** Registers `rule`. The returned entry has a `hits` count and a `remove` method. */
  add(rule: FaultRule) {
    const entry = { ...rule, hits: 0, seen: 0, remove: (): boolean => this.#rules.delete(entry) };
    this.#rules.add(entry);
    return entry;
  }

  selectFault(attempt: RequestAttempt): Fault | undefined {
    for (const rule of this.#rules) {
      const matches = typeof rule.on === 'function' ? rule.on(attempt) : rule.on.test(attempt.route);
      if (!matches || rule.seen++ < (rule.after ?? 0) || rule.hits >= (rule.times ?? 1)) continue;
      rule.hits++;
      return rule;
    }
    return this.fallback(attempt);
  }
}
