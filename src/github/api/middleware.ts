// `fetch` middleware. Octokit's retry and throttling plugins are unsuitable: they repeat a create request whose
// response was lost, wait three seconds between comments, and accept no injected clock.
import type { Clock } from '../../system/clock.ts';
import { sleep } from '../../system/clock.ts';
import { parseJsonObject } from '../../text/json.ts';

interface FetchOptions {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}
export type Fetch = (url: string, request: FetchOptions) => Promise<Response>;

/** A response that has been read in full. Each `Response` creates a stream, which costs more than the rest of a poll. */
interface BufferedResponse {
  status: number;
  /** Keyed by lowercase name. */
  headers: ReadonlyMap<string, string>;
  text: string;
  /** The parsed JSON, or else `text`. The ETag cache returns the same value again, so callers must not mutate it. */
  body: unknown;
}
type BufferedFetch = (url: string, request: FetchOptions) => Promise<BufferedResponse>;

const RESPONSE_TIMEOUT_MS = 30_000;
const BACKOFF_MS = [1000, 4000, 9000];
/** The maximum total time that one request waits for rate limits. */
const MAX_RATE_LIMIT_WAIT_MS = 150_000;
const MAX_CACHED_RESPONSES = 200;

function createResponse(status: number, headers: BufferedResponse['headers'], text: string): BufferedResponse {
  const isJson = text !== '' && headers.get('content-type')?.startsWith('application/json');
  return { status, headers, text, body: (isJson && parseJsonObject(text)) || text };
}

const withHeader = (request: FetchOptions, name: string, value: string): FetchOptions => ({
  ...request,
  headers: { ...request.headers, [name]: value },
});

/** Calls `send` with a signal that aborts after `RESPONSE_TIMEOUT_MS`, or when `signal` does. */
export async function withTimeout<T>(
  clock: Clock,
  send: (signal: AbortSignal) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const timeoutController = new AbortController();
  const cancel = clock.after(RESPONSE_TIMEOUT_MS, () =>
    timeoutController.abort(new Error('GitHub did not answer in 30 seconds.')),
  );
  try {
    return await send(signal ? AbortSignal.any([timeoutController.signal, signal]) : timeoutController.signal);
  } finally {
    cancel();
  }
}

/** Reads the whole response within the timeout. Octokit would treat a truncated body as empty. */
export function withBuffering(fetch: Fetch, clock: Clock): BufferedFetch {
  return (url, request) => {
    async function readResponse(signal: AbortSignal): Promise<BufferedResponse> {
      const response = await fetch(url, { ...request, signal });
      return createResponse(response.status, new Map(response.headers), await response.text());
    }
    return withTimeout(clock, readResponse, request.signal);
  };
}

/** Sends each GET with the cached ETag, and replaces a 304 (which costs no rate limit) with the cached body. */
export function withEtagCache(fetch: BufferedFetch): BufferedFetch {
  const responseCache = new Map<string, { etag: string; response: BufferedResponse }>();
  return async (url, request) => {
    if (request.method !== 'GET') return fetch(url, request);
    const key = `${request.headers.accept} ${url}`;
    let cached = responseCache.get(key);
    const response = await fetch(url, cached ? withHeader(request, 'if-none-match', cached.etag) : request);
    const etag = response.headers.get('etag');
    if (response.status === 200 && etag) cached = { etag, response };
    else if (response.status !== 304 || !cached) return response;
    responseCache.delete(key);
    responseCache.set(key, cached);
    const [oldestKey] = responseCache.keys();
    if (oldestKey && responseCache.size > MAX_CACHED_RESPONSES) responseCache.delete(oldestKey);
    return cached.response;
  };
}

export interface GitHubCredential {
  getToken(): Promise<string>;
  /** Reports that GitHub rejected `token`. Returns whether a different token is available for a retry. */
  reportRejection(token: string): boolean;
}

