// Applies the policy to a destination, and to the addresses that it resolves to.

import { once } from 'node:events';
import type { Socket } from 'node:net';
import { formatHostRule } from '../../commands/host-rule.ts';
import { formatDenial } from '../../process/denied-host.ts';
import type { DeniedHost, Environment, NetworkObserver } from '../../process/launcher.ts';
import { ADDRESS_SCOPES, type AddressScope, getAddressScope } from './addresses.ts';
import type { Dialer } from './dialer.ts';
import { findParentProxy, openProxyTunnel } from './parent-proxy.ts';
import { type Destination, getAllowedScope, getLiteralAddress, isTelemetryHost, type NetworkPolicy } from './policy.ts';

export interface RouterOptions {
  policy: NetworkPolicy;
  /** The source of the runner's own `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
  env: Environment;
  dialer: Dialer;
}

/** `addresses` have been checked, so connect to them and do not resolve the name again. */
export type Route = { addresses: string[] } | { proxy: URL };

/** Its message is ASCII on one line, so that it can be an HTTP reason phrase. */
export class DeniedError extends Error {}

/** Throws `DeniedError` unless `destination` is allowed. A name that no rule matches is never resolved. */
export async function findRoute(
  { policy, env, dialer }: RouterOptions,
  scheme: 'http' | 'https',
  destination: Destination,
  observer: NetworkObserver,
): Promise<Route> {
  const { host } = destination;
  const rule = formatHostRule(destination);
  const isTelemetry = isTelemetryHost(host);
  function denyDestination(reason: DeniedHost['reason']): never {
    if (!isTelemetry) observer.onDenied?.({ host: rule, reason });
    throw new DeniedError(formatDenial({ host: rule, reason }));
  }
  const literalAddress = getLiteralAddress(host);
  const listedScope = await getAllowedScope(policy, destination);
  const allowedScope = listedScope ?? (observer.learnHost && !isTelemetry ? 'public' : undefined);
  if (!allowedScope)
    denyDestination(literalAddress && getAddressScope(literalAddress) === 'local' ? 'local' : 'unlisted');

  const proxy = findParentProxy(env, scheme, destination);
  // Behind a proxy, the runner often cannot resolve public names.
  const addresses = literalAddress
    ? [literalAddress]
    : await dialer.resolve(host).catch((error: unknown) => (proxy ? [] : Promise.reject(error)));
  const scopes = addresses.map(getAddressScope);
  const isAllowed = (scope: AddressScope): boolean =>
    ADDRESS_SCOPES.indexOf(scope) <= ADDRESS_SCOPES.indexOf(allowedScope);
  for (const scope of ['local', 'private'] as const)
    if (scopes.includes(scope) && !isAllowed(scope)) denyDestination(scope);
  if (!listedScope) observer.learnHost?.(rule);
  return proxy && !scopes.includes('local') ? { proxy } : { addresses };
}

/** Resolves to a connected socket for `destination`. */
export async function connectToDestination(
  options: RouterOptions,
  destination: Destination,
  observer: NetworkObserver,
): Promise<Socket> {
  const route = await findRoute(options, 'https', destination, observer);
  if ('proxy' in route) return openProxyTunnel(options.dialer, route.proxy, destination);
  const socket = options.dialer.connect(route.addresses, destination.port);
  await once(socket, 'connect');
  return socket;
}
