import type { ApiError } from '../../protocols/protocol.ts';

/** Maps a pattern for `ExceptionName: message` to the Messages API's error type and status. The first match applies. */
const ERROR_RULES: ReadonlyArray<[pattern: RegExp, type: string, status: number]> = [
  [/^ExpiredToken|security token included in the request is expired/i, 'authentication_error', 401],
  [/^Throttling.*tokens per day/i, 'usage_limit_reached', 429],
  [/^(?:Throttling|ServiceQuotaExceeded|ModelNotReady)/i, 'rate_limit_error', 429],
  [/^(?:InternalServer|ServiceUnavailable|ModelStreamError|ModelTimeout|ModelError)/i, 'api_error', 503],
  [/^AccessDenied.*INVALID_PAYMENT_INSTRUMENT/i, 'billing_error', 402],
  [/^AccessDenied.*(?:access to the model|model access|not available for this account)/i, 'model_not_found', 404],
  // An IAM policy lists the models that it allows, so a fallback model may still work.
  [/^AccessDenied.*not authorized to perform: bedrock:InvokeModel\w* on resource/i, 'model_not_found', 404],
  [/^Validation.*(?:model identifier|on-demand throughput|Anthropic models is not allowed)/i, 'model_not_found', 404],
];

/** Translates one of Bedrock's exceptions. `status` is undefined if Bedrock's own status applies. */
export function translateException(name: string, message = ''): { error: ApiError; status: number | undefined } {
  const [, type = 'invalid_request_error', status] =
    ERROR_RULES.find(([pattern]) => pattern.test(`${name}: ${message}`)) ?? [];
  return { error: { type, ...(name && { code: name }), message }, status };
}
