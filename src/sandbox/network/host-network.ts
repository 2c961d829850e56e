// The network filter on the host's own loopback interface, for sandboxes that have no network namespace.
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import type { NetworkObserver } from '../../process/launcher.ts';
import { systemDialer } from './dialer.ts';
import { createNetworkFilter } from './filter.ts';
import { createNetworkRules, type NetworkRuleOptions, type RuledNetwork } from './sandbox-network.ts';

export interface FilterPort {
  port: number;
  close(): void;
}

export interface HostNetwork extends RuledNetwork {
  /** Opens a proxy port for one process, whose connections `observer` gets. */
  openPort(observer: NetworkObserver): Promise<FilterPort>;
  close(): void;
}

export function createHostNetwork(options: NetworkRuleOptions): HostNetwork {
  const { policy, ...network } = createNetworkRules(options);
  const filter = createNetworkFilter({ policy, env: options.jobEnv, dialer: options.dialer ?? systemDialer });
  return {
    ...network,
    async openPort(observer) {
      const server = createServer({ allowHalfOpen: true }, (socket) => filter.handleConnection(socket, () => observer));
      await once(server.listen(0, '127.0.0.1').unref(), 'listening');
      return { port: (server.address() as AddressInfo).port, close: () => void server.close() };
    },
    close: () => filter.close(),
  };
}
