import type { State } from './state.ts';

const MINUTE_MS = 60_000;
/** The time that a review must have, relative to the longest round so far. */
const REVIEW_TIME_FACTOR = 1.5;
/** The time that a leg needs to read the handoff and the code. A shorter leg would end before it has changed anything. */
const MIN_LEG_MS = 3 * MINUTE_MS;

export interface JobTimes {
  /** After this time no step starts, and legs are told to wrap up. */
  wrapUpAt: number;
  /** At this time every step is aborted. */
  endAt: number;
  /** The interval between checkpoints of unfinished work and spend. */
  saveIntervalMs: number;
}

/** Computes the job's deadlines, with margins proportional to its duration. They are infinite until `job.begunAt` is set. */
export function getJobTimes({ job }: State): JobTimes {
  const durationMs = job?.deadline == null ? Infinity : Math.max(job.deadline - job.startedAt, 1000);
  const saveIntervalMs = Math.min(1.5 * MINUTE_MS, Math.max(durationMs / 10, 2000));
  if (job?.deadline == null || job.begunAt === undefined)
    return { wrapUpAt: Infinity, endAt: Infinity, saveIntervalMs };
  const endAt = Math.max(job.deadline, job.begunAt + Math.min(durationMs, MINUTE_MS));
  return { wrapUpAt: endAt - Math.min(durationMs / 4, 10 * MINUTE_MS), endAt, saveIntervalMs };
}

/**
 * Returns the time after which reviews are left to the next job, because this job's end would probably abort them. A job
 * that has completed no step still starts them, so that jobs cannot pass a review on for ever.
 */
export function getReviewStartDeadline(state: State): number {
  const { wrapUpAt, endAt } = getJobTimes(state);
  if (!state.job || !state.jobs.at(-1)?.madeProgress) return wrapUpAt;
  const requiredMs = Math.min(state.task.gate.cost.ms * REVIEW_TIME_FACTOR, (endAt - state.job.startedAt) * 0.9);
  return Math.min(wrapUpAt, endAt - requiredMs);
}

/** Returns the time after which legs are left to the next job. A job that has completed no step still starts them. */
export function getLegStartDeadline(state: State): number {
  const { wrapUpAt } = getJobTimes(state);
  if (!state.job || !state.jobs.at(-1)?.madeProgress) return wrapUpAt;
  return wrapUpAt - Math.min(MIN_LEG_MS, (wrapUpAt - state.job.startedAt) / 20);
}
