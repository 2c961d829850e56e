// The runner's own HTTP proxy, through which the filter sends allowed traffic.

import { request } from 'node:http';
import { BlockList, isIP, isIPv6, type Socket } from 'node:net';
import { unescape as decodePercentEscapes } from 'node:querystring';
import { connect as connectTls } from 'node:tls';
import type { Environment } from '../../process/launcher.ts';
import type { Dialer } from './dialer.ts';
import { type Destination, getLiteralAddress } from './policy.ts';

function matchesNoProxyEntry(entry: string, { host, port }: Destination): boolean {
  const [, subnet = '', prefixLength] = /^(.+)\/(\d\d?)$/.exec(entry) ?? [];
  if (isIP(subnet) === 4 && Number(prefixLength) <= 32) {
    const list = new BlockList();
    list.addSubnet(subnet, Number(prefixLength));
    return list.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
  }
  const suffix = entry.replace(/^\*?\.?/, '.');
  return entry === '*' || [`.${host}`, `.${host}:${port}`].some((name) => name.endsWith(suffix));
}

/** Returns the proxy that `env` selects for `destination`, if any. */
export function findParentProxy(env: Environment, scheme: 'http' | 'https', destination: Destination): URL | undefined {
  const getVariable = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  const address = getVariable(`${scheme}_proxy`);
  const exceptions =
    getVariable('no_proxy')
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  if (address === '' || exceptions.some((entry) => matchesNoProxyEntry(entry, destination))) return undefined;
  return URL.parse(address.includes('://') ? address : `http://${address}`) ?? undefined;
}

export function getProxyHeaders({ username, password }: URL): Record<string, string> {
  if (username === '') return {};
  const login = Buffer.from(decodePercentEscapes(`${username}:${password}`));
  return { 'proxy-authorization': `Basic ${login.toString('base64')}` };
}

/** Returns a function that opens a connection to `proxy`. */
export async function createProxyConnector(dialer: Dialer, proxy: URL): Promise<() => Socket> {
  const literalAddress = getLiteralAddress(proxy.hostname);
  const addresses = literalAddress ? [literalAddress] : await dialer.resolve(proxy.hostname);
  if (proxy.protocol !== 'https:') return () => dialer.connect(addresses, Number(proxy.port || 80));
  const serverName = literalAddress ? { host: literalAddress } : { servername: proxy.hostname };
  return () => connectTls({ socket: dialer.connect(addresses, Number(proxy.port || 443)), ...serverName });
}

export async function openProxyTunnel(dialer: Dialer, proxy: URL, { host, port }: Destination): Promise<Socket> {
  const authority = `${host}:${port}`;
  const createConnection = await createProxyConnector(dialer, proxy);
  const headers = { host: authority, ...getProxyHeaders(proxy) };
  return new Promise((resolve, reject) => {
    request({ method: 'CONNECT', path: authority, headers, createConnection })
      .on('error', reject)
      .on('connect', ({ statusCode }, socket, head) => {
        socket.unshift(head);
        if (statusCode === 200) return resolve(socket);
        socket.destroy();
        reject(new Error(`The runner's proxy answered ${statusCode} for ${authority}.`));
      })
      .end();
  });
}
