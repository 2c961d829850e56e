import { type Clock, sleep } from '../system/clock.ts';
import type { ProviderError } from './classify-error.ts';

/** Shorter than the CLIs' response timeouts, so that a leg keeps its context while the proxy retries. */
const RETRY_WINDOW_MS = 180_000;
const MAX_BACKOFF_MS = 30_000;
/** Only the CLI can retry an interrupted stream, and it retries only a few times. */
const MAX_INTERRUPTED_STREAMS = 4;

/** Exponential backoff over the consecutive request failures of one agent. */
export class RetryPolicy {
  readonly #clock: Clock;
  #failureStreak:
    | { since: number; failureCount: number; interruptedStreamCount: number; resumeAt: number; detail: string }
    | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  reset(): void {
    this.#failureStreak = undefined;
  }

  /** Records a failure and returns whether to retry. If true, `waitForRetry` waits for the backoff delay. */
  shouldRetry({ isTransient, until = 0, detail }: ProviderError, isStreamInterrupted: boolean): boolean {
    const now = this.#clock.now();
    // A failure more than `RETRY_WINDOW_MS` after the last retry starts a new streak.
    const previousStreak =
      this.#failureStreak && now < this.#failureStreak.resumeAt + RETRY_WINDOW_MS ? this.#failureStreak : undefined;
    const { since = now, failureCount = 0, interruptedStreamCount = 0 } = previousStreak ?? {};
    // Jitter prevents parallel workers from retrying at the same time.
    const backoffMs = Math.min(500 * 2 ** failureCount, MAX_BACKOFF_MS) * (1 + Math.random() / 4);
    const resumeAt = Math.max(until, now + backoffMs);
    this.#failureStreak = {
      since,
      failureCount: failureCount + 1,
      interruptedStreamCount: interruptedStreamCount + Number(isStreamInterrupted),
      resumeAt,
      detail,
    };
    return (
      isTransient &&
      resumeAt - since <= RETRY_WINDOW_MS &&
      this.#failureStreak.interruptedStreamCount < MAX_INTERRUPTED_STREAMS
    );
  }

  /** Waits until the next retry is due. Calls `onWait` every 5 seconds, with the reason on the first call only. */
  async waitForRetry(signal: AbortSignal, onWait: (reason?: string) => void): Promise<void> {
    for (
      let isFirst = true;
      this.#failureStreak && this.#failureStreak.resumeAt > this.#clock.now() && !signal.aborted;
      isFirst = false
    ) {
      onWait(isFirst ? `Waiting to try again: ${this.#failureStreak.detail}` : undefined);
      await sleep(this.#clock, Math.min(this.#failureStreak.resumeAt - this.#clock.now(), 5000), signal);
    }
  }
}
