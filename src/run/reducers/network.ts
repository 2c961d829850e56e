import { matchesHostRule, parseAuthority } from '../../commands/host-rule.ts';
import type { EventOf } from '../journal/events.ts';
import type { State } from '../state.ts';
import { requestStop } from './status.ts';

const MAX_DENIED_HOSTS = 50;

export function applyHostDenied({ network, task }: State, { host, reason }: EventOf<'host-denied'>): void {
  const otherHosts = network.deniedHosts.filter((denied) => denied.host !== host);
  network.deniedHosts = [...otherHosts, { host, reason, legsUsed: task.usage.legsUsed }].slice(-MAX_DENIED_HOSTS);
}

export function applyHostsLearned(state: State, { hosts, requiredHosts, isComplete }: EventOf<'hosts-learned'>): void {
  const { network } = state;
  network.learnedHosts = [...new Set([...network.learnedHosts, ...hosts])];
  network.isLearningComplete = isComplete;
  if (requiredHosts.length > 0)
    requestStop(state, { status: 'blocked', cause: 'network', detail: '', hosts: requiredHosts });
}

/** Removes the denied hosts that `rules` now allow. */
export function clearDeniedHosts({ network }: State, rules: readonly string[]): void {
  network.deniedHosts = network.deniedHosts.filter(({ host }) => {
    const denied = parseAuthority(host);
    return !denied || !rules.some((rule) => matchesHostRule(rule, denied.host, denied.port ?? 443));
  });
}
