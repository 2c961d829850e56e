// An HTTP proxy that forwards only to allowed destinations. It does not intercept TLS, and knows nothing of namespaces.

import {
  Agent,
  createServer,
  type IncomingMessage,
  type RequestOptions,
  request,
  type ServerResponse,
} from 'node:http';
import type { Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { parseAuthority } from '../../commands/host-rule.ts';
import { getErrorMessage } from '../../errors.ts';
import type { NetworkObserver } from '../../process/launcher.ts';
import { hasWholeRecord, isTlsHandshake, listServerNames } from './client-hello.ts';
import { joinSockets } from './dialer.ts';
import { createProxyConnector, getProxyHeaders } from './parent-proxy.ts';
import type { Destination } from './policy.ts';
import { connectToDestination, DeniedError, findRoute, type RouterOptions } from './router.ts';

export interface NetworkFilter {
  /** Serves proxy requests on `socket`, which must allow half-open connections. `getObserver` is called for each. */
  handleConnection(socket: Socket, getObserver: () => NetworkObserver): void;
  close(): void;
}

interface ProxyClient {
  getObserver(): NetworkObserver;
  /** Set after a CONNECT to port 80, whose requests are filtered like any other plain HTTP request. */
  tunnelHost?: string;
}

type UpstreamOptions = RequestOptions & { openSocket(): Socket };

const HOP_BY_HOP_HEADER = /^(?:connection|keep-alive|proxy-.*|te|upgrade|host)$/i;
const TUNNEL_RESPONSE = 'HTTP/1.1 200 Connection established\r\n\r\n';

const withoutHopHeaders = ({ headersDistinct }: IncomingMessage): Record<string, string[] | undefined> =>
  Object.fromEntries(Object.entries(headersDistinct).filter(([name]) => !HOP_BY_HOP_HEADER.test(name)));

function parseDestination(authority: string, defaultPort?: number): Destination {
  const { host, port = defaultPort } = parseAuthority(authority) ?? {};
  if (host && port) return { host, port };
  throw new DeniedError("Marathon's network filter denied a request without a valid host and port.");
}

/** Many clients show only the reason phrase of a failed CONNECT, so it holds the message too. */
function describeFailure(error: unknown): { status: number; message: string } {
  if (error instanceof DeniedError) return { status: 403, message: error.message };
  const cause = getErrorMessage(error instanceof AggregateError ? error.errors[0] : error);
  return { status: 502, message: `Marathon's network filter could not connect: ${cause.replace(/[^ -~]/g, ' ')}` };
}

/** Joins the sockets, unless the client starts a TLS handshake with a server name other than `host`. */
function joinTunnel(client: Socket, upstream: Socket, host: string): void {
  let firstBytes = Buffer.alloc(0);
  function hasExpectedServerName(): boolean {
    try {
      return listServerNames(firstBytes).every((name) => parseAuthority(name)?.host === host);
    } catch {
      return false;
    }
  }
  function inspectChunk(chunk: Buffer): void {
    firstBytes = Buffer.concat([firstBytes, chunk]);
    if (isTlsHandshake(firstBytes) && !hasWholeRecord(firstBytes)) return;
    client.off('data', inspectChunk).off('end', destroyBoth).pause();
    if (isTlsHandshake(firstBytes) && !hasExpectedServerName()) {
      destroyBoth();
      return;
    }
    upstream.unpipe(client).write(firstBytes);
    joinSockets(client, upstream);
  }
  function destroyBoth(): void {
    for (const socket of [client, upstream]) socket.destroy();
  }
  client.on('data', inspectChunk).on('end', destroyBoth).on('error', destroyBoth);
  // In some protocols the server sends first.
  upstream.on('error', destroyBoth).pipe(client);
}

export function createNetworkFilter(options: RouterOptions): NetworkFilter {
  const clients = new WeakMap<object, ProxyClient>();
  const agent = new Agent({ keepAlive: true, timeout: 4000 });
  agent.createConnection = (upstreamOptions) => (upstreamOptions as UpstreamOptions).openSocket();

  async function forwardRequest(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { getObserver, tunnelHost } = clients.get(incoming.socket) as ProxyClient;
    const target = tunnelHost ? `http://${tunnelHost}${incoming.url}` : (incoming.url ?? '');
    const [, authority = '', path = '/'] = /^http:\/\/(?:[^/@]*@)?([^/]*)(\/.*)?$/i.exec(target) ?? [];
    const destination = parseDestination(authority, 80);
    const route = await findRoute(options, 'http', destination, getObserver());
    const host = destination.port === 80 ? destination.host : `${destination.host}:${destination.port}`;
    const headers = { ...withoutHopHeaders(incoming), host };
    const upstreamOptions: UpstreamOptions =
      'proxy' in route
        ? {
            path: `http://${host}${path}`,
            headers: { ...headers, ...getProxyHeaders(route.proxy) },
            openSocket: await createProxyConnector(options.dialer, route.proxy),
          }
        : { path, headers, openSocket: () => options.dialer.connect(route.addresses, destination.port) };
    const upstreamResponse = await new Promise<IncomingMessage>((resolve, reject) => {
      const outgoing = request({ ...destination, ...upstreamOptions, method: incoming.method, agent }, resolve);
      response.on('close', () => response.writableFinished || outgoing.destroy());
      incoming.pipe(outgoing.on('error', reject));
    });
    response.writeHead(upstreamResponse.statusCode ?? 502, withoutHopHeaders(upstreamResponse));
    pipeline(upstreamResponse, response, () => {});
  }

  async function openTunnel(authority: string, socket: Socket, head: Buffer): Promise<void> {
    const client = clients.get(socket) as ProxyClient;
    const destination = parseDestination(authority);
    socket.unshift(head);
    if (destination.port === 80) {
      await findRoute(options, 'http', destination, client.getObserver());
      client.tunnelHost = destination.host;
      socket.write(TUNNEL_RESPONSE);
      server.emit('connection', socket);
      return;
    }
    const upstream = await connectToDestination(options, destination, client.getObserver());
    if (socket.destroyed) return void upstream.destroy();
    socket.on('close', () => upstream.destroySoon()).write(TUNNEL_RESPONSE);
    joinTunnel(socket, upstream, destination.host);
  }

  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 60_000 }, (incoming, response) => {
    forwardRequest(incoming, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      const { status, message } = describeFailure(error);
      response.writeHead(status, message, { 'content-type': 'text/plain' }).end(`${message}\n`);
    });
  });
  server.on('connect', ({ url = '' }, socket: Socket, head) => {
    openTunnel(url, socket, head).catch((error: unknown) => {
      const { status, message } = describeFailure(error);
      const headers = `content-type: text/plain\r\ncontent-length: ${message.length + 1}\r\nconnection: close`;
      socket.resume().end(`HTTP/1.1 ${status} ${message}\r\n${headers}\r\n\r\n${message}\n`);
    });
  });

  return {
    handleConnection(socket, getObserver) {
      clients.set(socket, { getObserver });
      server.emit(
        'connection',
        socket.on('error', () => {}),
      );
    },
    close: () => agent.destroy(),
  };
}
