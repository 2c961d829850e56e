// Exchanges a GitHub OIDC token for a vendor's short-lived access token.
import { text as readText } from 'node:stream/consumers';
import { UsageError } from '../errors.ts';
import type { Settings } from '../settings/schema.ts';
import type { Clock } from '../system/clock.ts';
import { parseJsonObject } from '../text/json.ts';
import { truncateEnd } from '../text/truncate.ts';
import { buildUpstreamUrl } from './endpoint.ts';
import type { UpstreamClient } from './http-client.ts';
import type { AccessToken } from './token-source.ts';
import { ANTHROPIC_BASE_URL, OAUTH_BETA } from './upstreams/anthropic.ts';

export const TOKEN_REQUEST_TIMEOUT_MS = 30_000;
const DEFAULT_LIFETIME_SECONDS = 3600;

export interface TokenExchange {
  vendor: string;
  audience: string;
  url: URL;
  headers: Record<string, string>;
  buildBody(identityToken: string): object;
  /** What to check if the vendor rejects the exchange. */
  fix: string;
}

interface ExchangeOptions {
  httpClient: Pick<UpstreamClient, 'send'>;
  clock: Clock;
  fetchIdentityToken(audience: string): Promise<string>;
}

export const describeAnthropicExchange = (settings: Settings): TokenExchange => ({
  vendor: 'Anthropic',
  audience: ANTHROPIC_BASE_URL,
  url: buildUpstreamUrl(settings.anthropicBaseUrl ?? ANTHROPIC_BASE_URL, '/v1/oauth/token', new URLSearchParams()),
  headers: { ...settings.anthropicHeaders, 'anthropic-beta': `${OAUTH_BETA},oidc-federation-2026-04-01` },
  buildBody: (identityToken) => ({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: identityToken,
    federation_rule_id: settings.anthropicFederationRuleId,
    organization_id: settings.anthropicOrganizationId,
    service_account_id: settings.anthropicServiceAccountId,
    workspace_id: settings.anthropicWorkspaceId,
  }),
  fix: 'Check `anthropic-federation-rule-id` and `anthropic-organization-id`, and give `anthropic-workspace-id` if the rule covers several workspaces.',
});

export const describeOpenaiExchange = (settings: Settings): TokenExchange => ({
  vendor: 'OpenAI',
  audience: 'https://api.openai.com/v1',
  url: new URL('https://auth.openai.com/oauth/token'),
  headers: {},
  buildBody: (identityToken) => ({
    grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
    subject_token: identityToken,
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    identity_provider_id: settings.openaiIdentityProviderId,
    service_account_id: settings.openaiServiceAccountId,
  }),
  fix: 'Check `openai-identity-provider-id` and `openai-service-account-id`.',
});

interface ExchangeResponse {
  access_token?: unknown;
  expires_in?: unknown;
  error?: string | { message?: string };
  error_description?: string;
}

export const isTransientStatus = (status: number): boolean => status >= 500 || status === 408 || status === 429;

/** Fetches a new identity token for every exchange, because Anthropic accepts each one only once. */
export async function exchangeToken(
  { vendor, audience, url, headers, buildBody, fix }: TokenExchange,
  { httpClient, clock, fetchIdentityToken }: ExchangeOptions,
): Promise<AccessToken> {
  const identityToken = await fetchIdentityToken(audience);
  const requestedAt = clock.now();
  const { status, body } = await httpClient.send({
    url,
    method: 'POST',
    headers: { ...headers, 'content-type': 'application/json' },
    body: Buffer.from(JSON.stringify(buildBody(identityToken))),
    signal: AbortSignal.timeout(TOKEN_REQUEST_TIMEOUT_MS),
  });
  const response = parseJsonObject<ExchangeResponse>(await readText(body)) ?? {};
  if (status < 300 && typeof response.access_token === 'string') {
    const lifetimeSeconds = Number(response.expires_in) || DEFAULT_LIFETIME_SECONDS;
    return { value: response.access_token, expiresAt: requestedAt + lifetimeSeconds * 1000 };
  }
  const { error, error_description: description } = response;
  const reason = description ?? (typeof error === 'string' ? error : error?.message) ?? 'no access token';
  const safeReason = truncateEnd(String(reason).replaceAll(identityToken, '***'), 300);
  const problem = `${vendor} did not exchange GitHub's OIDC token (HTTP ${status}: ${safeReason}).`;
  if (isTransientStatus(status)) throw new Error(problem);
  throw new UsageError(`${problem} ${fix} ${vendor} must trust this repository, with the audience \`${audience}\`.`);
}
