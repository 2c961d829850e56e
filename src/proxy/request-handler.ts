import { text as readText } from 'node:stream/consumers';
import { UsageError } from '../errors.ts';
import type { Outage } from '../run/journal/schemas.ts';
import type { Clock } from '../system/clock.ts';
import { mapStrings, parseJsonObject } from '../text/json.ts';
import { CacheKeepAlive, type RenewableRequest } from './cache-keep-alive.ts';
import {
  checkPlanShare,
  classifyError,
  describeFailure,
  type FailedResponse,
  isThreadError,
  type ProviderError,
} from './classify-error.ts';
import type { Endpoint } from './endpoint.ts';
import { type ClientConnection, forwardResponse, rejectRequest, sendBufferedResponse } from './forward-response.ts';
import { holdResponse } from './hold-response.ts';
import type { UpstreamResponse } from './http-client.ts';
import type { Charge, Meter, Reservation } from './meter.ts';
import { API_PROTOCOLS } from './protocols/index.ts';
import type { ApiProtocol, ResponsePayload } from './protocols/protocol.ts';
import { RequestPricer } from './request-pricer.ts';
import { RetryPolicy } from './retry-policy.ts';
import type { SharedPrefixes } from './shared-prefix.ts';
import type { Upstream } from './upstreams/upstream.ts';
import { UsageAccumulator } from './usage-accumulator.ts';

/** Cooldown for a subscription that exceeds `planShare` and reports no reset time. */
const DEFAULT_COOLDOWN_MS = 15 * 60_000;

/** Proxy state shared by the request handlers of all agents. */
export interface SharedProxyState {
  clock: Clock;
  planShare: number;
  /** Cooldowns of subscriptions whose usage exceeds `planShare`, by endpoint key. */
  cooldowns: Map<string, { outage: Outage; until: number }>;
  /** Set when a renewal of the prompt cache has failed. */
  isKeepAliveDisabled: boolean;
  sharedPrefixes: SharedPrefixes;
}

/** A billable model request. */
export interface BillableRequest extends ClientConnection, RenewableRequest {
  isSubagent: boolean;
  /** Set if the request must be rejected because its model cannot be metered. */
  modelError: string | undefined;
  /** Whether the upstream accepts requests that the proxy makes itself. A subscription and a route that names the model do not. */
  acceptsProxyRequests: boolean;
}

/** Admits, forwards, retries and charges the model requests of one agent. */
export class RequestHandler {
  readonly #sharedState: SharedProxyState;
  readonly #upstream: Upstream;
  readonly #pricer: RequestPricer;
  readonly #endpoint: Endpoint;
  readonly #meter: Meter;
  readonly #protocol: ApiProtocol;
  readonly #retryPolicy: RetryPolicy;
  readonly #keepAlive: CacheKeepAlive;
  /** The first model requested. Other models serve a subagent or a tool, so their unavailability is not an outage. */
  #mainModel: string | undefined;
  #hasMainModelResponded = false;
  /** Set if the last request to the main model was rejected as malformed. */
  #rejection: FailedResponse | undefined;
  #credentialRefreshCount = 0;
  #outage: Outage | undefined;

  constructor(sharedState: SharedProxyState, upstream: Upstream, endpoint: Endpoint, meter: Meter) {
    this.#sharedState = sharedState;
    this.#endpoint = endpoint;
    this.#meter = meter;
    this.#protocol = API_PROTOCOLS[upstream.protocol];
    this.#upstream = upstream;
    this.#pricer = new RequestPricer(upstream, sharedState.clock);
    this.#retryPolicy = new RetryPolicy(sharedState.clock);
    this.#keepAlive = new CacheKeepAlive({ sharedState, protocol: this.#protocol, pricer: this.#pricer, meter });
  }

  /** Resolves after the meter has received the charge of any cache renewal. */
  close(): Promise<void> {
    this.#sharedState.sharedPrefixes.releaseKeys(this);
    return this.#keepAlive.close();
  }

