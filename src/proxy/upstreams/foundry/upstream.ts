// Microsoft Foundry serves the Messages API unchanged. A model's name is that of its deployment.
import { anthropicUpstream } from '../anthropic.ts';
import type { Upstream } from '../upstream.ts';

export const foundryUpstream: Upstream = {
  ...anthropicUpstream,
  title: 'Microsoft Foundry',
  fixes: {
    auth: 'Check the Azure login or ANTHROPIC_FOUNDRY_API_KEY, and give the identity the role `Cognitive Services User` on the resource.',
    model: "Deploy the model in the Foundry resource, or give its deployment's name in `model-map`.",
  },
  addressFix: 'Check ANTHROPIC_FOUNDRY_RESOURCE, or ANTHROPIC_FOUNDRY_BASE_URL if it is set.',
  prepareRequest(endpoint, { token, ...request }) {
    // An Entra token is a plain bearer token, without Anthropic's OAuth beta.
    const credentials = { ...endpoint.credentials, ...(token && { bearerToken: token.value }) };
    return anthropicUpstream.prepareRequest({ ...endpoint, credentials }, { ...request, token: undefined });
  },
};
