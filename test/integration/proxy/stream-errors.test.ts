import { expect, test } from '@jest/globals';
import {
  API_KEY,
  createProxyHarness,
  formatMessageStart,
  formatSse,
  respondWithJson,
  respondWithStream,
  START_TIME,
  writeSseHeaders,
} from './proxy-harness.ts';

const CREATED = { type: 'response.created', response: {} };
const formatFailure = (code, message = '') =>
  formatSse({ type: 'response.failed', response: { error: { code, message } } });
const respondWithFailure = (code, message = '') => respondWithStream(formatSse(CREATED) + formatFailure(code, message));
const COMPLETED = formatSse({ type: 'response.completed', response: { usage: { input_tokens: 9, output_tokens: 1 } } });

test.each([
  ['20s', 20_000],
  ['1m20.5s', 80_500],
  ['900ms', 900],
])('an in-stream rate limit of %s is waited for and retried', async (delay, delayMs) => {
  const limit = respondWithFailure(
    'rate_limit_exceeded',
    `Limit 30000, Used 29000. Please try again in ${delay}. Visit the docs.`,
  );
  const { ask, meter, clock } = await createProxyHarness([limit, respondWithStream(COMPLETED)], { provider: 'openai' });
  expect(await ask()).toMatchObject({ status: 200, text: COMPLETED });
  expect(clock.now() - START_TIME).toBe(delayMs);
  expect(meter).toMatchObject({ outages: [], charges: [{ input: 9 }], pendingCount: 0 });
});

test('a rate limit that outlasts the retries is reported as a rate limit', async () => {
  const limit = respondWithFailure('rate_limit_exceeded', 'Please try again in 20s.');
  const { ask, meter } = await createProxyHarness([limit], { provider: 'openai' });
  expect((await ask()).status).toBe(400);
  expect(meter.outages).toMatchObject([{ kind: 'outage', isRateLimit: true }]);
});

test('an overload after output reaches Codex as a disconnect, which it retries', async () => {
  let fail = () => {};
  const handler = (response) => {
    writeSseHeaders(response).write(formatSse(CREATED, { type: 'response.output_item.added' }));
    fail = () => response.end(formatFailure('server_is_overloaded'));
  };
  const { send, meter } = await createProxyHarness([handler], { provider: 'openai' });
  const response = await send();
  fail();
  await expect(response.text()).rejects.toThrow();
  expect(meter).toMatchObject({ outages: [], pendingCount: 0 });
});

test('an in-stream error that is specific to the request reaches the CLI', async () => {
  const { ask } = await createProxyHarness([respondWithFailure('context_length_exceeded')], { provider: 'openai' });
  expect(await ask()).toMatchObject({ status: 200, text: expect.stringContaining('context_length_exceeded') });
});

test.each([
  ['openai', respondWithFailure('cyber_policy')],
  ['anthropic', respondWithJson(200, { stop_reason: 'refusal', content: [] })],
  [
    'anthropic',
    respondWithStream(
      formatMessageStart() +
        formatSse({ type: 'message_delta', delta: { stop_reason: 'refusal' } }, { type: 'message_stop' }),
    ),
  ],
] as const)('a refusal by %s is reported without a retry (case %#)', async (provider, handler) => {
  const { ask, meter, upstream } = await createProxyHarness([handler], { provider });
  await ask();
  expect(meter.outages).toMatchObject([{ kind: 'refusal' }]);
  expect(upstream.requests).toHaveLength(1);
});

test('a model that requires data retention is reported as restricted', async () => {
  const message = 'In order to access this model, your organization or workspace must have data retention enabled.';
  const { ask, meter } = await createProxyHarness([respondWithJson(400, { error: { message } })]);
  await ask();
  expect(meter.outages).toMatchObject([{ kind: 'model', isRestricted: true }]);
});

test.each([
  [404, 'thread_not_found'],
  [409, 'thread_continue_in_flight'],
  [400, 'thread_fingerprint_mismatch'],
])('a %d %s reaches the CLI, whose next thread request is metered', async (status, code) => {
  const { ask, meter } = await createProxyHarness([
    respondWithJson(status, { error: { details: { error_code: code } } }),
    respondWithStream(),
  ]);
  expect(await ask()).toMatchObject({ status, text: expect.stringContaining(code) });
  expect((await ask({}, { path: '/v1/messages/threads/msg_1' })).status).toBe(200);
  expect(meter).toMatchObject({ outages: [], charges: [{ input: 1000 }] });
});

test('a key that lies across the length limit of an in-stream error is redacted', async () => {
  const failure = respondWithFailure('insufficient_quota', `${'x'.repeat(275)} ${API_KEY}`);
  const { ask, meter } = await createProxyHarness([failure], { provider: 'openai' });
  await ask();
  expect(meter.outages).toMatchObject([{ kind: 'credit', detail: expect.stringContaining('x ***') }]);
});
