import type { TextStore } from '../../engine/ports.ts';
import type { CiResult } from '../../run/journal/schemas.ts';
import { LIMITS } from '../../run/limits.ts';
import { DEFAULT_CI_MINUTES } from '../../settings/run-settings.ts';
import { sleep } from '../../system/clock.ts';
import { truncateStart } from '../../text/truncate.ts';
import type { Job } from '../actions/job.ts';
import { type CheckSummary, getFailedChecks, isMarathonWorkflow, readChecks } from './checks.ts';
import { fetchFailureOutput } from './failure-output.ts';

/** The maximum delay allowed between a push and the first check appearing. */
export const MAX_CI_GRACE_MS = 60_000;
/** A push with the job token creates only `pull_request` runs, which await approval and need no runner to appear. */
const JOB_TOKEN_GRACE_MS = 10_000;
const MAX_POLL_INTERVAL_MS = 60_000;
const MAX_REPORTED_FAILURES = 5;

export interface CiWaitOptions {
  commit: string;
  fetchBaseTip(): Promise<string | undefined>;
  /** When `commit` was pushed to the branch. */
  publishedAt: number;
  /** When the run began waiting for CI on `commit`, possibly in an earlier job. */
  waitingSince: number;
  texts: TextStore;
  signal: AbortSignal;
  onChecks(checks: CheckSummary): void;
}

/** Whether a check can still appear `elapsedMs` after the push. */
async function canChecksStillStart(job: Job, baseChecks: CheckSummary, elapsedMs: number): Promise<boolean> {
  if (baseChecks.checks.some(({ isActionsCheck }) => !isActionsCheck)) return true;
  const { client, context } = job;
  if (client.api === client.jobTokenApi && elapsedMs >= JOB_TOKEN_GRACE_MS) return false;
  const response = await client.jobTokenApi.rest.actions
    .listRepoWorkflows({ ...context.repo, per_page: 100 })
    .catch(() => {});
  return (
    response?.data.workflows.some(({ path, state }) => state === 'active' && !isMarathonWorkflow(job, path)) ?? true
  );
}

/** Polls the repository's CI until it has a verdict, for at most `ci-minutes`. */
export async function waitForCi(job: Job, options: CiWaitOptions): Promise<CiResult> {
  const { clock } = job;
  const { commit, signal } = options;
  const timeoutMs = (job.settings.ciMinutes ?? DEFAULT_CI_MINUTES) * 60_000;
  const graceMs = Math.min(MAX_CI_GRACE_MS, timeoutMs / 10);
  const startedAt = clock.now();
  let cachedBaseChecks: Promise<CheckSummary> | undefined;
  const getBaseChecks = (): Promise<CheckSummary> => {
    cachedBaseChecks ??= options
      .fetchBaseTip()
      .catch(() => undefined)
      .then((tip) => (tip ? readChecks(job, tip) : { verdict: 'unknown', checks: [] }));
    return cachedBaseChecks;
  };

  async function isFinal({ verdict, checks }: CheckSummary): Promise<boolean> {
    if (checks.some(({ state }) => state === 'pending')) return false;
    if (verdict === 'unknown') return clock.now() >= startedAt + graceMs / 4;
    if (verdict !== 'absent' || clock.now() >= options.publishedAt + graceMs) return true;
    return !(await canChecksStillStart(job, await getBaseChecks(), clock.now() - options.publishedAt));
  }

  let latestChecks = await readChecks(job, commit);
  options.onChecks(latestChecks);
  while (!signal.aborted && clock.now() < options.waitingSince + timeoutMs && !(await isFinal(latestChecks))) {
    const pollIntervalMs = Math.min(Math.max((clock.now() - startedAt) / 4, 1000), MAX_POLL_INTERVAL_MS);
    await sleep(clock, Math.min(pollIntervalMs, options.waitingSince + timeoutMs - clock.now()), signal);
    const polledChecks = await readChecks(job, commit);
    // A failed poll (`unknown`) keeps the previous result, so it does not end the wait for pending checks.
    if (polledChecks.verdict !== 'unknown') latestChecks = polledChecks;
    options.onChecks(latestChecks);
  }
  signal.throwIfAborted();

  const failures = getFailedChecks(latestChecks)
    .slice(0, MAX_REPORTED_FAILURES)
    .map(async (check, index) => {
      const [output, baseChecks] = await Promise.all([fetchFailureOutput(job, check), getBaseChecks()]);
      const file = `ci/${commit.slice(0, 12)}-${startedAt}-${index + 1}.log`;
      options.texts.write(file, output);
      return {
        name: job.redact(check.name),
        output: { file, excerpt: truncateStart(output, LIMITS.excerpt) },
        failsOnBase: getFailedChecks(baseChecks).some(({ name }) => name === check.name),
      };
    });
  return { verdict: latestChecks.verdict, failures: await Promise.all(failures) };
}
