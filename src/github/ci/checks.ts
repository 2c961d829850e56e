import type { CiResult } from '../../run/journal/schemas.ts';
import { WAKE_WORKFLOW } from '../actions/dispatch.ts';
import type { Job } from '../actions/job.ts';
import { getCancellationReason } from '../actions/job-history.ts';
import { fetchAllPages } from '../api/pagination.ts';
import type { Schemas } from '../api/schemas.ts';

export interface Check {
  name: string;
  state: 'passed' | 'failed' | 'pending' | 'awaiting-approval' | 'cancelled' | 'skipped';
  url: string | undefined;
  isActionsCheck: boolean;
  /** The `description` field of a commit status. */
  description?: string | undefined;
  checkRun?: Schemas['check-run'] | undefined;
}

export interface CheckSummary {
  verdict: CiResult['verdict'];
  checks: Check[];
}

/** Maps a conclusion or commit status to a check state. Other values, such as `neutral`, count as `skipped`. */
const CHECK_STATES: Readonly<Record<string, Check['state']>> = {
  success: 'passed',
  failure: 'failed',
  error: 'failed',
  timed_out: 'failed',
  startup_failure: 'failed',
  pending: 'pending',
  cancelled: 'cancelled',
  action_required: 'awaiting-approval',
};

function getCheckState({ status, conclusion }: { status: string | null; conclusion: string | null }): Check['state'] {
  if (status === 'waiting' || status === 'action_required') return 'awaiting-approval';
  return status === 'completed' ? (CHECK_STATES[conclusion ?? ''] ?? 'skipped') : 'pending';
}

/** Converts a check run. Actions reports a timed-out job as cancelled; it counts as failed here. */
async function toCheck(job: Job, run: Schemas['check-run']): Promise<Check> {
  const isActionsCheck = run.app?.slug === 'github-actions';
  const state = getCheckState(run);
  const hasTimedOut =
    isActionsCheck && state === 'cancelled' && (await getCancellationReason(job, run).catch(() => {})) === 'timed out';
  return {
    name: run.name,
    state: hasTimedOut ? 'failed' : state,
    url: run.html_url ?? undefined,
    isActionsCheck,
    checkRun: run,
  };
}

export const isMarathonWorkflow = ({ context, settings }: Job, path: string): boolean =>
  [context.workflow.file, settings.wake, WAKE_WORKFLOW].includes(path.replace(/@.*/, '').split('/').at(-1));

async function listChecks(job: Job, commit: string): Promise<Check[]> {
  const { jobTokenApi } = job.client;
  const { repo } = job.context;
  const [checkRuns, combinedStatus, workflows] = await Promise.all([
    fetchAllPages(async (page) => ({
      data: (await jobTokenApi.rest.checks.listForRef({ ...repo, ref: commit, ...page })).data.check_runs,
    })),
    jobTokenApi.rest.repos.getCombinedStatusForRef({ ...repo, ref: commit, per_page: 100 }),
    jobTokenApi.rest.actions.listWorkflowRunsForRepo({ ...repo, head_sha: commit, per_page: 100 }),
  ]);
  // Workflow runs are sorted newest first. Only the newest run for each workflow and event counts.
  const workflowRuns = workflows.data.workflow_runs;
  const relevantRuns = workflowRuns.filter(
    (run) =>
      !isMarathonWorkflow(job, run.path) &&
      workflowRuns.find(({ path, event }) => path === run.path && event === run.event) === run,
  );
  const ignoredSuiteIds = new Set(
    workflowRuns.filter((run) => !relevantRuns.includes(run)).map((run) => run.check_suite_id),
  );
  const relevantCheckRuns = checkRuns.filter(({ check_suite }) => !check_suite || !ignoredSuiteIds.has(check_suite.id));
  // A workflow run stands for its jobs that have no check run, because they are not yet started or failed to start.
  const runsWithoutChecks = relevantRuns.filter(
    (run) =>
      run.status !== 'completed' ||
      !relevantCheckRuns.some(({ check_suite }) => check_suite?.id === run.check_suite_id),
  );
  return [
    ...(await Promise.all(relevantCheckRuns.map((run) => toCheck(job, run)))),
    ...runsWithoutChecks.map((run) => ({
      name: run.name ?? run.path,
      state: getCheckState(run),
      url: run.html_url,
      isActionsCheck: true,
    })),
    ...combinedStatus.data.statuses.map(({ context, state, target_url, description }) => ({
      name: context,
      state: CHECK_STATES[state] ?? 'skipped',
      url: target_url ?? undefined,
      isActionsCheck: false,
      description: description ?? undefined,
    })),
  ];
}

const VERDICT_PRECEDENCE = ['failed', 'pending', 'awaiting-approval', 'cancelled', 'passed'] as const;

/** Returns the current state of the repository's CI on `commit`. Never rejects: an API error gives `unknown`. */
export async function readChecks(job: Job, commit: string): Promise<CheckSummary> {
  const checks = await listChecks(job, commit).catch(() => undefined);
  if (!checks) return { verdict: 'unknown', checks: [] };
  return {
    verdict: VERDICT_PRECEDENCE.find((state) => checks.some((check) => check.state === state)) ?? 'absent',
    checks,
  };
}

export const getFailedChecks = ({ checks }: CheckSummary): Check[] => checks.filter(({ state }) => state === 'failed');
