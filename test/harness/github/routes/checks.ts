import type { Job } from '../../actions/job.ts';
import { defineRoute, HttpResponse, paginate, type RouteContext, requireFound } from '../route.ts';
import { serializeJob } from './actions.ts';

const getCommit = ({ github, params }: RouteContext) => requireFound(github.resolveCommit(params.ref));

/** Each Actions job is also a check run, with the same id. */
function toCheckRun(call: RouteContext, job: Job) {
  const { id, name, head_sha, status, conclusion, started_at, completed_at, html_url } = serializeJob(call.github, job);
  const output = { title: null, summary: null, text: null, annotations_count: job.annotations.length };
  const common = { id, name, head_sha, status, conclusion, started_at, completed_at, html_url, output };
  return {
    ...common,
    details_url: html_url,
    app: { id: 15368, slug: 'github-actions' },
    check_suite: { id: job.run.id },
  };
}

const listCheckRuns = (call: RouteContext) => [
  ...call.github.actions.jobs.map((job) => toCheckRun(call, job)),
  ...call.github.checkRuns,
];
const listStatuses = (call: RouteContext) =>
  call.github.statuses.filter(({ sha }) => sha === getCommit(call)).map(({ sha, ...status }) => status);

export const checkRoutes = [
  defineRoute('GET ~/commits/{ref}/check-runs', 'checks:read', (call) =>
    paginate(
      call,
      listCheckRuns(call)
        .filter(({ head_sha }) => head_sha === getCommit(call))
        .reverse(),
      'check_runs',
    ),
  ),

  defineRoute('GET ~/check-runs/{check_run_id}', 'checks:read', (call) =>
    requireFound(listCheckRuns(call).find(({ id }) => id === Number(call.params.check_run_id))),
  ),

  defineRoute('GET ~/check-runs/{check_run_id}/annotations', 'checks:read', (call) => {
    const job = call.github.actions.jobs.find(({ id }) => id === Number(call.params.check_run_id));
    const serializeAnnotation = ({ level, message }: Job['annotations'][number]) => ({
      path: '.github',
      message,
      annotation_level: level === 'error' ? 'failure' : level,
    });
    return paginate(call, job?.annotations.map(serializeAnnotation) ?? []);
  }),

  defineRoute('POST ~/check-runs', 'checks:write', ({ github, body }) => {
    const id = github.allocateId();
    const status = body.conclusion ? 'completed' : 'in_progress';
    const output = { title: null, summary: null, text: null, annotations_count: 0, ...body.output };
    const run = {
      id,
      status,
      conclusion: null,
      html_url: `${github.webUrl}/runs/${id}`,
      app: { id: 2, slug: 'other-ci' },
      ...body,
      output,
    };
    github.checkRuns = [
      ...github.checkRuns.filter(({ name, head_sha }) => name !== run.name || head_sha !== run.head_sha),
      run,
    ];
    return new HttpResponse(201, run);
  }),

  defineRoute('POST ~/statuses/{sha}', 'statuses:write', ({ github, params, body }) => {
    const status = { id: github.allocateId(), context: 'default', description: null, target_url: null, ...body };
    github.statuses.push({ ...status, sha: params.sha });
    return new HttpResponse(201, status);
  }),

  defineRoute('GET ~/commits/{ref}/statuses', 'statuses:read', (call) => paginate(call, listStatuses(call).reverse())),

  // With no statuses at all the state is `pending`, as on GitHub.
  defineRoute('GET ~/commits/{ref}/status', 'statuses:read', (call) => {
    const latest = [...new Map(listStatuses(call).map((status) => [status.context, status])).values()];
    const hasState = (state: string) => latest.some((status) => status.state === state);
    let state = 'success';
    if (hasState('failure') || hasState('error')) state = 'failure';
    else if (hasState('pending') || latest.length === 0) state = 'pending';
    return { state, sha: getCommit(call), total_count: latest.length, statuses: latest };
  }),
];
