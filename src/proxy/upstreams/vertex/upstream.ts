// Claude on Google's Vertex AI.
import { text as readText } from 'node:stream/consumers';
import { parseJsonObject } from '../../../text/json.ts';
import { buildCustomHeaders, buildUpstreamUrl, type Endpoint } from '../../endpoint.ts';
import type { ApiError } from '../../protocols/protocol.ts';
import { getRegionalMultiplier, withApiError } from '../cloud.ts';
import type { Upstream } from '../upstream.ts';

const MODEL_PATH =
  /\/projects\/[^/]+\/locations\/(?<region>[\w-]+)\/publishers\/anthropic\/models\/(?<model>\w[\w.@%-]*):(?<action>rawPredict|streamRawPredict)$/;
const COUNT_TOKENS_MODEL = 'count-tokens';

/** An agent chooses only among the configured regions, and never the project. */
function getRegion({ location }: Endpoint, path: string): string {
  const requestedRegion = MODEL_PATH.exec(path)?.groups?.region ?? '';
  return location?.modelRegions?.includes(requestedRegion) ? requestedRegion : (location?.region ?? '');
}

function getHost(region: string): string {
  if (region === 'global') return 'aiplatform.googleapis.com';
  return region === 'us' || region === 'eu'
    ? `aiplatform.${region}.rep.googleapis.com`
    : `${region}-aiplatform.googleapis.com`;
}

/** Google's own errors have a `status` name. Those of the model have Anthropic's format already. */
function parseError(text: string): ApiError {
  // `streamRawPredict` wraps an error in an array.
  const json = text.trim().replace(/^\[(.*)\]$/s, '$1');
  const { error = {} } = parseJsonObject<{ error?: ApiError & { status?: string } }>(json) ?? {};
  if (!error.status) return error;
  const apiError = { code: error.status, message: String(error.message) };
  if (text.includes('BILLING_DISABLED')) return { ...apiError, type: 'billing_error' };
  return error.status === 'FAILED_PRECONDITION' ? { ...apiError, type: 'model_not_found' } : apiError;
}

export const vertexUpstream: Upstream = {
  title: 'Google Vertex AI',
  protocol: 'messages',
  priceListId: 'anthropic',
  fixes: {
    auth: 'Check the Google Cloud login and the project, enable the Vertex AI API, and grant `roles/aiplatform.user`.',
    model: 'Enable the model in Model Garden and check that CLOUD_ML_REGION serves it, or give its id in `model-map`.',
  },
  addressFix: 'Check CLOUD_ML_REGION, or ANTHROPIC_VERTEX_BASE_URL if it is set.',
  parseRoute(route) {
    const model = route.startsWith('POST ') && MODEL_PATH.exec(route)?.groups?.model;
    if (!model) return undefined;
    return model === COUNT_TOKENS_MODEL ? { kind: 'free' } : { kind: 'paid', model: decodeURIComponent(model) };
  },
  getPriceMultiplier: (endpoint, { path, model = '' }) =>
    getRegion(endpoint, path) === 'global' ? 1 : getRegionalMultiplier(model),
  async prepareRequest(endpoint, { path, query, headers, token, model = COUNT_TOKENS_MODEL }) {
    const region = getRegion(endpoint, path);
    const { baseUrl = `https://${getHost(region)}/v1`, location, credentials = {} } = endpoint;
    const method = `${encodeURIComponent(model).replaceAll('%40', '@')}:${MODEL_PATH.exec(path)?.groups?.action}`;
    return {
      url: buildUpstreamUrl(
        baseUrl,
        `/projects/${location?.project}/locations/${region}/publishers/anthropic/models/${method}`,
        query,
      ),
      headers: {
        ...headers,
        ...(token && { authorization: `Bearer ${token.value}` }),
        ...(token?.quotaProject && { 'x-goog-user-project': token.quotaProject }),
        ...buildCustomHeaders(credentials),
      },
    };
  },
  translateResponse: async (response) =>
    response.status < 400 ? response : withApiError(response, parseError(await readText(response.body))),
  acceptsOutputLimit: () => true,
};