export function withAuthorization(fetch: BufferedFetch, credential: GitHubCredential): BufferedFetch {
  return async (url, request) => {
    for (let attempt = 0; ; attempt += 1) {
      const token = await credential.getToken();
      const response = await fetch(url, withHeader(request, 'authorization', `Bearer ${token}`));
      if (response.status !== 401 || attempt === 2 || !credential.reportRejection(token)) return response;
    }
  };
}

/** One token's rate limit state, from the latest response headers. */
export interface RateLimitState {
  remaining?: number;
  limit?: number;
  /** No request is sent before this time. */
  blockedUntil: number;
}

function getRateLimitResetTime(
  url: string,
  { status, headers, text }: BufferedResponse,
  now: number,
): number | undefined {
  const isExhausted = headers.get('x-ratelimit-remaining') === '0';
  // GraphQL reports a rate limit error in the body of a 200 response.
  if (status !== 403 && status !== 429 && !(isExhausted && url.endsWith('/graphql'))) return undefined;
  const retryAfter = Number(headers.get('retry-after'));
  if (retryAfter > 0) return now + retryAfter * 1000;
  if (status !== 429 && !/rate.limit/i.test(text)) return undefined;
  if (!isExhausted) return now + 60_000;
  const resetAt = Number(headers.get('x-ratelimit-reset')) * 1000;
  return Math.max(now, resetAt) + 1000;
}

/** Applies the primary and secondary rate limits. A rate-limited request has no effect, so even a POST is resent. */
export function withRateLimit(
  fetch: BufferedFetch,
  clock: Clock,
  rateLimitState: RateLimitState,
  waitsForRateLimit: boolean,
): BufferedFetch {
  return async (url, request) => {
    const waitDeadline = clock.now() + (waitsForRateLimit ? MAX_RATE_LIMIT_WAIT_MS : 0);
    for (let attempt = 0; attempt < 4 && rateLimitState.blockedUntil <= waitDeadline; attempt += 1) {
      if (rateLimitState.blockedUntil > clock.now())
        await sleep(clock, rateLimitState.blockedUntil - clock.now(), request.signal);
      const response = await fetch(url, request);
      const { headers } = response;
      if (headers.has('x-ratelimit-limit') && !url.endsWith('/graphql')) {
        rateLimitState.remaining = Number(headers.get('x-ratelimit-remaining'));
        rateLimitState.limit = Number(headers.get('x-ratelimit-limit'));
      }
      const resetTime = getRateLimitResetTime(url, response, clock.now());
      if (resetTime === undefined) return response;
      rateLimitState.blockedUntil = resetTime;
    }
    const message = `GitHub's rate limit is used up until ${new Date(rateLimitState.blockedUntil).toISOString()}.`;
    return createResponse(429, new Map([['content-type', 'application/json']]), JSON.stringify({ message }));
  };
}

/** Idempotent POST endpoints. All other methods are idempotent. */
const IDEMPOTENT_POST_PATTERN = /\/(?:graphql|reactions|access_tokens)$/;

/** Retries an idempotent request after a 5xx response or a network error. */
export function withRetry(fetch: BufferedFetch, clock: Clock): BufferedFetch {
  return async (url, request) => {
    if (request.method === 'POST' && !IDEMPOTENT_POST_PATTERN.test(url)) return fetch(url, request);
    for (const delayMs of BACKOFF_MS) {
      const response = await fetch(url, request).catch(() => undefined);
      if (response && response.status < 500) return response;
      await sleep(clock, delayMs, request.signal);
    }
    return fetch(url, request);
  };
}

/**
 * Returns Octokit's `request` options for `fetch`. The response has only the members that Octokit reads. With
 * `parseSuccessResponseBody: false`, its `body` becomes `data`, which bypasses Octokit's slow BigInt-aware parser.
 */
export function toRequestOptions(fetch: BufferedFetch): object {
  return {
    parseSuccessResponseBody: false,
    // Octokit logs only GitHub's deprecation notices, which a user cannot act on.
    log: { warn() {} },
    async fetch(url: string, request: FetchOptions) {
      const { status, headers, text, body } = await fetch(url, request);
      return { url, status, headers, body, text: async () => text, arrayBuffer: async () => new ArrayBuffer(0) };
    },
  };
}
