import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, connect, type Server } from 'node:net';
import { join } from 'node:path';

/** From the ranges that are reserved for documentation. No test connects to it. */
export const PUBLIC_ADDRESS = '198.51.100.7';

/** Starts `server` on loopback, without keeping the process alive, and returns its port. */
export async function listenOnLoopback(server: Server) {
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return (server.address() as AddressInfo).port;
}

/**
 * Creates a `Dialer` that makes no DNS query and connects only to loopback, at the port that `ports` maps the
 * requested one to. A name that is not in `addresses` resolves to `PUBLIC_ADDRESS`.
 */
export function createFakeDialer(ports: Record<number, number>, addresses: Record<string, string[]> = {}) {
  const lookups: string[] = [];
  const connections: string[] = [];
  return {
    lookups,
    connections,
    async resolve(host: string) {
      lookups.push(host);
      return addresses[host] ?? [PUBLIC_ADDRESS];
    },
    connect(targets: readonly string[], port: number) {
      connections.push(`${targets}:${port}`);
      return connect({ host: '127.0.0.1', port: ports[port] ?? port, allowHalfOpen: true });
    },
  };
}

/** Writes `ca.pem` to `directory`, and returns a server certificate for `hosts` that it signs. */
export function createCertificate(directory: string, hosts: string[]) {
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2';
  const names = `subjectAltName=${hosts.map((host) => `DNS:${host}`)}`;
  for (const args of [
    `${request} -subj /CN=test-ca -keyout ca.key -out ca.pem`,
    `${request} -subj /CN=test -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE -addext ${names}`,
  ])
    execFileSync('openssl', args.split(' '), { cwd: directory, stdio: 'pipe' });
  const [ca, key, cert] = ['ca', 'key', 'cert'].map((name) => readFileSync(join(directory, `${name}.pem`)));
  return { ca, key, cert };
}
