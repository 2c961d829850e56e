import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, test } from '@jest/globals';
import { calcPrice } from '@pydantic/genai-prices';
import { getChunkedStream } from '@smithy/core/event-streams';
import { getLoginDeadline } from '../../../src/github/jobs/relay/model-credentials.ts';
import { createCloudEndpoint } from '../../../src/proxy/upstreams/cloud-endpoints.ts';
import { getProvider } from '../../../src/settings/run-settings.ts';
import { EVENT_STREAM_HEADERS, encodeChunks, encodeFrame, eventStreamCodec } from '../../harness/model/clouds.ts';
import {
  createProxyHarness,
  formatMessageEnd,
  formatMessageStart,
  OUTPUT_START,
  respondWithJson,
  respondWithStream,
  START_TIME,
} from './proxy-harness.ts';

const MINUTE_MS = 60_000;
const BEDROCK_MODEL = 'us.anthropic.claude-opus-5-5';
const BEDROCK_PATH = `/model/${BEDROCK_MODEL}/invoke-with-response-stream`;
const VERTEX_PATH = '/projects/acme/locations/global/publishers/anthropic/models/claude-opus-5-5:streamRawPredict';
const PATHS = { bedrock: BEDROCK_PATH, vertex: VERTEX_PATH, foundry: '/v1/messages' };
const FRAMES = encodeChunks(formatMessageStart() + OUTPUT_START + formatMessageEnd());

const toBedrockPath = (model) => `/model/${encodeURIComponent(model)}/invoke-with-response-stream`;
const respondWithFrames = (frames) => (response) => response.writeHead(200, EVENT_STREAM_HEADERS).end(frames);
const respondWithException = (status, name, message) =>
  respondWithJson(status, { message }, { 'x-amzn-errortype': `${name}:http://internal.amazon.com/` });
const respondWithGoogleError = (code, status, details = []) =>
  respondWithJson(code, [{ error: { code, status, message: 'Denied', details } }]);

async function createCloudProxy(provider, handlers, options = {}) {
  const location = { region: 'global', project: 'acme' };
  const harness = await createProxyHarness(handlers, { provider, location, ...options });
  const body = provider === 'foundry' ? { model: 'claude-opus-5-5' } : { model: undefined };
  return {
    ...harness,
    ask: (path = PATHS[provider]) => harness.ask(body, { path }),
    send: () => harness.send(body, { path: PATHS[provider] }),
  };
}

async function listEventTypes(response) {
  const frames = await Array.fromAsync(getChunkedStream(response.body));
  const parseJson = (...source) => JSON.parse(Buffer.from(...source).toString());
  return frames.map((frame) => parseJson(parseJson(eventStreamCodec.decode(frame).body).bytes, 'base64').type);
}

test.each([1, 7, 100])(
  "Bedrock's frames are forwarded and metered when they arrive %i bytes at a time",
  async (size) => {
    const { send, meter } = await createCloudProxy('bedrock', [
      (response) => {
        response.writeHead(200, EVENT_STREAM_HEADERS);
        for (let offset = 0; offset < FRAMES.length; offset += size)
          response.write(FRAMES.subarray(offset, offset + size));
        response.end();
      },
    ]);
    expect(await listEventTypes(await send())).toEqual([
      'message_start',
      'content_block_start',
      'message_delta',
      'message_stop',
    ]);
    expect(meter.charges).toMatchObject([{ input: 1000, output: 100, estimated: false }]);
  },
);

const USAGE = { input_tokens: 1000, output_tokens: 100 };

test.each([
  [BEDROCK_MODEL, 'claude-opus-5-5'],
  ['global.anthropic.claude-opus-5-5', 'claude-opus-5-5'],
  ['eu.anthropic.claude-haiku-4-5-20251001-v1:0', 'claude-haiku-4-5-20251001'],
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', 'claude-sonnet-4-5-20250929'],
  ['us.anthropic.claude-sonnet-4-20250514-v1:0', 'claude-sonnet-4-20250514'],
  ['us.anthropic.claude-opus-4-1-20250805-v1:0', 'claude-opus-4-1-20250805'],
])("%s is charged at AWS's list price", async (model, reportedModel) => {
  const frames = encodeChunks(formatMessageStart(undefined, reportedModel) + formatMessageEnd());
  const { ask, meter } = await createCloudProxy('bedrock', [respondWithFrames(frames)]);
  await ask(toBedrockPath(model));
  expect(meter.charges[0].usd).toBeCloseTo(calcPrice(USAGE, model, { providerId: 'aws' }).total_price, 10);
});

