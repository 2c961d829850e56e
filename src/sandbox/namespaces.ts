// The namespaces that outlast a single launch: a home's overlay mount and its loopback interface.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Server } from 'node:net';
import { text } from 'node:stream/consumers';
import { createMutex } from '../system/mutex.ts';

export interface NamespaceOptions {
  bubblewrap: string;
  nsenter: string;
  /** If false, the host's network is shared. */
  isolatesNetwork: boolean;
}

export interface Namespaces {
  /** The command prefix that runs an executable in these namespaces, as their root user. */
  enterCommand: [string, ...string[]];
  /** Opens a listening socket in the network namespace. This process accepts its connections. */
  listen(address: string, port: number): Promise<Server>;
  /** Resolves after `close`, or if the holder process is killed. */
  closed: Promise<void>;
  close(): Promise<void>;
}

/**
 * The holder process keeps the namespaces alive and passes listening sockets to Marathon. A socket stays in the
 * namespace that created it, so no forwarder runs inside the sandbox.
 */
const HOLDER_SCRIPT = `
process.on('message', (options) => {
  const server = require('node:net').createServer();
  server.on('error', (error) => process.send(error.message));
  server.listen(options, () => process.send('listening', server, () => server.close()));
});
process.send(process.pid);`;

export async function createNamespaces({
  bubblewrap,
  nsenter,
  isolatesNetwork,
}: NamespaceOptions): Promise<Namespaces> {
  const args = [
    ...'--unshare-user --uid 0 --gid 0 --cap-add CAP_NET_BIND_SERVICE --die-with-parent --dev-bind / /'.split(' '),
    ...(isolatesNetwork ? ['--unshare-net'] : []),
    ...[process.execPath, '--eval', HOLDER_SCRIPT],
  ];
  const holder = spawn(bubblewrap, args, {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  const errorOutput = holder.stderr ? text(holder.stderr).catch(String) : '';
  const closed = once(holder, 'exit').then(
    () => {},
    () => {},
  );
  async function receiveMessage(): Promise<unknown[]> {
    const message = await Promise.race([once(holder, 'message'), closed]);
    if (!message) throw new Error((await errorOutput) || 'The process that holds the sandbox namespaces has exited.');
    return message;
  }

  const [pid] = await receiveMessage();
  const runExclusive = createMutex();
  return {
    enterCommand: [
      nsenter,
      ...[`--target=${pid}`, '--preserve-credentials', '--user', '--mount'],
      ...(isolatesNetwork ? ['--net'] : []),
    ],
    listen: (host, port) =>
      runExclusive(async () => {
        holder.send({ host, port });
        const [message, server] = await receiveMessage();
        if (!server) throw new Error(String(message));
        return server as Server;
      }),
    closed,
    async close() {
      holder.kill('SIGKILL');
      await closed;
    },
  };
}
