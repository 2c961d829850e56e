// Classifies provider errors by status, headers and error type. Message text is read only where those do not suffice.
import type { IncomingHttpHeaders } from 'node:http';
import type { Outage } from '../run/journal/schemas.ts';
import { truncateEnd } from '../text/truncate.ts';
import type { ApiError } from './protocols/protocol.ts';

export interface FailedResponse {
  /** Undefined if there was no response, or if a stream failed after status 200. */
  status?: number;
  headers?: IncomingHttpHeaders;
  error?: ApiError | undefined;
  /** The upstream's replacements for `FIX_BY_KIND`. */
  fixes?: Partial<Record<Outage['kind'], string>> | undefined;
}

export interface ProviderError extends Outage {
  /** True if a retry within minutes may succeed. */
  isTransient: boolean;
}

const KIND_BY_TYPE: ReadonlyArray<[RegExp, Outage['kind']]> = [
  [/^(?:billing_error|insufficient_quota|billing_hard_limit_reached|billing_not_active|usage_not_included)$/, 'credit'],
  [
    /^(?:credit_balance_exhausted|enforced_spend_limit_reached|(?:organization|project)_(?:spend|usage)_limit_exceeded)$/,
    'credit',
  ],
  [/^model_not_found$/, 'model'],
  [/^(?:refusal|cyber_policy|bio_policy)$/, 'refusal'],
  [/^(?:authentication_error|invalid_api_key)$/, 'auth'],
  [/^(?:rate_limit_error|rate_limit_exceeded|usage_limit_reached)$/, 'limit'],
  [/^(?:overloaded_error|api_error|timeout_error|server_error|server_is_overloaded|slow_down)$/, 'outage'],
];
/** Anthropic reports these billing errors with the status and type of a malformed request. */
const BILLING_ERROR_MESSAGE =
  /^(?:Your credit balance is too low|You.re out of extra usage|You have reached your specified)/i;

/** In the words of Anthropic and of Bedrock. */
const RETENTION_ERROR_MESSAGE = /must have data retention enabled|data retention mode .* is not available/i;
/** A limit that resets within this time is a rate limit, which is waited for. */
const MAX_RATE_LIMIT_WAIT_MS = 5 * 60_000;
const MS_BY_UNIT: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

const KIND_BY_STATUS: Readonly<Record<number, Outage['kind']>> = {
  401: 'auth',
  402: 'credit',
  403: 'auth',
  404: 'model',
  407: 'auth',
  408: 'outage',
  409: 'outage',
  429: 'limit',
};
const SUMMARY_BY_KIND: Readonly<Record<Outage['kind'], string>> = {
  auth: 'refused the API key or sign-in',
  credit: 'says that the account cannot pay',
  model: 'does not serve this model here',
  limit: 'has reached a usage limit',
  outage: 'is overloaded or cannot be reached',
  refusal: 'declined the request under its usage safeguards',
  crash: 'failed',
};
const FIX_BY_KIND: Readonly<Partial<Record<Outage['kind'], string>>> = {
  auth: "Put a working API key or token in the workflow's secret; on the command line, sign in again.",
  credit: 'Add credit to the account, or raise its spending limit.',
  refusal: 'Reword the task, or name another model.',
  model: 'Name another model, or check the account, the base URL and `model-map`.',
};
const PLAN_HEADER_PREFIX = 'anthropic-ratelimit-unified';

/** Returns `NaN` if the header is missing or not numeric. */
const parseNumberHeader = (headers: IncomingHttpHeaders, name: string): number =>
  Number.parseFloat(String(headers[name]));

/** Parses the subscription usage windows that both vendors report in response headers. */
function parsePlanWindows(headers: IncomingHttpHeaders): Array<{ percent: number; resetsAt: number }> {
  return [
    ...['5h', '7d'].map((window) => ({
      percent: parseNumberHeader(headers, `${PLAN_HEADER_PREFIX}-${window}-utilization`) * 100,
      resetsAt:
        parseNumberHeader(headers, `${PLAN_HEADER_PREFIX}-${window}-reset`) ||
        parseNumberHeader(headers, `${PLAN_HEADER_PREFIX}-reset`),
    })),
    ...['primary', 'secondary'].map((window) => ({
      percent: parseNumberHeader(headers, `x-codex-${window}-used-percent`),
      resetsAt: parseNumberHeader(headers, `x-codex-${window}-reset-at`),
    })),
  ];
}

function findLatestFutureTime(times: number[], now: number): number | undefined {
  const futureTimes = times.filter((time) => time >= now);
  return futureTimes.length > 0 ? Math.ceil(Math.max(...futureTimes)) : undefined;
}

/** Parses OpenAI's "Please try again in 1m20.5s" and Foundry's "Please wait 23 seconds". Returns `NaN` if `message` states no delay. */
function parseDelayMs(message: unknown): number {
  const duration = /(?:try again in|Please wait) ((?:[\d.]{1,20} ?(?:ms|[smh]))+)/.exec(String(message))?.[1];
  if (!duration) return Number.NaN;
  return duration
    .matchAll(/([\d.]+) ?(ms|[smh])/g)
    .reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (MS_BY_UNIT[unit] ?? 0), 0);
}

