import type { State } from '../../run/state.ts';
import type { Job } from '../actions/job.ts';

/** Returns the pull request's current base. A user can change it, and so does GitHub when a stacked parent merges. */
export async function getCurrentBaseBranch({ client, context }: Job, { pullRequest, start }: State): Promise<string> {
  if (pullRequest === undefined) return start.github?.base ?? '';
  return (await client.api.rest.pulls.get({ ...context.repo, pull_number: pullRequest })).data.base.ref;
}
