import { once } from 'node:events';
import { createServer, request as sendRequest } from 'node:http';
import { json as readJson } from 'node:stream/consumers';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { NO_METADATA_ENV } from '../harness/model/clouds.ts';
import { runWithExpiringToken } from './expiring-token.ts';

const REQUEST_TOKEN = 'made-up-oidc-request-token';

/** Serves GitHub's OIDC endpoint and Anthropic's token exchange, and forwards other requests to `model`. */
async function startFederationServer(model) {
  const assertions = [];
  let identityTokenCount = 0;
  const server = createServer(async (request, response) => {
    const { url, method, headers } = request;
    if (url.startsWith('/oidc'))
      return response.end(JSON.stringify({ value: `identity-token-${++identityTokenCount}` }));
    if (url === '/v1/oauth/token') {
      const accessToken = `federated-access-token-${assertions.push((await readJson(request)).assertion)}`;
      model.keys = [accessToken];
      return response.end(JSON.stringify({ access_token: accessToken, expires_in: 3600 }));
    }
    const modelRequest = sendRequest(model.url + url, { method, headers }, (modelResponse) =>
      modelResponse.pipe(response.writeHead(modelResponse.statusCode, modelResponse.headers)),
    );
    request.pipe(modelRequest.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, assertions, server };
}

const jobEnv: Record<string, string> = { ...NO_METADATA_ENV };

e2eTest(
  'a federated run renews its token after a 401, and its agent sees no token',
  {
    env: jobEnv,
    with: {
      gate: 'off',
      'anthropic-api-key': '',
      'anthropic-base-url': '${{ secrets.FEDERATION_SERVER }}',
      'anthropic-federation-rule-id': 'fdrl_1',
      'anthropic-organization-id': 'org-1',
    },
  },
  async (harness) => {
    const { url, assertions, server } = await startFederationServer(harness.model);
    try {
      harness.github.secrets.FEDERATION_SERVER = url;
      Object.assign(jobEnv, {
        ACTIONS_ID_TOKEN_REQUEST_URL: `${url}/oidc`,
        ACTIONS_ID_TOKEN_REQUEST_TOKEN: REQUEST_TOKEN,
      });
      await runWithExpiringToken(harness);

      expect(harness.outputs.status).toBe('complete');
      expect(assertions).toEqual(['identity-token-1', 'identity-token-2']);
      const { raw: agentInput, key } = harness.model.requests.at(-1);
      expect(key).toBe('federated-access-token-2');
      expect(agentInput).toContain('ANTHROPIC_BASE_URL=');
      expect(agentInput).not.toMatch(new RegExp(`ACTIONS_ID_TOKEN|federated-access-token|${REQUEST_TOKEN}`));
    } finally {
      server.close().closeAllConnections();
    }
  },
);
