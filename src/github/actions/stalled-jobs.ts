// A workflow run can stay queued for hours. It holds the run's concurrency group, so a new dispatch only waits behind it.
import { getErrorMessage } from '../../errors.ts';
import type { State } from '../../run/state.ts';
import type { Job } from './job.ts';
import { parseRunId, type WorkflowRun } from './job-history.ts';

export const MAX_QUEUED_MS = 30 * 60_000;
/** Excludes `waiting`, which is an environment's approval or timer. */
const QUEUED_STATUSES = ['queued', 'pending', 'requested'];

/** Returns the run's queued workflow runs if none is running and one has waited for more than `MAX_QUEUED_MS`. */
export function findStalledJobs(state: State, workflowRuns: readonly WorkflowRun[], now: number): WorkflowRun[] {
  const activeRuns = workflowRuns.filter((run) => run.status !== 'completed' && parseRunId(run) === state.start.run);
  if (!activeRuns.every(({ status }) => QUEUED_STATUSES.includes(status ?? ''))) return [];
  // A successor is created when its predecessor starts, but can start only after the predecessor's last write.
  const isOverdue = ({ created_at }: WorkflowRun): boolean =>
    now - Math.max(Date.parse(created_at), state.updatedAt) > MAX_QUEUED_MS;
  return activeRuns.some(isOverdue) ? activeRuns : [];
}

/** Cancels `workflowRuns`. A failure is only logged. */
export async function cancelStalledJobs({ client, context, log }: Job, workflowRuns: WorkflowRun[]): Promise<void> {
  const { actions } = client.jobTokenApi.rest;
  for (const { id, html_url } of workflowRuns) {
    log.info(`${html_url} has waited too long for a runner, so it is replaced.`);
    const target = { ...context.repo, run_id: Number(id) };
    await actions
      .cancelWorkflowRun(target)
      .catch(() => actions.forceCancelWorkflowRun(target))
      .catch((error) => log.warn(`${html_url} could not be cancelled: ${getErrorMessage(error)}`));
  }
}
