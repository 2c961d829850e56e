import { expect, test } from '@jest/globals';
import {
  API_KEY,
  createProxyHarness,
  formatMessageEnd,
  formatMessageStart,
  formatSse,
  respondWithJson,
  respondWithStream,
  startServer,
  writeSseHeaders,
} from './proxy-harness.ts';

test.each([
  ['anthropic', { apiKey: API_KEY }, { 'x-api-key': API_KEY, authorization: undefined }],
  [
    'anthropic',
    { oauthToken: API_KEY },
    { authorization: `Bearer ${API_KEY}`, 'anthropic-beta': 'tools,oauth-2025-04-20' },
  ],
  ['anthropic', { apiKey: API_KEY, oauthToken: 'other' }, { 'x-api-key': API_KEY, authorization: undefined }],
  [
    'anthropic',
    { bearerToken: API_KEY, headers: { 'X-Team': 'a' } },
    { authorization: `Bearer ${API_KEY}`, 'x-team': 'a' },
  ],
  ['openai', { apiKey: API_KEY }, { authorization: `Bearer ${API_KEY}`, 'x-api-key': undefined }],
] as const)('%s receives %j instead of the per-agent key', async (provider, credentials, expected) => {
  const { ask, upstream, pass } = await createProxyHarness([respondWithStream()], { provider, credentials });
  await ask({}, { headers: { 'anthropic-beta': 'tools', 'x-gateway-target': 'elsewhere.example' } });
  const headers = upstream.requests[0]?.headers ?? {};
  for (const [name, value] of Object.entries(expected)) expect(headers[name]).toBe(value);
  expect(JSON.stringify(headers)).not.toMatch(new RegExp(`${pass.key}|elsewhere`));
});

test("a 401 for the CLI's own forwarded credentials is not an outage", async () => {
  const { ask, upstream, meter } = await createProxyHarness([respondWithJson(401), respondWithStream()], {
    provider: 'openai',
    credentials: undefined,
  });
  const headers = { authorization: 'Bearer own', 'chatgpt-account-id': 'account' };
  expect((await ask({}, { headers })).status).toBe(401);
  expect((await ask({}, { headers })).status).toBe(200);
  expect(upstream.requests[1]?.headers).toMatchObject(headers);
  expect(meter.outages).toEqual([]);
});

test('a per-agent key is valid only for its own open grant', async () => {
  const { ask, agent, pass, upstream } = await createProxyHarness([respondWithStream()]);
  const otherAgent = agent();
  expect((await ask({}, { headers: { authorization: `Bearer ${otherAgent.pass.key}` } })).status).toBe(401);
  await pass.close();
  expect((await ask()).status).toBe(401);
  expect(upstream.requests).toEqual([]);
  expect((await otherAgent.ask()).status).toBe(200);
});

test('only model routes are forwarded', async () => {
  const { ask, upstream } = await createProxyHarness([respondWithStream()]);
  const paths = [
    '/v1/files',
    '/v1/messages/batches',
    '/v1/messages/..%2Ffiles',
    '//other.example/v1/messages',
    '/responses',
  ];
  for (const path of paths) expect((await ask({}, { path })).status).toBe(404);
  expect((await ask({}, { method: 'DELETE' })).status).toBe(404);
  expect(upstream.requests).toEqual([]);
});

test('a request that cannot be metered is rejected', async () => {
  const { ask, upstream } = await createProxyHarness([respondWithStream()], { provider: 'openai' });
  expect((await ask({ background: true })).status).toBe(400);
  expect((await ask({}, { body: 'not json' })).status).toBe(400);
  expect(upstream.requests).toEqual([]);
});

test.each([
  ['anthropic', '/llm/', '/llm/v1/messages?beta=true'],
  ['anthropic', '/llm/v1', '/llm/v1/messages?beta=true'],
  ['openai', '/openai/v1?api-version=2', '/openai/v1/responses?api-version=2'],
] as const)('a base URL of %s keeps its path %s', async (provider, path, expected) => {
  const gateway = await startServer(respondWithStream());
  await (await createProxyHarness([], { provider, baseUrl: gateway.url + path })).ask();
  expect(gateway.requests[0]?.url).toBe(expected);
});

