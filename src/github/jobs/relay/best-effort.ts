import { getErrorMessage } from '../../../errors.ts';
import { sleep } from '../../../system/clock.ts';
import type { RelayJob } from './ports.ts';

const TIMEOUT_MS = 30_000;

/** Runs an `operation` that the job can do without: an error is only logged, and the wait for it is bounded. */
export async function runBestEffort(
  job: RelayJob,
  activity: string,
  operation: (hasTimedOut: () => boolean) => Promise<void>,
): Promise<void> {
  const timeoutController = new AbortController();
  const completion = operation(() => timeoutController.signal.aborted).catch((error) =>
    job.log.info(`Going on without ${activity}: ${getErrorMessage(error)}`),
  );
  await Promise.race([
    completion,
    sleep(job.clock, TIMEOUT_MS, AbortSignal.any([timeoutController.signal, job.abortSignal])),
  ]);
  timeoutController.abort();
}
