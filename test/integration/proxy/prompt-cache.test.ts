import { expect, test } from '@jest/globals';
import {
  createProxyHarness,
  formatMessageStart,
  formatSse,
  respondWithJson,
  respondWithStream,
  START_TIME,
} from './proxy-harness.ts';

const MINUTE_MS = 60_000;
const CACHED_TOKENS = 100_000;
const REQUEST = {
  stream: true,
  max_tokens: 1000,
  system: 'Be brief.',
  messages: [{ role: 'user', content: 'Grüße ✓' }],
};

const respondWithStop = (stopReason) =>
  respondWithStream(
    formatMessageStart({ input_tokens: 3, cache_creation_input_tokens: CACHED_TOKENS }) +
      formatSse(
        { type: 'message_delta', delta: { stop_reason: stopReason }, usage: { output_tokens: 10 } },
        { type: 'message_stop' },
      ),
  );
const respondWithUsage = (usage) => respondWithJson(200, { content: [], usage: { input_tokens: 3, ...usage } });
const CACHE_HIT = respondWithUsage({ cache_read_input_tokens: CACHED_TOKENS, output_tokens: 0 });

/** Creates a proxy whose clock moves only in `advance`. Its upstream answers renewals with `onRenewal`. */
async function createRenewalHarness(onRenewal = CACHE_HIT, stopReason = 'tool_use') {
  let now = START_TIME;
  const timers = new Set<{ at: number; callback(): void }>();
  const clock = {
    now: () => now,
    after(ms, callback) {
      const timer = { at: now + ms, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
  };
  const isRenewal = ({ body }) => body.max_tokens === 0;
  const handler = (response, request) =>
    (isRenewal(request) ? onRenewal : respondWithStop(stopReason))(response, request);
  const harness = await createProxyHarness([handler], { clock });
  function fireTimers(ms) {
    now += ms;
    for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.callback();
  }
  async function advance(minutes, { meter } = harness) {
    for (let step = 0; step < 2 * minutes; step++) {
      fireTimers(MINUTE_MS / 2);
      do await new Promise(setImmediate);
      while (meter.pendingCount > 0);
    }
  }
  return { ...harness, fireTimers, advance, getRenewals: () => harness.upstream.requests.filter(isRenewal) };
}

test('repeats the request without output before its cache entry expires, and charges the cache read', async () => {
  const { ask, advance, getRenewals, meter } = await createRenewalHarness();
  await ask(REQUEST);
  await advance(4);
  expect(getRenewals()).toEqual([]);
  await advance(6);
  const { stream: _stream, ...expectedFields } = REQUEST;
  const expectedBody = { ...expectedFields, model: 'claude-opus-5-5', max_tokens: 0 };
  expect(getRenewals().map(({ body }) => body)).toEqual([expectedBody, expectedBody]);
  expect(meter.charges[1]).toMatchObject({ cacheRead: CACHED_TOKENS, output: 0, estimated: false });
  expect(meter.charges[1].usd).toBeCloseTo(0.02);
  // The reservation covers a cache miss.
  expect(meter.admissions[1].isKeepAlive).toBe(true);
  expect(meter.admissions[1].minUsd).toBeGreaterThanOrEqual(0.5);
});

test('stops renewing before the renewals cost as much as the cache miss that they prevent', async () => {
  const { ask, advance, meter } = await createRenewalHarness();
  await ask(REQUEST);
  await advance(180);
  const renewalUsd = meter.charges.slice(1).reduce((sum, { usd }) => sum + usd, 0);
  expect(renewalUsd).toBeGreaterThan(0.4);
  expect(renewalUsd).toBeLessThan(0.5 - 0.02);
});

test("restarts the timer with each request of the main conversation, but not with a subagent's", async () => {
  const { ask, advance, getRenewals } = await createRenewalHarness();
  await ask(REQUEST);
  await advance(3);
  await ask(REQUEST);
  await advance(3);
  await ask({ ...REQUEST, system: 'A subagent.' }, { headers: { 'x-claude-code-agent-id': '1' } });
  expect(getRenewals()).toEqual([]);
  await advance(2);
  expect(getRenewals()).toMatchObject([{ body: { system: REQUEST.system } }]);
});

test.each([
  ['a subscription', {}, { 'anthropic-beta': 'oauth-2025-04-20' }],
  ['a one-hour entry', { cache_control: { type: 'ephemeral', ttl: '1h' } }, {}],
  ['a thinking budget', { thinking: { type: 'enabled', budget_tokens: 500 } }, {}],
  ['a forced tool', { tool_choice: { type: 'any' } }, {}],
  ['a stored thread', { thread: { type: 'create' } }, {}],
])('renews nothing for %s', async (_, fields, headers) => {
  const { ask, advance, upstream } = await createRenewalHarness();
  await ask({ ...REQUEST, ...fields }, { headers });
  await advance(10);
  expect(upstream.requests).toHaveLength(1);
});

test('renews nothing after a final reply', async () => {
  const { ask, advance, upstream } = await createRenewalHarness(CACHE_HIT, 'end_turn');
  await ask(REQUEST);
  await advance(10);
  expect(upstream.requests).toHaveLength(1);
});

test.each([
  ['the budget does not admit it', ({ meter }) => Object.assign(meter, { isBudgetExhausted: true })],
  ['the agent has ended', ({ pass }) => pass.close()],
  ['the entry has expired while the machine slept', ({ fireTimers }) => fireTimers(6 * MINUTE_MS)],
])('sends no renewal if %s', async (_, act) => {
  const harness = await createRenewalHarness();
  await harness.ask(REQUEST);
  await act(harness);
  await harness.advance(10);
  expect(harness.upstream.requests).toHaveLength(1);
});

test.each([
  ['is rejected', respondWithJson(400, { error: { type: 'invalid_request_error' } }), 'status 400', 1],
  ['misses the cache', respondWithUsage({ cache_creation_input_tokens: CACHED_TOKENS }), 'not a cache read', 2],
  ['has output', respondWithUsage({ cache_read_input_tokens: CACHED_TOKENS, output_tokens: 9 }), 'not a cache read', 2],
  ['gets no response', (response) => response.destroy(), 'no response', 2],
])('stops renewing for every agent after a renewal that %s', async (_, onRenewal, reason, chargeCount) => {
  const harness = await createRenewalHarness(onRenewal);
  await harness.ask(REQUEST);
  await harness.advance(10);
  const nextAgent = harness.agent();
  expect(await nextAgent.ask(REQUEST)).toMatchObject({ status: 200 });
  await harness.advance(10, nextAgent);
  expect(harness.getRenewals()).toHaveLength(1);
  expect(harness.meter).toMatchObject({ waits: [expect.stringContaining(reason)], outages: [], pendingCount: 0 });
  expect(harness.meter.charges).toHaveLength(chargeCount);
});

test('settles a pending renewal before the agent is closed', async () => {
  const { promise: hasArrived, resolve } = Promise.withResolvers();
  const { ask, fireTimers, pass, meter } = await createRenewalHarness(resolve);
  await ask(REQUEST);
  fireTimers(4.5 * MINUTE_MS);
  await hasArrived;
  await pass.close();
  expect(meter).toMatchObject({ pendingCount: 0, charges: [{ estimated: false }, { estimated: true }], waits: [] });
});

const createMessage = (role) => ({ role, content: [{ type: 'input_text', text: `Grüße, ${role}` }] });
const CODEX_REQUEST = { prompt_cache_key: 'thread-1', input: [createMessage('developer'), createMessage('user')] };
const COMPLETED = respondWithStream(
  formatSse({ type: 'response.completed', response: { usage: { input_tokens: 10, output_tokens: 1 } } }),
);

test("gives concurrent agents their own cache keys, and an ended agent's key to the next", async () => {
  const first = await createProxyHarness([COMPLETED], { provider: 'openai' });
  const second = first.agent();
  for (const { ask } of [first, second, first]) await ask(CODEX_REQUEST);
  await first.pass.close();
  for (const { ask } of [second, first.agent()]) await ask(CODEX_REQUEST);
  const keys = first.upstream.requests.map(({ body }) => body.prompt_cache_key);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 0, 1, 0]);
  expect(first.upstream.requests[0].body.input).toEqual([
    {
      role: 'developer',
      content: [{ ...CODEX_REQUEST.input[0].content[0], prompt_cache_breakpoint: { mode: 'explicit' } }],
    },
    CODEX_REQUEST.input[1],
  ]);
});

test('sends requests unchanged once an endpoint has rejected a cache breakpoint', async () => {
  const { ask, agent, upstream, meter } = await createProxyHarness([respondWithJson(400), COMPLETED], {
    provider: 'openai',
  });
  expect(await ask(CODEX_REQUEST)).toMatchObject({ status: 200 });
  await agent().ask(CODEX_REQUEST);
  const unchangedBody = { model: 'gpt-6-astra', ...CODEX_REQUEST };
  expect(upstream.requests.slice(1).map(({ body }) => body)).toEqual([unchangedBody, unchangedBody]);
  expect(meter.charges).toHaveLength(1);
});

test("sends requests to ChatGPT's backend unchanged", async () => {
  const { ask, upstream } = await createProxyHarness([COMPLETED], { provider: 'openai', credentials: undefined });
  await ask(CODEX_REQUEST, { headers: { 'chatgpt-account-id': 'account' } });
  expect(upstream.requests[0].body).toEqual({ model: 'gpt-6-astra', ...CODEX_REQUEST });
});
