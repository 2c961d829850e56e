// Queries the Actions API for a run's jobs.
import type { State } from '../../run/state.ts';
import { ACTIONS_BOT } from '../api/accounts.ts';
import { getDataOrUndefined } from '../api/errors.ts';
import { PAGE_SIZE } from '../api/pagination.ts';
import type { Schemas } from '../api/schemas.ts';
import type { ActionContext } from './context.ts';
import type { Job } from './job.ts';

/** On a self-hosted runner: 24 hours queued behind the predecessor, plus 24 hours running. */
const MAX_JOB_LIFETIME_MS = 48 * 3_600_000;

export type WorkflowRun = Schemas['workflow-run'];
export type WorkflowJob = Schemas['job'];
export interface JobLink {
  id: string;
  url: string;
}

/** A job id is `<workflow run id>.<attempt>`, which a job knows without an API request. */
const createJobLink = (id: number, attempt: number, url: string): JobLink => ({
  id: `${id}.${attempt}`,
  url: attempt > 1 ? `${url}/attempts/${attempt}` : url,
});

export const getCurrentJobLink = ({ workflow }: ActionContext): JobLink =>
  createJobLink(workflow.runId, workflow.attempt, workflow.runUrl);

const toJobLink = (run: WorkflowRun): JobLink => createJobLink(Number(run.id), run.run_attempt ?? 1, run.html_url);

/** Lists the Actions jobs of the workflow run attempt that the journal's job `id` identifies. */
export async function listWorkflowJobs({ client, context }: Job, id: string): Promise<WorkflowJob[]> {
  const [run_id = 0, attempt_number = 1] = id.split('.').map(Number);
  const attempt = { ...context.repo, run_id, attempt_number, per_page: 100 };
  return (await client.jobTokenApi.rest.actions.listJobsForWorkflowRunAttempt(attempt)).data.jobs;
}

/** GitHub also reports a timeout or a lost runner as `cancelled`. Only the annotations distinguish them. */
export async function getCancellationReason(
  { client, context }: Job,
  { id }: Pick<WorkflowJob, 'id'>,
): Promise<'timed out' | 'runner lost' | 'asked'> {
  const check = { ...context.repo, check_run_id: Number(id), per_page: 100 };
  const annotationText = (await client.jobTokenApi.rest.checks.listAnnotations(check)).data
    .map(({ message }) => message)
    .join('\n');
  // Marathon cancels a job that has waited too long for a runner, and the job can start at that moment.
  if (/canceled by @github-actions/i.test(annotationText)) return 'runner lost';
  if (/canceled by @/i.test(annotationText)) return 'asked';
  if (/exceeded the maximum execution time/i.test(annotationText)) return 'timed out';
  return /shutdown signal|system is shutting down|lost communication/i.test(annotationText) ? 'runner lost' : 'asked';
}

/** Lists the workflow runs of relay jobs, newest first. */
export async function listRelayRuns({ client, context, clock }: Job, workflow: string): Promise<WorkflowRun[]> {
  const relayFilter = { event: 'workflow_dispatch', actor: ACTIONS_BOT };
  async function listRuns(filter = {}): Promise<WorkflowRun[]> {
    const query = { ...context.repo, workflow_id: workflow, per_page: PAGE_SIZE, ...filter };
    return (
      (await getDataOrUndefined(client.jobTokenApi.rest.actions.listWorkflowRuns(query), 404))?.workflow_runs ?? []
    );
  }
  // Filtered lists come from a search index that can lag, so one is used only if recent runs fill the unfiltered page.
  const newest = await listRuns();
  const isPageFullOfRecentRuns =
    Date.parse(newest[PAGE_SIZE - 1]?.created_at ?? '') > clock.now() - MAX_JOB_LIFETIME_MS;
  const older = isPageFullOfRecentRuns
    ? (await listRuns(relayFilter)).filter(({ id }) => !newest.some((run) => run.id === id))
    : [];
  return [...newest, ...older].filter(
    ({ event, actor }) => event === relayFilter.event && actor?.login === relayFilter.actor,
  );
}

/** Parses the run id at the end of `run-name`. Returns `undefined` if the workflow does not set `run-name`. */
export const parseRunId = ({ display_title }: WorkflowRun): string | undefined =>
  /\s(\d+(?:-\d+)?)$/.exec(display_title)?.[1];

const canBelongToRun = (state: State, run: WorkflowRun): boolean =>
  [undefined, state.start.run].includes(parseRunId(run));

export const hasActiveJob = (state: State, runs: readonly WorkflowRun[]): boolean =>
  runs.some((run) => run.status !== 'completed' && canBelongToRun(state, run));

/** Counts the run's jobs that failed after both `since` and the journal's last event. */
export function countFailedJobs(state: State, runs: readonly WorkflowRun[], since: number): number {
  const failedRuns = runs.filter((run) => run.conclusion === 'failure' && canBelongToRun(state, run));
  return failedRuns.filter(({ created_at }) => Date.parse(created_at) > Math.max(since, state.updatedAt)).length;
}

export interface UnrecordedJobs {
  /** Jobs that ended without writing to the journal while the run had pending work, oldest first. */
  lost: JobLink[];
  /** A job that a user cancelled after it had started. */
  cancelled?: JobLink | undefined;
}

export async function findUnrecordedJobs(
  job: Job,
  state: State,
  runs: readonly WorkflowRun[],
): Promise<UnrecordedJobs> {
  const recordedIds = new Set(state.jobs.map(({ id }) => id));
  const dueSince = Math.max(state.updatedAt, state.parked?.until ?? 0);
  function hasMissedWork(workflowRun: WorkflowRun): boolean {
    // GitHub timestamps have one-second resolution.
    if (workflowRun.conclusion !== 'success') return Date.parse(workflowRun.updated_at) + 1000 > dueSince;
    // A successful job may have been idle, or may belong to another run.
    return parseRunId(workflowRun) !== undefined && Date.parse(workflowRun.created_at) > dueSince;
  }
  const endedRuns = runs.filter(
    (run) =>
      run.status === 'completed' &&
      canBelongToRun(state, run) &&
      !recordedIds.has(toJobLink(run).id) &&
      hasMissedWork(run),
  );
  const unrecordedJobs: UnrecordedJobs = { lost: [] };
  for (const run of endedRuns.reverse()) {
    const link = toJobLink(run);
    if (run.conclusion === 'cancelled') {
      // A cancelled job that never had a runner was only replaced in the queue by a newer job.
      const startedJob = (await listWorkflowJobs(job, link.id)).find(
        (workflowJob) => workflowJob.conclusion === 'cancelled' && workflowJob.runner_name,
      );
      if (!startedJob) continue;
      if (parseRunId(run) !== undefined && (await getCancellationReason(job, startedJob).catch(() => {})) === 'asked') {
        unrecordedJobs.cancelled = link;
        continue;
      }
    }
    unrecordedJobs.lost.push(link);
  }
  return unrecordedJobs;
}
