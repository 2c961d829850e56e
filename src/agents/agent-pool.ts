// Tracks every agent process, plus one warm process that is started for the next leg while the current leg runs.

import { setMaxListeners } from 'node:events';
import { mkdirSync, statSync } from 'node:fs';
import { CLOUDS, type Provider } from '../models/catalog.ts';
import { startProxy } from '../proxy/proxy.ts';
import type { Agent, AgentRequest, Agents } from './agent.ts';
import type { AgentPoolOptions } from './agent-pool-options.ts';
import {
  type AgentListener,
  type AgentProcess,
  type AgentProcessOptions,
  type ProcessResources,
  startAgentProcess,
} from './agent-process.ts';
import { requireSupportedVersion } from './cli-version.ts';
import { AGENT_CLIS } from './clis.ts';
import { type CredentialSelector, createCredentialSelector } from './credential-selector.ts';
import { createFailoverAgent } from './failover-agent.ts';
import { computeInstructionsFingerprint } from './instructions.ts';
import { getToolRules, listDeniedAccess } from './network-rules.ts';
import { listOmittedSymlinks } from './omitted-config.ts';
import { readProjectConfig } from './project-config.ts';

/** Idle time before the warm process is stopped. After a longer pause, a cold start is negligible. */
const WARM_PROCESS_TTL_MS = 30_000;

/** A warm process is reusable only with the same `options`, directory inode and instruction files. */
function getReuseKey(options: AgentProcessOptions): string {
  const { directory } = options.spec;
  const { ino, birthtimeMs } = statSync(directory, { throwIfNoEntry: false }) ?? {};
  return JSON.stringify([options, ino, birthtimeMs, computeInstructionsFingerprint(directory)]);
}

export async function createAgentPool(options: AgentPoolOptions): Promise<AgentPool> {
  const { launcher, clock, environment, settings, toolPolicy, privateDirectory } = options;
  const projectConfig = readProjectConfig(settings, options.baseConfigDirectory);
  launcher.network?.setRules('tools', getToolRules(projectConfig, settings.allowedTools ?? [], environment));
  mkdirSync(privateDirectory, { recursive: true });
  const proxy = await startProxy({
    env: environment,
    clock,
    planShare: settings.planShare,
    modelMap: settings.modelMap,
    deniedAccess: launcher.network && listDeniedAccess(settings.allowedTools ?? []),
  });
  return new AgentPool(options, { launcher, settings, toolPolicy, privateDirectory, proxy, projectConfig });
}

class AgentPool implements Agents {
  readonly #resources: ProcessResources;
  readonly #options: AgentPoolOptions;
  readonly #credentialSelector: CredentialSelector;
  readonly #verifiedExecutables = new Map<Provider, Promise<string>>();
  readonly #processes = new Set<AgentProcess>();
  readonly #activeProcesses = new Set<AgentProcess>();
  #warmProcess: { agentProcess: AgentProcess; key: string; cancelExpiry?: () => void } | undefined;
  readonly #closeController = new AbortController();

  constructor(options: AgentPoolOptions, resources: Omit<ProcessResources, 'closeSignal'>) {
    this.#options = options;
    this.#resources = { ...resources, closeSignal: this.#closeController.signal };
    // Each stopped process listens until its home is removed.
    setMaxListeners(0, this.#closeController.signal);
    this.#credentialSelector = createCredentialSelector(options);
  }

  /** Rejects, naming the fix, unless the CLIs of `providers` can run in `directory` and authenticate. Makes no model request. */
  async verifyProviders(providers: Provider[], directory: string): Promise<void> {
    await Promise.all(providers.map((provider) => this.#getExecutable(provider, directory)));
    for (const provider of providers) {
      const [credential] = this.#options.credentialsByProvider[provider] ?? [];
      await credential?.credentials?.tokenSource?.getToken();
    }
  }

  /** Returns notices for the repository's configuration that the agents of `providers` do not receive. */
  listOmittedConfig(providers: Provider[], workTree: string): string[] {
    const { base } = this.#resources.projectConfig;
    if (!base) return [];
    return [
      ...providers.flatMap((provider) => AGENT_CLIS[provider].listOmittedConfig(base)),
      ...listOmittedSymlinks(workTree),
    ];
  }

  needsModelProbe(provider: Provider): boolean {
    const [credential] = this.#options.credentialsByProvider[provider] ?? [];
    return CLOUDS.some((cloud) => cloud === credential?.upstream);
  }

  async start(request: AgentRequest): Promise<Agent> {
    const executable = await this.#getExecutable(request.provider, request.directory);
    return createFailoverAgent(request, this.#credentialSelector, (spec, credential, listener) =>
      this.#acquireProcess({ spec, executable, credential }, listener),
    );
  }

  /** Caches only a success, so that a transient failure is retried by the next call. */
  #getExecutable(provider: Provider, directory: string): Promise<string> {
    const executable =
      this.#verifiedExecutables.get(provider) ??
      this.#verifyExecutable(provider, directory).catch((error: unknown) => {
        this.#verifiedExecutables.delete(provider);
        throw error;
      });
    this.#verifiedExecutables.set(provider, executable);
    return executable;
  }

