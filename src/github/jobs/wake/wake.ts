import { getErrorMessage } from '../../../errors.ts';
import { JournalError } from '../../../run/journal/serialization.ts';
import { createBlockedStop, getFailureStop } from '../../../run/scheduler/stop-rules.ts';
import type { State } from '../../../run/state.ts';
import { HOUR_MS } from '../../../text/format.ts';
import { BOARD_KEY } from '../../../views/markers.ts';
import { dispatchRelayJob } from '../../actions/dispatch.ts';
import type { Job } from '../../actions/job.ts';
import {
  countFailedJobs,
  findUnrecordedJobs,
  hasActiveJob,
  listRelayRuns,
  parseRunId,
} from '../../actions/job-history.ts';
import { cancelStalledJobs, findStalledJobs } from '../../actions/stalled-jobs.ts';
import type { Schemas } from '../../api/schemas.ts';
import { CommentStore } from '../../display/comment-store.ts';
import { getRunThreads } from '../../display/display.ts';
import { findPullRequest } from '../../display/open-pull-request.ts';
import { createInbox } from '../../inbox/inbox.ts';
import { STATE_REF_PREFIX } from '../../state/layout.ts';
import type { Remote } from '../../state/remote.ts';
import { createCancelledStop } from '../../state/stop-reasons.ts';
import { readRunAtCommit, type StoredRun } from '../../state/stored-run.ts';
import { findAutoFix } from '../find-auto-fix.ts';
import { isDue, RunHandle } from '../run-handle.ts';
import { queueSuccessor } from '../successor-job.ts';
import { pruneRuns } from './prune-runs.ts';

export interface WakeJob extends Job {
  remote: Remote;
}

/** A thread updated within this window is searched for commands whose dispatch was lost. A schedule can fire hours late. */
const RECENT_ACTIVITY_MS = 12 * 3_600_000;

/** A run whose dispatches keep failing is blocked after this time, so that the wake workflow can disable itself. */
const MAX_DISPATCH_FAILURE_MS = 24 * 3_600_000;

/** A run that is overdue by `MAX_DISPATCH_FAILURE_MS` is blocked once this many of its jobs never got a runner. */
const MAX_STALLED_JOBS = 3;

/** A job that fails before Marathon's step cannot record the auto-fix, so its cause would queue one at every wake. */
const MAX_FAILED_AUTO_FIX_JOBS = 3;
const FAILED_AUTO_FIX_WINDOW_MS = 24 * 3_600_000;

/** With an hourly schedule, a run that is due later than this resumes at most 15 minutes late. */
const MAX_AWAITED_PAUSE_MS = 45 * 60_000;

/** The data shared by the run checks of one scan. */
interface ScanContext {
  job: WakeJob;
  getRelayRuns(workflow: string): Promise<Schemas['workflow-run'][]>;
  recentThreads: ReadonlySet<number>;
}

/** Resumes parked runs, and queues a job for each run that has pending work or needs an auto-fix but has no job. */
export async function runWake(job: WakeJob): Promise<void> {
  const { client, context, log } = job;
  const firstScan = await scanRuns(job);
  await pruneRuns(job, firstScan.stoppedRuns).catch((error) =>
    log.warn(`Old runs could not be removed. ${getErrorMessage(error)}`),
  );
  if (firstScan.isNeeded) return;
  const wakeWorkflow = { ...context.repo, workflow_id: context.workflow.file };
  await client.jobTokenApi.rest.actions.disableWorkflow(wakeWorkflow);
  // Scan again: a run that started during the first scan enabled this workflow just before it was disabled.
  const secondScan = await scanRuns(job).catch(() => ({ isNeeded: true }));
  if (secondScan.isNeeded) await client.jobTokenApi.rest.actions.enableWorkflow(wakeWorkflow);
  else log.info('No run needs this workflow, so it has switched itself off. The next run switches it on again.');
}

