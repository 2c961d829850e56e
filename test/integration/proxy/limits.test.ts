import { expect, test } from '@jest/globals';
import {
  createProxyHarness,
  formatMessageStart,
  formatSse,
  OUTPUT_START,
  type ResponseHandler,
  respondWithJson,
  respondWithStream,
  START_TIME,
  writeSseHeaders,
} from './proxy-harness.ts';

const HOUR_MS = 3_600_000;
const toEpochSeconds = (hours: number) => (START_TIME + hours * HOUR_MS) / 1000;
const buildError = (type: string, extraFields = {}) => ({
  type: 'error',
  error: { type, message: 'Some words', ...extraFields },
});
const buildInvalidRequestError = (message: string) => buildError('invalid_request_error', { message });
const PLAN_HEADER_PREFIX = 'anthropic-ratelimit-unified';
const destroyConnection: ResponseHandler = (response) => response.destroy();

test('transient upstream errors are retried transparently', async () => {
  const { ask, meter, clock } = await createProxyHarness([
    respondWithJson(429, {}, { 'retry-after': '90' }),
    respondWithJson(529),
    destroyConnection,
    respondWithJson(503),
    respondWithStream(),
  ]);
  expect((await ask()).status).toBe(200);
  expect(clock.now() - START_TIME).toBeGreaterThan(90_000 + 1000 + 2000 + 4000);
  expect(meter.waits[0]).toContain('HTTP 429');
  expect(meter).toMatchObject({ charges: [{ estimated: false }], outages: [], pendingCount: 0 });
});

test.each([
  ['outage', respondWithJson(529)],
  ['outage', destroyConnection],
  ['outage', respondWithJson(429)],
])('a persistent %s is reported within three minutes (case %#)', async (kind, handler) => {
  const { ask, meter, clock, upstream } = await createProxyHarness([handler]);
  expect((await ask()).status).toBe(402);
  expect(meter.outages).toMatchObject([{ kind, detail: expect.any(String) }]);
  expect(clock.now() - START_TIME).toBeGreaterThan(120_000);
  expect(clock.now() - START_TIME).toBeLessThanOrEqual(180_000);
  expect(upstream.requests.length).toBeLessThan(15);
});

test.each([
  [
    'anthropic',
    respondWithJson(
      429,
      {},
      { [`${PLAN_HEADER_PREFIX}-status`]: 'rejected', [`${PLAN_HEADER_PREFIX}-reset`]: toEpochSeconds(3) },
    ),
    'limit',
    3,
  ],
  ['anthropic', respondWithJson(429, {}, { 'retry-after': '7200' }), 'limit', 2],
  ['anthropic', respondWithJson(503, {}, { 'retry-after': new Date(START_TIME + HOUR_MS).toUTCString() }), 'outage', 1],
  ['openai', respondWithJson(429, buildError('usage_limit_reached', { resets_at: toEpochSeconds(5) })), 'limit', 5],
  ['openai', respondWithJson(429, buildError('usage_limit_reached')), 'limit', undefined],
  ['anthropic', respondWithJson(401, buildError('authentication_error')), 'auth', undefined],
  [
    'anthropic',
    respondWithJson(403, buildError('permission_error', { message: 'Rate limit, overloaded, credit' })),
    'auth',
    undefined,
  ],
  ['anthropic', respondWithJson(402, buildError('billing_error')), 'credit', undefined],
  ['openai', respondWithJson(429, buildError('insufficient_quota')), 'credit', undefined],
  [
    'openai',
    respondWithJson(429, buildError('requests', { code: 'project_spend_limit_exceeded' })),
    'credit',
    undefined,
  ],
  [
    'anthropic',
    respondWithJson(429, buildError('rate_limit_error', { details: { error_code: 'enforced_spend_limit_reached' } })),
    'credit',
    undefined,
  ],
  [
    'openai',
    respondWithStream(formatSse({ type: 'response.failed', response: { error: { code: 'insufficient_quota' } } })),
    'credit',
    undefined,
  ],
  [
    'anthropic',
    respondWithJson(400, buildInvalidRequestError('Your credit balance is too low to access the Anthropic API.')),
    'credit',
    undefined,
  ],
  [
    'anthropic',
    respondWithJson(400, buildInvalidRequestError("You're out of extra usage. Add more and keep going.")),
    'credit',
    undefined,
  ],
  [
    'openai',
    respondWithJson(400, { detail: 'That model is not supported with a ChatGPT account.' }),
    'model',
    undefined,
  ],
  ['anthropic', respondWithJson(404, buildError('not_found_error')), 'model', undefined],
  [
    'openai',
    respondWithJson(403, buildError('invalid_request_error', { code: 'model_not_found' })),
    'model',
    undefined,
  ],
] as const)(
  '%s: non-retryable error %# ends the agent with an immediate outage',
  async (provider, handler, kind, hours) => {
    const { ask, meter, upstream } = await createProxyHarness([handler, respondWithStream()], { provider });
    await ask();
    expect(meter.outages).toMatchObject([{ kind, detail: expect.any(String) }]);
    expect(meter.outages[0]?.until).toBe(hours && START_TIME + hours * HOUR_MS);
    expect((await ask()).status).toBe(provider === 'anthropic' ? 402 : 400);
    expect(upstream.requests).toHaveLength(1);
    expect(meter).toMatchObject({ charges: [], pendingCount: 0 });
  },
);

