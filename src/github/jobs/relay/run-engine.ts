import type { JobResult } from '../../../engine/ports.ts';
import { runJob } from '../../../engine/run-job.ts';
import { getErrorMessage, UsageError } from '../../../errors.ts';
import type { EventInput } from '../../../run/journal/events.ts';
import { createBlockedStop, getFailureStop, getStartRetryDelay } from '../../../run/scheduler/stop-rules.ts';
import type { State } from '../../../run/state.ts';
import { sleep } from '../../../system/clock.ts';
import { enableWakeWorkflow } from '../../actions/dispatch.ts';
import { getCurrentJobLink } from '../../actions/job-history.ts';
import { isDue } from '../run-handle.ts';
import { queueSuccessor, SuccessorJob } from '../successor-job.ts';
import { runBestEffort } from './best-effort.ts';
import { restoreDirectory, saveDirectory } from './directory-cache.ts';
import { createHost } from './host.ts';
import type { RelayContext, RelayJob } from './ports.ts';
import { getPredecessorStatus } from './predecessor.ts';
import { type PreparedJob, prepareJob, RunStopError } from './prepare.ts';

const INBOX_POLL_INTERVAL_MS = 15_000;
/** The pause after each consecutive job that cannot push its claim. A third such job blocks the run. */
const CLAIM_RETRY_DELAYS_MS = [5 * 60_000, 25 * 60_000];

/** Prepares and runs the engine for a run with pending work. Returns the state at the end of this job. */
export async function processRun(
  job: RelayJob,
  relayContext: RelayContext,
  initialEvents: readonly EventInput[],
): Promise<State> {
  const { run } = relayContext;
  const predecessorStatus = await getPredecessorStatus(job, run.state);
  if (predecessorStatus.isRunning) {
    job.log.warn(
      "Another job is still working on this run, so this one ends. Check the workflow's `concurrency` line.",
    );
    return run.state;
  }
  run.appendEvents(predecessorStatus.events);
  // Only a stopped run may take the current time: a crashed job's end is not recorded yet.
  run.appendEvents(initialEvents, run.state.stop && job.clock.now());
  let prepared: PreparedJob;
  try {
    prepared = await prepareJob(job, relayContext, predecessorStatus);
  } catch (error) {
    await handlePrepareFailure(job, relayContext, error);
    return run.state;
  }
  try {
    return await runEngine(job, relayContext, prepared, predecessorStatus.hasJobHistory);
  } finally {
    if (job.transcript) await runBestEffort(job, 'uploading the transcript', job.transcript.upload);
    await prepared.agentRuntime.close();
  }
}

async function runEngine(
  job: RelayJob,
  relayContext: RelayContext,
  prepared: PreparedJob,
  hasJobHistory: boolean,
): Promise<State> {
  const { run, inbox } = relayContext;
  const { workspace, agents, marathonDirectory } = prepared.agentRuntime;
  const id = run.state.start.run;
  const successorJob = new SuccessorJob(job, run);
  let pendingRestore: Promise<void> | undefined;
  const restoreCacheOnce = (): Promise<void> => {
    pendingRestore ??= run.state.jobs.length > 0 ? restoreDirectory(job, id, marathonDirectory) : Promise.resolve();
    return pendingRestore;
  };
  const host = createHost(job, {
    run,
    prepared,
    successorJob,
    inbox,
    onFirstAgentActivity() {
      restoreCacheOnce().catch((error) => job.log.info(getErrorMessage(error)));
    },
  });
  let result: JobResult;
  try {
    result = await runJob({ clock: job.clock, agents, workspace, host }, run.events);
  } finally {
    run.display.board.close();
  }

  const { outcome, state, error } = result;
  if (outcome === 'superseded' || (outcome === 'unclaimed' && !error)) {
    job.log.info('Another job has taken over this run, so this one ends.');
  } else if (outcome === 'ended') {
    await Promise.all([
      successorJob.ensureQueued(state),
      job.abortSignal.aborted || restoreCacheOnce().then(() => saveDirectory(job, id, marathonDirectory)),
    ]);
  } else {
    await successorJob.ensureQueued(state);
    const problem = `The run's state could not be pushed: ${error ?? ''}`;
    job.log.fail(problem);
    if (outcome === 'unclaimed') await handleClaimFailure(job, relayContext, problem, hasJobHistory);
  }
  return state;
}

