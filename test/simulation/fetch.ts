import type { Fetch } from '../../src/github/api/middleware.ts';
import { memoizeByText } from '../../src/text/memoize.ts';
import type { FakeGitHub } from '../harness/github/github.ts';
import type { ProcessClock } from './virtual-clock.ts';

const LATENCY_MS = 40;

const parseUrl = memoizeByText((url) => new URL(url), 10_000);

/** Like `FakeApi.fetch` with latency. The response has only the members that the client reads: a `Response` is slow. */
export function createMemoryFetch({ api }: FakeGitHub, clock: ProcessClock): Fetch {
  return async (url, { method, headers, body = '' }) => {
    await clock.sleep(LATENCY_MS);
    const reply = api.handleRequest(method, parseUrl(url), { get: (name) => headers[name] }, body);
    if (!reply) throw new TypeError('fetch failed');
    if (reply.headers.location) return api.fetch(reply.headers.location);
    const response = {
      status: reply.status,
      headers: Object.entries(reply.headers),
      text: async () => reply.body ?? '',
    };
    return response as unknown as Response;
  };
}
