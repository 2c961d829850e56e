import { addAbortListener } from 'node:events';
import type { PendingHistory } from '../../../git/shallow.ts';
import { retryOperation } from '../../api/retry.ts';
import type { RelayJob } from './ports.ts';

/** An outage of about half an hour delays a step, and only a longer one fails it. */
const RETRY_DELAYS_MS = [500, 3000, 10_000, 30_000, 60_000, 120_000, 300_000, 600_000, 600_000];

/** Starts to fetch the history that `fetchShallow` omitted. */
export function startHistoryFetch({ remote, clock, log, abortSignal }: RelayJob): PendingHistory {
  let isComplete = false;

  async function fetchHistory(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const { promise: aborted, reject } = Promise.withResolvers<never>();
    using _listener = addAbortListener(signal, () => reject(signal.reason));
    const fetching = remote.completeHistory().then(() => {
      isComplete = true;
    });
    await Promise.race([fetching, aborted]);
  }

  // The first wait repeats a failed fetch.
  fetchHistory(abortSignal).catch(() => {});
  return {
    isComplete: () => isComplete,
    async waitUntilComplete(signal = abortSignal) {
      if (isComplete) return;
      await retryOperation(clock, () => fetchHistory(signal), {
        delaysMs: RETRY_DELAYS_MS,
        signal,
        shouldRetry(error) {
          log.info(`The repository's history could not be fetched, and will be tried again: ${error}`);
          return true;
        },
      });
    },
  };
}
