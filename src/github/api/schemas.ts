import type { GitHub } from './octokit.ts';

export type Api = InstanceType<typeof GitHub>;

type Rest = Api['rest'];
type ResponseData<Method extends (parameters: never) => Promise<{ data: unknown }>> = Awaited<
  ReturnType<Method>
>['data'];

/** Response types, keyed by their schema names in GitHub's OpenAPI description. */
export interface Schemas {
  'check-run': ResponseData<Rest['checks']['get']>;
  'workflow-run': ResponseData<Rest['actions']['getWorkflowRun']>;
  job: ResponseData<Rest['actions']['getJobForWorkflowRun']>;
  issue: ResponseData<Rest['issues']['get']>;
  'issue-comment': ResponseData<Rest['issues']['getComment']>;
  'pull-request': ResponseData<Rest['pulls']['get']>;
  'pull-request-review': ResponseData<Rest['pulls']['getReview']>;
  'pull-request-review-comment': ResponseData<Rest['pulls']['listReviewComments']>[number];
}