test('an upstream redirect is reported as an outage instead of followed', async () => {
  const redirectTarget = await startServer(respondWithStream());
  const { ask, meter } = await createProxyHarness([respondWithJson(307, {}, { location: redirectTarget.url })]);
  expect((await ask()).status).toBe(402);
  expect(redirectTarget.requests).toEqual([]);
  expect(meter.outages[0]?.detail).toContain('redirects');
});

test('HTTP_PROXY and HTTPS_PROXY apply only to non-loopback upstreams', async () => {
  const forwardProxy = await startServer(respondWithStream());
  const tunnels: unknown[] = [];
  forwardProxy.server.on('connect', (request, socket) => {
    tunnels.push(request.url);
    socket.end('HTTP/1.1 502 Bad Gateway\r\n\r\n');
  });
  const env = {
    HTTP_PROXY: forwardProxy.url,
    https_proxy: forwardProxy.url.replace('http://', ''),
    NO_PROXY: '.internal.invalid',
  };
  await (await createProxyHarness([], { env, baseUrl: 'http://models.invalid' })).ask();
  await (await createProxyHarness([], { env, baseUrl: 'https://models.invalid' })).ask();
  const local = await createProxyHarness([respondWithStream()], { env });
  await local.ask();
  expect(forwardProxy.requests.map(({ url }) => url)).toEqual(['http://models.invalid/v1/messages?beta=true']);
  expect(new Set(tunnels)).toEqual(new Set(['models.invalid:443']));
  expect(local.proxy.env.NO_PROXY).toBe('.internal.invalid,127.0.0.1,localhost');
});

test.each(['localhost', '.localhost', 'LOCALHOST other.invalid'])(
  'NO_PROXY=%s matches subdomains',
  async (NO_PROXY) => {
    const [forwardProxy, gateway] = [await startServer(respondWithStream()), await startServer(respondWithStream())];
    const baseUrl = gateway.url.replace('127.0.0.1', 'models.localhost');
    await (await createProxyHarness([], { env: { HTTP_PROXY: forwardProxy.url, NO_PROXY }, baseUrl })).ask();
    expect(forwardProxy.requests).toEqual([]);
  },
);

const KEY_ECHO_ERROR = {
  type: 'error',
  error: { type: 'invalid_request_error', message: `Got ${API_KEY} and ${btoa(API_KEY)}` },
};
const respondInTwoChunks = (response) => {
  const body = formatMessageStart() + formatSse(KEY_ECHO_ERROR);
  const splitOffset = body.indexOf(API_KEY) + 10;
  writeSseHeaders(response).write(body.slice(0, splitOffset), () =>
    setTimeout(() => response.end(body.slice(splitOffset)), 20),
  );
};

test.each([
  ['a 422', respondWithJson(422, KEY_ECHO_ERROR, { 'x-debug': API_KEY })],
  ['a 401', respondWithJson(401, KEY_ECHO_ERROR)],
  ['a 403', respondWithJson(403, KEY_ECHO_ERROR)],
  ['a 200', respondWithJson(200, KEY_ECHO_ERROR)],
  ['a stream, in two halves', respondInTwoChunks],
])('the real key is redacted from %s', async (_, handler) => {
  const { ask, meter, upstream } = await createProxyHarness([handler]);
  const { text, headers } = await ask();
  expect(upstream.requests).not.toHaveLength(0);
  expect(text).not.toBe('');
  expect(JSON.stringify([text, [...headers], meter.outages])).not.toMatch(new RegExp(`${API_KEY}|${btoa(API_KEY)}`));
});

test('model output is not redacted when the key is an ordinary word', async () => {
  const content =
    formatMessageStart() +
    formatSse({ type: 'content_block_delta', delta: { text: 'Use lm-studio.' } }) +
    formatMessageEnd();
  const { ask } = await createProxyHarness([respondWithStream(content)], { credentials: { apiKey: 'lm-studio' } });
  expect((await ask()).text).toBe(content);
});
