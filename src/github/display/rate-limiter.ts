import type { RateLimitState } from '../api/middleware.ts';

/** Including job start-up and the run's stop, this keeps a run under 100 rate-limited calls in any hour. */
const CALLS_PER_HOUR = 40;
const BURST_CALLS = 12;
const CALL_INTERVAL_MS = 3_600_000 / CALLS_PER_HOUR;

/** Limits the rate of the board's API calls. The rate decreases with the repository's remaining rate limit. */
export class RateLimiter {
  readonly #rateLimitState: Readonly<RateLimitState>;
  /** The time at which the budget consumed by past calls is replenished. */
  #replenishedAt = 0;

  constructor(rateLimitState: Readonly<RateLimitState>) {
    this.#rateLimitState = rateLimitState;
  }

  /** The rate multiplier: 1 while most of the limit remains. The last 10% is reserved for commands and stops. */
  get #rateMultiplier(): number {
    const { remaining = 1, limit = 1 } = this.#rateLimitState;
    const remainingFraction = remaining / limit;
    if (remainingFraction < 0.1) return 0.05;
    return Math.min(Math.max((remainingFraction - 0.4) / 0.5, 0.25), 1);
  }

  recordCalls(callCount: number, now: number): void {
    this.#replenishedAt = Math.max(this.#replenishedAt, now) + (callCount * CALL_INTERVAL_MS) / this.#rateMultiplier;
  }

  /** Returns the earliest time for the next call. Only a call with `isPriority` may use the burst capacity. */
  getNextAllowedTime(isPriority: boolean): number {
    const burstMs = isPriority ? BURST_CALLS * CALL_INTERVAL_MS * this.#rateMultiplier : 0;
    return Math.max(this.#replenishedAt - burstMs, this.#rateLimitState.blockedUntil);
  }
}
