import * as core from '@actions/core';
import { filterEnvironment } from '../../../sandbox/environment.ts';
import { createRedactor } from '../../../secrets/redact.ts';
import type { ActionJob } from '../../actions/job.ts';
import { getRunnerPaths } from '../../actions/runner-paths.ts';
import { openRemote } from '../../state/job-repository.ts';
import { createActionsCache } from './actions-cache.ts';
import type { RelayJob } from './ports.ts';
import { runRelay } from './relay.ts';
import { createTranscriptArtifact } from './transcript-artifact.ts';

/** Returns a signal that aborts on SIGINT or SIGTERM. The runner kills the process a few seconds later. */
function createTerminationSignal(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => controller.abort());
  return controller.signal;
}

/** Builds a `RelayJob` from the real runner and runs it. */
export async function startRelay(action: ActionJob): Promise<void> {
  const stepStartedAt = action.clock.now() - process.uptime() * 1000;
  const abortSignal = createTerminationSignal();
  const filteredEnvironment = filterEnvironment(action.environment, action.settings.passEnv);
  const discoveredSecrets = [...filteredEnvironment.secrets];
  let redactDiscovered = createRedactor(discoveredSecrets);
  const job: ActionJob = {
    ...action,
    redact: (text) => redactDiscovered(action.redact(text)),
    getSecrets: () => [...action.getSecrets(), ...discoveredSecrets],
  };
  function onSecrets(secrets: string[]): void {
    discoveredSecrets.push(...secrets);
    redactDiscovered = createRedactor(discoveredSecrets);
  }

  const relayJob: RelayJob = {
    ...job,
    abortSignal,
    remote: await openRemote(job),
    transcript: createTranscriptArtifact(job.context, getRunnerPaths(job.environment).privateDirectory),
    cache: createActionsCache(getRunnerPaths(job.environment).cacheDirectory),
    page: {
      startGroup: core.startGroup,
      endGroup: core.endGroup,
      async writeSummary(markdown) {
        await core.summary.addRaw(markdown, true).write();
      },
    },
    openAgentRuntime: async (plan) =>
      (await import('./agent-runtime.ts')).openAgentRuntime(job, plan, filteredEnvironment, onSecrets),
  };
  // The fetch continues after `abortSignal`, because the last checkpoint's bundle may need the history.
  await runRelay(relayJob, stepStartedAt).finally(relayJob.remote.abortHistoryFetch);
}
