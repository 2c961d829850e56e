import { randomUUID } from 'node:crypto';
import type { AgentReply } from './agent.ts';

export const OVERSIZED_REPLY: AgentReply = { end: 'failed', text: "The agent's reply was too long to read." };

/** Implements the `Agent` contract for a driver: one `ask` at a time, and every steering message is resolved. */
export class RequestTracker {
  #pendingRequest: { resolve(reply: AgentReply): void; interrupted: boolean } | undefined;
  #finalReply: AgentReply | undefined;
  readonly #undelivered = new Map<string, (delivered: boolean) => void>();

  get isRunning(): boolean {
    return this.#finalReply === undefined;
  }

  get isInterrupted(): boolean {
    return this.#pendingRequest?.interrupted ?? false;
  }

  /** Whether a steering message has not yet reached the model. */
  get hasUndeliveredMessages(): boolean {
    return this.#undelivered.size > 0;
  }

  startRequest(send: () => void): Promise<AgentReply> {
    if (this.#finalReply) return Promise.resolve(this.#finalReply);
    return new Promise((resolve) => {
      this.#pendingRequest = { resolve, interrupted: false };
      send();
    });
  }

  /** Tracks a steering message. `send` receives the id with which the CLI acknowledges it. */
  trackDelivery(send: (id: string) => void): Promise<boolean> {
    if (!this.#pendingRequest || this.#pendingRequest.interrupted) return Promise.resolve(false);
    return new Promise((resolve) => {
      const id = randomUUID();
      this.#undelivered.set(id, resolve);
      send(id);
    });
  }

  resolveDelivery(id: string, delivered: boolean): void {
    this.#undelivered.get(id)?.(delivered);
    this.#undelivered.delete(id);
  }

  /** Returns false if no `ask` is pending or it is already interrupted. */
  interrupt(): boolean {
    if (!this.#pendingRequest || this.#pendingRequest.interrupted) return false;
    this.#pendingRequest.interrupted = true;
    return true;
  }

  finishRequest(reply: AgentReply): void {
    for (const id of this.#undelivered.keys()) this.resolveDelivery(id, false);
    this.#pendingRequest?.resolve(this.isInterrupted ? { ...reply, end: 'interrupted' } : reply);
    this.#pendingRequest = undefined;
  }

  /** Marks the process as unusable: the pending `ask` and all later ones fail with `text`. */
  close(text: string): void {
    this.#finalReply ??= { end: 'failed', text };
    this.finishRequest(this.#finalReply);
  }
}