test.each([
  ['vertex', 'global', 1, respondWithStream()],
  ['vertex', 'us-east5', 1.1, respondWithStream()],
  ['vertex', 'eu', 1.1, respondWithStream()],
  ['bedrock', 'us-gov-west-1', 1.2, respondWithFrames(FRAMES)],
  ['foundry', 'global', 1, respondWithStream()],
  [
    'foundry',
    'us',
    1.1,
    respondWithStream(formatMessageStart({ input_tokens: 1000, inference_geo: 'us' }) + formatMessageEnd()),
  ],
])('%s in the region %s costs %d times the global price', async (provider, region, multiplier, handler) => {
  const { ask, meter } = await createCloudProxy(provider, [handler], { location: { region, project: 'acme' } });
  await ask();
  const globalPrice = calcPrice(USAGE, 'claude-opus-5-5', { providerId: 'google' }).total_price;
  expect(meter.charges[0].usd).toBeCloseTo(globalPrice * multiplier, 10);
});

test('a Foundry deployment is charged as the model that responds, whatever its name', async () => {
  const { ask, meter } = await createProxyHarness([respondWithStream()], { provider: 'foundry' });
  await ask({ model: 'team-haiku' }, { path: PATHS.foundry });
  expect(meter.charges).toMatchObject([{ model: 'claude-opus-5-5', usd: expect.closeTo(0.006, 10) }]);
});

const PROFILE_ARN = 'arn:aws:bedrock:us-west-2:1:application-inference-profile/abc';

test.each([
  ['amazon.nova-canvas-v1:0', 'not the id of a Claude model'],
  ['arn:aws:bedrock:us-west-2:1:inference-profile/us.meta.llama4-v1:0', 'not the id of a Claude model'],
  [PROFILE_ARN, 'add it to `model-map`'],
])('Bedrock receives no request for %s', async (model, fix) => {
  const { ask, meter, upstream } = await createCloudProxy('bedrock', [respondWithFrames(FRAMES)]);
  await ask(toBedrockPath(model));
  expect(meter.outages).toMatchObject([{ kind: 'model', detail: expect.stringContaining(fix) }]);
  expect(upstream.requests).toEqual([]);
});

test("a subagent's request for another vendor's model fails alone", async () => {
  const { ask, meter } = await createCloudProxy('bedrock', [respondWithFrames(FRAMES)]);
  const responses = [await ask(), await ask(toBedrockPath('amazon.nova-pro-v1:0')), await ask()];
  expect(responses.map(({ status }) => status)).toEqual([200, 402, 200]);
  expect(meter.outages).toEqual([]);
});

test("`model-map` cannot name another vendor's model on Bedrock", async () => {
  const modelMap = [{ name: 'opus', id: 'amazon.nova-pro-v1:0' }];
  const { ask, upstream } = await createCloudProxy('bedrock', [respondWithFrames(FRAMES)], { modelMap });
  expect(await ask()).toMatchObject({ status: 402 });
  expect(upstream.requests).toEqual([]);
});

test.each([PROFILE_ARN, `arn:aws:bedrock:us-west-2:1:inference-profile/${BEDROCK_MODEL}`])(
  'Bedrock receives the configured or recognizable ARN %s',
  async (model) => {
    const env = { AWS_REGION: 'us-west-2', ANTHROPIC_DEFAULT_OPUS_MODEL: `${PROFILE_ARN}[1m]` };
    const { configuredModels } = await createCloudEndpoint('bedrock', { env, clock });
    const { ask, meter } = await createCloudProxy('bedrock', [respondWithFrames(FRAMES)], { configuredModels });
    await ask(toBedrockPath(model));
    expect(meter.charges).toMatchObject([{ model: 'claude-opus-5-5', estimated: false }]);
  },
);

test("the proxy waits as long as Foundry's rate limit says", async () => {
  const message =
    'Rate limit of 2000 per 60s exceeded for UserByModelByMinuteOutputTokens. Please wait 47 seconds before retrying.';
  const rateLimit = respondWithJson(429, { error: { code: 'RateLimitReached', message } });
  const { ask, clock: proxyClock } = await createCloudProxy('foundry', [rateLimit, respondWithStream()]);
  expect(await ask()).toMatchObject({ status: 200 });
  expect(proxyClock.now()).toBeGreaterThanOrEqual(START_TIME + 47_000);
});

