import { canStartUnrequestedFix, hasPendingReview, isAutoFixActive } from '../../run/auto-fix.ts';
import type { AutoFixCause } from '../../run/journal/schemas.ts';
import type { State } from '../../run/state.ts';
import { sleep } from '../../system/clock.ts';
import type { Job } from '../actions/job.ts';
import type { Schemas } from '../api/schemas.ts';
import { getFailedChecks, readChecks } from '../ci/checks.ts';
import { findLastIssueEvent } from '../repository/issue-events.ts';

type PullRequest = Schemas['pull-request'];

/** GitHub starts to compute `mergeable` at the first request after a push, and reports `null` until it is done. */
const MERGEABLE_RETRY_DELAYS_MS = [2000, 5000];

async function readPullRequest({ client, context }: Job, number: number): Promise<PullRequest> {
  return (await client.api.rest.pulls.get({ ...context.repo, pull_number: number })).data;
}

async function hasConflict(job: Job, pull: PullRequest): Promise<boolean> {
  let { mergeable } = pull;
  for (const delayMs of MERGEABLE_RETRY_DELAYS_MS) {
    if (mergeable !== null) break;
    await sleep(job.clock, delayMs);
    ({ mergeable } = await readPullRequest(job, pull.number));
  }
  return mergeable === false;
}

/** Whether a check fails on the head, and is neither failing nor still running on the base. */
async function hasOwnCiFailure(job: Job, { task, head }: State, { base }: PullRequest): Promise<boolean> {
  const failedChecks = getFailedChecks(await readChecks(job, head));
  if (failedChecks.length === 0) return false;
  const ref = await job.client.api.rest.git.getRef({ ...job.context.repo, ref: `heads/${base.ref}` });
  // CI may have tested the merge with `base.sha`, whose failure the tip has since fixed.
  const baseCommits = [...new Set([ref.data.object.sha, base.sha])];
  const baseResults = await Promise.all(baseCommits.map((commit) => readChecks(job, commit)));
  if (baseResults.some(({ verdict }) => verdict === 'unknown')) return false;
  const excusedChecks = [
    ...baseResults.flatMap(({ checks }) => checks).filter(({ state }) => state === 'failed' || state === 'pending'),
    ...(task.verification.ci?.failures.filter(({ failsOnBase }) => failsOnBase) ?? []),
  ];
  return failedChecks.some(({ name }) => !excusedChecks.some((check) => check.name === name));
}

async function findCause(job: Job, state: State, pull: PullRequest): Promise<AutoFixCause | undefined> {
  if (hasPendingReview(state, 'changes-requested')) return 'changes-requested';
  if (!canStartUnrequestedFix(state, pull.head.sha, job.clock.now())) return undefined;
  if (await hasConflict(job, pull)) return 'conflict';
  if (await hasOwnCiFailure(job, state, pull)) return 'ci';
  return hasPendingReview(state, 'bot-review') ? 'bot-review' : undefined;
}

async function wasClosedSinceCompletion(job: Job, { autoFix }: State, pull: PullRequest): Promise<boolean> {
  if (pull.state !== 'open') return true;
  const lastClose = await findLastIssueEvent(job, pull.number, 'closed');
  // GitHub's timestamps have one-second resolution.
  return lastClose !== undefined && Date.parse(lastClose.created_at) + 1000 > (autoFix?.completedAt ?? 0);
}

/** Returns whether auto-fix still covers the run's pull request and, if the run must reopen now, the cause. */
export async function findAutoFix(
  job: Job,
  state: State,
): Promise<{ isActive: boolean; cause?: AutoFixCause | undefined }> {
  if (state.pullRequest === undefined || !isAutoFixActive(state, job.clock.now())) return { isActive: false };
  const pull = await readPullRequest(job, state.pullRequest);
  if (await wasClosedSinceCompletion(job, state, pull)) return { isActive: false };
  return { isActive: true, cause: await findCause(job, state, pull) };
}
