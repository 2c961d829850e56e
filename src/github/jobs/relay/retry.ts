import { JournalError } from '../../../run/journal/serialization.ts';
import { getHttpStatus, isServerError } from '../../api/errors.ts';
import { retryOperation } from '../../api/retry.ts';
import type { RelayJob } from './ports.ts';

/** Retries a git or API `read` whose failure would end the job or fail a step, until `signal` aborts. */
export function retryRead<T>(job: RelayJob, read: () => Promise<T>, signal = job.abortSignal): Promise<T> {
  return retryOperation(job.clock, read, {
    delaysMs: [500, 3000, 10_000, 30_000],
    shouldRetry: (error) => !(error instanceof JournalError) && (isServerError(error) || getHttpStatus(error) === 429),
    signal,
  });
}
