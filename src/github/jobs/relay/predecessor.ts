import type { EventInput } from '../../../run/journal/events.ts';
import type { State } from '../../../run/state.ts';
import { sleep } from '../../../system/clock.ts';
import type { Job } from '../../actions/job.ts';
import {
  findUnrecordedJobs,
  getCancellationReason,
  getCurrentJobLink,
  listRelayRuns,
  listWorkflowJobs,
  type WorkflowJob,
} from '../../actions/job-history.ts';
import { createCancelledStop } from '../../state/stop-reasons.ts';

/** The API can report the predecessor as running for a few seconds after the queue has started this job. */
const STATUS_RETRY_DELAYS_MS = [500, 1500, 3000, 5000, 10_000];

export interface PredecessorStatus {
  /** The job that last wrote the journal is still running, so the workflow's `concurrency` key is not effective. */
  isRunning: boolean;
  /** Events about earlier jobs that the journal lacks. */
  events: EventInput[];
  /** The API listed the earlier jobs, so `events` counts every lost one. */
  hasJobHistory: boolean;
  previousEndedAt: number | undefined;
  /** When this job started, including steps before Marathon's. */
  startedAt: number | undefined;
}

async function findCurrentJob(job: Job): Promise<WorkflowJob | undefined> {
  const jobs = await listWorkflowJobs(job, getCurrentJobLink(job.context).id);
  return jobs.find(({ id }) => id === job.context.job.id) ?? jobs.find(({ status }) => status === 'in_progress');
}

async function findPreviousJob(
  job: Job,
  state: State,
  currentJob: Promise<WorkflowJob | undefined>,
): Promise<WorkflowJob | undefined> {
  const previousJob = state.jobs.at(-1);
  if (!previousJob || previousJob.id === getCurrentJobLink(job.context).id) return undefined;
  for (let attempt = 0; ; attempt += 1) {
    const jobs = await listWorkflowJobs(job, previousJob.id);
    const name = (await currentJob)?.name;
    const match = jobs.find((workflowJob) => workflowJob.name === name) ?? jobs[0];
    const delayMs = STATUS_RETRY_DELAYS_MS[attempt];
    if (!match || match.status === 'completed' || delayMs === undefined) return match;
    await sleep(job.clock, delayMs);
  }
}

async function isCancelledByUser(job: Job, state: State, previousJob: WorkflowJob): Promise<boolean> {
  if (previousJob.conclusion !== 'cancelled') return false;
  // After a start failure, `state.job` describes an earlier job.
  const deadline = state.jobs.at(-1)?.isStartFailure ? Infinity : (state.job?.deadline ?? Infinity);
  const endedBeforeDeadline = Date.parse(previousJob.completed_at ?? '') < deadline;
  return endedBeforeDeadline && (await getCancellationReason(job, previousJob).catch(() => 'asked')) === 'asked';
}

/** Determines how earlier jobs ended. If the API fails, a job with no recorded end is treated as crashed. */
export async function getPredecessorStatus(job: Job, state: State): Promise<PredecessorStatus> {
  const ignoreError = (): undefined => undefined;
  const currentJob = findCurrentJob(job).catch(ignoreError);
  // For a stopped run, the last job's result is irrelevant and idle jobs do not count as lost.
  const isActive = state.status === 'running' || state.status === 'parked';
  const findUnrecorded = async () =>
    findUnrecordedJobs(job, state, await listRelayRuns(job, job.context.workflow.file));
  const [previousJob, unrecordedJobs] = await Promise.all([
    isActive ? findPreviousJob(job, state, currentJob).catch(ignoreError) : undefined,
    isActive ? findUnrecorded().catch(ignoreError) : undefined,
  ]);
  const events: EventInput[] = unrecordedJobs?.lost.length ? [{ type: 'jobs-lost', jobs: unrecordedJobs.lost }] : [];
  const cancelledJob =
    previousJob && (await isCancelledByUser(job, state, previousJob)) ? state.jobs.at(-1) : unrecordedJobs?.cancelled;
  if (cancelledJob) events.push({ type: 'stop-requested', stop: createCancelledStop(cancelledJob.url) });
  const isUnclosed = state.job?.open === true;
  return {
    isRunning: isUnclosed && previousJob !== undefined && previousJob.status !== 'completed',
    events,
    hasJobHistory: unrecordedJobs !== undefined,
    previousEndedAt: isUnclosed && previousJob?.completed_at ? Date.parse(previousJob.completed_at) : undefined,
    // Use the first step: the job's `started_at` can still hold the time it was queued, hours earlier.
    startedAt: Date.parse((await currentJob)?.steps?.[0]?.started_at ?? '') || undefined,
  };
}
