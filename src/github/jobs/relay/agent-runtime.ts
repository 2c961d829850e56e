import { dirname, join, relative, resolve } from 'node:path';
import { setSecret } from '@actions/core';
import { createAgentPool } from '../../../agents/agent-pool.ts';
import { exportBaseConfig } from '../../../agents/base-config.ts';
import { createExecutableResolver } from '../../../agents/install.ts';
import { listConfigPaths } from '../../../agents/project-config.ts';
import { getErrorMessage, UsageError } from '../../../errors.ts';
import { withCompleteHistory } from '../../../git/shallow.ts';
import type { Provider } from '../../../models/catalog.ts';
import { findExecutable } from '../../../process/find-executable.ts';
import { createUnsandboxedLauncher } from '../../../process/unsandboxed-launcher.ts';
import { createUpstreamClient } from '../../../proxy/http-client.ts';
import { type FilteredEnvironment, getTrustedPath } from '../../../sandbox/environment.ts';
import { copyWorkTreeLogins } from '../../../sandbox/login-paths.ts';
import { createSandboxLauncher, type Sandbox } from '../../../sandbox/sandbox.ts';
import { getProvider } from '../../../settings/run-settings.ts';
import { freezeYoungGenerationSize } from '../../../system/heap.ts';
import { getWorkerCapacity } from '../../../system/worker-capacity.ts';
import { createManagedWorkspace } from '../../../workspace/managed/managed-workspace.ts';
import { openMarathonDirectory } from '../../../workspace/marathon-directory.ts';
import type { ActionJob } from '../../actions/job.ts';
import { getRunnerPaths } from '../../actions/runner-paths.ts';
import { canPushWorkflows } from '../../repository/workflow-permission.ts';
import { openJobRepository } from '../../state/job-repository.ts';
import { getCloud, requireIdentityToken } from '../provider-auth.ts';
import { createModelCredentials, getLoginDeadline } from './model-credentials.ts';
import type { AgentRuntime, AgentRuntimeOptions } from './ports.ts';

const DETECTED_TOOLS = 'node npm pnpm yarn bun python3 uv go cargo java dotnet ruby php make psql'.split(' ');

/**
 * Returns the providers of the first usable worker model and of the reviewers. A fallback's CLI is installed on
 * demand.
 */
function getRequiredProviders({ settings: { workers, gate }, access }: AgentRuntimeOptions): Provider[] {
  const [workerProvider] = workers.map((model) => getProvider(model, access)).filter((provider) => access[provider]);
  return [
    ...new Set([...(workerProvider ? [workerProvider] : []), ...gate.map((model) => getProvider(model, access))]),
  ];
}

async function openLauncher({ environment, settings }: ActionJob, { env }: FilteredEnvironment): Promise<Sandbox> {
  if (settings.sandbox === false) {
    const notices = ["The sandbox is off, so agents and checks can reach the job's secrets."];
    return { ...createUnsandboxedLauncher({ env }), network: undefined, secrets: [], notices, close: async () => {} };
  }
  // `process.argv[1]` is dist/main/index.js.
  const actionDirectory = join(dirname(process.argv[1] ?? ''), '..', '..');
  const { workTree, privateDirectory } = getRunnerPaths(environment);
  const isNetworkOpen = settings.network === 'open';
  return createSandboxLauncher({
    jobEnv: environment,
    env,
    workTree,
    privateDirectory,
    actionDirectory,
    isNetworkOpen,
  });
}

