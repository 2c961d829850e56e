import { hash } from 'node:crypto';
import { memoizeByText } from '../../../src/text/memoize.ts';
import { type Actor, hasPermission, requirePermission } from './access.ts';
import type { Fault } from './faults.ts';
import type { FakeGitHub } from './github.ts';
import type { Json } from './ports.ts';
import { HttpError, HttpResponse, type Route, type RouteContext } from './route.ts';
import { routes } from './routes/index.ts';

export interface RecordedCall {
  route: string;
  url: URL;
  body: Json;
  response: HttpResponse;
  actor: Actor | undefined;
  at: number;
  /** Whether the request counts against the hourly rate limit. */
  isCounted: boolean;
  /** The fault injected into this request, if any. */
  fault: Fault | undefined;
}

interface SerializedResponse {
  response: HttpResponse;
  payload: string | undefined;
}

function serializeResponse(method: string, response: HttpResponse): SerializedResponse {
  const payload = typeof response.body === 'string' ? response.body : JSON.stringify(response.body);
  if (method === 'GET' && response.status === 200) response.headers.etag = `W/"${hash('sha1', payload)}"`;
  return { response, payload };
}

const formatHttpDate = memoizeByText((seconds) => new Date(Number(seconds) * 1000).toUTCString(), 1000);

interface RequestHeaders {
  get(name: string): string | null | undefined;
}

const HOUR_MS = 3_600_000;

const matchRequest = memoizeByText((request) => {
  const route = routes.find(({ pattern }) => pattern.test(request));
  const groups = Object.entries(route?.pattern.exec(request)?.groups ?? {});
  return { route, pathParams: Object.fromEntries(groups.map(([key, value]) => [key, decodeURIComponent(value)])) };
}, 10_000);
const parseQuery = memoizeByText((search) => Object.fromEntries(new URLSearchParams(search)), 10_000);

/** The fake API's entry point: routing, authentication, rate limits, ETags and fault injection. */
export class FakeApi {
  calls: RecordedCall[] = [];
  hourlyLimit = 1000;
  /** Called for every request, after it takes effect and before the response is sent. */
  listeners: ((recordedCall: RecordedCall) => void)[] = [];
  /** Routes whose responses are reused until `invalidateCache` or a write. Unsafe if a test edits the stores directly. */
  cachedRoutes: ReadonlySet<string> = new Set();
  #responseCache = new Map<string, SerializedResponse>();
  #rateLimitWindows = new Map<string, { used: number; reset: number }>();
  #github: FakeGitHub;

  constructor(github: FakeGitHub) {
    this.#github = github;
  }

  get countedCallCount() {
    return this.calls.filter((call) => call.isCounted).length;
  }

  invalidateCache() {
    this.#responseCache.clear();
  }

  /** A `fetch` implementation for Octokit. A `lost-reply` fault rejects with a network error. */
  fetch = async (requestUrl: string | URL, init: RequestInit = {}): Promise<Response> => {
    const reply = this.handleRequest(
      init.method ?? 'GET',
      new URL(requestUrl),
      new Headers(init.headers),
      String(init.body ?? ''),
    );
    if (!reply) throw new TypeError('fetch failed');
    const { location } = reply.headers;
    if (location && init.redirect !== 'manual') return this.fetch(location);
    return new Response(reply.body, reply);
  };

