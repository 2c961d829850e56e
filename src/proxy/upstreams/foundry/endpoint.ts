import { type AccessToken, TokenSource } from '../../token-source.ts';
import {
  type CloudOptions,
  type EndpointFactory,
  exportLoginVariables,
  requireName,
  withLoginErrors,
} from '../cloud.ts';

const SCOPE = 'https://ai.azure.com/.default';
const FEDERATION_AUDIENCE = 'api://AzureADTokenExchange';
const LOGIN_FIX =
  'In a workflow, set AZURE_CLIENT_ID and AZURE_TENANT_ID with `id-token: write`, or run `azure/login` before Marathon; on the command line, run `az login`.';

async function fetchEntraToken({ env, fetchIdentityToken, jobStartedAt }: CloudOptions): Promise<AccessToken> {
  const { ClientAssertionCredential, ClientSecretCredential, DefaultAzureCredential } = await import('@azure/identity');
  exportLoginVariables(env);
  const { AZURE_TENANT_ID: tenantId, AZURE_CLIENT_ID: clientId, AZURE_CLIENT_SECRET: clientSecret } = env;
  const options = {
    disableInstanceDiscovery: true,
    ...(env.AZURE_AUTHORITY_HOST && { authorityHost: env.AZURE_AUTHORITY_HOST }),
  };
  function createApplicationCredential(): Pick<InstanceType<typeof DefaultAzureCredential>, 'getToken'> | undefined {
    if (!tenantId || !clientId) return undefined;
    if (clientSecret) return new ClientSecretCredential(tenantId, clientId, clientSecret, options);
    return (
      fetchIdentityToken &&
      new ClientAssertionCredential(tenantId, clientId, () => fetchIdentityToken(FEDERATION_AUDIENCE), options)
    );
  }
  const applicationCredential = createApplicationCredential();
  const { token, expiresOnTimestamp } = await (applicationCredential ?? new DefaultAzureCredential(options)).getToken(
    SCOPE,
  );
  // `azure/login` stores one OIDC token, which expires within minutes and so cannot obtain a second access token.
  return { value: token, expiresAt: expiresOnTimestamp, isFinal: !applicationCredential && jobStartedAt !== undefined };
}

export const createFoundryEndpoint: EndpointFactory = async (options) => {
  const { env } = options;
  const baseUrl =
    env.ANTHROPIC_FOUNDRY_BASE_URL ||
    `https://${requireName('ANTHROPIC_FOUNDRY_RESOURCE', env.ANTHROPIC_FOUNDRY_RESOURCE, 'my-resource', /^[\w-]+$/)}.services.ai.azure.com/anthropic`;
  const apiKey = env.ANTHROPIC_FOUNDRY_API_KEY;
  const bearerToken = env.ANTHROPIC_FOUNDRY_AUTH_TOKEN;
  if (bearerToken) return { baseUrl, credentials: { bearerToken } };
  if (apiKey) return { baseUrl, credentials: { apiKey } };
  const fetchToken = withLoginErrors('Azure', LOGIN_FIX, () => fetchEntraToken(options));
  return { baseUrl, credentials: { tokenSource: new TokenSource(fetchToken, options) } };
};