/** Holds the concurrency group for `delayMs`, which delays the queued successor. A new command ends the wait. */
async function delaySuccessor(job: RelayJob, { run, inbox }: RelayContext, delayMs: number): Promise<void> {
  const until = job.clock.now() + delayMs;
  while (job.clock.now() < until && !job.abortSignal.aborted) {
    await sleep(job.clock, Math.min(until - job.clock.now(), INBOX_POLL_INTERVAL_MS), job.abortSignal);
    if ((await inbox(run.state).catch(() => [])).length > 0) return;
  }
}

/** Queues a delayed successor. The journal cannot count these retries, so they require the Actions job history. */
async function handleClaimFailure(
  job: RelayJob,
  relayContext: RelayContext,
  problem: string,
  hasJobHistory: boolean,
): Promise<unknown> {
  const { run } = relayContext;
  const { jobs } = run.state;
  const delayMs = CLAIM_RETRY_DELAYS_MS[jobs.length - 1 - jobs.findLastIndex(({ madeProgress }) => madeProgress)];
  const canRetry = delayMs !== undefined && hasJobHistory && !job.abortSignal.aborted;
  if (canRetry && (await queueSuccessor(job, run))) return delaySuccessor(job, relayContext, delayMs);
  const fix =
    'Check that the workflow has `contents: write`. Nothing that was pushed is lost; comment `/marathon continue` to try again.';
  return run.display.postNotice(run.state, `unsaved-${jobs.length}`, `${problem}\n\n${fix}`);
}

/** Stops the run for a `UsageError` or `RunStopError`. After any other `error`, later jobs retry with backoff. */
async function handlePrepareFailure(job: RelayJob, relayContext: RelayContext, error: unknown): Promise<unknown> {
  const { run, inbox } = relayContext;
  const { state } = run;
  const message = getErrorMessage(error);
  if (!(error instanceof RunStopError && error.stop.status === 'stopped')) job.log.fail(message);
  if (job.abortSignal.aborted) return;
  // A failed poll loses nothing: the next job reads the same commands.
  run.appendEventsNow(await inbox(state).catch(() => []));
  if (state.parked && isDue(state, job.clock.now())) run.appendEventsNow([{ type: 'resumed' }]);
  if (state.status !== 'running') {
    // The only pending work was a question.
    if (await run.store()) await run.display.completeAnnouncement(state);
    return run.display.postNotice(
      state,
      `unanswered-${state.unanswered.at(-1)}`,
      `No agent could start to answer. ${message}`,
    );
  }
  if (error instanceof RunStopError) return run.stop(error.stop);
  if (error instanceof UsageError) return run.stop(createBlockedStop('host', message));
  return retryStart(job, relayContext, message);
}

/** Records this job's start failure, and parks the run until the next attempt. */
async function retryStart(job: RelayJob, relayContext: RelayContext, message: string): Promise<unknown> {
  const { run } = relayContext;
  const { state, display } = run;
  run.appendEventsNow([{ type: 'jobs-lost', jobs: [getCurrentJobLink(job.context)], isStartFailure: true }]);
  const failureStop = state.stopping ?? getFailureStop(state);
  if (failureStop)
    return run.stop({ ...failureStop, detail: `${failureStop.detail} The last job ended with: ${message}` });
  const delayMs = getStartRetryDelay(state);
  if (delayMs === undefined)
    return run.stop(
      createBlockedStop('host', `Jobs keep failing to start their agents. The last one ended with: ${message}`),
    );
  const reason = `A job could not start its agents: ${message}`;
  if (delayMs > 0) run.appendEventsNow([{ type: 'parked', until: job.clock.now() + delayMs, reason, fresh: false }]);
  if (!(await run.store())) return;
  display.board.hasWakeWorkflow = await enableWakeWorkflow(job);
  const isQueued = isDue(state, job.clock.now()) && (await queueSuccessor(job, run));
  await display.announce(state);
  return isQueued && delaySuccessor(job, relayContext, delayMs);
}
