import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { DeniedHost, Launcher } from '../process/launcher.ts';
import type { Meter } from '../proxy/meter.ts';
import type { ModelProxy } from '../proxy/proxy.ts';
import { removeRecursively } from '../system/remove.ts';
import type { AgentRequest } from './agent.ts';
import type { AgentPoolOptions, Credential } from './agent-pool-options.ts';
import { AGENT_CLIS } from './clis.ts';
import type { AgentSession, AgentSpec } from './driver.ts';
import { isCliHost } from './network-rules.ts';
import type { ProjectConfig } from './project-config.ts';

/** Lets the next leg start first: removal takes time on the main thread. */
const HOME_REMOVAL_DELAY_MS = 1000;

/** The parameters that an agent process is started with. */
export interface AgentProcessOptions {
  spec: AgentSpec;
  executable: string;
  credential: Credential;
}

export type AgentListener = Pick<AgentRequest, 'meter' | 'onEvent'>;

/** One CLI process with its home directory and proxy key. The proxy rejects its requests until `attach` is called. */
export interface AgentProcess extends AgentSession {
  attach(listener: AgentListener): void;
  /** Resolves after the process is stopped and its home directory is removed. */
  disposed: Promise<void>;
}

export interface ProcessResources
  extends Pick<AgentPoolOptions, 'launcher' | 'settings' | 'toolPolicy' | 'privateDirectory'> {
  proxy: ModelProxy;
  projectConfig: ProjectConfig;
  /** Aborts when the pool closes. */
  closeSignal: AbortSignal;
}

export function startAgentProcess(
  { spec, executable, credential }: AgentProcessOptions,
  { privateDirectory, proxy, closeSignal, ...shared }: ProcessResources,
): AgentProcess {
  const { provider } = spec;
  let listener: AgentListener | undefined;
  let hasUsedProxy = false;
  const meter: Meter = {
    async admit(request) {
      hasUsedProxy = true;
      return listener?.meter.admit(request);
    },
    reportActivity: (waiting) => listener?.meter.reportActivity(waiting),
    reportOutage(outage) {
      hasUsedProxy = true;
      listener?.meter.reportOutage(outage);
    },
  };
  const home = mkdtempSync(join(privateDirectory, 'agent-'));
  const endpoint = {
    ...credential,
    isProbe: spec.isProbe,
    configuredModels: [spec.model, ...(credential.configuredModels ?? [])],
  };
  const grant = proxy.open(credential.upstream ?? provider, endpoint, meter);
  const route = { credential, grant, env: shared.launcher.network ? {} : proxy.env };
  shared.launcher.network?.setRules('model-proxy', { explicit: [new URL(grant.baseUrl).host] });
  function onDenied(deniedHost: DeniedHost): void {
    if (!isCliHost(deniedHost.host)) listener?.onEvent({ kind: 'host-denied', deniedHost });
  }
  const launcher: Launcher = {
    ...shared.launcher,
    launch: (options) => shared.launcher.launch({ ...options, networkObserver: { onDenied } }),
  };
  const env = { ...spec.env, MARATHON_AGENT: '1' };
  const cli = AGENT_CLIS[provider];
  const session = cli.start({ ...shared, ...spec, launcher, env, executable, home, route }, (event) => {
    if (event.kind !== 'turn' || hasUsedProxy) return listener?.onEvent(event);
    // An administrator's managed settings outrank those that Marathon passes.
    const detail = `${cli.title} sent a request around Marathon's proxy, so its spend cannot be metered. Remove the base URL or provider from its managed settings, or from the script that starts it.`;
    listener?.meter.reportOutage({ kind: 'auth', detail });
    session.interrupt();
  });

  let stopping: Promise<unknown> | undefined;
  const { promise: stopped, resolve: resolveStopped } = Promise.withResolvers<void>();
  return {
    ...session,
    disposed: stopped
      .then(() => delay(HOME_REMOVAL_DELAY_MS, undefined, { signal: closeSignal }).catch(() => {}))
      .then(() => removeRecursively(home).catch(() => {})),
    attach(newListener) {
      listener = newListener;
    },
    async stop() {
      stopping ??= Promise.all([session.stop(), grant.close()]).finally(resolveStopped);
      await stopping;
    },
  };
}
