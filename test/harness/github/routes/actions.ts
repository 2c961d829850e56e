import type { Workflow } from '../../actions/actions.ts';
import type { Job, WorkflowRun } from '../../actions/job.ts';
import type { FakeGitHub } from '../github.ts';
import { formatTimestamp, type Json } from '../ports.ts';
import { defineRoute, HttpError, HttpResponse, paginate, type RouteContext, requireFound } from '../route.ts';

const formatOptionalTimestamp = (ms: number | undefined) => (ms === undefined ? null : formatTimestamp(ms));
const serializeWorkflow = ({ id, name, path, state }: Workflow) => ({ id, name, path, state });

export function serializeRun(github: FakeGitHub, run: WorkflowRun) {
  return {
    id: run.id,
    name: run.title ?? run.workflow.name,
    display_title: run.title ?? run.workflow.name,
    path: run.workflow.path,
    workflow_id: run.workflow.id,
    check_suite_id: run.id,
    event: run.event.name,
    status: run.status,
    conclusion: run.conclusion ?? null,
    head_branch: run.event.payload.pull_request?.head.ref ?? run.ref.replace('refs/heads/', ''),
    head_sha: run.sha,
    run_number: run.number,
    run_attempt: run.attempt,
    actor: github.getUser(run.event.actor.login),
    triggering_actor: github.getUser(run.triggeredBy),
    created_at: formatTimestamp(run.createdAt),
    run_started_at: formatTimestamp(run.createdAt),
    updated_at: formatTimestamp(run.updatedAt),
    html_url: `${github.webUrl}/actions/runs/${run.id}`,
  };
}

export function serializeJob(github: FakeGitHub, job: Job) {
  const setupSteps = job.startedAt ? [{ name: 'Set up job', conclusion: 'success', startedAt: job.startedAt }] : [];
  return {
    id: job.id,
    run_id: job.run.id,
    run_attempt: job.attempt,
    name: job.name,
    workflow_name: job.run.workflow.name,
    head_sha: job.run.sha,
    status: job.status,
    conclusion: job.conclusion ?? null,
    created_at: formatTimestamp(job.createdAt),
    // GitHub can report the queue time as `started_at` until the job completes.
    started_at: formatTimestamp((job.conclusion && job.startedAt) || job.createdAt),
    completed_at: formatOptionalTimestamp(job.completedAt),
    runner_name: job.startedAt === undefined ? null : `GitHub Actions ${job.id}`,
    html_url: `${github.webUrl}/actions/runs/${job.run.id}/job/${job.id}`,
    steps: [...setupSteps, ...job.steps].map((step, index) => ({
      name: step.name,
      started_at: formatOptionalTimestamp(step.startedAt),
      number: index + 1,
      status: step.conclusion ? 'completed' : 'in_progress',
      conclusion: step.conclusion ?? null,
    })),
  };
}

const getWorkflow = ({ github, params: { workflow_id: name } }: RouteContext) =>
  requireFound(
    github.actions
      .listWorkflows()
      .find(({ id, path }) => String(id) === name || path === name || path.endsWith(`/${name}`)),
  );
const getRun = ({ github, params }: RouteContext) =>
  requireFound(github.actions.runs.find(({ id }) => id === Number(params.run_id)));
const getJob = ({ github, params }: RouteContext) =>
  requireFound(github.actions.jobs.find(({ id }) => id === Number(params.job_id)));

function listRuns(call: RouteContext, runs: WorkflowRun[]) {
  const { actor, event, status, head_sha, branch, created } = call.params;
  const matchingRuns = runs
    .map((run) => serializeRun(call.github, run))
    .filter((run) => (!actor || run.actor.login === actor) && (!event || run.event === event))
    .filter((run) => !status || run.status === status || run.conclusion === status)
    .filter((run) => (!head_sha || run.head_sha === head_sha) && (!branch || run.head_branch === branch))
    .filter((run) => !created || Date.parse(run.created_at) >= Date.parse(created.replace(/^>=?/, '')));
  return paginate(call, matchingRuns.reverse(), 'workflow_runs');
}

