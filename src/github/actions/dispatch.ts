import { getErrorMessage } from '../../errors.ts';
import { getDataOrUndefined, getHttpStatus } from '../api/errors.ts';
import { retryOperation } from '../api/retry.ts';
import { getDefaultBranch, type Job } from './job.ts';

export const WAKE_WORKFLOW = 'marathon-wake.yml';

/** GitHub Enterprise Server, whose API is under `/api/v3`, may reject `return_run_details` as an unknown key. */
const supportsRunDetails = ({ apiUrl }: Job['context']): boolean => !apiUrl.endsWith('/api/v3');

function suggestDispatchFix(error: unknown, workflow: string): string {
  const message = getErrorMessage(error);
  if (/unexpected inputs|does not have 'workflow_dispatch'/i.test(message)) {
    return `Declare the inputs \`run\` and \`task\` under \`on: workflow_dispatch\` in ${workflow}, on the default branch.`;
  }
  if (/disabled/i.test(message)) return `Enable ${workflow} in the repository's Actions tab.`;
  if (getHttpStatus(error) === 403) return `Add \`actions: write\` to \`permissions\` in ${workflow}.`;
  if (getHttpStatus(error) === 404) return `Put ${workflow} back on the default branch.`;
  return 'This may pass by itself.';
}

/** `url` is the queued workflow run, if GitHub names it. `error` includes the fix. */
export type DispatchResult = { url: string | undefined } | { error: string };

/** Queues a relay job. Retries, since a duplicate is harmless. */
export async function dispatchRelayJob(
  job: Job,
  run: string,
  workflow = job.context.workflow.file,
): Promise<DispatchResult> {
  const { client, context, clock } = job;
  try {
    const { data } = await retryOperation(clock, async () => {
      const target = { ...context.repo, workflow_id: workflow, ref: await getDefaultBranch(job) };
      return client.jobTokenApi.rest.actions.createWorkflowDispatch({
        ...target,
        inputs: { run },
        ...(supportsRunDetails(context) && { return_run_details: true }),
      });
    });
    return { url: (data as { html_url?: string } | undefined)?.html_url };
  } catch (error) {
    return {
      error: `GitHub refused to queue the run's next job: ${getErrorMessage(error)}\n\n${suggestDispatchFix(error, workflow)} Then comment \`/marathon continue\`.`,
    };
  }
}

/** Enables the wake workflow. Returns whether it exists and is active. */
export async function enableWakeWorkflow({ client, context, log }: Job): Promise<boolean> {
  try {
    await client.jobTokenApi.rest.actions.enableWorkflow({ ...context.repo, workflow_id: WAKE_WORKFLOW });
    return true;
  } catch (error) {
    if (getHttpStatus(error) === 404) return false;
    const request = client.jobTokenApi.rest.actions.getWorkflow({ ...context.repo, workflow_id: WAKE_WORKFLOW });
    if ((await getDataOrUndefined(request, 404).catch(() => undefined))?.state === 'active') return true;
    log.warn(`${WAKE_WORKFLOW} could not be switched on: ${getErrorMessage(error)}`);
    return false;
  }
}
