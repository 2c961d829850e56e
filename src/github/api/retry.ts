import { type Clock, sleep } from '../../system/clock.ts';
import { isServerError } from './errors.ts';

interface RetryOptions {
  /** The delay before each retry. */
  delaysMs?: readonly number[];
  /** Whether `error` is retryable. */
  shouldRetry?(error: unknown): boolean;
  signal?: AbortSignal;
}

/**
 * Retries `operation`, which must be idempotent or, when `isRetry` is true, check whether an earlier attempt
 * took effect.
 */
export async function retryOperation<T>(
  clock: Clock,
  operation: (isRetry: boolean) => Promise<T>,
  { delaysMs = [1000, 4000], shouldRetry = isServerError, signal }: RetryOptions = {},
): Promise<T> {
  for (let attempt = 0; ; attempt += 1) {
    try {
      return await operation(attempt > 0);
    } catch (error) {
      const delayMs = delaysMs[attempt];
      if (delayMs === undefined || signal?.aborted || !shouldRetry(error)) throw error;
      await sleep(clock, delayMs, signal);
    }
  }
}
