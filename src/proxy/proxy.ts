import { randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import type { Environment } from '../process/launcher.ts';
import { listSecretEncodings } from '../secrets/redact.ts';
import { DEFAULT_PLAN_SHARE } from '../settings/run-settings.ts';
import type { MappedModel } from '../settings/value-schemas.ts';
import type { Clock } from '../system/clock.ts';
import { type Endpoint, filterRequestHeaders, filterResponseHeaders, getEndpointSecrets } from './endpoint.ts';
import { rejectRequest, sendBufferedResponse } from './forward-response.ts';
import { createUpstreamClient, getNoProxy, type UpstreamResponse } from './http-client.ts';
import type { Meter } from './meter.ts';
import { parseModelRequest, readBody, toProbeBody } from './model-request.ts';
import { loadPriceCalculator, type PriceCalculator } from './prices.ts';
import { API_PROTOCOLS } from './protocols/index.ts';
import { type ProviderAccess, validateProviderAccess } from './provider-access.ts';
import { RequestHandler, type SharedProxyState } from './request-handler.ts';
import { sendToUpstream } from './send-upstream.ts';
import { SharedPrefixes } from './shared-prefix.ts';
import { UPSTREAMS, type UpstreamId } from './upstreams/index.ts';
import type { Upstream } from './upstreams/upstream.ts';

export interface ProxyOptions {
  /** Source of `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. */
  env: Environment;
  clock: Clock;
  /** Maximum subscription usage, in percent. */
  planShare?: number | undefined;
  modelMap?: readonly MappedModel[] | undefined;
  deniedAccess?: readonly ProviderAccess[] | undefined;
}

/** One agent's access to the proxy. */
export interface ProxyGrant {
  /** The URL's path is a secret that identifies the agent. */
  baseUrl: string;
  /** The API key that the CLI must send if the endpoint has credentials. */
  key: string;
  /** Revokes the key and aborts pending requests. Resolves after the meter has received every charge. */
  close(): Promise<void>;
}

export interface ModelProxy {
  /** Environment variables that let a CLI reach this proxy directly when an HTTP proxy is configured. */
  env: Record<string, string>;
  open(upstreamId: UpstreamId, endpoint: Endpoint, meter: Meter): ProxyGrant;
  close(): Promise<void>;
}

interface ProxySession {
  upstream: Upstream;
  endpoint: Endpoint;
  key: string;
  requestHandler: RequestHandler;
  redact(text: string): string;
  pendingRequests: Map<AbortController, Promise<void>>;
}

function hasKey({ headers }: IncomingMessage, key: string): boolean {
  return [headers['x-api-key'], headers.authorization?.replace(/^Bearer /i, '')].some((value) => {
    const receivedKey = Buffer.from(String(value));
    return receivedKey.length === key.length && timingSafeEqual(receivedKey, Buffer.from(key));
  });
}

/** Starts the loopback server that forwards all model requests. */
export async function startProxy({
  env,
  clock,
  planShare = DEFAULT_PLAN_SHARE,
  modelMap = [],
  deniedAccess = [],
}: ProxyOptions): Promise<ModelProxy> {
  const sharedState: SharedProxyState = {
    clock,
    planShare,
    cooldowns: new Map(),
    isKeepAliveDisabled: false,
    sharedPrefixes: new SharedPrefixes(),
  };
  const sessions = new Map<string, ProxySession>();
  const httpClient = createUpstreamClient(env);
  let priceCalculator: Promise<PriceCalculator> | undefined;
  const getPriceCalculator = (): Promise<PriceCalculator> => (priceCalculator ??= loadPriceCalculator());

  async function forwardRequest(
    session: ProxySession,
    request: IncomingMessage,
    response: ServerResponse,
    signal: AbortSignal,
  ): Promise<void> {
    const { upstream, endpoint, redact } = session;
    const protocol = API_PROTOCOLS[upstream.protocol];
    const { method = '', url = '' } = request;
    const [, path = '', query] = /^\/[^/]+([^?]*)(.*)$/.exec(url) ?? [];
    const requestLine = `${method} ${path}`;
    const route = upstream.parseRoute
      ? upstream.parseRoute(requestLine)
      : { kind: protocol.classifyRoute(requestLine), model: undefined };
    if (!route?.kind) return rejectRequest(response, 404, 'only requests to a model are forwarded.');
    if (endpoint.credentials && !hasKey(request, session.key))
      return rejectRequest(response, 401, 'this API key is not valid.');
    const [requestBody, price] = await Promise.all([readBody(request), getPriceCalculator()]);
    if (!requestBody) return rejectRequest(response, 413, 'the request is too large.');

    const headers = filterRequestHeaders(endpoint, request.headers);
    const parsedRequest = parseModelRequest(
      endpoint.isProbe ? toProbeBody(requestBody) : requestBody,
      modelMap,
      route.model,
    );
    const mappedId = typeof parsedRequest === 'string' ? undefined : parsedRequest.mapped?.id;
    const model = route.model && (mappedId ?? route.model);
    async function send(body: Buffer, sendSignal = signal): Promise<UpstreamResponse> {
      const incomingRequest = { method, path, model, query: new URLSearchParams(query), headers, body };
      const upstreamResponse = await sendToUpstream(
        { httpClient, upstream, endpoint, signal: sendSignal },
        incomingRequest,
      );
      return { ...upstreamResponse, headers: filterResponseHeaders(upstreamResponse.headers, redact) };
    }
    const client = { response, signal, redact };
    const accessError =
      typeof parsedRequest === 'string' ? undefined : validateProviderAccess(parsedRequest.fields, deniedAccess);
    if (accessError) return rejectRequest(response, protocol.rejectionStatus, accessError);
    // An id in `modelMap` is one that the user has chosen.
    const modelError =
      model && upstream.validateModel?.(mappedId ? { ...endpoint, configuredModels: [mappedId] } : endpoint, model);
    if (route.kind === 'free') {
      if (modelError) return rejectRequest(response, protocol.rejectionStatus, modelError);
      const upstreamResponse = await send(typeof parsedRequest === 'string' ? requestBody : parsedRequest.body);
      return sendBufferedResponse(
        client,
        upstreamResponse,
        upstreamResponse.status === 401 ? '{}' : await readText(upstreamResponse.body),
      );
    }
    if (typeof parsedRequest === 'string') return rejectRequest(response, protocol.rejectionStatus, parsedRequest);
    return session.requestHandler.handleRequest({
      ...client,
      ...parsedRequest,
      price,
      send,
      modelError,
      acceptsProxyRequests: !model && !headers['anthropic-beta']?.includes('oauth'),
      priceMultiplier: upstream.getPriceMultiplier?.(endpoint, { path, model }),
      isSubagent: protocol.isSubagentRequest(request.headers),
      acceptsOutputLimit: upstream.acceptsOutputLimit({ path, headers }),
    });
  }

  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    const session = sessions.get(request.url?.split('/', 2)[1] ?? '');
    if (!session) return rejectRequest(response, 401, 'this API key is not valid.');
    const controller = new AbortController();
    response.on('close', () => response.writableFinished || controller.abort());
    controller.signal.addEventListener('abort', () => response.destroy());
    const done = forwardRequest(session, request, response, controller.signal).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else rejectRequest(response, 502, session.redact(error.message));
    });
    session.pendingRequests.set(
      controller,
      done.finally(() => session.pendingRequests.delete(controller)),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  async function revokeSession(sessionId: string, { pendingRequests, requestHandler }: ProxySession): Promise<void> {
    sessions.delete(sessionId);
    for (const controller of pendingRequests.keys()) controller.abort();
    await Promise.all([...pendingRequests.values(), requestHandler.close()]);
  }

  return {
    env: { NO_PROXY: getNoProxy(env), no_proxy: getNoProxy(env) },
    open(upstreamId, endpoint, meter) {
      const upstream = UPSTREAMS[upstreamId];
      const sessionId = randomBytes(16).toString('hex');
      const key = `marathon-throwaway-${randomBytes(16).toString('hex')}`;
      const forms = listSecretEncodings(getEndpointSecrets(endpoint));
      const redact = (text: string): string =>
        forms.reduce(
          (redacted, form) => redacted.replaceAll(form, '***'),
          endpoint.credentials?.tokenSource?.redact(text) ?? text,
        );
      const requestHandler = new RequestHandler(sharedState, upstream, endpoint, meter);
      const session: ProxySession = { upstream, endpoint, key, requestHandler, redact, pendingRequests: new Map() };
      sessions.set(sessionId, session);
      // Preload the prices while the CLI starts. A load error is reported on the first request.
      setTimeout(() => {
        getPriceCalculator().catch(() => {});
      }, 10).unref();
      return { baseUrl: `${origin}/${sessionId}`, key, close: () => revokeSession(sessionId, session) };
    },
    async close() {
      await Promise.all([...sessions].map(([sessionId, session]) => revokeSession(sessionId, session)));
      server.close().closeAllConnections();
      httpClient.close();
    },
  };
}
