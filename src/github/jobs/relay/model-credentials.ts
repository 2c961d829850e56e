import { text as readText } from 'node:stream/consumers';
import type { Credential } from '../../../agents/agent-pool-options.ts';
import { UsageError } from '../../../errors.ts';
import type { Provider } from '../../../models/catalog.ts';
import type { Environment } from '../../../process/launcher.ts';
import {
  describeAnthropicExchange,
  describeOpenaiExchange,
  exchangeToken,
  TOKEN_REQUEST_TIMEOUT_MS,
  type TokenExchange,
} from '../../../proxy/federation.ts';
import type { UpstreamClient } from '../../../proxy/http-client.ts';
import { TokenSource, type TokenSourceOptions } from '../../../proxy/token-source.ts';
import { createCloudEndpoint } from '../../../proxy/upstreams/cloud-endpoints.ts';
import type { Settings } from '../../../settings/schema.ts';
import type { Clock } from '../../../system/clock.ts';
import { parseJsonObject } from '../../../text/json.ts';
import { getCloud, listFederatedProviders } from '../provider-auth.ts';

/** Allows for clock skew, and for a request that is sent as the job ends. */
const EXPIRY_MARGIN_MS = 2 * 60_000;
const MIN_WORK_MS = 3 * 60_000;

interface ModelCredentialOptions extends TokenSourceOptions {
  settings: Settings;
  environment: Environment;
  jobStartedAt: number;
  httpClient: Pick<UpstreamClient, 'send'>;
}

async function requestIdentityToken(options: ModelCredentialOptions, audience: string): Promise<string> {
  const { environment, httpClient, onSecrets } = options;
  const url = new URL(environment.ACTIONS_ID_TOKEN_REQUEST_URL ?? '');
  url.searchParams.set('audience', audience);
  const { status, body } = await httpClient.send({
    url,
    method: 'GET',
    headers: { authorization: `Bearer ${environment.ACTIONS_ID_TOKEN_REQUEST_TOKEN}`, 'user-agent': 'marathon' },
    body: Buffer.alloc(0),
    signal: AbortSignal.timeout(TOKEN_REQUEST_TIMEOUT_MS),
  });
  const token = parseJsonObject<{ value?: unknown }>(await readText(body))?.value;
  if (typeof token !== 'string') throw new Error(`GitHub issued no OIDC token (HTTP ${status}).`);
  onSecrets?.([token]);
  return token;
}

/** Returns the credentials that the action's inputs configure. Requests no token yet. */
export async function createModelCredentials(options: ModelCredentialOptions): Promise<Record<Provider, Credential[]>> {
  const { settings, environment } = options;
  const fetchIdentityToken = (audience: string): Promise<string> => requestIdentityToken(options, audience);
  function createFederatedSource(provider: Provider, exchange: TokenExchange): TokenSource | undefined {
    if (!listFederatedProviders(settings).includes(provider)) return undefined;
    return new TokenSource(() => exchangeToken(exchange, { ...options, fetchIdentityToken }), options);
  }
  const anthropicCredentials = {
    apiKey: settings.anthropicApiKey,
    oauthToken: settings.claudeOauthToken,
    bearerToken: settings.anthropicAuthToken,
    headers: settings.anthropicHeaders,
    tokenSource: createFederatedSource('anthropic', describeAnthropicExchange(settings)),
  };
  const openaiCredentials = {
    apiKey: settings.openaiApiKey,
    tokenSource: createFederatedSource('openai', describeOpenaiExchange(settings)),
  };
  const cloud = getCloud(settings);
  const cloudOptions = {
    ...options,
    env: environment,
    fetchIdentityToken: environment.ACTIONS_ID_TOKEN_REQUEST_URL ? fetchIdentityToken : undefined,
  };
  const cloudEndpoint = cloud && (await createCloudEndpoint(cloud, cloudOptions, settings.anthropicHeaders));
  return {
    anthropic: [cloudEndpoint ?? { baseUrl: settings.anthropicBaseUrl, credentials: anthropicCredentials }],
    openai: [{ baseUrl: settings.openaiBaseUrl, credentials: openaiCredentials }],
  };
}

/** Logs in, and returns the time by which the job must hand over because the login cannot be renewed. */
export async function getLoginDeadline([credential]: Credential[], clock: Clock): Promise<number> {
  const token = await credential?.credentials?.tokenSource?.getToken();
  if (!token?.isFinal) return Infinity;
  const deadline = token.expiresAt - EXPIRY_MARGIN_MS;
  if (deadline >= clock.now() + MIN_WORK_MS) return deadline;
  throw new UsageError(
    "The cloud's login expires before Marathon can do any work. Log in directly before Marathon's step. For an AWS session that does not last one hour from the job's start, set AWS_CREDENTIAL_EXPIRATION.",
  );
}