test('`model-map` replaces the model in the URL and adds none to the body', async () => {
  const id = 'arn:aws:bedrock:us-west-2:1:application-inference-profile/abc';
  const { ask, upstream } = await createCloudProxy('bedrock', [respondWithFrames(FRAMES)], {
    modelMap: [{ name: 'opus', id }],
  });
  await ask();
  expect(upstream.requests[0].url).toBe(`/model/${encodeURIComponent(id)}/invoke-with-response-stream`);
  expect(upstream.requests[0].body).toEqual({});
});

test("Vertex receives the configured project and region, whatever the agent's path says", async () => {
  const { ask, upstream } = await createCloudProxy('vertex', [respondWithStream()]);
  await ask(VERTEX_PATH.replace('acme', 'other').replace('global', 'asia-east1'));
  expect(upstream.requests).toMatchObject([{ url: VERTEX_PATH }]);
});

test.each([
  ['bedrock', `/model/${BEDROCK_MODEL}/converse`],
  ['bedrock', '/v1/messages'],
  ['vertex', VERTEX_PATH.replace('anthropic', 'google')],
])('%s does not forward %s', async (provider, path) => {
  const { ask, upstream } = await createCloudProxy(provider, [respondWithStream()]);
  expect(await ask(path)).toMatchObject({ status: 404 });
  expect(upstream.requests).toEqual([]);
});

test.each([
  ['bedrock', 'a throttling response', respondWithException(429, 'ThrottlingException', 'Too many requests')],
  ['bedrock', 'a quota response', respondWithException(400, 'ServiceQuotaExceededException', 'Quota')],
  [
    'bedrock',
    'a throttling frame',
    respondWithFrames(encodeFrame('exception', 'throttlingException', { message: 'Wait' })),
  ],
  ['bedrock', 'a truncated frame', respondWithFrames(FRAMES.subarray(0, 50))],
  ['vertex', 'an exhausted quota', respondWithGoogleError(429, 'RESOURCE_EXHAUSTED')],
  ['foundry', 'a rate limit', respondWithJson(429, { error: { code: 'RateLimitReached' } }, { 'retry-after': '20' })],
])('on %s, the proxy retries %s', async (provider, _, failure) => {
  const success = provider === 'bedrock' ? respondWithFrames(FRAMES) : respondWithStream();
  const { ask, meter, upstream } = await createCloudProxy(provider, [failure, success]);
  expect(await ask()).toMatchObject({ status: 200 });
  expect(upstream.requests).toHaveLength(2);
  expect(meter.outages).toEqual([]);
});

test.each([
  [
    'bedrock',
    'auth',
    'bedrock:InvokeModel',
    respondWithException(403, 'AccessDeniedException', 'User is not authorized'),
  ],
  [
    'bedrock',
    'model',
    'Bedrock console',
    respondWithException(403, 'AccessDeniedException', "You don't have access to the model"),
  ],
  [
    'bedrock',
    'model',
    '`model-map`',
    respondWithException(400, 'ValidationException', 'The provided model identifier is invalid.'),
  ],
  [
    'bedrock',
    'model',
    'use case form',
    respondWithException(
      404,
      'ResourceNotFoundException',
      'Model use case details have not been submitted for this account.',
    ),
  ],
  [
    'bedrock',
    'model',
    'aws-marketplace:Subscribe',
    respondWithException(
      403,
      'AccessDeniedException',
      'Model access is denied due to IAM user or service role is not authorized',
    ),
  ],
  [
    'bedrock',
    'model',
    'not allowed',
    respondWithException(400, 'ValidationException', 'Access to Anthropic models is not allowed for this account.'),
  ],
  [
    'bedrock',
    'model',
    'Allow the role `bedrock:InvokeModel`',
    respondWithException(
      403,
      'AccessDeniedException',
      `User: ci is not authorized to perform: bedrock:InvokeModelWithResponseStream on resource: ${PROFILE_ARN}`,
    ),
  ],
  ['vertex', 'model', 'CLOUD_ML_REGION', respondWithGoogleError(400, 'FAILED_PRECONDITION')],
  ['foundry', 'auth', 'Cognitive Services User', respondWithJson(401, { error: { code: 'PermissionDenied' } })],
  ['bedrock', 'limit', 'usage limit', respondWithException(429, 'ThrottlingException', 'Too many tokens per day')],
  ['vertex', 'auth', 'roles/aiplatform.user', respondWithGoogleError(403, 'PERMISSION_DENIED')],
  ['vertex', 'model', 'Model Garden', respondWithGoogleError(404, 'NOT_FOUND')],
  [
    'vertex',
    'credit',
    'cannot pay',
    respondWithGoogleError(403, 'PERMISSION_DENIED', [{ reason: 'BILLING_DISABLED' }]),
  ],
  ['foundry', 'model', 'Deploy the model', respondWithJson(404, { error: { code: 'DeploymentNotFound' } })],
])('on %s, an outage of kind %s says "%s" and costs nothing', async (provider, kind, fix, failure) => {
  const { ask, meter } = await createCloudProxy(provider, [failure]);
  await ask();
  expect(meter).toMatchObject({ outages: [{ kind, detail: expect.stringContaining(fix) }], charges: [] });
});