function getResetTime({ headers = {}, error = {} }: FailedResponse, now: number): number | undefined {
  const planReset =
    headers[`${PLAN_HEADER_PREFIX}-status`] === 'rejected'
      ? parseNumberHeader(headers, `${PLAN_HEADER_PREFIX}-reset`)
      : Number.NaN;
  const retryAfter = String(headers['retry-after']);
  return findLatestFutureTime(
    [
      planReset * 1000,
      now + parseDelayMs(error.message),
      Number(error.resets_at) * 1000,
      now + Number(error.resets_in_seconds) * 1000,
      now + parseNumberHeader(headers, 'retry-after-ms'),
      /^[\d.]+$/.test(retryAfter) ? now + Number(retryAfter) * 1000 : Date.parse(retryAfter),
    ],
    now,
  );
}

export function describeFailure(
  vendor: string,
  kind: Outage['kind'],
  { status, error = {}, fixes }: FailedResponse,
): string {
  const codes = [status && `HTTP ${status}`, error.code ?? error.type].filter(Boolean).join(', ');
  // Omit the message of a 401, which often contains part of the key.
  const messageSuffix =
    typeof error.message === 'string' && status !== 401 ? `: ${truncateEnd(error.message, 300)}` : '';
  const description = `${vendor} ${SUMMARY_BY_KIND[kind]}${codes && ` (${codes})`}${messageSuffix}`.replace(
    /[.\s]*$/,
    '.',
  );
  return [description, fixes?.[kind] ?? FIX_BY_KIND[kind]].filter(Boolean).join(' ');
}

/** The client recovers from a `thread_*` error by sending the whole conversation. */
export const isThreadError = ({ details }: ApiError): boolean => String(details?.error_code).startsWith('thread_');

function classifyStatus(status: number, error: ApiError): Outage['kind'] | undefined {
  if (status >= 500) return 'outage';
  if (status === 400 && BILLING_ERROR_MESSAGE.test(String(error.message))) return 'credit';
  return KIND_BY_STATUS[status];
}

/** Returns `undefined` for an error specific to this request, which the CLI handles. */
export function classifyError(vendor: string, failure: FailedResponse, now: number): ProviderError | undefined {
  const { status = 0, headers = {}, error = {} } = failure;
  if (status >= 300 && status < 400) {
    const detail = `${vendor}'s base URL redirects (HTTP ${status}), and an API key follows no redirect. Set the final address.`;
    return { kind: 'auth', detail, isTransient: false };
  }
  const names = [error.details?.error_code, error.code, error.type].map(String);
  if (status === 400 && RETENTION_ERROR_MESSAGE.test(String(error.message))) {
    return { kind: 'model', detail: describeFailure(vendor, 'model', failure), isTransient: false, isRestricted: true };
  }
  const byType = KIND_BY_TYPE.find(([type]) => names.some((name) => type.test(name)))?.[1];
  const byStatus = classifyStatus(status, error);
  // Gateways report imprecise error types, so the type overrides the status only where it is more specific.
  const kind = status === 0 || byType === 'credit' || byType === 'model' || byType === 'refusal' ? byType : byStatus;
  if (!kind) return undefined;
  const detail = describeFailure(vendor, kind, failure);
  if (kind !== 'limit' && kind !== 'outage') return { kind, detail, isTransient: false };
  const until = getResetTime(failure, now);
  const isPlanLimit = headers[`${PLAN_HEADER_PREFIX}-status`] === 'rejected' || error.type === 'usage_limit_reached';
  const isTransient = until !== undefined || !(isPlanLimit || headers['x-should-retry'] === 'false');
  const isModelSpecific = /^seven_day_(?:opus|sonnet|overage_included)$/.test(
    String(headers[`${PLAN_HEADER_PREFIX}-representative-claim`]),
  );
  // A rate limit applies to one model for a short time, like an overload.
  const isRateLimit = kind === 'limit' && isTransient && !isPlanLimit && (until ?? now) - now <= MAX_RATE_LIMIT_WAIT_MS;
  return {
    kind: isRateLimit ? 'outage' : kind,
    ...(isRateLimit && { isRateLimit }),
    detail,
    until,
    isTransient,
    ...(isModelSpecific && { isModelSpecific }),
  };
}

/** Returns a `limit` outage if `headers` report subscription usage above `sharePercent`. */
export function checkPlanShare(
  vendor: string,
  headers: IncomingHttpHeaders,
  sharePercent: number,
  now: number,
): Outage | undefined {
  const exceededWindows = parsePlanWindows(headers).filter(
    ({ percent, resetsAt }) => percent > sharePercent + 1e-9 && !(resetsAt * 1000 <= now),
  );
  if (exceededWindows.length === 0) return undefined;
  const usedPercent = Math.round(Math.max(...exceededWindows.map(({ percent }) => percent)));
  return {
    kind: 'limit',
    until: findLatestFutureTime(
      exceededWindows.map(({ resetsAt }) => resetsAt * 1000),
      now,
    ),
    detail: `The ${vendor} subscription is ${usedPercent}% used, and plan-share is ${sharePercent}%.`,
  };
}
