import { UsageError } from '../../errors.ts';
import type { Cloud } from '../../models/catalog.ts';
import type { Endpoint } from '../endpoint.ts';
import { createBedrockEndpoint } from './bedrock/endpoint.ts';
import type { CloudOptions, EndpointFactory } from './cloud.ts';
import { createFoundryEndpoint } from './foundry/endpoint.ts';
import { createVertexEndpoint } from './vertex/endpoint.ts';

const ENDPOINT_FACTORIES: Record<Cloud, EndpointFactory> = {
  bedrock: createBedrockEndpoint,
  vertex: createVertexEndpoint,
  foundry: createFoundryEndpoint,
};

/** Reads the address and the login of `cloud` from its usual variables. Requests no token yet. */
export async function createCloudEndpoint(
  cloud: Cloud,
  options: CloudOptions,
  headers?: Record<string, string>,
): Promise<Endpoint & { upstream: Cloud }> {
  // A pasted secret often ends with a line break.
  const env = Object.fromEntries(Object.entries(options.env).map(([name, value]) => [name, value?.trim()]));
  const endpoint = await ENDPOINT_FACTORIES[cloud]({ ...options, env });
  if (endpoint.baseUrl && !/^https?:$/.test(URL.parse(endpoint.baseUrl)?.protocol ?? ''))
    throw new UsageError(
      `The variable ANTHROPIC_${cloud.toUpperCase()}_BASE_URL must be a URL that starts with https://.`,
    );
  const variableModels = Object.entries(env).flatMap(([name, value]) =>
    value && /^(?:ANTHROPIC|CLAUDE_CODE)_\w*MODEL$/.test(name) ? [value] : [],
  );
  const configuredModels = [...variableModels, ...(options.configuredModels ?? [])];
  return { ...endpoint, upstream: cloud, configuredModels, credentials: { ...endpoint.credentials, headers } };
}