test("a model that the account's data retention excludes on Bedrock is restricted, so its predecessor takes over", async () => {
  const message = "data retention mode 'default' is not available for this model";
  const { ask, meter } = await createCloudProxy('bedrock', [respondWithException(400, 'ValidationException', message)]);
  await ask();
  expect(meter.outages).toMatchObject([{ kind: 'model', isRestricted: true }]);
});

const clock = { now: () => START_TIME };
const AWS_SESSION = {
  AWS_REGION: 'us-west-2',
  AWS_ACCESS_KEY_ID: 'MADEUPKEY',
  AWS_SECRET_ACCESS_KEY: 'made-up-secret',
  AWS_SESSION_TOKEN: 'made-up-session',
};
const getAwsDeadline = async (env, jobStartedAt = START_TIME) =>
  getLoginDeadline(
    [await createCloudEndpoint('bedrock', { env: { ...AWS_SESSION, ...env }, clock, jobStartedAt })],
    clock,
  );

test.each([
  ['a session of unknown duration', {}, 58],
  [
    'a session with a stated expiry',
    { AWS_CREDENTIAL_EXPIRATION: JSON.stringify(new Date(START_TIME + 180 * MINUTE_MS)) },
    178,
  ],
  ['a permanent key', { AWS_SESSION_TOKEN: '' }, Infinity],
])('the deadline of a job precedes the expiry of %s', async (_, env, minutes) => {
  expect(await getAwsDeadline(env)).toBe(START_TIME + minutes * MINUTE_MS);
});

test('a session that is about to expire is rejected with the fix', async () => {
  await expect(getAwsDeadline({}, START_TIME - 57 * MINUTE_MS)).rejects.toThrow('AWS_CREDENTIAL_EXPIRATION');
});

test.each([
  ['vertex', {}, 'ANTHROPIC_VERTEX_PROJECT_ID is not set'],
  ['foundry', {}, 'ANTHROPIC_FOUNDRY_RESOURCE is not set'],
  ['bedrock', { AWS_REGION: 'us east' }, 'AWS_REGION cannot be "us east"'],
  ['bedrock', { AWS_REGION: 'us-east1' }, 'AWS_REGION cannot be "us-east1"'],
  ['foundry', { ANTHROPIC_FOUNDRY_RESOURCE: 'acme.services.ai.azure.com' }, 'ANTHROPIC_FOUNDRY_RESOURCE cannot be'],
  ['foundry', { ANTHROPIC_FOUNDRY_BASE_URL: 'acme.example/anthropic' }, 'ANTHROPIC_FOUNDRY_BASE_URL must be a URL'],
])('%s names a missing or malformed variable', async (cloud, env, message) => {
  await expect(createCloudEndpoint(cloud, { env, clock })).rejects.toThrow(message);
});

test('the case of a region and the whitespace around a variable are ignored', async () => {
  const env = { ...AWS_SESSION, AWS_REGION: 'US-West-2 ', AWS_SECRET_ACCESS_KEY: 'made-up-secret\r\n' };
  const { location, credentials } = await createCloudEndpoint('bedrock', { env, clock });
  expect(location).toEqual({ region: 'us-west-2' });
  expect(await credentials.tokenSource.getToken()).toMatchObject({ value: 'made-up-secret' });
});

test("an address that accepts no connection is reported with the cloud's variables", async () => {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const baseUrl = `http://127.0.0.1:${server.address().port}`;
  await once(server.close(), 'close');
  const { ask, meter } = await createCloudProxy('foundry', [], { baseUrl });
  await ask();
  expect(meter.outages).toMatchObject([{ kind: 'outage', detail: expect.stringContaining('FOUNDRY_RESOURCE') }]);
});

test("an ARN selects Bedrock, although OpenAI's models are accessible too", () => {
  expect(getProvider(PROFILE_ARN, { anthropic: 'key', openai: 'key' })).toBe('anthropic');
});
