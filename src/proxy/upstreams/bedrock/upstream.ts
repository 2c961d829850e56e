// Amazon Bedrock's InvokeModel API.
import { text as readText } from 'node:stream/consumers';
import { parseJsonObject } from '../../../text/json.ts';
import { buildCustomHeaders, buildUpstreamUrl } from '../../endpoint.ts';
import { getRegionalMultiplier, withApiError } from '../cloud.ts';
import type { Upstream } from '../upstream.ts';
import { translateException } from './errors.ts';

const MODEL_ROUTE = /^POST \/model\/(\w[\w.:%/-]*)\/(invoke|invoke-with-response-stream|count-tokens)$/;
const CLAUDE_MODEL_ID =
  /^(?:arn:[\w:-]+:(?:foundation-model|inference-profile)\/)?(?:[\w-]+\.)?anthropic\.claude-[\w.:-]+$/;
/** The ARN of an account's own resource, such as an application inference profile, does not name its model. */
const OPAQUE_MODEL_ARN = /^arn:(?!.*:(?:foundation-model|inference-profile)\/)/;
const GOVCLOUD_PRICE_MULTIPLIER = 1.2;

export const bedrockUpstream: Upstream = {
  title: 'Amazon Bedrock',
  protocol: 'messages',
  priceListId: 'anthropic',
  fixes: {
    auth: 'Check the AWS login, and allow its role `bedrock:InvokeModel` and `bedrock:InvokeModelWithResponseStream`.',
    model:
      "Allow the role `bedrock:InvokeModel` and `bedrock:InvokeModelWithResponseStream` on the model. In the Bedrock console for AWS_REGION, submit Anthropic's use case form and invoke the model once as a user with `aws-marketplace:Subscribe`, or give another inference profile in `model-map`.",
  },
  addressFix: 'Check AWS_REGION, or ANTHROPIC_BEDROCK_BASE_URL if it is set.',
  parseRoute(route) {
    const [, model, action] = MODEL_ROUTE.exec(route) ?? [];
    if (!model) return undefined;
    return { kind: action === 'count-tokens' ? 'free' : 'paid', model: decodeURIComponent(model) };
  },
  validateModel({ credentials, configuredModels = [] }, model) {
    // A gateway that logs in for the user has its own model names.
    if (!credentials || CLAUDE_MODEL_ID.test(model)) return undefined;
    if (!OPAQUE_MODEL_ARN.test(model))
      return `\`${model}\` is not the id of a Claude model on Bedrock, so it cannot be metered. Name one such as \`us.anthropic.claude-opus-5-6\`.`;
    if (configuredModels.some((configuredModel) => configuredModel.replace(/\[\w+\]$/, '') === model)) return undefined;
    return `\`${model}\` may not be a Claude model, so it cannot be metered. If it is one, add it to \`model-map\`.`;
  },
  getPriceMultiplier({ location }, { model = '' }) {
    if (location?.region.startsWith('us-gov-')) return GOVCLOUD_PRICE_MULTIPLIER;
    return /(?:^|\/)global\./.test(model) ? 1 : getRegionalMultiplier(model);
  },
  async prepareRequest(
    { baseUrl, location, credentials = {} },
    { method, path, query, model = '', token, body, ...request },
  ) {
    const region = location?.region ?? '';
    const url = buildUpstreamUrl(
      baseUrl ?? `https://bedrock-runtime.${region}.amazonaws.com`,
      `/model/${encodeURIComponent(model)}/${path.split('/').at(-1)}`,
      query,
    );
    const headers = {
      ...request.headers,
      ...(credentials.bearerToken && { authorization: `Bearer ${credentials.bearerToken}` }),
      ...buildCustomHeaders(credentials),
    };
    if (!token?.awsKey) return { url, headers };
    const { signRequest } = await import('./sign-request.ts');
    const { accessKeyId, sessionToken } = token.awsKey;
    const awsCredentials = { accessKeyId, secretAccessKey: token.value, ...(sessionToken && { sessionToken }) };
    return { url, headers: await signRequest({ method, url, headers, body }, region, awsCredentials) };
  },
  async translateResponse(response) {
    if (response.status < 400) {
      if (!response.headers['content-type']?.includes('vnd.amazon.eventstream')) return response;
      return (await import('./event-stream.ts')).toServerSentEvents(response);
    }
    const body = parseJsonObject<{ message?: string; Message?: string; error?: { message?: string } }>(
      await readText(response.body),
    );
    const [name = ''] = String(response.headers['x-amzn-errortype'] ?? '').split(':');
    const { error, status = response.status } = translateException(
      name,
      body?.message ?? body?.Message ?? body?.error?.message,
    );
    return withApiError({ ...response, status }, error);
  },
  acceptsOutputLimit: () => true,
};