test('a 400 that a minimal probe request also receives is reported as a model outage', async () => {
  const { ask, meter } = await createProxyHarness([
    respondWithStream(),
    respondWithJson(400, buildError('invalid_request_error')),
  ]);
  await ask();
  expect((await ask()).status).toBe(402);
  expect(meter.outages).toEqual([{ kind: 'model', isRestricted: true, detail: expect.stringContaining('Some words') }]);
});

test('a request-specific 400 lets the CLI retry only with the same model', async () => {
  const tooLong = respondWithJson(400, buildError('invalid_request_error'));
  const probe = respondWithJson(200, { usage: { input_tokens: 8, output_tokens: 1 } });
  const { ask, meter, upstream } = await createProxyHarness([
    respondWithStream(),
    tooLong,
    probe,
    tooLong,
    respondWithStream(),
  ]);
  const statuses = [];
  for (const body of [{}, {}, {}, { model: 'claude-opus-4-1' }, {}]) statuses.push((await ask(body)).status);
  expect(statuses).toEqual([200, 400, 400, 402, 200]);
  expect(upstream.requests).toHaveLength(5);
  expect(meter).toMatchObject({ charges: [{}, { input: 8 }, {}], outages: [] });
});

test("a 404 for a tool's auxiliary model is not an outage", async () => {
  const { ask, meter } = await createProxyHarness([respondWithStream(), respondWithJson(404), respondWithStream()]);
  const statuses = [];
  for (const body of [{}, { model: 'claude-haiku-4-5' }, {}]) statuses.push((await ask(body)).status);
  expect(statuses).toEqual([200, 402, 200]);
  expect(meter.outages).toEqual([]);
});

test.each([
  ['seven_day_opus', true],
  ['seven_day', undefined],
])("a plan's %s limit reports whether it applies to one model", async (claim, isModelSpecific) => {
  const headers = {
    [`${PLAN_HEADER_PREFIX}-status`]: 'rejected',
    [`${PLAN_HEADER_PREFIX}-reset`]: toEpochSeconds(50),
    [`${PLAN_HEADER_PREFIX}-representative-claim`]: claim,
  };
  const { ask, meter } = await createProxyHarness([respondWithJson(429, {}, headers)]);
  await ask();
  expect(meter.outages).toEqual([
    { kind: 'limit', until: START_TIME + 50 * HOUR_MS, detail: expect.any(String), isModelSpecific },
  ]);
});

test.each(['overloaded_error', 'rate_limit_exceeded'])(
  'the fourth consecutive stream that ends in %s is reported as an outage',
  async (type) => {
    let sendError = () => {};
    const { send, meter } = await createProxyHarness([
      (response) => {
        writeSseHeaders(response).write(formatMessageStart() + OUTPUT_START);
        sendError = () => response.end(formatSse(buildError(type)));
      },
    ]);
    async function readFailingStream() {
      const response = await send();
      sendError();
      await response.text();
    }
    for (let attempt = 0; attempt < 3; attempt++) await readFailingStream();
    expect(meter.outages).toEqual([]);
    expect(meter.waits).toHaveLength(2);
    await readFailingStream();
    expect(meter.outages).toMatchObject([{ kind: 'outage' }]);
  },
);

test.each([
  [
    'anthropic',
    (usedPercent: number) => ({
      [`${PLAN_HEADER_PREFIX}-7d-utilization`]: usedPercent / 100,
      [`${PLAN_HEADER_PREFIX}-7d-reset`]: toEpochSeconds(2),
    }),
  ],
  [
    'openai',
    (usedPercent: number) => ({
      'x-codex-primary-used-percent': usedPercent,
      'x-codex-primary-reset-at': toEpochSeconds(2),
    }),
  ],
] as const)(
  '%s subscription usage above plan-share blocks every agent until the reset',
  async (provider, buildUsageHeaders) => {
    const handlers = [
      respondWithStream(undefined, buildUsageHeaders(55)),
      respondWithStream(undefined, buildUsageHeaders(56)),
      respondWithStream(),
    ];
    const { ask, agent, meter, upstream, clock } = await createProxyHarness(handlers, { provider, planShare: 55 });
    expect((await ask()).status).toBe(200);
    expect((await ask()).status).toBe(200);
    expect(meter.outages).toEqual([]);

    const secondAgent = agent();
    await Promise.all([ask(), secondAgent.ask()]);
    const outage = { kind: 'limit', until: START_TIME + 2 * HOUR_MS, detail: expect.stringContaining('56% used') };
    expect(meter.outages).toEqual([outage]);
    expect(secondAgent.meter.outages).toEqual([outage]);
    expect(upstream.requests).toHaveLength(2);

    await new Promise<void>((resolve) => clock.after(2 * HOUR_MS, resolve));
    expect((await agent().ask()).status).toBe(200);
  },
);
