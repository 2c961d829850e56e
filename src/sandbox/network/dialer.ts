import { lookup } from 'node:dns/promises';
import { connect, isIP, type Socket } from 'node:net';

/** The filter's only access to the network. */
export interface Dialer {
  resolve(host: string): Promise<string[]>;
  /** Connects to the first of `addresses` that accepts, without another DNS query. */
  connect(addresses: readonly string[], port: number): Socket;
}

export const systemDialer: Dialer = {
  resolve: async (host) => (await lookup(host, { all: true })).map(({ address }) => address),
  connect(addresses, port) {
    const results = addresses.map((address) => ({ address, family: isIP(address) }));
    return connect({
      // Node calls `lookup` only for a name.
      host: 'destination',
      port,
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: 2000,
      lookup: (_host, _options, callback) => setImmediate(callback, null, results),
      allowHalfOpen: true,
      noDelay: true,
    });
  },
};

/** Copies data in both directions, and passes on a half-close. An error or a reset on either side destroys both. */
export function joinSockets(first: Socket, second: Socket): void {
  for (const [source, target] of [
    [first, second],
    [second, first],
  ] as const) {
    source.on('error', () => target.destroy()).on('close', () => target.destroySoon());
    source.pipe(target);
  }
}
