// OpenAI's API, or ChatGPT's backend or a gateway at `baseUrl`.
import { buildCustomHeaders, buildUpstreamUrl } from '../endpoint.ts';
import type { Upstream } from './upstream.ts';

export const openaiUpstream: Upstream = {
  title: 'OpenAI',
  protocol: 'responses',
  priceListId: 'openai',
  async prepareRequest({ baseUrl = 'https://api.openai.com/v1', credentials = {} }, { path, query, headers, token }) {
    // ChatGPT selects models by the `version` header, which Codex sends only on a direct connection.
    const version = /^[^/]+\/(\d+\.\d+\.\S+)/.exec(headers['user-agent'] ?? '')?.[1];
    const bearerToken = token?.value ?? credentials.bearerToken ?? credentials.apiKey;
    return {
      url: buildUpstreamUrl(baseUrl, path, query),
      headers: {
        ...(version && { version }),
        ...headers,
        ...(bearerToken && { authorization: `Bearer ${bearerToken}` }),
        ...buildCustomHeaders(credentials),
      },
    };
  },
  // ChatGPT's backend and the compaction route reject `max_output_tokens`.
  acceptsOutputLimit: ({ path, headers }) => path === '/responses' && !('chatgpt-account-id' in headers),
};
