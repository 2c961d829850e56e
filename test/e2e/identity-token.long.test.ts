import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect } from '@jest/globals';
import { execa } from 'execa';
import { testIfAvailable } from '../harness/conditional-test.ts';
import { startHarness } from '../harness/harness.ts';
import { NO_METADATA_ENV } from '../harness/model/clouds.ts';
import { runWithExpiringToken } from './expiring-token.ts';

const REQUEST_TOKEN = 'made-up-oidc-request-token';

/** Starts GitHub's OIDC endpoint and the token endpoints of Entra and OpenAI, which require TLS. */
async function startIdentityServer(directory: string, onAccessToken: (token: string) => void) {
  const [keyPath, certificatePath] = [join(directory, 'key.pem'), join(directory, 'certificate.pem')];
  await execa`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:auth.openai.com -keyout ${keyPath} -out ${certificatePath}`;
  const audiences = [];
  const assertions = [];
  function buildResponse({ pathname, searchParams }: URL, body: string) {
    if (pathname === '/oidc') return { value: `identity-token-${audiences.push(searchParams.get('audience'))}` };
    if (pathname.endsWith('openid-configuration')) {
      const base = `${url}/tenant`;
      return {
        issuer: `${base}/v2.0`,
        token_endpoint: `${base}/token`,
        authorization_endpoint: `${base}/authorize`,
        jwks_uri: `${base}/keys`,
      };
    }
    const token =
      pathname === '/oauth/token'
        ? `openai-access-token-${assertions.push(JSON.parse(body).subject_token)}`
        : `entra-access-token-${assertions.push(new URLSearchParams(body).get('client_assertion'))}`;
    onAccessToken(token);
    return { token_type: 'Bearer', access_token: token, expires_in: 3600 };
  }
  const server = createServer(
    { key: readFileSync(keyPath), cert: readFileSync(certificatePath) },
    async (request, response) => {
      const body = buildResponse(new URL(request.url, url), await text(request));
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  return { url, server, certificatePath, audiences, assertions, close: () => server.close().closeAllConnections() };
}

testIfAvailable('openssl version')(
  "a run on Foundry logs in with GitHub's OIDC token, and again after a 401",
  async () => {
    const env = { ...NO_METADATA_ENV };
    const harness = await startHarness({ env, with: { provider: 'foundry', gate: 'off', 'anthropic-api-key': '' } });
    const identityServer = await startIdentityServer(harness.directory, (token) => harness.model.keys.push(token));
    try {
      Object.assign(env, {
        NODE_EXTRA_CA_CERTS: identityServer.certificatePath,
        ACTIONS_ID_TOKEN_REQUEST_URL: `${identityServer.url}/oidc`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: REQUEST_TOKEN,
        AZURE_AUTHORITY_HOST: identityServer.url,
        AZURE_TENANT_ID: 'tenant',
        AZURE_CLIENT_ID: 'client',
        ANTHROPIC_FOUNDRY_BASE_URL: harness.model.url,
      });
      await runWithExpiringToken(harness);

      expect(harness.outputs.status).toBe('complete');
      expect(new Set(identityServer.audiences)).toEqual(new Set(['api://AzureADTokenExchange']));
      expect(new Set(identityServer.assertions).size).toBe(2);
      const { raw: agentInput, key } = harness.model.requests.at(-1);
      expect(key).toBe('entra-access-token-2');
      expect(agentInput).toContain('CLAUDE_CODE_USE_FOUNDRY=1');
      expect(agentInput).not.toMatch(new RegExp(`ACTIONS_ID_TOKEN|entra-access-token|${REQUEST_TOKEN}`));
    } finally {
      identityServer.close();
      await harness.close();
    }
  },
);

testIfAvailable('openssl version')('a run federated with OpenAI renews its token after a 401', async () => {
  const env = { ...NO_METADATA_ENV };
  const federationInputs = { 'openai-identity-provider-id': 'idp_1', 'openai-service-account-id': 'sa_1' };
  const harness = await startHarness({ env, with: { ...federationInputs, gate: 'off', 'anthropic-api-key': '' } });
  const identityServer = await startIdentityServer(harness.directory, (token) => harness.model.keys.push(token));
  // The address of OpenAI's token endpoint is fixed, so an HTTP proxy hands every tunnel to the mock.
  const tunnelHosts = new Set();
  await using tunnelProxy = createHttpServer().on('connect', (request, socket) => {
    tunnelHosts.add(request.url);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    identityServer.server.emit('connection', socket);
  });
  try {
    await once(tunnelProxy.listen(0, '127.0.0.1'), 'listening');
    Object.assign(env, {
      NODE_EXTRA_CA_CERTS: identityServer.certificatePath,
      ACTIONS_ID_TOKEN_REQUEST_URL: `${identityServer.url}/oidc`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: REQUEST_TOKEN,
      HTTPS_PROXY: `http://127.0.0.1:${tunnelProxy.address().port}`,
      NO_PROXY: '127.0.0.1,localhost',
    });
    await runWithExpiringToken(harness);

    expect(harness.outputs.status).toBe('complete');
    expect(tunnelHosts).toContain('auth.openai.com:443');
    expect(identityServer.audiences).toEqual(['https://api.openai.com/v1', 'https://api.openai.com/v1']);
    expect(identityServer.assertions).toEqual(['identity-token-1', 'identity-token-2']);
    const { raw: agentInput, key } = harness.model.requests.at(-1);
    expect(key).toBe('openai-access-token-2');
    expect(agentInput).toContain('MARATHON_AGENT=1');
    expect(agentInput).not.toMatch(new RegExp(`ACTIONS_ID_TOKEN|openai-access-token|${REQUEST_TOKEN}`));
  } finally {
    identityServer.close();
    await harness.close();
  }
});
