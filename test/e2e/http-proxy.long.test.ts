import { once } from 'node:events';
import { createServer, request as sendRequest } from 'node:http';
import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLeg } from '../harness/model/index.ts';

/** Creates an HTTP proxy that sends every tunnel and request to the loopback `port`. */
function createForwardProxy(port: number) {
  return createServer((request, response) => {
    const { pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const forwarded = sendRequest({ host: '127.0.0.1', port, path: pathname + search, method, headers }, (reply) =>
      reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
    );
    pipeline(request, forwarded, () => {});
  }).on('connect', (_, socket) => {
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
  });
}

const env = {};

e2eTest(
  "reaches the API, the cache and the artifact service through the runner's HTTP proxy",
  { env, with: { gate: 'off' } },
  async (harness) => {
    await using proxy = createForwardProxy(Number(new URL(harness.github.apiUrl).port));
    await once(proxy.listen(0, '127.0.0.1'), 'listening');
    Object.assign(env, {
      HTTP_PROXY: `http://127.0.0.1:${proxy.address().port}`,
      NO_PROXY: '127.0.0.1,localhost,github.localhost',
    });
    // This name never resolves, so only the proxy can reach it.
    harness.github.apiUrl = 'http://api.github.invalid';
    harness.model.script = scriptLeg(callShell('echo a > a.txt'), reportComplete());
    harness.requestTask('/marathon Write the file');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.server.cache.entries).toContainEqual(expect.objectContaining({ finalized: true }));
    expect(harness.server.artifacts.entries).toMatchObject([{ finalized: true }]);
  },
);