  /** Returns the response with a serialized body, or `undefined` if a fault drops it. */
  handleRequest(method: string, url: URL, headers: RequestHeaders, text: string): HttpResponse | undefined {
    const github = this.#github;
    const download = github.downloads.get(url.pathname);
    if (download !== undefined) return new HttpResponse(200, download, { 'content-type': 'text/plain' });

    const { route, params } = this.#matchRoute(method, url);
    const name = route?.name ?? `${method} ${url.pathname}`;
    const body = text ? JSON.parse(text) : {};
    const actor = github.access.authenticate(headers.get('authorization'));
    const window = this.#getRateLimitWindow(actor);
    const fault =
      window.used >= this.hourlyLimit
        ? ({ kind: 'rate-limit', seconds: (window.reset - github.clock.now()) / 1000 } as const)
        : actor && github.faults.selectFault({ route: name, body });

    const call = actor && { github, actor, params, body, url, accept: headers.get('accept') ?? '' };
    const respond = () =>
      serializeResponse(
        method,
        call
          ? this.#withFault(fault, () => this.#invokeRoute(route, call))
          : new HttpError(401, 'Bad credentials').response,
      );
    const isCacheable =
      call && route && !fault && this.cachedRoutes.has(name) && hasPermission(call.actor, route.requiredPermissions);
    let { response, payload } = isCacheable
      ? this.#responseCache.getOrInsertComputed(`${call.accept} ${url.href}`, respond)
      : respond();
    const isText = typeof response.body === 'string';
    const { etag } = response.headers;
    if (etag && headers.get('if-none-match') === etag)
      [response, payload] = [new HttpResponse(304, undefined, { etag }), undefined];

    const isCounted = Boolean(actor) && response.status !== 304 && fault?.kind !== 'rate-limit';
    if (isCounted) window.used++;
    const recordedCall = { route: name, url, body, response, actor, at: github.clock.now(), isCounted, fault };
    this.calls.push(recordedCall);
    for (const listener of this.listeners) listener(recordedCall);
    if (fault?.kind === 'lost-reply' && !fault.status) return undefined;
    return new HttpResponse(response.status, payload, {
      date: formatHttpDate(String(Math.floor(github.clock.now() / 1000))),
      'content-type': `${isText ? 'text/plain' : 'application/json'}; charset=utf-8`,
      'x-ratelimit-limit': String(this.hourlyLimit),
      'x-ratelimit-used': String(window.used),
      'x-ratelimit-remaining': String(Math.max(0, this.hourlyLimit - window.used)),
      'x-ratelimit-reset': String(Math.ceil(window.reset / 1000)),
      'x-ratelimit-resource': 'core',
      ...response.headers,
    });
  }

  /** Performs `request` as the web interface does: no faults, rate limit or recording. Throws on an error status. */
  perform(actor: Actor, request: string, body: Json = {}): Json {
    const github = this.#github;
    const [method = '', path = ''] = request.split(' ');
    const url = new URL(github.apiUrl + path.replace('~', `/repos/${github.fullName}`));
    const { route, params } = this.#matchRoute(method, url);
    const response = this.#invokeRoute(route, { github, actor, params, body, url, accept: '' });
    if (response.status >= 400) throw new Error(`${request}: ${JSON.stringify(response.body)}`);
    return response.body;
  }

  #matchRoute(method: string, url: URL) {
    const { route, pathParams } = matchRequest(`${method} ${url.pathname}`);
    return { route, params: { ...parseQuery(url.search), ...pathParams } };
  }

  #invokeRoute(route: Route | undefined, call: RouteContext): HttpResponse {
    const { owner, repo } = call.params;
    try {
      if (!route) throw new HttpError(501, 'The fake GitHub has no such route. Add it in test/harness/github/routes/.');
      if (owner && `${owner}/${repo}`.toLowerCase() !== call.github.fullName) throw new HttpError(404, 'Not Found');
      requirePermission(call.actor, route.requiredPermissions);
      if (!route.name.startsWith('GET')) this.invalidateCache();
      const result = route.handle(call);
      return result instanceof HttpResponse ? result : new HttpResponse(200, result);
    } catch (error) {
      if (error instanceof HttpError) return error.response;
      throw error;
    }
  }

  #withFault(fault: Fault | undefined, handle: () => HttpResponse): HttpResponse {
    if (!fault) return handle();
    const { kind, status, message = 'Server Error', seconds = 1 } = fault;
    if (kind === 'doubled' || kind === 'lost-reply') handle();
    if (kind === 'doubled') return handle();
    if (kind === 'lost') return new HttpResponse(204);
    if (kind === 'secondary-rate-limit') {
      const headers = { 'retry-after': String(seconds) };
      return new HttpError(status ?? 403, 'You have exceeded a secondary rate limit.', {}, headers).response;
    }
    if (kind === 'rate-limit') {
      const reset = String(Math.ceil(this.#github.clock.now() / 1000 + seconds));
      const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset };
      return new HttpError(status ?? 403, 'API rate limit exceeded for installation.', {}, headers).response;
    }
    return new HttpError(status ?? 502, message).response;
  }

  /** Returns the rate limit window of `actor`. All jobs share one, because they have the same login. */
  #getRateLimitWindow(actor: Actor | undefined) {
    const now = this.#github.clock.now();
    const key = actor?.login ?? '';
    let window = this.#rateLimitWindows.get(key);
    if (!window || window.reset <= now) {
      window = { used: 0, reset: now + HOUR_MS };
      this.#rateLimitWindows.set(key, window);
    }
    return window;
  }
}
