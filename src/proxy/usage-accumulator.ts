import {
  type ApiError,
  type ApiProtocol,
  countInputTokens,
  type ReportedUsage,
  type ResponsePayload,
  readCount,
  type TokenCounts,
  ZERO_TOKEN_COUNTS,
} from './protocols/protocol.ts';

const BYTES_PER_TOKEN = 4;

const estimateTokens = (bytes: number): number => Math.ceil(bytes / BYTES_PER_TOKEN);

const getJsonLength = (value: unknown): number =>
  value && Object.keys(value).length > 0 ? JSON.stringify(value).length : 0;

/** Accumulates the model name, token counts and error reported in one response. */
export class UsageAccumulator {
  model: string | undefined;
  serviceTier: string | undefined;
  multiplier = 1;
  extraCalls: NonNullable<ReportedUsage['extraCalls']> = [];
  /** Also set for a safeguard's refusal, with the code `refusal`. */
  error: ApiError | undefined;
  /** True once an event has followed the preamble without an error. */
  hasOutput = false;
  /** True once a terminal event has been received. */
  isComplete = false;
  /** True if the response of the Messages API ended with a tool call. */
  isAwaitingTool = false;
  readonly #protocol: ApiProtocol;
  #reportedCounts: TokenCounts | undefined;
  #isFinal = false;
  #generatedCharacters = 0;
  /** The size of complete output items, which repeat any deltas. */
  #itemCharacters = 0;
  /** Hidden thinking streams only as increments of an estimate. */
  #thinkingTokens = 0;

  constructor(protocol: ApiProtocol) {
    this.#protocol = protocol;
  }

  /** Adds one stream event or a complete response body. */
  add(payload: ResponsePayload): void {
    const response = (payload.type === 'message_start' ? payload.message : payload.response) ?? payload;
    if (typeof response.model === 'string') this.model = response.model;
    if (typeof response.service_tier === 'string') this.serviceTier = response.service_tier;
    if (response.usage) {
      const { counts, multiplier = 1, extraCalls } = this.#protocol.parseUsage(response.usage, response);
      this.#mergeCounts(counts, payload.type !== 'message_start');
      this.multiplier = Math.max(this.multiplier, multiplier);
      this.extraCalls = extraCalls ?? this.extraCalls;
    }
    if (payload.type === 'response.output_item.done') this.#itemCharacters += getJsonLength(payload.item);
    this.#itemCharacters = Math.max(this.#itemCharacters, getJsonLength(response.content ?? response.output));
    const { delta = {} } = payload;
    const deltas = typeof delta === 'string' ? [delta] : [delta?.text, delta?.thinking, delta?.partial_json];
    for (const text of deltas) if (typeof text === 'string') this.#generatedCharacters += text.length;
    this.#thinkingTokens += readCount(delta, 'estimated_tokens');
    this.isComplete ||= this.#protocol.terminalEvents.includes(payload.type ?? '');
    if (response.error || payload.type === 'error') this.error = response.error ?? (payload as ApiError);
    const stopReason = typeof delta === 'string' ? undefined : (delta?.stop_reason ?? response.stop_reason);
    this.isAwaitingTool ||= stopReason === 'tool_use';
    if (stopReason === 'refusal') this.error = { code: 'refusal' };
    this.hasOutput ||= !this.error && !this.#protocol.preambleEvents.includes(payload.type ?? '');
  }

  /** Keeps the maximum of each count: counts are cumulative, and a later event may omit a field. */
  #mergeCounts(counts: TokenCounts, isFinal: boolean): void {
    const merged = { ...counts };
    for (const [kind, previousCount] of Object.entries(this.#reportedCounts ?? {}) as Array<
      [keyof TokenCounts, number]
    >) {
      merged[kind] = Math.max(previousCount, counts[kind]);
    }
    this.#reportedCounts = merged;
    this.#isFinal ||= isFinal;
  }

  /**
   * Returns `undefined` if the response failed before any usage. Estimates counts that are missing or zero: the input
   * from `requestBytes`, and the output from what was received. For an interrupted response, `lastContextTokens` of
   * the input count as cache reads.
   */
  getTotal(requestBytes: number, lastContextTokens: number): { counts: TokenCounts; estimated: boolean } | undefined {
    const reported = this.#reportedCounts ?? ZERO_TOKEN_COUNTS;
    // A response that compacts or falls back may report all of its usage in `extraCalls`.
    const hasInput = countInputTokens(reported) > 0 || this.extraCalls.length > 0;
    const receivedTokens =
      estimateTokens(Math.max(this.#generatedCharacters, this.#itemCharacters)) + this.#thinkingTokens;
    if (this.error && !hasInput && receivedTokens === 0) return undefined;
    const hasOutputCount = this.#isFinal && (reported.output > 0 || receivedTokens === 0 || this.extraCalls.length > 0);
    if (hasInput && hasOutputCount) return { counts: reported, estimated: false };
    const output = hasOutputCount ? reported.output : Math.max(reported.output, receivedTokens);
    if (hasInput) return { counts: { ...reported, output }, estimated: true };
    const cacheRead = this.isComplete ? 0 : Math.min(lastContextTokens, estimateTokens(requestBytes));
    return {
      counts: { ...reported, cacheRead, input: estimateTokens(requestBytes) - cacheRead, output },
      estimated: true,
    };
  }
}
