import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach } from '@jest/globals';
import type { Endpoint } from '../../../src/proxy/endpoint.ts';
import type { AdmissionRequest, Charge } from '../../../src/proxy/meter.ts';
import { type ProxyOptions, startProxy } from '../../../src/proxy/proxy.ts';
import type { UpstreamId } from '../../../src/proxy/upstreams/index.ts';
import type { Outage } from '../../../src/run/journal/schemas.ts';

export const API_KEY = 'made-up-real-key-0123456789';
export const START_TIME = Date.UTC(2027, 0, 4);
export const OPUS = 'claude-opus-5-5';

export type ResponseHandler = (response: ServerResponse, request: ReceivedRequest) => unknown;
export type ReceivedRequest = Pick<IncomingMessage, 'url' | 'headers'> & { body: Record<string, unknown> };

const cleanups: Array<() => unknown> = [];
afterEach(() => Promise.all(cleanups.splice(0).map((close) => close())));

/** Starts a server that calls `handlers` in order, and repeats the last one for further requests. */
export async function startServer(...handlers: ResponseHandler[]) {
  const requests: ReceivedRequest[] = [];
  const server = createServer(async (incoming, response) => {
    const request = { url: incoming.url, headers: incoming.headers, body: JSON.parse((await text(incoming)) || '{}') };
    requests.push(request);
    const handlerIndex = Math.min(requests.length, handlers.length) - 1;
    handlers[handlerIndex]?.(response, request);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close().closeAllConnections());
  return { server, requests, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}

export const formatSse = (...events: object[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
export const formatMessageStart = (usage: object = { input_tokens: 1000 }, model = OPUS) =>
  formatSse({ type: 'message_start', message: { model, usage: { ...usage, output_tokens: 1 } } });
export const OUTPUT_START = formatSse({ type: 'content_block_start' });
export const formatMessageEnd = (usage: object = { output_tokens: 100 }) =>
  formatSse({ type: 'message_delta', delta: {}, usage }, { type: 'message_stop' });
export const writeSseHeaders = (response: ServerResponse, headers = {}) =>
  response.writeHead(200, { 'content-type': 'text/event-stream', ...headers });
export const respondWithStream =
  (content = formatMessageStart() + formatMessageEnd(), headers = {}): ResponseHandler =>
  (response) =>
    writeSseHeaders(response, headers).end(content);
export const respondWithJson =
  (status: number, body: object = {}, headers = {}): ResponseHandler =>
  (response) =>
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

/** Starts a proxy with one agent and an upstream server for `handlers`. The proxy's delays use a virtual clock. */
export async function createProxyHarness(
  handlers: ResponseHandler[],
  options: Partial<Endpoint & ProxyOptions & { provider: UpstreamId }> = {},
) {
  const upstream = await startServer(...handlers);
  let now = START_TIME;
  const clock = {
    now: () => now,
    after(ms: number, callback: () => void) {
      const timer = setImmediate(() => {
        now += ms;
        callback();
      });
      return () => clearImmediate(timer);
    },
  };
  const proxy = await startProxy({ env: {}, clock, ...options });
  cleanups.push(proxy.close);
  const { provider = 'anthropic' } = options;
  const endpoint: Endpoint = {
    baseUrl: upstream.url,
    credentials: { apiKey: API_KEY },
    ...options,
  };

  function createAgent() {
    const meter = {
      isBudgetExhausted: false,
      pendingCount: 0,
      charges: [] as Charge[],
      waits: [] as string[],
      outages: [] as Outage[],
      availableUsd: Infinity,
      admissions: [] as AdmissionRequest[],
      async admit(request: AdmissionRequest) {
        meter.admissions.push(request);
        if (meter.isBudgetExhausted || request.minUsd > meter.availableUsd) return undefined;
        meter.pendingCount++;
        const settle = (charge?: Charge) => {
          meter.pendingCount--;
          if (charge) meter.charges.push(charge);
        };
        return { usd: Math.min(request.maxUsd, meter.availableUsd), settle };
      },
      reportActivity: (waiting?: string) => waiting && meter.waits.push(waiting),
      reportOutage: (outage: Outage) => meter.outages.push(outage),
    };
    const grant = proxy.open(provider, endpoint, meter);
    const route = provider === 'anthropic' ? '/v1/messages?beta=true' : '/responses';
    const sendRequest = (body = {}, { path = route, headers = {}, ...init } = {}) =>
      fetch(grant.baseUrl + path, {
        method: 'POST',
        headers: { authorization: `Bearer ${grant.key}`, 'content-type': 'application/json', ...headers },
        body: JSON.stringify({ model: provider === 'anthropic' ? OPUS : 'gpt-6-astra', ...body }),
        ...init,
      });
    async function sendAndRead(...request: Parameters<typeof sendRequest>) {
      const response = await sendRequest(...request);
      return { status: response.status, headers: response.headers, text: await response.text().catch(() => 'broken') };
    }
    return { meter, pass: grant, send: sendRequest, ask: sendAndRead };
  }
  return { ...createAgent(), agent: createAgent, upstream, clock, proxy };
}
