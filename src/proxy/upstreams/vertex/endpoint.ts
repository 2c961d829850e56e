import { type AccessToken, TokenSource } from '../../token-source.ts';
import { type EndpointFactory, exportLoginVariables, requireName, withLoginErrors } from '../cloud.ts';

const SCOPE = 'https://www.googleapis.com/auth/cloud-platform';
/** Applies if the library reports no expiry time. */
const DEFAULT_LIFETIME_MS = 10 * 60_000;
const LOGIN_FIX =
  'In a workflow, run `google-github-actions/auth` before Marathon; on the command line, run `gcloud auth application-default login`.';

export const createVertexEndpoint: EndpointFactory = async (options) => {
  const { env, clock } = options;
  const configuredProject = env.ANTHROPIC_VERTEX_PROJECT_ID || env.GOOGLE_CLOUD_PROJECT || env.GCLOUD_PROJECT;
  const project = requireName('ANTHROPIC_VERTEX_PROJECT_ID', configuredProject, 'my-project');
  const region = requireName('CLOUD_ML_REGION', env.CLOUD_ML_REGION || 'us-east5', 'global');
  const modelRegions = Object.entries(env).flatMap(([name, value]) =>
    name.startsWith('VERTEX_REGION_') && value ? [requireName(name, value, 'global')] : [],
  );

  async function fetchToken(): Promise<AccessToken> {
    const { GoogleAuth } = await import('google-auth-library');
    exportLoginVariables(env);
    // A new client has no cached token, which Vertex may have rejected, and reads a login that the user has renewed.
    const client = await new GoogleAuth({ scopes: SCOPE, projectId: project }).getClient();
    const { token } = await client.getAccessToken();
    if (!token) throw new Error('Google issued no access token');
    const expiryTime = client.credentials.expiry_date ?? 0;
    const expiresAt = expiryTime > clock.now() ? expiryTime : clock.now() + DEFAULT_LIFETIME_MS;
    return { value: token, expiresAt, quotaProject: client.quotaProjectId };
  }
  return {
    baseUrl: env.ANTHROPIC_VERTEX_BASE_URL || undefined,
    location: { region, project, modelRegions },
    credentials: { tokenSource: new TokenSource(withLoginErrors('Google Cloud', LOGIN_FIX, fetchToken), options) },
  };
};
