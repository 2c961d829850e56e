import type { IncomingHttpHeaders } from 'node:http';

/** A JSON response body or one stream event. Every field is optional because the endpoint is not validated. */
export interface ResponsePayload {
  type?: string;
  model?: string;
  service_tier?: string;
  usage?: Record<string, unknown> | null;
  error?: ApiError | null;
  detail?: string;
  code?: string;
  message?: ResponsePayload;
  response?: ResponsePayload;
  output?: ResponsePayload[];
  content?: unknown;
  item?: unknown;
  stop_reason?: string | null;
  delta?: string | Record<string, unknown>;
}

export interface ApiError {
  type?: string;
  code?: string;
  message?: string;
  details?: { error_code?: string } | null;
  /** Epoch seconds. */
  resets_at?: number;
  resets_in_seconds?: number;
}

/** `input`, `output`, `cacheRead` and `cacheWrite` are disjoint; `cacheWriteHour` is included in `cacheWrite`. */
export interface TokenCounts {
  input: number;
  output: number;
  cacheRead: number;
  cacheWrite: number;
  cacheWriteHour: number;
  webSearches: number;
}

export const ZERO_TOKEN_COUNTS: TokenCounts = {
  input: 0,
  output: 0,
  cacheRead: 0,
  cacheWrite: 0,
  cacheWriteHour: 0,
  webSearches: 0,
};

/** Options of a request or response that change the price of its tokens. */
export interface PriceModifiers {
  serviceTier?: string | undefined;
  multiplier?: number | undefined;
}

export interface ReportedUsage {
  counts: TokenCounts;
  multiplier?: number | undefined;
  /** Billed server-side model calls that `counts` excludes. */
  extraCalls?: Array<{ model: string | undefined; counts: TokenCounts }> | undefined;
}

export type RequestFields = Record<string, unknown>;

/** The properties of a request that bound its cost. */
export interface RequestProfile extends PriceModifiers {
  /** The conversation's messages, oldest first. */
  messages: unknown[];
  /** The request continues a conversation that the server stores, so its body omits the history. */
  hasStoredHistory: boolean;
  /** The most expensive kind of token that the input can be billed as. */
  inputKind: 'cacheWrite' | 'cacheWriteHour';
  maxOutputTokens: number | undefined;
  maxWebSearches: number;
}

/** The wire format of a model API: its routes, usage, errors and limits. */
export interface ApiProtocol {
  /** Returns `undefined` for a route that is not forwarded. `route` is `METHOD /path`. */
  classifyRoute(route: string): 'paid' | 'free' | undefined;
  /** Event types that may precede a stream's output. */
  preambleEvents: readonly string[];
  /** Event types that terminate a stream. */
  terminalEvents: readonly string[];
  /** The CLI retries a disconnected stream, but ends its turn on an error event. */
  retriesOnlyDisconnects: boolean;
  /** The HTTP status on which the CLI ends its turn without a retry or a model fallback. */
  rejectionStatus: number;
  profileRequest(fields: RequestFields, body: Buffer): RequestProfile;
  withOutputLimit(fields: RequestFields, maxOutputTokens: number): RequestFields;
  isSubagentRequest(headers: IncomingHttpHeaders): boolean;
  parseUsage(usage: Record<string, unknown>, payload: ResponsePayload): ReportedUsage;
  /** Whether response `headers` say that a subscription is drawing on paid credits. */
  usesPaidCredits(headers: IncomingHttpHeaders): boolean;
  /** Builds a minimal valid request, if the API reports an unavailable model like a malformed request. */
  buildProbe?(model: string): RequestFields;
  /** Defined if a cache entry can expire during a slow command, and a request without output renews it. */
  cacheRenewal?: {
    /** Counted from the start of the last request that wrote or read the entry. */
    ttlMs: number;
    isRenewable(fields: RequestFields, body: Buffer): boolean;
    buildRequest(fields: RequestFields): RequestFields;
  };
  /** Returns the request with `cacheKey` and breakpoints after its instructions, or `undefined` if it has no cache key. */
  withSharedPrefix?(fields: RequestFields, cacheKey: string): RequestFields | undefined;
}

/** Returns the positive number at `path` in `source`, or 0. */
export function readCount(source: unknown, ...path: string[]): number {
  const value = path.reduce((node, key) => (node as Record<string, unknown> | undefined)?.[key], source);
  return typeof value === 'number' && value > 0 ? value : 0;
}

/** Returns the objects in `value`, or none if it is not an array. */
export const listObjects = (value: unknown): RequestFields[] =>
  Array.isArray(value) ? value.filter((element) => typeof element === 'object' && element !== null) : [];

const DEFAULT_MAX_WEB_SEARCHES = 10;

export function getMaxWebSearches({ tools }: RequestFields): number {
  const searchTool = listObjects(tools).find(({ type }) => String(type).startsWith('web_search'));
  return searchTool ? readCount(searchTool, 'max_uses') || DEFAULT_MAX_WEB_SEARCHES : 0;
}

export const countInputTokens = ({ input, cacheRead, cacheWrite }: TokenCounts): number =>
  input + cacheRead + cacheWrite;
