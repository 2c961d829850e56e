import { getErrorMessage } from '../../errors.ts';
import type { Job } from '../actions/job.ts';
import { isServerError } from '../api/errors.ts';
import { retryOperation } from '../api/retry.ts';

export interface PullRequestOptions {
  branch: string;
  base: string;
  title: string;
  body: string;
}

/** Returns the number of the newest pull request from `branch`, in any state. */
export async function findPullRequest({ client, context }: Job, branch: string): Promise<number | undefined> {
  const head = `${context.repo.owner}:${branch}`;
  return (await client.api.rest.pulls.list({ ...context.repo, head, state: 'all', per_page: 1 })).data[0]?.number;
}

/** Opens a draft pull request for `branch` unless one exists. Rejects with GitHub's error. */
export function ensurePullRequest(job: Job, { branch, base, title, body }: PullRequestOptions): Promise<number> {
  const { client, context, clock, redact } = job;
  const createPullRequest = async (draft: boolean): Promise<number> => {
    const request = { ...context.repo, head: branch, base, title: redact(title), body: redact(body), draft };
    return (await client.api.rest.pulls.create(request)).data.number;
  };
  const retryWithoutDraft = (error: unknown): Promise<number> =>
    /draft pull requests are not supported/i.test(getErrorMessage(error))
      ? createPullRequest(false)
      : Promise.reject(error);
  return retryOperation(
    clock,
    async () => (await findPullRequest(job, branch)) ?? createPullRequest(true).catch(retryWithoutDraft),
    {
      shouldRetry: (error) => isServerError(error) || /already exists/i.test(getErrorMessage(error)),
    },
  );
}
