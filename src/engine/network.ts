// Records what the network filter learns and denies.

import type { DeniedHost, NetworkObserver } from '../process/launcher.ts';
import type { CheckResult } from '../run/journal/schemas.ts';
import { isHostLearningDue } from '../run/network.ts';
import { isFailed } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import type { StepContext } from './step-context.ts';
import { getCommandOptions } from './worktree-operations.ts';

/** An agent can name any number of hosts, and the journal's size is limited. */
const MAX_DENIALS_PER_STEP = 20;

/** Returns an observer that reports each denied host of one step once. */
export function createDenialReporter(report: StepContext['report']): NetworkObserver {
  const reportedHosts = new Set<string>();
  return {
    onDenied(deniedHost) {
      if (reportedHosts.has(deniedHost.host) || reportedHosts.size === MAX_DENIALS_PER_STEP) return;
      reportedHosts.add(deniedHost.host);
      report({ type: 'host-denied', ...deniedHost });
    },
  };
}

/** Whether no agent can have written to the head or to the main worktree. */
export const isUnchangedByAgents = ({ head, start, legs }: State): boolean => head === start.head && legs.length === 0;

/**
 * Calls `run` with a context whose commands may reach any public host, and records those hosts. The commands must be
 * the user's, on a commit that no agent wrote. A failure after a private host was denied blocks the run, once.
 */
export async function withHostLearning(
  context: StepContext,
  run: (learningContext: StepContext) => Promise<CheckResult[]>,
  isComplete: (results: CheckResult[]) => boolean = () => true,
): Promise<CheckResult[]> {
  const { state } = context;
  if (!isHostLearningDue(state)) return run(context);
  const earlierDenials = new Set(state.network.deniedHosts.map(({ host }) => host));
  const hosts = new Set<string>();
  const privateHosts = new Set<string>();
  function onDenied(deniedHost: DeniedHost): void {
    if (deniedHost.reason === 'private') privateHosts.add(deniedHost.host);
    context.networkObserver.onDenied?.(deniedHost);
  }
  const results = await run({ ...context, networkObserver: { learnHost: (host) => hosts.add(host), onDenied } });
  const requiredHosts = results.some(isFailed) ? [...privateHosts.difference(earlierDenials)] : [];
  const stop =
    requiredHosts.length === 0 && isUnchangedByAgents(state)
      ? await context.host.findSandboxConflict?.(results.filter(isFailed), getCommandOptions(context))
      : undefined;
  if (stop) context.report({ type: 'stop-requested', stop });
  context.report({
    type: 'hosts-learned',
    hosts: [...hosts],
    requiredHosts,
    isComplete: !stop && requiredHosts.length === 0 && isComplete(results),
  });
  return results;
}