  async #verifyExecutable(provider: Provider, directory: string): Promise<string> {
    const { launcher, resolveExecutable, toolPolicy } = this.#options;
    const cli = AGENT_CLIS[provider];
    const executable = await resolveExecutable(provider);
    await requireSupportedVersion(cli, launcher, executable, directory);
    if (toolPolicy === 'restricted') await cli.verifyRestrictedMode?.(launcher, executable, directory);
    return executable;
  }

  #acquireProcess(options: AgentProcessOptions, listener: AgentListener): AgentProcess {
    const agentProcess = this.#takeWarmProcess(options) ?? this.#startProcess(options);
    this.#activeProcesses.add(agentProcess);
    let turnCount = 0;
    agentProcess.attach({
      meter: listener.meter,
      onEvent: (event) => {
        listener.onEvent(event);
        // Wait for the first turn, so that the two startups do not compete for CPU.
        if (event.kind === 'turn' && turnCount++ === 0) this.#startWarmProcess(options, agentProcess);
      },
    });
    return {
      ...agentProcess,
      stop: () => {
        if (this.#activeProcesses.delete(agentProcess) && this.#warmProcess) {
          this.#warmProcess.cancelExpiry ??= this.#options.clock.after(WARM_PROCESS_TTL_MS, () =>
            this.#stopWarmProcess(),
          );
        }
        return agentProcess.stop();
      },
    };
  }

  /** Stops every agent and the proxy. */
  async close(): Promise<void> {
    this.#closeController.abort();
    this.#stopWarmProcess();
    await Promise.all([...this.#processes].flatMap((agentProcess) => [agentProcess.stop(), agentProcess.disposed]));
    await this.#resources.proxy.close();
  }

  #startProcess(options: AgentProcessOptions): AgentProcess {
    if (this.#closeController.signal.aborted) throw new Error('Cannot start an agent: the agent pool is closed.');
    const agentProcess = startAgentProcess(options, this.#resources);
    this.#processes.add(agentProcess);
    const removeProcess = (): boolean => this.#processes.delete(agentProcess);
    agentProcess.disposed.then(removeProcess, removeProcess);
    return agentProcess;
  }

  /** Applies only if `worker` is the sole active process: with several, saving 100 ms is not worth the memory. */
  #startWarmProcess(options: AgentProcessOptions, worker: AgentProcess): void {
    const isOnlyActiveProcess = this.#activeProcesses.size === 1 && this.#activeProcesses.has(worker);
    if (options.spec.role !== 'worker' || !isOnlyActiveProcess || this.#warmProcess || worker.hasRunProjectCode())
      return;
    try {
      this.#warmProcess = { key: getReuseKey(options), agentProcess: this.#startProcess(options) };
    } catch {
      // The next leg starts cold and gets the same error, where it can be reported.
    }
  }

  #takeWarmProcess(options: AgentProcessOptions): AgentProcess | undefined {
    const warmProcess = this.#warmProcess;
    if (!warmProcess || options.spec.role !== 'worker') return undefined;
    if (!warmProcess.agentProcess.isRunning() || warmProcess.key !== getReuseKey(options)) {
      this.#stopWarmProcess();
      return undefined;
    }
    warmProcess.cancelExpiry?.();
    this.#warmProcess = undefined;
    return warmProcess.agentProcess;
  }

  #stopWarmProcess(): void {
    this.#warmProcess?.cancelExpiry?.();
    // `close` reports a failure to stop.
    this.#warmProcess?.agentProcess.stop().catch(() => {});
    this.#warmProcess = undefined;
  }
}
