import { brotliCompressSync, gzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import {
  createProxyHarness,
  formatMessageEnd,
  formatMessageStart,
  formatSse,
  OPUS,
  OUTPUT_START,
  respondWithJson,
  respondWithStream,
  writeSseHeaders,
} from './proxy-harness.ts';

const MILLION_TOKEN_USAGE = {
  input_tokens: 1e6,
  cache_read_input_tokens: 1e6,
  cache_creation_input_tokens: 2e6,
  cache_creation: { ephemeral_5m_input_tokens: 1e6, ephemeral_1h_input_tokens: 1e6 },
};
const streamBody =
  formatMessageStart(MILLION_TOKEN_USAGE) + formatMessageEnd({ output_tokens: 1e6, cache_creation_input_tokens: 2e6 });
const respondWithCompleted = (response: object) =>
  respondWithStream(formatSse({ type: 'response.completed', response }));

test.each([
  ['a stream', respondWithStream(streamBody)],
  ['a stream with CRLF', respondWithStream(streamBody.replaceAll('\n', '\r\n'))],
  ['JSON', respondWithJson(200, { model: OPUS, usage: { ...MILLION_TOKEN_USAGE, output_tokens: 1e6 } })],
  [
    'gzip',
    (serverResponse) => writeSseHeaders(serverResponse, { 'content-encoding': 'gzip' }).end(gzipSync(streamBody)),
  ],
  [
    'brotli',
    (serverResponse) =>
      writeSseHeaders(serverResponse, { 'content-encoding': 'br' }).end(brotliCompressSync(streamBody)),
  ],
])('a million tokens of each kind cost $37.20 in %s', async (_, handler) => {
  const { ask, meter } = await createProxyHarness([handler]);
  expect((await ask()).text).toContain('"output_tokens":1000000');
  const counts = { input: 1e6, output: 1e6, cacheRead: 1e6, cacheWrite: 2e6 };
  expect(meter.charges).toEqual([{ model: OPUS, ...counts, usd: expect.closeTo(37.2), estimated: false }]);
});

test("chunk boundaries do not affect a stream's content or cost", async () => {
  const body = Buffer.from(
    formatMessageStart() + formatSse({ type: 'content_block_delta', delta: { text: '进度 ✓' } }) + formatMessageEnd(),
  );
  let splitOffsets: number[] = [];
  const { ask, meter } = await createProxyHarness([
    async (serverResponse) => {
      writeSseHeaders(serverResponse);
      for (const [index, startOffset] of [0, ...splitOffsets].entries()) {
        await new Promise((resolve) =>
          serverResponse.write(body.subarray(startOffset, splitOffsets[index]), () => setTimeout(resolve, 1)),
        );
      }
      serverResponse.end();
    },
  ]);
  const property = fc.property(fc.uniqueArray(fc.integer({ min: 1, max: body.length - 1 })), async (offsets) => {
    splitOffsets = offsets.toSorted((a, b) => a - b);
    expect((await ask()).text).toBe(body.toString());
    expect(meter.charges.splice(0)).toMatchObject([{ usd: expect.closeTo(0.006, 6), estimated: false }]);
  });
  await fc.assert(property, { seed: 2, numRuns: 25 });
});

test('a stream is forwarded incrementally with its charge recorded before the last event', async () => {
  let finish = () => {};
  const { send, meter } = await createProxyHarness([
    (serverResponse) => {
      writeSseHeaders(serverResponse).write(formatMessageStart() + OUTPUT_START);
      finish = () => serverResponse.write(formatMessageEnd());
    },
  ]);
  const reader = (await send()).body?.getReader();
  expect(Buffer.from((await reader?.read())?.value).toString()).toBe(formatMessageStart() + OUTPUT_START);
  finish();
  await reader?.read();
  expect(meter.charges).toHaveLength(1);
});

test('a truncated response is charged as an estimate of its input and partial output', async () => {
  const partialBody =
    formatMessageStart() + formatSse({ type: 'content_block_delta', delta: { text: 'x'.repeat(4000) } });
  const { ask, meter } = await createProxyHarness([
    (serverResponse) => writeSseHeaders(serverResponse).write(partialBody, () => serverResponse.socket?.end()),
  ]);
  expect((await ask()).text).toBe('broken');
  expect(meter.charges).toMatchObject([{ input: 1000, output: 1000, usd: expect.closeTo(0.024, 6), estimated: true }]);
});

test('a response aborted by closing the grant is estimated with the previous context as cached', async () => {
  const usage = { input_tokens: 8000, output_tokens: 10 };
  const { ask, send, pass, meter } = await createProxyHarness(
    [
      respondWithCompleted({ usage }),
      (serverResponse) =>
        writeSseHeaders(serverResponse).write(
          formatSse({ type: 'response.created', response: { usage: null } }, { type: 'response.output_item.added' }),
        ),
    ],
    { provider: 'openai' },
  );
  await ask();
  await (await send({ input: 'x'.repeat(39_966) })).body?.getReader().read();
  await pass.close();
  expect(meter.charges[1]).toMatchObject({ input: 2000, cacheRead: 8000, estimated: true });
  expect(meter).toMatchObject({ pendingCount: 0, outages: [] });
});

test.each([
  [
    'cached and reasoning tokens once',
    {
      input_tokens: 1e5,
      input_tokens_details: { cached_tokens: 6e4 },
      output_tokens: 1e4,
      output_tokens_details: { reasoning_tokens: 5e3 },
    },
    {},
    0.96,
  ],
  ['a long context', { input_tokens: 3e5, output_tokens: 1e4 }, {}, 6.75],
  ['the priority tier', { input_tokens: 1e5 }, { service_tier: 'priority' }, 2],
  [
    'web searches',
    { input_tokens: 1e5, output_tokens: 1e3 },
    { output: [{ type: 'web_search_call' }, { type: 'message' }] },
    1.06,
  ],
])('the Responses API prices %s', async (_, usage, extraFields, usd) => {
  const { ask, meter } = await createProxyHarness(
    [respondWithCompleted({ model: 'gpt-6-astra', usage, ...extraFields })],
    { provider: 'openai' },
  );
  await ask();
  expect(meter.charges).toMatchObject([{ usd: expect.closeTo(usd, 6), estimated: false }]);
});

test('the Messages API prices server tool use from the final usage event', async () => {
  const usage = { input_tokens: 1e6, output_tokens: 1, server_tool_use: { web_search_requests: 3 } };
  const { ask, meter } = await createProxyHarness([respondWithStream(formatMessageStart() + formatMessageEnd(usage))]);
  await ask();
  expect(meter.charges[0]?.usd).toBeCloseTo(4.03);
});

test.each([
  ['anthropic', 'claude-opus-5-5-20270101', 0.4, false],
  ['anthropic', 'anthropic/claude-opus-4-1', 1.5, false],
  ['anthropic', 'claude-opus-9', 0.4, true],
  ['anthropic', 'claude-sonnet-5-6', 0.2, false],
  ['anthropic', 'acme-large', 1.5, true],
  ['openai', 'gpt-6.3-astra', 0.8, false],
  ['openai', 'gpt-7-sol', 0.2, true],
  ['openai', 'gpt-6-astra-pro', 3, true],
  ['openai', 'acme-large', 15, true],
] as const)('100,000 input tokens of %s model %s cost $%d', async (provider, model, usd, estimated) => {
  const { ask, meter } = await createProxyHarness([respondWithJson(200, { model, usage: { input_tokens: 1e5 } })], {
    provider,
  });
  await ask({ model });
  expect(meter.charges).toMatchObject([{ model, usd: expect.closeTo(usd, 6), estimated }]);
});

test("a model-map entry is priced by its own prices, or else by the original model's", async () => {
  const prices = { input: 7, output: 0, cacheRead: 0, cacheWrite: 0 };
  const modelMap = [
    { name: 'Opus', id: 'acme-large', prices },
    { name: 'sonnet', id: 'acme-small' },
  ];
  const { ask, meter } = await createProxyHarness(
    [
      (serverResponse, request) =>
        respondWithJson(200, { model: request.body.model, usage: { input_tokens: 1e6 } })(serverResponse, request),
    ],
    { modelMap },
  );
  for (const model of ['claude-opus-5-6', 'claude-sonnet-5-6', 'claude-haiku-4-5']) await ask({ model });
  expect(meter.charges).toMatchObject([
    { model: 'acme-large', usd: 7, estimated: false },
    { model: 'acme-small', usd: 2, estimated: true },
    { model: 'claude-haiku-4-5', usd: 1, estimated: false },
  ]);
});

test('only token counting is forwarded once the budget is exhausted', async () => {
  const { ask, meter, upstream } = await createProxyHarness([respondWithJson(200, { input_tokens: 5 })]);
  meter.isBudgetExhausted = true;
  expect(await ask()).toMatchObject({ status: 402, text: expect.stringContaining('budget') });
  expect((await ask({}, { path: '/v1/messages/count_tokens' })).text).toBe('{"input_tokens":5}');
  expect(upstream.requests).toHaveLength(1);
  expect(meter).toMatchObject({ charges: [], outages: [] });
});
