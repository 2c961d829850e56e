import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { setTimeout as delay } from 'node:timers/promises';
import type { ApiProtocol, StreamEvent } from './api-protocol.ts';
import { type Conversation, createConversation } from './conversation.ts';
import { messagesApi } from './messages-api.ts';
import { computeListPrice, getResponseTokens, NO_TOKENS } from './prices.ts';
import { replyHttpError, type Script, type ScriptedResponse, type Tokens } from './responses.ts';
import { responsesApi } from './responses-api.ts';

/** Fake credentials. The server accepts all of them unless `options.keys` is set. */
export const KEYS = {
  anthropic: 'sk-ant-api03-rig-0123456789abcdef',
  claudeOauth: 'sk-ant-oat01-rig-0123456789abcdef',
  openai: 'sk-proj-rig-0123456789abcdef',
} as const;

export interface ModelRequest extends Conversation {
  /** The arrival time, in milliseconds since the Unix epoch. */
  at: number;
  bytes: number;
  key: string;
  /** `undefined` until the script returns. */
  response?: ScriptedResponse;
  /** The usage that the response reported. `usd` is its list price. */
  tokens: Tokens;
  usd: number;
}

export interface ModelServer {
  /** Anthropic's base URL. */
  url: string;
  openaiUrl: string;
  /** `script` and `keys` may be reassigned at any time. */
  script: Script;
  /** Answers a renewal of the prompt cache, which is not a turn of `script`. Defaults to a cache hit. */
  renewalScript: Script;
  keys: string[];
  requests: ModelRequest[];
  /** Errors thrown by `script`. Each such request received a 400. */
  errors: unknown[];
  /** Resolves with the first matching request, whether already received or not. */
  waitForRequest(matches: (request: ModelRequest) => boolean): Promise<ModelRequest>;
  /** Sums the usage reported for the matching requests. */
  sumUsage(matches?: (request: ModelRequest) => boolean): Tokens & { usd: number };
  close(): Promise<void>;
}

const formatSse = (events: StreamEvent[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');

function sendJson(outgoing: ServerResponse, status: number, body: unknown, headers = {}) {
  outgoing.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));
}

function sendResponse(
  outgoing: ServerResponse,
  protocol: ApiProtocol,
  request: ModelRequest,
  response: ScriptedResponse,
  id: string,
) {
  if (response.kind === 'hang' || outgoing.destroyed) return;
  if (response.kind === 'error') {
    return sendJson(outgoing, response.status, response.body ?? protocol.buildError(response.status), response.headers);
  }
  const model = response.model ?? request.model;
  const modelResponse = { id, model, content: response, tokens: getResponseTokens(response, model) };
  if (response.stream && !request.body.stream) {
    if (response.stream === 'cut') outgoing.destroy();
    return;
  }
  request.tokens = response.stream
    ? { ...NO_TOKENS, ...protocol.getOpeningTokens(modelResponse.tokens) }
    : modelResponse.tokens;
  request.usd = computeListPrice(model, request.tokens);
  if (!request.body.stream)
    return sendJson(outgoing, 200, protocol.buildBody(modelResponse, request), response.headers);

  const { opening, closing } = protocol.buildStream(modelResponse, request);
  outgoing.writeHead(200, { 'content-type': 'text/event-stream', ...response.headers });
  if (response.stream) outgoing.write(formatSse(opening), () => response.stream === 'cut' && outgoing.socket?.end());
  else outgoing.end(formatSse([...opening, ...(response.closingEvents ?? closing)]));
}

/** Starts a loopback server for Anthropic's Messages API and OpenAI's Responses API, under any path prefix. */
export async function startModelServer(script: Script, options: { keys?: string[] } = {}): Promise<ModelServer> {
  const watchers = new Set<(request: ModelRequest) => void>();

  async function runScript(request: ModelRequest, protocol: ApiProtocol): Promise<ScriptedResponse> {
    if (!model.keys.includes(request.key)) return replyHttpError(401);
    try {
      return await (request.body.max_tokens === 0 ? model.renewalScript : model.script)(request);
    } catch (error) {
      model.errors.push(error);
      return replyHttpError(400, {}, { ...(protocol.buildError(400) as object), script: String(error) });
    }
  }

  async function handleRequest(incoming: IncomingMessage, outgoing: ServerResponse) {
    const at = performance.timeOrigin + performance.now();
    const { headers, url: path = '' } = incoming;
    const raw = await text(incoming);
    const endpoint = incoming.method === 'POST' ? path.split('?')[0]?.split('/').at(-1) : undefined;
    if (endpoint === 'count_tokens') return sendJson(outgoing, 200, { input_tokens: Math.ceil(raw.length / 4) });
    if (endpoint !== 'messages' && endpoint !== 'responses')
      return sendJson(outgoing, 404, messagesApi.buildError(404));

    const protocol = endpoint === 'messages' ? messagesApi : responsesApi;
    const body = JSON.parse(raw);
    const request: ModelRequest = {
      ...createConversation(protocol.parseRequest(body, headers), { path, headers, raw, body }),
      at,
      bytes: Buffer.byteLength(raw),
      key: String(headers['x-api-key'] ?? headers.authorization?.replace(/^Bearer /, '') ?? ''),
      tokens: NO_TOKENS,
      usd: 0,
    };
    const id = String(model.requests.push(request));
    for (const watcher of watchers) watcher(request);
    request.response = await runScript(request, protocol);
    if (request.response.delayMs) await delay(request.response.delayMs, undefined, { ref: false });
    sendResponse(outgoing, protocol, request, request.response, id);
  }

  const server = createServer((incoming, outgoing) =>
    handleRequest(incoming, outgoing).catch(() => outgoing.destroy()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const model: ModelServer = {
    url,
    openaiUrl: `${url}/v1`,
    script,
    renewalScript({ session }) {
      const { tokens } = model.requests.findLast((request) => request.session === session && request.response) ?? {};
      return { kind: 'text', text: '', tokens: { cacheRead: (tokens?.cacheRead ?? 0) + (tokens?.cacheWrite ?? 0) } };
    },
    keys: options.keys ?? Object.values(KEYS),
    requests: [],
    errors: [],
    waitForRequest: (matches) =>
      new Promise((resolve) => {
        const existing = model.requests.find(matches);
        if (existing) return resolve(existing);
        watchers.add(function watcher(request) {
          if (matches(request) && watchers.delete(watcher)) resolve(request);
        });
      }),
    sumUsage(matches = () => true) {
      const sum = { ...NO_TOKENS, usd: 0 };
      for (const { tokens, usd } of model.requests.filter(matches)) {
        for (const [name, count] of Object.entries({ ...tokens, usd })) sum[name as keyof typeof sum] += count;
      }
      return sum;
    },
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
  return model;
}
