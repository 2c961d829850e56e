// The network of one job's sandbox: its rules, and what each launch needs to use it.

import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment, FilteredNetwork, HostRules, Launcher } from '../../process/launcher.ts';
import { resolveRealPath } from '../../system/paths.ts';
import type { Mount } from '../mounts.ts';
import { type Dialer, systemDialer } from './dialer.ts';
import { FILTER_PORT, LoopbackNetwork } from './loopback.ts';
import type { NetworkPolicy } from './policy.ts';
import { buildProxyEnvironment } from './proxy-environment.ts';
import { findLockfileRules, queryPackageManagers, type RegistryCommit } from './registries.ts';
import type { Service } from './services.ts';

export interface RuledNetwork extends FilteredNetwork {
  /** Allows the registries that `source` configures or locks. Call it before the first connection. */
  setRegistryCommit(source: RegistryCommit): void;
}

export interface SandboxNetwork extends RuledNetwork {
  loopback: LoopbackNetwork;
  /** Added to every launch. */
  env: Environment;
  mounts: Mount[];
}

export interface NetworkRuleOptions {
  jobEnv: Environment;
  services: Service[];
  /** An empty directory that agents cannot see. */
  directory: string;
  /** Runs the package managers. */
  launcher: Launcher;
  dialer?: Dialer | undefined;
}

/** Caches the rules that `findRules` finds. An error allows nothing, and the next call tries again. */
function cacheRules(findRules: () => Promise<string[]>): () => Promise<string[]> {
  let rules: Promise<string[]> | undefined;
  return () => {
    rules ??= findRules().catch(() => {
      rules = undefined;
      return [];
    });
    return rules;
  };
}

export const toServiceRules = (services: Service[]): string[] =>
  services.flatMap(({ host, port }) => [
    `${host}:${port}`,
    // Yarn sends even `localhost` through the proxy.
    ...(host === '127.0.0.1' ? [`localhost:${port}`] : []),
  ]);

export function createNetworkRules({
  services,
  directory,
  launcher,
}: NetworkRuleOptions): RuledNetwork & { policy: NetworkPolicy } {
  const rulesBySource = new Map<string, HostRules>([['services', { explicit: toServiceRules(services) }]]);
  const listRules = (kind: keyof HostRules): string[] =>
    [...rulesBySource.values()].flatMap((rules) => rules[kind] ?? []);
  let registryCommit: RegistryCommit | undefined;
  const policy: NetworkPolicy = {
    getExplicitRules: () => listRules('explicit'),
    getPublicRules: () => listRules('public'),
    registrySources: [
      cacheRules(async () => (registryCommit ? findLockfileRules(registryCommit) : [])),
      cacheRules(() => queryPackageManagers(launcher, join(directory, 'registries'), registryCommit)),
    ],
  };
  return {
    policy,
    servicePorts: [...new Set(services.map(({ port }) => port))].sort((a, b) => a - b),
    setRules: (source, rules) => void rulesBySource.set(source, rules),
    setRegistryCommit(source) {
      registryCommit = source;
    },
  };
}

export function createSandboxNetwork(options: NetworkRuleOptions & { env: Environment }): SandboxNetwork {
  const { jobEnv, directory, dialer = systemDialer } = options;
  const { policy, ...network } = createNetworkRules(options);
  mkdirSync(directory, { recursive: true });
  const systemHostsPath = resolveRealPath('/etc/hosts') ?? '/etc/hosts';
  const hasHostsFile = existsSync(systemHostsPath);
  const hostsFile = {
    path: join(directory, 'hosts'),
    content: hasHostsFile ? readFileSync(systemHostsPath, 'utf8') : '',
  };
  return {
    ...network,
    loopback: new LoopbackNetwork({ policy, env: jobEnv, dialer, hostsFile }),
    env: buildProxyEnvironment(options.env, FILTER_PORT),
    mounts: hasHostsFile ? [{ kind: 'readable', path: systemHostsPath, from: hostsFile.path }] : [],
  };
}
