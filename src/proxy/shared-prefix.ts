// Lets an agent read the prompt prefix that an earlier agent cached, where its CLI would prevent that.
import { randomUUID } from 'node:crypto';
import { parseJsonObject } from '../text/json.ts';
import type { UpstreamResponse } from './http-client.ts';
import type { ApiProtocol } from './protocols/protocol.ts';

type Send = (body: Buffer) => Promise<UpstreamResponse>;

/** The statuses with which an endpoint rejects an unknown field. */
const INVALID_REQUEST_STATUSES = [400, 422];

/** Assigns prompt cache keys to the agents of one job. */
export class SharedPrefixes {
  readonly #jobId = randomUUID();
  /** For each model, the agent that holds the key with each index. */
  readonly #holdersByModel = new Map<string, Array<object | undefined>>();
  readonly #unsupportedModels = new Set<string>();

  /** Wraps `send` so that it shares the request's prefix. A rejected request is sent again as the CLI wrote it. */
  wrapSend(send: Send, { withSharedPrefix }: ApiProtocol, agent: object, model: string): Send {
    if (!withSharedPrefix || this.#unsupportedModels.has(model)) return send;
    return async (body) => {
      const fields = withSharedPrefix({ ...parseJsonObject(body.toString()) }, this.#acquireKey(agent, model));
      if (!fields) return send(body);
      const response = await send(Buffer.from(JSON.stringify(fields)));
      if (!INVALID_REQUEST_STATUSES.includes(response.status)) return response;
      response.body.resume();
      const originalResponse = await send(body);
      if (originalResponse.status < 300) this.#unsupportedModels.add(model);
      return originalResponse;
    };
  }

  releaseKeys(agent: object): void {
    for (const holders of this.#holdersByModel.values()) {
      if (holders.includes(agent)) holders[holders.indexOf(agent)] = undefined;
    }
  }

  /**
   * A key has one agent at a time. OpenAI routes by key, and sends requests beyond about 15 a minute to other
   * machines, where one miss of a whole conversation costs more than sharing saves.
   */
  #acquireKey(agent: object, model: string): string {
    const holders = this.#holdersByModel.get(model) ?? [];
    this.#holdersByModel.set(model, holders);
    const index = holders.includes(agent) ? holders.indexOf(agent) : [...holders, undefined].indexOf(undefined);
    holders[index] = agent;
    return `${this.#jobId}-${index}`;
  }
}