  async handleRequest(request: BillableRequest): Promise<void> {
    this.#mainModel ??= request.model;
    if (this.#isMainConversation(request)) this.#keepAlive.stop();
    let rejectionMessage: string | undefined;
    while (rejectionMessage === undefined && !request.response.headersSent) {
      if (!this.#outage)
        await this.#retryPolicy.waitForRetry(request.signal, (reason) => this.#meter.reportActivity(reason));
      if (request.signal.aborted) return;
      rejectionMessage = this.#getRejectionMessage(request) ?? (await this.#trySend(request));
    }
    if (rejectionMessage !== undefined)
      rejectRequest(request.response, this.#protocol.rejectionStatus, rejectionMessage);
  }

  #isMainConversation({ model, isSubagent }: BillableRequest): boolean {
    return model === this.#mainModel && !isSubagent;
  }

  #send(request: BillableRequest, body: Buffer): Promise<UpstreamResponse> {
    // A route that rejects an output limit also rejects cache breakpoints.
    if (!this.#isMainConversation(request) || !request.acceptsOutputLimit) return request.send(body);
    return this.#sharedState.sharedPrefixes.wrapSend(request.send, this.#protocol, this, request.model)(body);
  }

  get #endpointKey(): string {
    return `${this.#upstream.title} ${this.#endpoint.baseUrl}`;
  }

  #reportOutage({ isTransient: _isTransient, ...outage }: Outage & Partial<ProviderError>): void {
    if (this.#outage) return;
    this.#outage = outage;
    this.#meter.reportOutage(outage);
  }

  #getRejectionMessage({ model, modelError }: BillableRequest): string | undefined {
    if (modelError) {
      if (model === this.#mainModel) this.#reportOutage({ kind: 'model', detail: modelError });
      return modelError;
    }
    const cooldown = this.#sharedState.cooldowns.get(this.#endpointKey);
    if (cooldown && cooldown.until > this.#sharedState.clock.now()) this.#reportOutage(cooldown.outage);
    if (this.#outage || !this.#rejection || model === this.#mainModel) return this.#outage?.detail;
    // Claude Code is falling back to an older model that the user did not select.
    const detail = describeFailure(this.#upstream.title, 'model', this.#rejection);
    if (!this.#hasMainModelResponded) this.#reportOutage({ kind: 'model', detail });
    return detail;
  }

  /**
   * Sends the request once. Returns a rejection message, or `undefined`; the caller retries if no response was sent.
   */
  async #trySend(request: BillableRequest): Promise<string | undefined> {
    const { isSubagent, signal } = request;
    const { minUsd, maxUsd, buildBody } = this.#pricer.quoteRequest(request);
    const reservation = await this.#meter.admit({ minUsd, maxUsd, isSubagent, signal });
    if (!reservation) return 'the budget or the turn limit allows no further request.';
    if (signal.aborted) {
      reservation.settle();
      return undefined;
    }
    const sentAt = this.#sharedState.clock.now();
    let upstreamResponse: UpstreamResponse;
    try {
      upstreamResponse = await this.#send(request, buildBody(reservation.usd));
    } catch (error) {
      // The provider still processes and bills a request that the agent has aborted.
      reservation.settle(
        request.signal.aborted ? this.#pricer.computeCharge(request, new UsageAccumulator(this.#protocol)) : undefined,
      );
      if (!request.signal.aborted) this.#recordFailure(this.#toConnectionError(request, error), false);
      return undefined;
    }
    const now = this.#sharedState.clock.now();
    const outage = checkPlanShare(this.#upstream.title, upstreamResponse.headers, this.#sharedState.planShare, now);
    if (outage)
      this.#sharedState.cooldowns.set(this.#endpointKey, { outage, until: outage.until ?? now + DEFAULT_COOLDOWN_MS });
    if (upstreamResponse.status >= 300) return this.#handleErrorResponse(request, upstreamResponse, reservation);
    await this.#forwardResponse(request, upstreamResponse, reservation, sentAt);
    return undefined;
  }

  #toConnectionError({ redact }: BillableRequest, error: unknown): ProviderError {
    // The endpoint's `tokenSource` was denied a token.
    if (error instanceof UsageError) return { kind: 'auth', detail: error.message, isTransient: false };
    const { code, message } = error as NodeJS.ErrnoException;
    const { title, addressFix } = this.#upstream;
    const fixes = addressFix && /^(?:ENOTFOUND|ECONNREFUSED)$/.test(String(code)) ? { outage: addressFix } : undefined;
    const detail = describeFailure(title, 'outage', { error: mapStrings({ code, message }, redact), fixes });
    return { kind: 'outage', detail, isTransient: true };
  }

  #recordFailure(providerError: ProviderError, isStreamInterrupted: boolean): void {
    if (!this.#retryPolicy.shouldRetry(providerError, isStreamInterrupted)) this.#reportOutage(providerError);
  }

  async #forwardResponse(
    request: BillableRequest,
    upstreamResponse: UpstreamResponse,
    reservation: Reservation,
    sentAt: number,
  ): Promise<void> {
    const usageAccumulator = new UsageAccumulator(this.#protocol);
    let shouldForward: boolean | undefined;
    const onEnd = (cause: unknown = new Error('The response stream ended early.')): boolean => {
      if (shouldForward !== undefined) return shouldForward;
      const charge = this.#pricer.computeCharge(request, usageAccumulator);
      const usesPaidCredits = this.#protocol.usesPaidCredits(upstreamResponse.headers);
      shouldForward = false;
      reservation.settle(charge && usesPaidCredits ? { ...charge, creditUsd: charge.usd } : charge);
      shouldForward = this.#recordOutcome(request, usageAccumulator, cause);
      const isRenewable = usageAccumulator.isAwaitingTool && request.acceptsProxyRequests;
      if (charge && isRenewable && this.#isMainConversation(request)) this.#keepAlive.start(request, sentAt, charge);
      return shouldForward;
    };
    const { release } = reservation;
    const response = release ? holdResponse(upstreamResponse, release, request.signal) : upstreamResponse;
    await forwardResponse(request, response, {
      usageAccumulator,
      onEnd,
      onBytes: () => this.#meter.reportActivity(),
    }).catch(onEnd);
    // Flush buffered output before closing, so that the CLI sees the stream end where the provider ended it.
    if (request.response.headersSent && !request.response.writableEnded) request.response.socket?.destroySoon();
  }

  /** Records how a response with status 200 ended. Returns whether to forward the remainder to the CLI. */
  #recordOutcome(request: BillableRequest, usageAccumulator: UsageAccumulator, cause: unknown): boolean {
    const { isComplete, hasOutput } = usageAccumulator;
    const error = mapStrings(usageAccumulator.error, request.redact);
    const providerError = error && classifyError(this.#upstream.title, { error }, this.#sharedState.clock.now());
    if (providerError?.kind === 'refusal' && request.model !== this.#mainModel) return true;
    if (providerError) {
      this.#recordFailure(providerError, request.response.headersSent);
      return request.response.headersSent && !(providerError.isTransient && this.#protocol.retriesOnlyDisconnects);
    }
    if (!isComplete) {
      if (!request.signal.aborted) this.#recordFailure(this.#toConnectionError(request, cause), true);
      return hasOutput;
    }
    this.#retryPolicy.reset();
    this.#credentialRefreshCount = 0;
    this.#pricer.recordUsage(request, usageAccumulator);
    if (request.model !== this.#mainModel || error) return true;
    this.#rejection = undefined;
    this.#hasMainModelResponded = true;
    return true;
  }

  async #handleErrorResponse(
    request: BillableRequest,
    upstreamResponse: UpstreamResponse,
    reservation: Reservation,
  ): Promise<string | undefined> {
    const text = request.redact(await readText(upstreamResponse.body).catch(() => ''));
    const body = parseJsonObject<ResponsePayload>(text);
    const failure = {
      status: upstreamResponse.status,
      headers: upstreamResponse.headers,
      error: body?.error ?? { message: body?.detail },
      fixes: this.#upstream.fixes,
    };
    const providerError = classifyError(this.#upstream.title, failure, this.#sharedState.clock.now());
    if (isThreadError(failure.error)) {
      reservation.settle();
      sendBufferedResponse(request, upstreamResponse, text);
      return undefined;
    }
    const isMainModel = request.model === this.#mainModel;
    const shouldProbe = !providerError && isMainModel && !this.#rejection && upstreamResponse.status === 400;
    const probe = shouldProbe ? await this.#probeModelAccess(request) : undefined;
    reservation.settle(probe?.charge);
    // ChatGPT's rejections, such as for a model that the plan lacks, have a `detail` field and no `error` field.
    const isFirstRequestRejected =
      !providerError && isMainModel && !this.#hasMainModelResponded && typeof body?.detail === 'string';
    if (probe?.status === 400 || isFirstRequestRejected) {
      this.#reportOutage({
        kind: 'model',
        detail: describeFailure(this.#upstream.title, 'model', failure),
        isRestricted: true,
      });
    } else if (!providerError || (upstreamResponse.status === 401 && this.#tryCredentialRefresh())) {
      if (isMainModel && !providerError) this.#rejection = failure;
      sendBufferedResponse(request, upstreamResponse, text);
    } else if (
      !isMainModel &&
      (providerError.kind === 'model' || providerError.kind === 'refusal' || upstreamResponse.status === 403)
    ) {
      return providerError.detail;
    } else {
      this.#recordFailure(providerError, false);
    }
    return undefined;
  }

  /** A CLI that holds its own credential refreshes it when it receives a 401. */
  #tryCredentialRefresh(): boolean {
    return !this.#endpoint.credentials && this.#credentialRefreshCount++ < 2;
  }

  /**
   * Anthropic returns the same 400 for an unavailable model as for a malformed request. Sends a minimal valid request
   * to distinguish the two.
   */
  async #probeModelAccess(
    request: BillableRequest,
  ): Promise<{ status: number; charge: Charge | undefined } | undefined> {
    const minimalRequest = this.#protocol.buildProbe?.(request.mapped?.id ?? request.model);
    if (!minimalRequest || !request.acceptsProxyRequests) return undefined;
    const body = Buffer.from(JSON.stringify(minimalRequest));
    try {
      const upstreamResponse = await request.send(body);
      const usageAccumulator = new UsageAccumulator(this.#protocol);
      usageAccumulator.add(parseJsonObject<ResponsePayload>(await readText(upstreamResponse.body)) ?? {});
      return {
        status: upstreamResponse.status,
        charge:
          upstreamResponse.status < 300
            ? this.#pricer.computeCharge({ ...request, body }, usageAccumulator)
            : undefined,
      };
    } catch {
      return undefined;
    }
  }
}
