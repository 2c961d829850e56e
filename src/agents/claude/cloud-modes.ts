// Claude Code runs in a cloud's own mode, with the proxy as its gateway, because each cloud accepts other request fields.
import { CLOUDS, type Cloud } from '../../models/catalog.ts';
import type { Environment } from '../../process/launcher.ts';
import type { Endpoint } from '../../proxy/endpoint.ts';
import type { ProxyGrant } from '../../proxy/proxy.ts';
import type { CloudOptions } from '../../proxy/upstreams/cloud.ts';
import { createCloudEndpoint } from '../../proxy/upstreams/cloud-endpoints.ts';
import { headersSchema } from '../../settings/value-schemas.ts';

const toRouteVariable = (route: string): string => `CLAUDE_CODE_USE_${route.toUpperCase()}`;

type EnvBuilder = (endpoint: Endpoint, proxyKey: string) => Record<string, string>;

const CLOUD_ENV_BUILDERS: Record<Cloud, EnvBuilder> = {
  bedrock: ({ location, credentials }, proxyKey) => ({
    AWS_REGION: location?.region ?? '',
    ...(credentials && { AWS_BEARER_TOKEN_BEDROCK: '', ANTHROPIC_AUTH_TOKEN: proxyKey }),
  }),
  vertex: ({ location, credentials }, proxyKey) => ({
    CLOUD_ML_REGION: location?.region ?? '',
    ANTHROPIC_VERTEX_PROJECT_ID: location?.project ?? '',
    ...(credentials && { ANTHROPIC_AUTH_TOKEN: proxyKey }),
  }),
  foundry: ({ credentials }, proxyKey) => ({
    ANTHROPIC_FOUNDRY_RESOURCE: '',
    ...(credentials && { ANTHROPIC_FOUNDRY_API_KEY: proxyKey, ANTHROPIC_FOUNDRY_AUTH_TOKEN: '' }),
  }),
};

/** Returns the variables that send the requests of `cloud`'s mode to the proxy, and keep the CLI from logging in itself. */
export function buildCloudEnv(cloud: Cloud, endpoint: Endpoint, grant: ProxyGrant): Record<string, string> {
  const name = cloud.toUpperCase();
  return {
    [toRouteVariable(cloud)]: '1',
    [`CLAUDE_CODE_SKIP_${name}_AUTH`]: '1',
    [`ANTHROPIC_${name}_BASE_URL`]: grant.baseUrl,
    ...CLOUD_ENV_BUILDERS[cloud](endpoint, grant.key),
  };
}

const isEnabled = (value = ''): boolean => /^(?:1|true|yes|on)$/i.test(value.trim());

export const findEnabledCloud = (env: Environment): Cloud | undefined =>
  CLOUDS.find((cloud) => isEnabled(env[toRouteVariable(cloud)]));

/** The variables that select a route which the proxy does not serve. */
const UNMETERED_ROUTE_VARIABLES = ['ANTHROPIC_AWS', 'ANTHROPIC_GOOGLE_CLOUD', 'MANTLE', 'GATEWAY'].map(toRouteVariable);

/** Every variable that sends Claude Code's requests elsewhere than to `ANTHROPIC_BASE_URL`. */
export const ROUTE_VARIABLES = [...CLOUDS.map(toRouteVariable), ...UNMETERED_ROUTE_VARIABLES, 'ANTHROPIC_UNIX_SOCKET'];

export function findUnmeteredRouteVariable(env: Environment): string | undefined {
  // Beside Bedrock, Mantle is a second endpoint of the same account, and agents use only the first.
  const ignoredVariable = findEnabledCloud(env) === 'bedrock' ? toRouteVariable('MANTLE') : undefined;
  return UNMETERED_ROUTE_VARIABLES.find((name) => name !== ignoredVariable && isEnabled(env[name]));
}

/** Returns the endpoint that Claude Code would use for `cloud` with the variables in `options.env`. */
export async function detectCloudEndpoint(cloud: Cloud, options: CloudOptions): ReturnType<typeof createCloudEndpoint> {
  const { env } = options;
  const endpoint = await createCloudEndpoint(
    cloud,
    options,
    headersSchema.safeParse(env.ANTHROPIC_CUSTOM_HEADERS).data,
  );
  // The user's gateway logs in to the cloud, and receives the CLI's own credential.
  const usesGateway = isEnabled(env[`CLAUDE_CODE_SKIP_${cloud.toUpperCase()}_AUTH`]);
  return usesGateway ? { ...endpoint, credentials: undefined } : endpoint;
}
