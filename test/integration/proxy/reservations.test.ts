import { expect, test } from '@jest/globals';
import {
  createProxyHarness,
  formatMessageStart,
  formatSse,
  OPUS,
  respondWithJson,
  respondWithStream,
} from './proxy-harness.ts';

const buildMessage = (role, size) => ({ role, content: 'x'.repeat(size) });

test.each([
  ['anthropic', 'max_tokens', 20],
  ['openai', 'max_output_tokens', 50],
] as const)('%s receives a %s that fits the reservation', async (provider, field, usdPerMillion) => {
  const { ask, meter, upstream } = await createProxyHarness([respondWithStream()], { provider });
  meter.availableUsd = 1;
  await ask({ note: '进度' });
  const body = upstream.requests[0]?.body;
  expect(body.note).toBe('进度');
  expect((body[field] * usdPerMillion) / 1e6).toBeLessThan(1);
  expect((body[field] * usdPerMillion) / 1e6).toBeGreaterThan(0.85);
});

test("a request to ChatGPT's backend reserves the model's maximum output and gets no limit", async () => {
  const { ask, meter, upstream } = await createProxyHarness([respondWithStream()], {
    provider: 'openai',
    credentials: undefined,
  });
  await ask({}, { headers: { 'chatgpt-account-id': 'account' } });
  expect(meter.admissions[0]?.minUsd).toBeGreaterThan((128_000 * 50) / 1e6);
  expect(upstream.requests[0]?.body).toEqual({ model: 'gpt-6-astra' });
});

test('the input bound of a continued conversation uses its reported tokens', async () => {
  const { ask, meter } = await createProxyHarness([respondWithJson(200, { usage: { input_tokens: 100_000 } })]);
  const first = buildMessage('user', 400_000);
  const cached = {
    role: 'user',
    content: [{ type: 'text', text: first.content, cache_control: { type: 'ephemeral' } }],
  };
  const request = { system: '', max_tokens: 1, inference_geo: 'global' };
  await ask({ ...request, messages: [cached] });
  await ask({ ...request, messages: [first, buildMessage('assistant', 10_000)] });
  await ask({ ...request, messages: [buildMessage('user', 400_001)] });
  expect(meter.admissions).toMatchObject([
    { minUsd: expect.closeTo(2, 1) },
    { minUsd: expect.closeTo(0.555, 2) },
    { minUsd: expect.closeTo(2, 1) },
  ]);
});

test('an image is not bounded by its size in bytes', async () => {
  const { ask, meter } = await createProxyHarness([respondWithStream()]);
  await ask({
    max_tokens: 1,
    messages: [{ role: 'user', content: [{ type: 'image', source: { data: 'A'.repeat(2e6) } }] }],
  });
  expect(meter.admissions[0]?.minUsd).toBeCloseTo(0.07, 1);
});

test("one agent's requests are forwarded concurrently", async () => {
  const responses = [];
  const { ask, meter } = await createProxyHarness([
    (response) => responses.push(response) === 3 && responses.map((each) => respondWithStream()(each)),
  ]);
  await Promise.all([ask(), ask(), ask()]);
  expect(meter.charges).toHaveLength(3);
});

test.each([[{}], [{ input_tokens: 0, output_tokens: 0 }], [{ prompt_tokens: 5 }], [null]])(
  'the usage %j is estimated on every request',
  async (usage) => {
    const { ask, meter } = await createProxyHarness([respondWithJson(200, { usage, content: ['y'.repeat(3996)] })]);
    for (const _ of [1, 2]) await ask({ messages: [buildMessage('user', 400_000)] });
    const charge = { usd: expect.closeTo(0.42, 2), output: 1000, estimated: true };
    expect(meter.charges).toMatchObject([charge, charge]);
  },
);

test.each([
  ['fast mode', { speed: 'fast' }, 8],
  ['US inference', { inference_geo: 'us' }, 4.4],
  [
    'compaction',
    {
      iterations: [
        { type: 'compaction', input_tokens: 1e6 },
        { type: 'message', input_tokens: 1e6 },
      ],
    },
    8,
  ],
  ['an advisor', { iterations: [{ type: 'advisor_message', model: 'claude-haiku-4-5', input_tokens: 1e6 }] }, 5],
])('%s is included in the charge', async (_, usage, usd) => {
  const { ask, meter } = await createProxyHarness([
    respondWithJson(200, { model: OPUS, usage: { input_tokens: 1e6, ...usage } }),
  ]);
  await ask();
  expect(meter.charges).toMatchObject([{ usd: expect.closeTo(usd, 6), estimated: false }]);
});

test('hidden thinking of an interrupted stream is charged', async () => {
  const delta = { type: 'content_block_delta', delta: { thinking: '', estimated_tokens: 700 } };
  const { ask, meter } = await createProxyHarness([respondWithStream(formatMessageStart() + formatSse(delta, delta))]);
  await ask();
  expect(meter.charges).toMatchObject([{ output: 1400, estimated: true }]);
});

test("a subscription's overage is charged as paid credits", async () => {
  const { ask, meter } = await createProxyHarness([
    respondWithStream(undefined, { 'anthropic-ratelimit-unified-overage-in-use': 'true' }),
  ]);
  await ask();
  expect(meter.charges).toMatchObject([{ creditUsd: expect.closeTo(0.006, 6) }]);
});
