import { once } from 'node:events';
import { Readable } from 'node:stream';
import type { UpstreamResponse } from './http-client.ts';

/**
 * Returns `response` with a body that yields nothing until `release` resolves or `signal` aborts. The upstream body is
 * read meanwhile, so that its usage is known even if the agent is stopped.
 */
export function holdResponse(
  response: UpstreamResponse,
  release: Promise<void>,
  signal: AbortSignal,
): UpstreamResponse {
  async function* readBody(): AsyncGenerator<Buffer> {
    const chunks: Buffer[] = [];
    try {
      for await (const chunk of response.body) chunks.push(chunk);
    } finally {
      if (!signal.aborted) await Promise.race([release, once(signal, 'abort')]);
      yield Buffer.concat(chunks);
    }
  }
  return { ...response, body: Readable.from(readBody()) };
}
