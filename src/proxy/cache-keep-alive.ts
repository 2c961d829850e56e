// Renews a conversation's prompt cache entry while its agent waits for a slow tool call.
import { text as readText } from 'node:stream/consumers';
import type { Clock } from '../system/clock.ts';
import { parseJsonObject } from '../text/json.ts';
import type { UpstreamResponse } from './http-client.ts';
import type { Charge, Meter } from './meter.ts';
import type { ApiProtocol, ResponsePayload } from './protocols/protocol.ts';
import type { PricedRequest, RequestPricer } from './request-pricer.ts';
import { UsageAccumulator } from './usage-accumulator.ts';

/** How long before its expiry an entry is renewed. Also the timeout of a renewal. */
const RENEWAL_MARGIN_MS = 30_000;

export interface RenewableRequest extends PricedRequest {
  send(body: Buffer, signal?: AbortSignal): Promise<UpstreamResponse>;
}

interface KeepAliveOptions {
  /** Shared by all agents of a job. */
  sharedState: { clock: Clock; isKeepAliveDisabled: boolean };
  protocol: ApiProtocol;
  pricer: RequestPricer;
  meter: Meter;
}

interface CacheEntry {
  request: RenewableRequest;
  tokenCount: number;
  /** When the request that last wrote or read the entry was sent. */
  refreshedAt: number;
  /** The cost of the entry's renewals so far. */
  spentUsd: number;
}

/** Keeps the cache entry of one agent's main conversation alive. */
export class CacheKeepAlive {
  readonly #options: KeepAliveOptions;
  readonly #closeController = new AbortController();
  #entry: CacheEntry | undefined;
  #cancelTimer = (): void => {};
  #pendingRenewal: Promise<void> | undefined;

  constructor(options: KeepAliveOptions) {
    this.#options = options;
  }

  /** Renews the entry that `request` wrote until `stop` is called, or until renewing no longer saves money. */
  start(request: RenewableRequest, sentAt: number, { input, cacheRead, cacheWrite }: Charge): void {
    const tokenCount = cacheRead + cacheWrite;
    if (tokenCount <= input || !this.#options.protocol.cacheRenewal?.isRenewable(request.fields, request.body)) return;
    this.stop();
    this.#entry = { request, tokenCount, refreshedAt: sentAt, spentUsd: 0 };
    this.#scheduleRenewal(this.#entry);
  }

  stop(): void {
    this.#entry = undefined;
    this.#cancelTimer();
  }

  /** Aborts a pending renewal. Resolves after the meter has received its charge. */
  async close(): Promise<void> {
    this.stop();
    this.#closeController.abort();
    await this.#pendingRenewal;
  }

  #getRemainingMs({ refreshedAt }: CacheEntry): number {
    const { protocol, sharedState } = this.#options;
    return refreshedAt + (protocol.cacheRenewal?.ttlMs ?? 0) - sharedState.clock.now();
  }

  #scheduleRenewal(entry: CacheEntry): void {
    if (entry !== this.#entry || this.#closeController.signal.aborted) return;
    const delayMs = Math.max(0, this.#getRemainingMs(entry) - RENEWAL_MARGIN_MS);
    this.#cancelTimer = this.#options.sharedState.clock.after(delayMs, () => {
      this.#pendingRenewal = this.#renewEntry(entry).catch(() => this.#disable('it got no response'));
    });
  }

  async #renewEntry(entry: CacheEntry): Promise<void> {
    const { sharedState, protocol, pricer, meter } = this.#options;
    // A timer fires late after the machine has slept.
    if (sharedState.isKeepAliveDisabled || this.#getRemainingMs(entry) <= 0) return;
    const { expectedUsd, maxUsd, savingUsd } = pricer.quoteCacheRenewal(entry.request, entry.tokenCount);
    if (entry.spentUsd + expectedUsd >= savingUsd) return;
    const fields = protocol.cacheRenewal?.buildRequest({ ...parseJsonObject(entry.request.body.toString()) });
    const body = Buffer.from(JSON.stringify(fields));
    const { signal } = this.#closeController;
    const reservation = await meter.admit({ minUsd: maxUsd, maxUsd, isSubagent: false, isKeepAlive: true, signal });
    if (!reservation) return;
    if (entry !== this.#entry) return reservation.settle();

    const sentAt = sharedState.clock.now();
    const usage = new UsageAccumulator(protocol);
    let status: number | undefined;
    let charge: Charge | undefined;
    try {
      status = await this.#sendRenewal(entry.request, body, usage);
    } finally {
      // The provider may bill a request whose response never arrived.
      if ((status ?? 200) < 300) charge = pricer.computeCharge(entry.request, usage);
      reservation.settle(charge);
    }
    if (!charge) return this.#disable(`the provider rejected it with status ${status}`);
    if (charge.output > 0 || charge.cacheRead < entry.tokenCount / 2) return this.#disable('it was not a cache read');
    entry.spentUsd += charge.usd;
    entry.refreshedAt = sentAt;
    this.#scheduleRenewal(entry);
  }

  /** Adds the response to `usage`, and returns its HTTP status. */
  async #sendRenewal(request: RenewableRequest, body: Buffer, usage: UsageAccumulator): Promise<number> {
    const timeoutController = new AbortController();
    const cancelTimeout = this.#options.sharedState.clock.after(RENEWAL_MARGIN_MS, () => timeoutController.abort());
    try {
      const response = await request.send(
        body,
        AbortSignal.any([this.#closeController.signal, timeoutController.signal]),
      );
      usage.add(parseJsonObject<ResponsePayload>(await readText(response.body)) ?? {});
      return response.status;
    } finally {
      cancelTimeout();
    }
  }

  #disable(reason: string): void {
    const { sharedState, meter } = this.#options;
    if (sharedState.isKeepAliveDisabled || this.#closeController.signal.aborted) return;
    sharedState.isKeepAliveDisabled = true;
    meter.reportActivity(`The prompt cache is no longer renewed in this job: a renewal was sent, and ${reason}.`);
  }
}
