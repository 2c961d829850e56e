import type { EventOf } from '../journal/events.ts';
import { isHostLearningDue } from '../network.ts';
import { getAnswerDeadline } from '../selectors.ts';
import type { State } from '../state.ts';
import { interruptLeg } from './briefs.ts';
import { clearDeniedHosts } from './network.ts';
import { withOverrides } from './task.ts';

/** No request is admitted once checkpoints have failed for this long, which bounds a crashed job's unrecorded spend. */
export const MAX_UNSAVED_MS = 10 * 60_000;
/** Half the time between checkpoints. */
const EXPECTED_UNSAVED_MS = 45_000;

export function applyJobEvent(state: State, event: EventOf<'job-started' | 'job-ended' | 'jobs-lost'>): void {
  if (event.type === 'job-ended') {
    const job = state.jobs.at(-1);
    if (job && state.job?.open) {
      job.endedAt = event.at;
      job.madeProgress ||= state.status !== 'running' || getAnswerDeadline(state) !== undefined;
    }
    closeJob(state);
    return;
  }
  if (state.job?.open) chargeUnrecordedTime(state, event);
  closeJob(state);
  if (event.type === 'jobs-lost') {
    const unrecordedJobs = event.jobs.filter((job) => !state.jobs.some(({ id }) => id === job.id));
    state.jobs.push(
      ...unrecordedJobs.map((job) => ({
        ...job,
        startedAt: event.at,
        madeProgress: state.status !== 'running',
        ...(event.isStartFailure && { isStartFailure: true as const }),
      })),
    );
    return;
  }

  const { settings, capabilities, deadline, at } = event;
  const { check, gate, passMark, protect, budget, approvePlan = false } = state.settings;
  const { hasUnlimitedCredits: _ignored, ...jobSettings } = settings;
  const { hasUnlimitedCredits } = state.settings;
  state.settings = withOverrides(
    { ...jobSettings, budget, ...(hasUnlimitedCredits && { hasUnlimitedCredits }) },
    { ...state.overrides, check, gate, passMark, protect, approvePlan },
  );
  const progress = { open: true, isRecovered: false, isSetUp: settings.setup.length === 0 };
  state.job = { settings, capabilities, deadline, startedAt: at, usdAtStart: state.task.usage.usd, ...progress };
  if (isHostLearningDue(state)) state.job.isSetUp = false;
  clearDeniedHosts(state, capabilities.network?.rules ?? ['*']);
  state.jobs.push({ ...event.job, startedAt: at, madeProgress: false });
}

/** Marks running steps as interrupted; the scheduler plans them again. */
function closeJob(state: State): void {
  for (const { step } of state.running) if (step.kind === 'leg') interruptLeg(state, step);
  state.running = [];
  if (state.job) state.job.open = false;
}

/** Charges a crashed job for the time after its last checkpoint, at that job's spend rate. */
function chargeUnrecordedTime(state: State, event: EventOf<'job-started' | 'jobs-lost'>): void {
  const { task, job, updatedAt } = state;
  if (!job || state.status !== 'running') return;
  const reportedEndAt = event.type === 'job-started' ? event.previousEndedAt : undefined;
  const endedAt = Math.min(reportedEndAt ?? updatedAt + EXPECTED_UNSAVED_MS, event.at);
  const unrecordedMs = Math.min(Math.max(endedAt - updatedAt, 0), MAX_UNSAVED_MS);

  const jobUsd = task.usage.usd - job.usdAtStart;
  const [usd, ms] = jobUsd > 0 ? [jobUsd, updatedAt - job.startedAt] : [task.usage.usd, task.usage.activeMs];
  task.usage.activeMs += unrecordedMs;
  if (ms <= 0 || !state.running.some(({ step }) => 'model' in step)) return;
  // The crashed job enforced the budget, so the estimate is capped at the remainder.
  const remainingUsd = Math.max((state.settings.budget.usd ?? Infinity) - task.usage.usd, 0);
  const estimate = Math.min((usd / ms) * unrecordedMs, remainingUsd);
  task.usage.usd += estimate;
  task.usage.estimatedUsd += estimate;
}
