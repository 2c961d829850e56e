import type { Agent, AgentReply, AgentRequest } from '../../src/agents/agent.ts';
import type { Outage } from '../../src/run/journal/schemas.ts';
import type { ProcessClock } from './virtual-clock.ts';

/** One model turn: a tool call, or the final response. */
export type AgentTurn = { execute: () => unknown } | { text: string; output?: unknown };

/** Computes the next turn from `transcript`, the concatenation of all messages sent to the agent. */
export type AgentBehavior = (transcript: string) => AgentTurn;

export interface SimulatedProvider {
  getLatencyMs(): number;
  /** The worst-case cost of a request at the lowest output limit, and at its own. */
  priceUsd: number;
  maxPriceUsd?: number;
  /** Selects the cost of one response. Defaults to `priceUsd`. */
  selectPriceUsd?(): number;
  selectFault(request: AgentRequest): Outage | 'crash' | 'hang' | undefined;
  /** Records the actual cost of a request. */
  charge(usd: number): void;
}

/** An in-memory `Agent` that replaces the agent CLI and its proxy. */
export class MemoryAgent implements Agent {
  #transcript = '';
  #pendingMessages: { text: string; resolve(delivered: boolean): void }[] = [];
  #turnController = new AbortController();
  #pendingReply: Promise<unknown> = Promise.resolve();
  #stopped = false;
  #request: AgentRequest;
  #behavior: AgentBehavior;
  #clock: ProcessClock;
  #provider: SimulatedProvider;

  constructor(request: AgentRequest, behavior: AgentBehavior, clock: ProcessClock, provider: SimulatedProvider) {
    this.#request = request;
    this.#behavior = behavior;
    this.#clock = clock;
    this.#provider = provider;
  }

  ask(text: string) {
    this.#transcript += `\n${text}`;
    this.#turnController = new AbortController();
    const reply = this.#runTurns(this.#turnController.signal)
      .catch((error): AgentReply => {
        if (!this.#turnController.signal.aborted) throw error;
        return { end: this.#stopped ? 'failed' : 'interrupted', text: '' };
      })
      .finally(() => {
        for (const { resolve } of this.#pendingMessages.splice(0)) resolve(false);
        this.#turnController.abort();
      });
    this.#pendingReply = reply;
    return reply;
  }

  steer(text: string) {
    if (this.#turnController.signal.aborted) return Promise.resolve(false);
    return new Promise<boolean>((resolve) => this.#pendingMessages.push({ text, resolve }));
  }

  interrupt() {
    this.#turnController.abort();
  }

  async stop() {
    this.#stopped = true;
    this.#turnController.abort();
    await this.#pendingReply;
  }

  async #runTurns(signal: AbortSignal): Promise<AgentReply> {
    const { meter, onEvent, model } = this.#request;
    const provider = this.#provider;
    for (let turn = 1; !this.#stopped; turn++) {
      for (const { text, resolve } of this.#pendingMessages.splice(0)) {
        this.#transcript += `\n${text}`;
        resolve(true);
      }
      await this.#clock.sleep(5, signal);
      const fault = provider.selectFault(this.#request);
      if (fault === 'hang') await this.#clock.sleep(3_600_000, signal);
      if (fault === 'crash') this.#stopped = true;
      else if (typeof fault === 'object') meter.reportOutage(fault);
      const { priceUsd } = provider;
      const bounds = { minUsd: priceUsd, maxUsd: provider.maxPriceUsd ?? priceUsd };
      const reservation = fault ? undefined : await meter.admit({ ...bounds, isSubagent: false, signal });
      if (!reservation) {
        signal.throwIfAborted();
        break;
      }

      // The proxy lowers the output limit to fit the reservation.
      const usd = Math.min(provider.selectPriceUsd?.() ?? priceUsd, reservation.usd);
      provider.charge(usd);
      const tokens = { input: 1000, output: 100, cacheRead: 0, cacheWrite: 0 };
      await this.#clock
        .sleep(provider.getLatencyMs(), signal)
        .finally(() => reservation.settle({ ...tokens, model, usd, estimated: false }));
      onEvent({ kind: 'turn', contextTokens: 1000 * turn });
      const agentTurn = this.#behavior(this.#transcript);
      if ('text' in agentTurn) {
        if (this.#pendingMessages.length > 0) continue;
        return { end: 'finished', text: agentTurn.text, output: agentTurn.output };
      }
      onEvent({ kind: 'action', text: 'Edit' });
      await this.#clock.sleep(50, signal);
      await agentTurn.execute();
    }
    return { end: 'failed', text: 'API error' };
  }
}