/** Starts the sandbox, the workspace and the agent pool on this runner. */
export async function openAgentRuntime(
  job: ActionJob,
  plan: AgentRuntimeOptions,
  filteredEnvironment: FilteredEnvironment,
  onSecrets: (secrets: string[]) => void,
): Promise<AgentRuntime> {
  freezeYoungGenerationSize();
  const { settings, client, clock } = job;
  const { workTree, privateDirectory, copiesDir, executablesDirectory } = getRunnerPaths(job.environment);
  const environment = { ...job.environment, PATH: getTrustedPath(job.environment.PATH, workTree) };
  const resolveExecutable = createExecutableResolver({ installDirectory: executablesDirectory, environment, settings });
  const providers = getRequiredProviders(plan);
  // The downloads run while the sandbox is installed. `verifyProviders` reports their errors.
  for (const provider of providers) resolveExecutable(provider).catch(() => {});

  await using resources = new AsyncDisposableStack();
  const closeResource = (resource: { close(): Promise<void> }): Promise<void> =>
    resource.close().catch((error) => job.log.warn(getErrorMessage(error)));
  requireIdentityToken(job);
  const loginVariables =
    getCloud(settings) && (await copyWorkTreeLogins(environment, workTree, join(privateDirectory, 'logins')));
  const credentials = await createModelCredentials({
    settings,
    environment: { ...environment, ...loginVariables },
    clock,
    jobStartedAt: plan.jobStartedAt,
    httpClient: resources.adopt(createUpstreamClient(environment), (httpClient) => httpClient.close()),
    onSecrets(secrets) {
      for (const secret of secrets) setSecret(secret);
      onSecrets(secrets);
    },
  });
  // First, because the OIDC token that `azure/login` stores expires within minutes.
  const loginDeadline = await getLoginDeadline(credentials.anthropic, clock);
  const sandbox = resources.adopt(await openLauncher(job, filteredEnvironment), closeResource);
  onSecrets(sandbox.secrets);
  const hasWorkflowPermission = await canPushWorkflows(client);
  const repository = withCompleteHistory(await openJobRepository(job, plan.commitStyle), plan.history);
  const { start, head } = plan.state;
  const { network } = sandbox;
  const rules = Array.isArray(settings.network) ? settings.network : [];
  const subdirectory = relative(workTree, resolve(workTree, settings.workDir ?? '.'));
  network?.setRules('setting', { explicit: rules });
  network?.setRegistryCommit({ repository, commit: start.head, subdirectory });
  const workspace = createManagedWorkspace({
    repository,
    path: workTree,
    copiesDir,
    launcher: sandbox,
    environment: filteredEnvironment.env,
    publishing: {
      branch: start.github?.branch ?? '',
      base: plan.base,
      history: plan.history,
      remoteUrl: job.context.url,
      getSecrets: job.getSecrets,
      canPushWorkflows: () => hasWorkflowPermission,
      workDir: settings.workDir,
    },
  });
  resources.adopt(workspace, closeResource);

  const baseConfigDirectory = join(privateDirectory, 'base-setup');
  const [unsupported, instructionNotices] = await Promise.all([
    workspace.checkSubmodules(head, plan.settings.setup),
    exportBaseConfig(repository, {
      commit: plan.base?.commit ?? start.head,
      paths: listConfigPaths(settings),
      directory: baseConfigDirectory,
    }),
  ]);
  if (unsupported) throw new UsageError(unsupported);
  const { launcher } = workspace;
  const agentPoolDirectory = join(privateDirectory, 'crew');
  const agentPool = await createAgentPool({
    launcher,
    clock,
    environment,
    settings,
    resolveExecutable,
    toolPolicy: 'allow-all',
    credentialsByProvider: credentials,
    privateDirectory: agentPoolDirectory,
    baseConfigDirectory,
  });
  resources.adopt(agentPool, closeResource);

  await agentPool.verifyProviders(providers, workTree);
  const tools = DETECTED_TOOLS.filter((name) => findExecutable(name, filteredEnvironment.env));
  const ownedResources = resources.move();
  return {
    workspace,
    agents: agentPool,
    loginDeadline,
    network,
    capabilities: {
      capacity: getWorkerCapacity(),
      tools,
      network: network && { rules, servicePorts: [...network.servicePorts] },
      withheldVariables: filteredEnvironment.withheld,
      notices: [
        ...sandbox.notices,
        ...agentPool.listOmittedConfig(providers, workTree),
        ...(plan.settings.gate.length > 0 ? instructionNotices : []),
      ],
    },
    marathonDirectory: openMarathonDirectory(workTree, subdirectory),
    close: () => ownedResources.disposeAsync(),
  };
}