function dispatchWorkflow(call: RouteContext) {
  const { github, actor, body } = call;
  const { id, state } = getWorkflow(call);
  const ref = body.ref.startsWith('refs/') ? body.ref : `refs/heads/${body.ref}`;
  const sha = github.git.listRefs().get(ref);
  if (!sha) throw new HttpError(422, `No ref found for: ${body.ref}`);
  if (state !== 'active') throw new HttpError(422, "Cannot trigger a 'workflow_dispatch' on a disabled workflow");
  const workflow = github.actions.listWorkflows(sha).find((candidate) => candidate.id === id);
  if (!workflow?.on.workflow_dispatch) throw new HttpError(422, "Workflow does not have 'workflow_dispatch' trigger");

  const declared: Record<string, Json> = workflow.on.workflow_dispatch.inputs ?? {};
  const inputs = { ...body.inputs };
  const unexpected = Object.keys(inputs).filter((name) => !(name in declared));
  if (unexpected.length > 0) throw new HttpError(422, `Unexpected inputs provided: ${JSON.stringify(unexpected)}`);
  if (JSON.stringify(inputs).length > 65_535) throw new HttpError(422, 'inputs are too large.');
  for (const [name, input] of Object.entries(declared)) {
    if (input?.default !== undefined) inputs[name] ||= String(input.default);
    if (input?.required && !inputs[name]) throw new HttpError(422, `Required input '${name}' not provided`);
  }
  const payload = { inputs, ref, workflow: workflow.path };
  const run = github.actions.startRun(workflow, { name: 'workflow_dispatch', actor, ref, sha, payload });
  if (!body.return_run_details) return new HttpResponse(204);
  return {
    workflow_run_id: run.id,
    run_url: github.threads.buildApiUrl(`actions/runs/${run.id}`),
    html_url: serializeRun(github, run).html_url,
  };
}

function cancelRun(call: RouteContext) {
  if (getRun(call).status === 'completed') throw new HttpError(409, 'Cannot cancel a workflow run that is completed.');
  call.github.actions.cancel(getRun(call), `The run was canceled by @${call.actor.login}.`);
  return new HttpResponse(202, {});
}

const createStateHandler = (state: string) => (call: RouteContext) => {
  call.github.actions.workflowStates.set(getWorkflow(call).path, state);
  return new HttpResponse(204);
};

const listJobs = (call: RouteContext, attempt: number | undefined) =>
  paginate(
    call,
    getRun(call)
      .jobs.filter((job) => job.attempt === (attempt ?? job.attempt))
      .map((job) => serializeJob(call.github, job)),
    'jobs',
  );

export const actionsRoutes = [
  defineRoute('GET ~/actions/workflows', 'actions:read', (call) =>
    paginate(call, call.github.actions.listWorkflows().map(serializeWorkflow), 'workflows'),
  ),
  defineRoute('GET ~/actions/workflows/{workflow_id}', 'actions:read', (call) => serializeWorkflow(getWorkflow(call))),
  defineRoute('PUT ~/actions/workflows/{workflow_id}/enable', 'actions:write', createStateHandler('active')),
  defineRoute(
    'PUT ~/actions/workflows/{workflow_id}/disable',
    'actions:write',
    createStateHandler('disabled_manually'),
  ),
  defineRoute('POST ~/actions/workflows/{workflow_id}/dispatches', 'actions:write', dispatchWorkflow),

  defineRoute('GET ~/actions/runs', 'actions:read', (call) => listRuns(call, call.github.actions.runs)),
  defineRoute('GET ~/actions/workflows/{workflow_id}/runs', 'actions:read', (call) => {
    const { id } = getWorkflow(call);
    return listRuns(
      call,
      call.github.actions.runs.filter((run) => run.workflow.id === id),
    );
  }),
  defineRoute('GET ~/actions/runs/{run_id}', 'actions:read', (call) => serializeRun(call.github, getRun(call))),
  defineRoute('POST ~/actions/runs/{run_id}/cancel', 'actions:write', cancelRun),
  defineRoute('POST ~/actions/runs/{run_id}/force-cancel', 'actions:write', cancelRun),
  defineRoute('POST ~/actions/runs/{run_id}/rerun', 'actions:write', (call) => {
    call.github.actions.rerun(getRun(call), call.actor.login);
    return new HttpResponse(201, {});
  }),

  defineRoute('GET ~/actions/runs/{run_id}/jobs', 'actions:read', (call) =>
    listJobs(call, call.params.filter === 'all' ? undefined : getRun(call).attempt),
  ),
  defineRoute('GET ~/actions/runs/{run_id}/attempts/{attempt_number}/jobs', 'actions:read', (call) =>
    listJobs(call, Number(call.params.attempt_number)),
  ),
  defineRoute('GET ~/actions/jobs/{job_id}', 'actions:read', (call) => serializeJob(call.github, getJob(call))),
  defineRoute('GET ~/actions/jobs/{job_id}/logs', 'actions:read', (call) => {
    const { id, log } = getJob(call);
    const path = `/downloads/${id}.txt`;
    call.github.downloads.set(
      path,
      log.replace(/^(?=.)/gm, `${call.github.getTimestamp().replace('Z', '.0000000Z')} `),
    );
    return new HttpResponse(302, undefined, { location: call.github.apiUrl + path });
  }),
];