async function scanRuns(
  job: WakeJob,
): Promise<{ isNeeded: boolean; stoppedRuns: Array<{ state: State; tip: string }> }> {
  const { client, context, clock, remote, log } = job;
  const since = new Date(clock.now() - RECENT_ACTIVITY_MS).toISOString();
  const [tips, threads] = await Promise.all([
    remote.fetchAll(STATE_REF_PREFIX),
    client.api.paginate(client.api.rest.issues.listForRepo, { ...context.repo, state: 'all', since, per_page: 100 }),
  ]);
  const relayRunsByWorkflow = new Map<string, Promise<Schemas['workflow-run'][]>>();
  const scanContext: ScanContext = {
    job,
    recentThreads: new Set(threads.map(({ number }) => number)),
    getRelayRuns(workflow) {
      const list = relayRunsByWorkflow.get(workflow) ?? listRelayRuns(job, workflow);
      relayRunsByWorkflow.set(workflow, list);
      return list;
    },
  };
  let isNeeded = false;
  const stoppedRuns = [];
  for (const [ref, tip] of tips) {
    const id = ref.slice(STATE_REF_PREFIX.length);
    try {
      const stored = await readRunAtCommit(remote, id, tip);
      const run = new RunHandle(job, remote, stored);
      if (await checkRun(scanContext, run, stored)) isNeeded = true;
      else stoppedRuns.push({ state: run.state, tip });
    } catch (error) {
      log.warn(`Run ${id}: ${getErrorMessage(error)}`);
      isNeeded ||= !(error instanceof JournalError);
    }
  }
  return { isNeeded, stoppedRuns };
}

/** Whether this job's schedule fires more than once an hour, which costs too much for an idle pull request. */
const isScheduleFrequent = ({ context }: Job): boolean => !/^\d+\s/.test(context.payload.schedule ?? '0 ');

/** Whether a usage limit resets so long before the next hourly wake that a job should wait for it. */
function shouldAwaitReset(job: Job, { parked, outages, updatedAt, failingSince = updatedAt }: State): boolean {
  if (!parked || isScheduleFrequent(job) || parked.until - job.clock.now() > MAX_AWAITED_PAUSE_MS) return false;
  // A limit without a reset time is retried every hour, for days, and must not hold a runner each time.
  const isHourlyRetry = parked.until - updatedAt <= HOUR_MS && updatedAt - failingSince >= HOUR_MS;
  return !isHourlyRetry && Object.values(outages).some(({ kind, until }) => kind === 'limit' && until === parked.until);
}

