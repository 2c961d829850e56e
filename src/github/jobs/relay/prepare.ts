import type { Host } from '../../../engine/ports.ts';
import { UsageError } from '../../../errors.ts';
import type { Stop } from '../../../run/journal/schemas.ts';
import { LIMITS } from '../../../run/limits.ts';
import { resolveRunSettings } from '../../../settings/run-settings.ts';
import { MAX_TEMPLATE_LENGTH } from '../../../views/pull-request.ts';
import { getDefaultBranch } from '../../actions/job.ts';
import { getCurrentJobLink } from '../../actions/job-history.ts';
import { computeDeadline, readJobTimeouts } from '../../actions/job-timeout.ts';
import { getHttpStatus } from '../../api/errors.ts';
import { findPullRequest } from '../../display/open-pull-request.ts';
import { getCurrentBaseBranch } from '../../repository/base-branch.ts';
import { buildCommitInstructions, detectCommitStyle } from '../../repository/commit-convention.ts';
import { readPullRequestTemplate } from '../../repository/pull-request-template.ts';
import { getBranchRef } from '../../state/remote.ts';
import {
  createBranchDeletedStop,
  createDefaultBranchStop,
  createJobLimitStop,
  createMissingHistoryStop,
} from '../../state/stop-reasons.ts';
import { ensureRunPullRequest } from '../ensure-run-pull-request.ts';
import { formatErrorForUser } from '../error-messages.ts';
import { getProviderAccess } from '../provider-auth.ts';
import type { RunHandle } from '../run-handle.ts';
import { startHistoryFetch } from './history.ts';
import type { AgentRuntime, RelayContext, RelayJob } from './ports.ts';
import type { PredecessorStatus } from './predecessor.ts';
import { retryRead } from './retry.ts';

/** Stops the run with `stop` before any agent starts. */
export class RunStopError extends Error {
  readonly stop: Stop;

  constructor(stop: Stop) {
    super(stop.detail);
    this.stop = stop;
  }
}

export interface PreparedJob {
  agentRuntime: AgentRuntime;
  started: Host['job'];
  commitInstructions: string;
  pullRequestTemplate: string | undefined;
  /** The work branch's tip on GitHub. */
  tip: string;
}

async function fetchWork(job: RelayJob, { state, ref }: RunHandle, branch: string): Promise<string> {
  const { remote } = job;
  const tip = await retryRead(job, () => remote.fetch(getBranchRef(branch), 'history'));
  if (tip === undefined) throw new RunStopError(createBranchDeletedStop(state));
  // After a force-push, the run's commits are no longer reachable from the branch.
  const hasAllCommits = await retryRead(job, async () => {
    const [hasWork] = await Promise.all([ref.restoreWork(), remote.fetchCommit(state.task.startCommit)]);
    return hasWork && (tip === state.published || remote.fetchCommit(state.published));
  });
  if (!hasAllCommits) throw new RunStopError(createMissingHistoryStop(state));
  return tip;
}

/** Records the run's pull request. Intake opens it after writing the journal, and may have crashed in between. */
async function linkPullRequest(job: RelayJob, run: RunHandle): Promise<void> {
  const { state } = run;
  if (state.pullRequest !== undefined) return;
  const openPullRequest = (): Promise<number> =>
    ensureRunPullRequest(job, state).catch((error) => {
      throw getHttpStatus(error) === 403 ? new UsageError(formatErrorForUser(job, error)) : error;
    });
  const number = (await findPullRequest(job, state.start.github?.branch ?? '')) ?? (await openPullRequest());
  run.appendEvents([{ type: 'pull-request-opened', number }]);
}

/** Fetches the work and starts the engine's dependencies. Throws `RunStopError` or `UsageError` with the fix. */
export async function prepareJob(
  job: RelayJob,
  { run, stepStartedAt }: RelayContext,
  { previousEndedAt, startedAt = stepStartedAt }: PredecessorStatus,
): Promise<PreparedJob> {
  // First, because later errors are reported on the pull request.
  await linkPullRequest(job, run);
  const { state } = run;
  const branch = state.start.github?.branch ?? '';
  if (state.jobs.length >= LIMITS.jobs) throw new RunStopError(createJobLimitStop());
  if (branch === (await getDefaultBranch(job))) throw new RunStopError(createDefaultBranchStop(state));
  const access = getProviderAccess(job.settings);
  const { workers, gate } = state.settings;
  // The gate is fixed at the run's start, and a user's `workers` override takes precedence over the workflow's.
  const workerOverride = state.overrides.workers && { model: undefined, workers };
  const settings = resolveRunSettings({ ...job.settings, ...workerOverride, gate }, access);

  const timeouts = await readJobTimeouts(job);
  const baseBranch = await retryRead(job, () => getCurrentBaseBranch(job, state));
  const commitStyle = await retryRead(job, () => detectCommitStyle(job, baseBranch, branch));
  const template = state.start.github?.ownPullRequest
    ? undefined
    : await readPullRequestTemplate(job, baseBranch).catch(() => undefined);
  const baseRef = getBranchRef(baseBranch);
  const shallowBaseTip = await retryRead(job, () => job.remote.fetchShallow(state.start.head, baseRef));
  const tip = await fetchWork(job, run, branch);
  const baseTip = shallowBaseTip ?? (await retryRead(job, () => job.remote.fetch(baseRef, 'history')));
  const history = startHistoryFetch(job);
  const base = baseTip === undefined ? undefined : { name: baseBranch, commit: baseTip };
  const jobStartedAt = Math.min(startedAt, stepStartedAt);
  const agentRuntime = await job.openAgentRuntime({
    jobStartedAt,
    state,
    settings,
    access,
    commitStyle,
    base,
    history,
  });
  return {
    agentRuntime,
    tip,
    pullRequestTemplate: template && template.length <= MAX_TEMPLATE_LENGTH ? template : undefined,
    commitInstructions: buildCommitInstructions(commitStyle),
    started: {
      job: getCurrentJobLink(job.context),
      deadline: Math.min(
        computeDeadline(job, timeouts, { job: jobStartedAt, step: stepStartedAt }),
        Math.round(agentRuntime.loginDeadline ?? Infinity),
      ),
      settings,
      capabilities: { ...agentRuntime.capabilities, access, attended: true },
      previousEndedAt,
    },
  };
}
