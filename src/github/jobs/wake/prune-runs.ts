import type { State } from '../../../run/state.ts';
import type { Job } from '../../actions/job.ts';
import { getDataOrUndefined } from '../../api/errors.ts';
import { getPrimaryThread } from '../../display/comment-store.ts';
import { getStateRef } from '../../state/layout.ts';
import type { Remote } from '../../state/remote.ts';

const RETENTION_MS = 30 * 24 * 3_600_000;
const MAX_LOOKUPS_PER_WAKE = 20;
const WAKE_INTERVAL_MS = 3_600_000;

/** Removes the state refs of pull requests that were closed more than 30 days ago. */
export async function pruneRuns(
  { client, context, clock, remote, log }: Job & { remote: Remote },
  stoppedRuns: ReadonlyArray<{ state: State; tip: string }>,
): Promise<void> {
  const now = clock.now();
  const expiredRuns = stoppedRuns.filter(({ state }) => now - state.updatedAt > RETENTION_MS);
  // Each wake starts at a different offset, so that long-open pull requests do not starve the remaining runs.
  const offset = (Math.floor(now / WAKE_INTERVAL_MS) * MAX_LOOKUPS_PER_WAKE) % Math.max(expiredRuns.length, 1);
  for (const { state, tip } of [...expiredRuns.slice(offset), ...expiredRuns.slice(0, offset)].slice(
    0,
    MAX_LOOKUPS_PER_WAKE,
  )) {
    const request = client.api.rest.issues.get({ ...context.repo, issue_number: getPrimaryThread(state) });
    const thread = await getDataOrUndefined(request, 404, 410);
    if (thread?.state !== 'closed' || !(now - Date.parse(thread.closed_at ?? '') > RETENTION_MS)) continue;
    const ref = getStateRef(state.start.run);
    const pushError = await remote.push([{ ref, commit: undefined, expected: tip }]);
    log.info(pushError === undefined ? `Removed ${ref}.` : `${ref} could not be removed: ${pushError}`);
  }
}
