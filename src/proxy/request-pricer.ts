import type { Clock } from '../system/clock.ts';
import { parseJsonObject } from '../text/json.ts';
import { InputBound } from './input-bound.ts';
import type { Charge, CostBounds } from './meter.ts';
import type { ModelRequest } from './model-request.ts';
import type { PriceCalculator } from './prices.ts';
import { API_PROTOCOLS } from './protocols/index.ts';
import {
  type ApiProtocol,
  countInputTokens,
  type PriceModifiers,
  type TokenCounts,
  ZERO_TOKEN_COUNTS,
} from './protocols/protocol.ts';
import type { Upstream } from './upstreams/upstream.ts';
import type { UsageAccumulator } from './usage-accumulator.ts';

/** The lowest output limit that the proxy sets. It holds a handoff or a review. */
const MIN_OUTPUT_TOKENS = 8192;
/** The output limit of the vendors' current models, which applies to a request that sets none. */
const MODEL_MAX_OUTPUT_TOKENS = 128_000;
/** An allowance for the results of one server-side web search, which are billed as input. */
const WEB_SEARCH_RESULT_TOKENS = 15_000;

export interface PricedRequest extends ModelRequest {
  price: PriceCalculator;
  acceptsOutputLimit: boolean;
  /** The upstream's surcharge on every token. */
  priceMultiplier?: number | undefined;
}

interface Quote extends CostBounds {
  /** Returns the request's body, with an output limit that `reservedUsd` covers. */
  buildBody(reservedUsd: number): Buffer;
}

/** Computes the worst-case cost of one agent's requests, and the actual cost of their responses. */
export class RequestPricer {
  readonly #upstream: Upstream;
  readonly #protocol: ApiProtocol;
  readonly #clock: Clock;
  readonly #inputBound = new InputBound();
  /** The last reported input token count, by model. */
  readonly #contextTokens = new Map<string, number>();
  /** The last reported tier. An account may default to one that costs more. */
  #serviceTier: string | undefined;

  constructor(upstream: Upstream, clock: Clock) {
    this.#upstream = upstream;
    this.#protocol = API_PROTOCOLS[upstream.protocol];
    this.#clock = clock;
  }

  quoteRequest(request: PricedRequest): Quote {
    const profile = this.#protocol.profileRequest(request.fields, request.body);
    const { maxOutputTokens = MODEL_MAX_OUTPUT_TOKENS, maxWebSearches: webSearches, inputKind, multiplier } = profile;
    const inputTokens =
      this.#inputBound.getMaxTokens(profile, request.body.length) + webSearches * WEB_SEARCH_RESULT_TOKENS;
    const modifiers = { multiplier, serviceTier: profile.serviceTier ?? this.#serviceTier };
    const computeWorstCase = (output: number): number => {
      const asCacheWrite = {
        ...ZERO_TOKEN_COUNTS,
        cacheWrite: inputTokens,
        [inputKind]: inputTokens,
        output,
        webSearches,
      };
      // A custom price list may charge less for a cache write than for plain input.
      const asInput = { ...ZERO_TOKEN_COUNTS, input: inputTokens, output, webSearches };
      return Math.max(...[asCacheWrite, asInput].map((counts) => this.#computePrice(request, counts, modifiers).usd));
    };
    const minOutputTokens = request.acceptsOutputLimit ? Math.min(MIN_OUTPUT_TOKENS, maxOutputTokens) : maxOutputTokens;
    const minUsd = computeWorstCase(minOutputTokens);
    const maxUsd = computeWorstCase(maxOutputTokens);
    const buildBody = (reservedUsd: number): Buffer => {
      if (reservedUsd >= maxUsd) return request.body;
      const extraTokens = ((reservedUsd - minUsd) / (maxUsd - minUsd)) * (maxOutputTokens - minOutputTokens);
      const fields = parseJsonObject(request.body.toString()) ?? {};
      return Buffer.from(
        JSON.stringify(this.#protocol.withOutputLimit({ ...fields }, minOutputTokens + Math.floor(extraTokens))),
      );
    };
    return { minUsd, maxUsd, buildBody };
  }

  /** Prices a request without output that repeats `request`, of which `tokenCount` input tokens are cached. */
  quoteCacheRenewal(
    request: PricedRequest,
    tokenCount: number,
  ): { expectedUsd: number; maxUsd: number; savingUsd: number } {
    const profile = this.#protocol.profileRequest(request.fields, request.body);
    const computeUsd = (counts: Partial<TokenCounts>, modifiers: PriceModifiers = profile): number =>
      this.#computePrice(request, { ...ZERO_TOKEN_COUNTS, ...counts }, modifiers).usd;
    const maxTokens = this.#inputBound.getMaxTokens(profile, request.body.length);
    const expectedUsd = computeUsd({ cacheRead: tokenCount });
    return {
      expectedUsd,
      maxUsd: Math.max(computeUsd({ cacheWrite: maxTokens }), computeUsd({ input: maxTokens })),
      // `profile` has the highest surcharge that may apply, which would overstate the saving.
      savingUsd: computeUsd({ cacheWrite: tokenCount }, {}) - expectedUsd,
    };
  }

  /** Returns `undefined` if the response was not billed. */
  computeCharge(request: PricedRequest, usage: UsageAccumulator): Charge | undefined {
    const total = usage.getTotal(request.body.length, this.#contextTokens.get(request.model) ?? 0);
    if (!total) return undefined;
    const model = usage.model ?? request.mapped?.id ?? request.model;
    const charge = { model, input: 0, output: 0, cacheRead: 0, cacheWrite: 0, usd: 0, estimated: total.estimated };
    const addCall = (pricedRequest: PricedRequest, counts: TokenCounts, reportedModel: string | undefined): void => {
      const { usd, estimated } = this.#computePrice(pricedRequest, counts, usage, reportedModel);
      for (const kind of ['input', 'output', 'cacheRead', 'cacheWrite'] as const) charge[kind] += counts[kind];
      charge.usd += usd;
      charge.estimated ||= estimated;
    };
    addCall(request, total.counts, usage.model);
    for (const call of usage.extraCalls)
      addCall(call.model ? { ...request, mapped: undefined } : request, call.counts, call.model ?? usage.model);
    return charge;
  }

  /** Records the usage of a complete response, which tightens the bounds of later requests. */
  recordUsage({ model, fields, body }: PricedRequest, usage: UsageAccumulator): void {
    const total = usage.getTotal(body.length, 0);
    if (!total || total.estimated) return;
    const inputTokens = countInputTokens(total.counts);
    this.#serviceTier = usage.serviceTier === 'flex' ? undefined : usage.serviceTier;
    this.#contextTokens.set(model, inputTokens);
    this.#inputBound.recordUsage(
      this.#protocol.profileRequest(fields, body),
      body.length,
      inputTokens + total.counts.output,
    );
  }

  #computePrice(
    { price, model, mapped, priceMultiplier = 1 }: PricedRequest,
    counts: TokenCounts,
    { serviceTier, multiplier = 1 }: PriceModifiers,
    reportedModel?: string,
  ): ReturnType<PriceCalculator> {
    const models = [reportedModel, mapped?.id, model].filter((name) => name !== undefined);
    return price({
      priceListId: this.#upstream.priceListId,
      models,
      mapped,
      counts,
      serviceTier,
      multiplier: multiplier * priceMultiplier,
      at: this.#clock.now(),
    });
  }
}
