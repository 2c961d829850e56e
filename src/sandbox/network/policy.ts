// Decides by name which destinations are allowed, before any DNS query.

import { isIP } from 'node:net';
import { matchesHostRule } from '../../commands/host-rule.ts';
import type { AddressScope } from './addresses.ts';

export interface Destination {
  /** Canonical, as `parseAuthority` returns it. */
  host: string;
  port: number;
}

/** Each list holds rules as `parseHostRule` returns them. */
export interface NetworkPolicy {
  /** Rules that a person wrote. They may resolve to private addresses, and may name a local one literally. */
  getExplicitRules(): readonly string[];
  /** Rules for public addresses only. `*` matches every host. */
  getPublicRules(): readonly string[];
  /** Sources of package registries, which may have private addresses. Each is called only if no earlier rule matches. */
  registrySources: ReadonlyArray<() => Promise<readonly string[]>>;
}

const TELEMETRY_HOST =
  /(?:^|[.-])(?:telemetry|analytics)[.-]|(?:^|\.)(?:ingest\.(?:\w+\.)?sentry\.io|(?:datadoghq|posthog|statsig|mixpanel|amplitude)\.com|segment\.io|scarf\.sh|(?:dc\.services\.visualstudio|applicationinsights\.azure|events\.data\.microsoft)\.com|checkpoint(?:-api)?\.(?:prisma\.io|hashicorp\.com))$/;

/** Tools work without these hosts, so they are neither learned nor reported. */
export const isTelemetryHost = (host: string): boolean => TELEMETRY_HOST.test(host);

/** Returns the address that `host` denotes without a DNS query, if any. */
export function getLiteralAddress(host: string): string | undefined {
  if (host === 'localhost') return '127.0.0.1';
  const address = host.replace(/^\[(.*)\]$/, '$1');
  return isIP(address) ? address : undefined;
}

/** Returns the most privileged scope that `destination` may resolve to, or `undefined` if no rule matches it. */
export async function getAllowedScope(
  policy: NetworkPolicy,
  destination: Destination,
): Promise<AddressScope | undefined> {
  const isListedIn = (rules: readonly string[]): boolean =>
    rules.some((rule) => matchesHostRule(rule, destination.host, destination.port));
  if (isListedIn(policy.getExplicitRules())) return getLiteralAddress(destination.host) ? 'local' : 'private';
  for (const findRules of isTelemetryHost(destination.host) ? [] : policy.registrySources)
    if (isListedIn(await findRules())) return 'private';
  return isListedIn(policy.getPublicRules()) ? 'public' : undefined;
}
