import { isAutoFixActive } from '../../../run/auto-fix.ts';
import { hasAutoFixTrigger } from '../../actions/auto-fix-trigger.ts';
import { isAuthorized } from '../../repository/authorize.ts';
import { findRun } from './find-run.ts';
import { queueRelay } from './forward-command.ts';
import type { IntakeJob } from './request.ts';

/**
 * Queues a relay job for a review that requests changes and holds no command. Returns a message for the log, or
 * `undefined` if the event is not such a review.
 */
export async function forwardChangeRequest(job: IntakeJob): Promise<string | undefined> {
  const { review, pull_request: pull } = job.context.payload;
  if (!pull || review?.state !== 'changes_requested' || !(await hasAutoFixTrigger(job))) return undefined;
  if (job.settings.dryRun || !(await isAuthorized(job, job.client.api, review.user)))
    return 'The review starts nothing.';
  const { run } = await findRun(job, { number: pull.number, isPullRequest: true });
  if (run?.pull?.state !== 'open' || !isAutoFixActive(run.state, job.clock.now()))
    return 'Auto-fix does not cover this pull request.';
  await queueRelay(job, run.state);
  return 'The review requests changes, so the run reads it.';
}