/** Returns whether the run still needs this workflow. */
async function checkRun(scanContext: ScanContext, run: RunHandle, stored: StoredRun): Promise<boolean> {
  const { job } = scanContext;
  const { state } = run;
  const workflow = state.start.github?.workflow ?? job.settings.wake ?? '';
  if (state.parked && !isDue(state, job.clock.now()) && shouldAwaitReset(job, state)) {
    // A write would supersede a job that is answering a question.
    if (hasActiveJob(state, await scanContext.getRelayRuns(workflow))) return true;
    run.appendEventsNow([{ type: 'parked', ...state.parked, isAwaited: true }]);
    if (!(await run.store())) return true;
  }
  const hasWork = state.stop === undefined && isDue(state, job.clock.now());
  if (!hasWork && !(await hasPendingWork(scanContext, run, stored))) {
    const { isActive, cause } = await findAutoFix(job, state);
    if (!cause) return state.stop === undefined || (isActive && !isScheduleFrequent(job));
    const since = job.clock.now() - FAILED_AUTO_FIX_WINDOW_MS;
    if (countFailedJobs(state, await scanContext.getRelayRuns(workflow), since) >= MAX_FAILED_AUTO_FIX_JOBS)
      return !isScheduleFrequent(job);
  }

  const relayRuns = await scanContext.getRelayRuns(workflow);
  const stalledJobs = findStalledJobs(state, relayRuns, job.clock.now());
  if (stalledJobs.length === 0 && hasActiveJob(state, relayRuns)) return true;
  await cancelStalledJobs(job, stalledJobs);
  if (hasWork && (await stopIfUnrecoverable(job, run, relayRuns))) return false;
  job.log.info(`Run ${stored.run} is ${state.status} and has no job, so one is queued.`);
  const dueSince = Math.max(state.updatedAt, state.parked?.until ?? 0);
  if (hasWork && job.clock.now() - dueSince > MAX_DISPATCH_FAILURE_MS) {
    const isReplacedJob = (workflowRun: Schemas['workflow-run']): boolean =>
      workflowRun.conclusion === 'cancelled' &&
      parseRunId(workflowRun) === stored.run &&
      Date.parse(workflowRun.updated_at) > dueSince;
    if (stalledJobs.length > 0 && relayRuns.filter(isReplacedJob).length >= MAX_STALLED_JOBS) {
      const detail = `No runner has taken the run's job for a day. Check \`runs-on\` in ${workflow}, and the runners.`;
      return !(await run.stop(createBlockedStop('host', detail)));
    }
    const dispatch = await dispatchRelayJob(job, stored.run, workflow);
    return 'url' in dispatch || !(await run.stop(createBlockedStop('host', dispatch.error)));
  }
  const isQueued = await queueSuccessor(job, run, workflow);
  // Only an indexed board is edited: this job may not recognize the login that posted it, and would post another.
  if (isQueued && state.status === 'running' && run.comments.has(BOARD_KEY)) await run.display.board.updateNow(state);
  return true;
}

/** Whether the run has an unprocessed command, an unanswered question or a missing post. */
async function hasPendingWork(
  { job, recentThreads }: ScanContext,
  { state, ref }: RunHandle,
  stored: StoredRun,
): Promise<boolean> {
  const isRecent =
    job.clock.now() - state.updatedAt < RECENT_ACTIVITY_MS ||
    getRunThreads(state).some((thread) => recentThreads.has(thread));
  if (!isRecent) return false;
  if (isDue(state, job.clock.now())) return true;
  const settings = { ...job.settings, ...(state.autoFix && { allowedBots: state.autoFix.allowedBots }) };
  const hostEvents = await createInbox({ ...job, settings }, ref.texts)(state);
  if (hostEvents.some(({ type }) => type === 'command-received' || state.parked)) return true;
  // The relay job may post under a login unknown to this job. A forged marker only suppresses this retry.
  const anyAuthorJob = { ...job, client: { ...job.client, isMarathonAuthor: async () => true } };
  const comments = new CommentStore(
    anyAuthorJob,
    stored.run,
    stored.record.comments ?? { ids: {}, at: state.start.at },
  );
  if (state.posts.every(({ key }) => comments.has(key))) return false;
  await comments.syncIndex(getRunThreads(state));
  return !state.posts.every(({ key }) => comments.has(key));
}

/** Stops a run whose jobs were cancelled or keep failing before Marathon's step, since those jobs cannot stop it. */
async function stopIfUnrecoverable(
  job: WakeJob,
  run: RunHandle,
  relayRuns: Schemas['workflow-run'][],
): Promise<boolean> {
  const unrecordedJobs = await findUnrecordedJobs(job, run.state, relayRuns);
  if (unrecordedJobs.lost.length === 0 && !unrecordedJobs.cancelled) return false;
  if (run.state.parked) run.appendEvents([{ type: 'resumed' }]);
  run.appendEvents([{ type: 'jobs-lost', jobs: unrecordedJobs.lost }]);
  const stop = unrecordedJobs.cancelled ? createCancelledStop(unrecordedJobs.cancelled.url) : getFailureStop(run.state);
  if (!stop) return false;
  const { branch = '' } = run.state.start.github ?? {};
  const number = run.state.pullRequest === undefined ? await findPullRequest(job, branch) : undefined;
  if (number !== undefined) run.appendEvents([{ type: 'pull-request-opened', number }]);
  return run.stop(stop);
}
