// Selectors for the network filter's part of the state.

import { MAX_IDLE_LEGS } from './phase.ts';
import type { State } from './state.ts';

/** Whether this job must learn the hosts that `setup` and the checks contact. */
export function isHostLearningDue({ job, settings, network }: State): boolean {
  const hasCommands = settings.setup.length + settings.check.length > 0;
  return job?.capabilities.network !== undefined && hasCommands && !network.isLearningComplete;
}

/** Lists the denied hosts that the user can allow and has not. With `isRecent`, only those of the last few legs. */
export function listAllowableHosts({ network, task }: State, { isRecent = false } = {}): string[] {
  return network.deniedHosts
    .filter(({ reason }) => reason !== 'local')
    .filter(({ legsUsed }) => !isRecent || task.usage.legsUsed - legsUsed <= MAX_IDLE_LEGS)
    .map(({ host }) => host);
}
