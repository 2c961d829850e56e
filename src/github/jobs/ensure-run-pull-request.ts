import type { CommitStyle } from '../../git/commit-message.ts';
import type { State } from '../../run/state.ts';
import { formatPullRequestTitle, renderPullRequestBody } from '../../views/pull-request.ts';
import type { Job } from '../actions/job.ts';
import { ensurePullRequest } from '../display/open-pull-request.ts';
import { detectCommitStyle, formatCommitSubject } from '../repository/commit-convention.ts';

/** Opens the run's pull request unless it exists, and returns its number. Safe to call from any job. */
export async function ensureRunPullRequest(job: Job, state: State, style?: CommitStyle): Promise<number> {
  if (state.pullRequest !== undefined) return state.pullRequest;
  const { branch = '', base = '' } = state.start.github ?? {};
  const title = formatCommitSubject(
    style ?? (await detectCommitStyle(job, base, branch)),
    formatPullRequestTitle(state),
  );
  return ensurePullRequest(job, { branch, base, title, body: renderPullRequestBody(state, { now: job.clock.now() }) });
}
