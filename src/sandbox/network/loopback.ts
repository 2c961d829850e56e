// Connects a home's isolated loopback interface to the filter, to the model proxy and to the job's services.

import { writeFileSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { hostname } from 'node:os';
import { DEFAULT_PORTS, parseAuthority } from '../../commands/host-rule.ts';
import type { NetworkObserver } from '../../process/launcher.ts';
import type { Namespaces } from '../namespaces.ts';
import { joinSockets } from './dialer.ts';
import { createNetworkFilter, type NetworkFilter } from './filter.ts';
import { type Destination, getLiteralAddress } from './policy.ts';
import { connectToDestination, type RouterOptions } from './router.ts';

/** The filter's port inside the sandbox. It is above Linux's range of ephemeral ports. */
export const FILTER_PORT = 61_080;

interface LoopbackOptions extends RouterOptions {
  /** The file that the sandbox mounts as `/etc/hosts`, and that file's original content. */
  hostsFile: { path: string; content: string };
}

interface ListenAddress {
  address: string;
  port: number;
}

interface Loopback {
  listeners: Map<string, Promise<Server | undefined>>;
  /** One for each running process. */
  observers: Set<NetworkObserver>;
}

function mergeObservers(observers: Set<NetworkObserver>): NetworkObserver {
  const [first] = observers;
  return {
    // A connection cannot be attributed to one of several processes.
    learnHost: observers.size === 1 ? first?.learnHost : undefined,
    onDenied(deniedHost) {
      for (const observer of observers) observer.onDenied?.(deniedHost);
    },
  };
}

export class LoopbackNetwork {
  readonly #options: LoopbackOptions;
  readonly #filter: NetworkFilter;
  readonly #loopbacks = new WeakMap<Namespaces, Loopback>();
  /** The loopback address that stands for each allowed name, for clients that cannot use a proxy. */
  readonly #addressByName = new Map<string, string>();

  constructor(options: LoopbackOptions) {
    this.#options = options;
    this.#filter = createNetworkFilter(options);
    this.#writeHostsFile();
  }

  /** Opens the missing ports in `namespaces`. `observer` gets its connections until the returned function is called. */
  async attach(namespaces: Namespaces, observer: NetworkObserver): Promise<() => void> {
    const { listeners, observers } = this.#getLoopback(namespaces);
    const getObserver = (): NetworkObserver => mergeObservers(observers);
    function listen({ address, port }: ListenAddress, onConnection: (socket: Socket) => void): Promise<unknown> {
      const key = `${address} ${port}`;
      if (!listeners.has(key)) {
        const listening = namespaces
          .listen(address, port)
          .then((server) =>
            server.on('connection', (socket) =>
              onConnection(Object.assign(socket, { allowHalfOpen: true }).setNoDelay()),
            ),
          );
        // A service's port may be unavailable, as without IPv6. The filter's port is required.
        listeners.set(key, port === FILTER_PORT ? listening : listening.catch(() => undefined));
      }
      return Promise.resolve(listeners.get(key));
    }
    await Promise.all([
      listen({ address: '127.0.0.1', port: FILTER_PORT }, (socket) =>
        this.#filter.handleConnection(socket, getObserver),
      ),
      ...this.#listForwardedPorts().map(([listenAddress, destination]) =>
        listen(listenAddress, (socket) => this.#forwardConnection(socket, destination, getObserver())),
      ),
    ]);
    observers.add(observer);
    return () => void observers.delete(observer);
  }

  close(): void {
    this.#filter.close();
  }

  #getLoopback(namespaces: Namespaces): Loopback {
    const existing = this.#loopbacks.get(namespaces);
    if (existing) return existing;
    const loopback: Loopback = { listeners: new Map(), observers: new Set() };
    this.#loopbacks.set(namespaces, loopback);
    namespaces.closed
      .then(() => {
        for (const listening of loopback.listeners.values())
          listening.then((server) => server?.close()).catch(() => {});
      })
      .catch(() => {});
    return loopback;
  }

  #forwardConnection(socket: Socket, destination: Destination, observer: NetworkObserver): void {
    socket.on('error', () => {});
    connectToDestination(this.#options, destination, observer).then(
      (upstream) => (socket.destroyed ? upstream.destroy() : joinSockets(socket, upstream)),
      () => socket.resetAndDestroy(),
    );
  }

  /** Lists the ports that accept plain TCP: explicit rules for a loopback address, or for a name with a port. */
  #listForwardedPorts(): Array<[ListenAddress, Destination]> {
    return this.#options.policy.getExplicitRules().flatMap((rule) => {
      const { host, port: rulePort } = parseAuthority(rule) ?? {};
      const address = host && (getLiteralAddress(host) ?? (rulePort && this.#getAliasAddress(host)));
      if (!host || !address || !/^127\.|^::1$/.test(address)) return [];
      const ports = rulePort ? [rulePort] : DEFAULT_PORTS;
      return ports.map((port): [ListenAddress, Destination] => [
        { address, port },
        { host, port },
      ]);
    });
  }

  #getAliasAddress(name: string): string | undefined {
    if (!this.#addressByName.has(name)) {
      const index = this.#addressByName.size + 1;
      this.#addressByName.set(name, `127.77.${index >> 8}.${index & 255}`);
      this.#writeHostsFile();
    }
    return this.#addressByName.get(name);
  }

  #writeHostsFile(): void {
    const { path, content } = this.#options.hostsFile;
    // The machine's own address does not exist in the sandbox, and some servers bind to whatever its name resolves to.
    const addressByName = new Map([[hostname(), '127.0.1.1'], ...this.#addressByName]);
    const keptLines = content
      .split('\n')
      .filter(
        (line) => /^\s*(?:127\.|::1\s)/.test(line) && line.split(/\s+/).every((name) => !this.#addressByName.has(name)),
      );
    const lines = [...addressByName].map(([name, address]) => `${address} ${name}`);
    writeFileSync(path, `${[...lines, ...keptLines].join('\n')}\n`);
  }
}
