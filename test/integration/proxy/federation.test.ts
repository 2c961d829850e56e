import { expect, test } from '@jest/globals';
import { UsageError } from '../../../src/errors.ts';
import { getProviderAccess, requireIdentityToken } from '../../../src/github/jobs/provider-auth.ts';
import { createModelCredentials } from '../../../src/github/jobs/relay/model-credentials.ts';
import { createUpstreamClient } from '../../../src/proxy/http-client.ts';
import { createProxyHarness, respondWithJson, respondWithStream, startServer } from './proxy-harness.ts';

const SETTINGS = {
  anthropicFederationRuleId: 'fdrl_1',
  anthropicOrganizationId: 'org-1',
  openaiIdentityProviderId: 'idp_1',
  openaiServiceAccountId: 'sa_1',
};

async function createFederation(provider = 'anthropic', handlers = [respondWithStream()]) {
  const state = { now: 0, status: 200, secrets: [] };
  const github = await startServer((response, request) =>
    respondWithJson(200, { value: `identity-token-${github.requests.length}` })(response, request),
  );
  const vendor = await startServer((response, request) => {
    const body =
      state.status === 200
        ? { access_token: `access-token-${vendor.requests.length}`, expires_in: 3600 }
        : { error: 'invalid_grant', error_description: `No rule matches ${request.body.assertion}` };
    respondWithJson(state.status, body)(response, request);
  });
  const httpClient = createUpstreamClient({});
  const exchangeUrls = [];
  const credentialsByProvider = await createModelCredentials({
    settings: SETTINGS,
    environment: {
      ACTIONS_ID_TOKEN_REQUEST_URL: `${github.url}/?v=2`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'request-token',
    },
    clock: { now: () => state.now },
    onSecrets: (secrets) => state.secrets.push(...secrets),
    httpClient: {
      send(request) {
        if (request.url.origin === github.url) return httpClient.send(request);
        exchangeUrls.push(request.url.href);
        return httpClient.send({ ...request, url: new URL(vendor.url) });
      },
    },
  });
  const [{ credentials }] = credentialsByProvider[provider];
  const harness = await createProxyHarness(handlers, { provider, credentials });
  const listTokens = () => harness.upstream.requests.map(({ headers }) => headers.authorization);
  return { ...harness, state, github, vendor, exchangeUrls, credentials, listTokens };
}

test('parallel agents share one exchange with Anthropic', async () => {
  const { agent, github, vendor, upstream, exchangeUrls, listTokens } = await createFederation();
  await Promise.all([agent().ask(), agent().ask()]);
  expect(listTokens()).toEqual(['Bearer access-token-1', 'Bearer access-token-1']);
  expect(upstream.requests[0].headers['anthropic-beta']).toBe('oauth-2025-04-20');
  expect(github.requests).toMatchObject([
    { url: '/?v=2&audience=https%3A%2F%2Fapi.anthropic.com', headers: { authorization: 'Bearer request-token' } },
  ]);
  expect(exchangeUrls).toEqual(['https://api.anthropic.com/v1/oauth/token']);
  expect(vendor.requests[0].body).toEqual({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: 'identity-token-1',
    federation_rule_id: 'fdrl_1',
    organization_id: 'org-1',
  });
});

test('OpenAI receives a token exchange and then the access token', async () => {
  const { ask, vendor, exchangeUrls, listTokens } = await createFederation('openai', [respondWithJson(200)]);
  await ask();
  expect(exchangeUrls).toEqual(['https://auth.openai.com/oauth/token']);
  expect(vendor.requests[0].body).toMatchObject({ subject_token: 'identity-token-1', identity_provider_id: 'idp_1' });
  expect(listTokens()).toEqual(['Bearer access-token-1']);
});

test('a token is renewed before it expires, with a new identity token', async () => {
  const { ask, state, listTokens } = await createFederation();
  await ask();
  state.now = 56 * 60_000;
  await ask();
  expect(listTokens()).toEqual(['Bearer access-token-1', 'Bearer access-token-2']);
  expect(state.secrets).toEqual(['identity-token-1', 'access-token-1', 'identity-token-2', 'access-token-2']);
});

test('a failed renewal keeps a token that is still valid', async () => {
  const { ask, state, listTokens } = await createFederation();
  await ask();
  Object.assign(state, { now: 56 * 60_000, status: 503 });
  expect(await ask()).toMatchObject({ status: 200 });
  expect(listTokens()).toEqual(['Bearer access-token-1', 'Bearer access-token-1']);
});

test('a 401 renews the token without the agent noticing', async () => {
  const { ask, listTokens } = await createFederation('anthropic', [respondWithJson(401), respondWithStream()]);
  expect(await ask()).toMatchObject({ status: 200 });
  expect(listTokens()).toEqual(['Bearer access-token-1', 'Bearer access-token-2']);
});

test('a second 401 is an authentication outage', async () => {
  const { ask, meter, listTokens } = await createFederation('anthropic', [respondWithJson(401)]);
  await ask();
  expect(listTokens()).toHaveLength(2);
  expect(meter.outages).toMatchObject([{ kind: 'auth' }]);
});

test('a renewed token is redacted from an error response', async () => {
  const echoTokens = respondWithJson(422, { error: { message: 'Saw access-token-1 and access-token-2' } });
  const { ask } = await createFederation('anthropic', [respondWithJson(401), echoTokens]);
  expect((await ask()).text).toContain('Saw [redacted] and [redacted]');
});

test('a rejected exchange names the inputs and sends no model request', async () => {
  const { ask, state, meter, upstream, credentials } = await createFederation();
  state.status = 400;
  await expect(credentials.tokenSource.getToken()).rejects.toThrow(UsageError);
  await ask();
  expect(meter.outages).toMatchObject([
    { kind: 'auth', detail: expect.stringContaining('No rule matches ***). Check `anthropic-federation-rule-id`') },
  ]);
  expect(upstream.requests).toEqual([]);
});

test('an outage of the token endpoint is retried', async () => {
  const { ask, state, meter, vendor } = await createFederation();
  state.status = 503;
  await ask();
  expect(vendor.requests.length).toBeGreaterThan(1);
  expect(meter.outages).toMatchObject([{ kind: 'outage' }]);
});

test('federation is billed like a key', () => {
  expect(getProviderAccess(SETTINGS)).toEqual({ anthropic: 'key', openai: 'key' });
});

test('a missing federation id is named', () => {
  expect(() => getProviderAccess({ anthropicFederationRuleId: 'fdrl_1' })).toThrow(
    '`anthropic-organization-id` is empty',
  );
});

test('federation without an OIDC endpoint names the permission', () => {
  expect(() => requireIdentityToken({ settings: SETTINGS, environment: {} })).toThrow('`id-token: write`');
});
