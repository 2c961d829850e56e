// Anthropic's API, or a gateway for it at `baseUrl`.
import { buildCustomHeaders, buildUpstreamUrl, type Credentials } from '../endpoint.ts';
import type { Upstream } from './upstream.ts';

export const ANTHROPIC_BASE_URL = 'https://api.anthropic.com';
export const OAUTH_BETA = 'oauth-2025-04-20';

function buildAuthHeaders({ apiKey, oauthToken, bearerToken }: Credentials, betas = ''): Record<string, string> {
  const headers: Record<string, string> = apiKey ? { 'x-api-key': apiKey } : {};
  const token = bearerToken ?? (apiKey ? undefined : oauthToken);
  if (!token) return headers;
  headers.authorization = `Bearer ${token}`;
  if (token === oauthToken && !betas.includes(OAUTH_BETA))
    headers['anthropic-beta'] = [betas, OAUTH_BETA].filter(Boolean).join(',');
  return headers;
}

export const anthropicUpstream: Upstream = {
  title: 'Anthropic',
  protocol: 'messages',
  priceListId: 'anthropic',
  prepareRequest: async ({ baseUrl = ANTHROPIC_BASE_URL, credentials = {} }, { path, query, headers, token }) => ({
    url: buildUpstreamUrl(baseUrl, path, query),
    headers: {
      ...headers,
      // A federated token is an OAuth token.
      ...buildAuthHeaders(token ? { oauthToken: token.value } : credentials, headers['anthropic-beta']),
      ...buildCustomHeaders(credentials),
    },
  }),
  acceptsOutputLimit: () => true,
};
