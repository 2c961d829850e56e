import { isDeepStrictEqual } from 'node:util';
import type { EventInput } from '../../../run/journal/events.ts';
import type { State } from '../../../run/state.ts';
import { hasAutoFixTrigger } from '../../actions/auto-fix-trigger.ts';
import type { Job } from '../../actions/job.ts';

/**
 * Returns the event that records the workflow's auto-fix settings, if they differ from those in `state`. The wake job
 * has no other access to them.
 */
export async function detectAutoFixSettings(job: Job, { autoFix }: State): Promise<EventInput[]> {
  const { autoFix: isAllowed = true, allowedBots = [] } = job.settings;
  const isEnabled = isAllowed && (await hasAutoFixTrigger(job).catch(() => autoFix !== undefined));
  const isUnchanged = isDeepStrictEqual(autoFix?.allowedBots, isEnabled ? allowedBots : undefined);
  return isUnchanged ? [] : [{ type: 'auto-fix-configured', isEnabled, allowedBots }];
}
