import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import * as z from 'zod';
import type { Environment } from '../../../process/launcher.ts';
import { parseJsonObject } from '../../../text/json.ts';
import { TOKEN_REQUEST_TIMEOUT_MS } from '../../federation.ts';
import { type AccessToken, TokenSource } from '../../token-source.ts';
import {
  type CloudOptions,
  type EndpointFactory,
  exportLoginVariables,
  requireName,
  withLoginErrors,
} from '../cloud.ts';

/** The default duration of a role session. */
const DEFAULT_SESSION_MS = 60 * 60_000;
const LOGIN_FIX =
  'In a workflow, run `aws-actions/configure-aws-credentials` before Marathon; on the command line, run `aws sso login` or set AWS_PROFILE.';

interface AwsCredentials {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string | undefined;
}

const exportedCredentialsSchema = z.object({
  AccessKeyId: z.string(),
  SecretAccessKey: z.string(),
  SessionToken: z.string().optional(),
  Expiration: z.coerce.date().optional(),
});

const toAccessToken = (
  { accessKeyId, secretAccessKey, sessionToken }: AwsCredentials,
  expiresAt = Infinity,
): AccessToken => ({
  value: secretAccessKey,
  awsKey: { accessKeyId, sessionToken },
  expiresAt,
});

const getProfileFiles = (env: Environment): { filepath?: string; configFilepath?: string; ignoreCache: true } => ({
  ...(env.AWS_SHARED_CREDENTIALS_FILE && { filepath: env.AWS_SHARED_CREDENTIALS_FILE }),
  ...(env.AWS_CONFIG_FILE && { configFilepath: env.AWS_CONFIG_FILE }),
  ignoreCache: true,
});

/** Keys in variables cannot be renewed, and the login action exports no expiry time with them. */
function readVariableCredentials({ env, jobStartedAt = Infinity }: CloudOptions): AccessToken | undefined {
  const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = env;
  if (!accessKeyId || !secretAccessKey || env.AWS_PROFILE) return undefined;
  const sessionToken = env.AWS_SESSION_TOKEN || undefined;
  // The login action's `aws-expiration` output is a JSON string.
  const statedExpiry = Date.parse(env.AWS_CREDENTIAL_EXPIRATION?.replaceAll('"', '').trim() ?? '');
  const expiresAt = sessionToken ? statedExpiry || jobStartedAt + DEFAULT_SESSION_MS : Infinity;
  return { ...toAccessToken({ accessKeyId, secretAccessKey, sessionToken }, expiresAt), isFinal: true };
}

async function runCredentialCommand(command: string, { env, clock }: CloudOptions): Promise<AccessToken> {
  const { stdout } = await promisify(exec)(command, { env, timeout: TOKEN_REQUEST_TIMEOUT_MS });
  const output = parseJsonObject<{ Credentials?: unknown }>(stdout);
  const { data } = exportedCredentialsSchema.safeParse(output?.Credentials ?? output);
  if (!data) throw new Error('`awsCredentialExport` printed no JSON with AccessKeyId and SecretAccessKey');
  return toAccessToken(
    { accessKeyId: data.AccessKeyId, secretAccessKey: data.SecretAccessKey, sessionToken: data.SessionToken },
    data.Expiration?.getTime() ?? clock.now() + DEFAULT_SESSION_MS,
  );
}

async function fetchCredentials(options: CloudOptions, region: string): Promise<AccessToken> {
  const { env, awsCredentialCommand } = options;
  if (awsCredentialCommand) return runCredentialCommand(awsCredentialCommand, options);
  const variableCredentials = readVariableCredentials(options);
  if (variableCredentials) return variableCredentials;
  const { defaultProvider } = await import('@aws-sdk/credential-provider-node');
  exportLoginVariables(env);
  // A new provider has no cached credentials, which Bedrock may have rejected.
  const credentials = await defaultProvider({
    ...getProfileFiles(env),
    ...(env.AWS_PROFILE && { profile: env.AWS_PROFILE }),
    parentClientConfig: { region },
  })();
  return toAccessToken(credentials, credentials.expiration?.getTime());
}

async function readProfileRegion(env: Environment): Promise<string | undefined> {
  const { loadSharedConfigFiles } = await import('@smithy/core/config');
  const { configFile } = await loadSharedConfigFiles(getProfileFiles(env));
  return configFile[env.AWS_PROFILE || 'default']?.region;
}

export const createBedrockEndpoint: EndpointFactory = async (options) => {
  const { env } = options;
  const configuredRegion = env.AWS_REGION || env.AWS_DEFAULT_REGION || (await readProfileRegion(env));
  const region = requireName('AWS_REGION', configuredRegion ?? 'us-east-1', 'us-east-1', /^(?:[a-z]+-){2,}\d+$/);
  const fetchToken = withLoginErrors('AWS', LOGIN_FIX, () => fetchCredentials(options, region));
  const bearerToken = env.AWS_BEARER_TOKEN_BEDROCK;
  return {
    baseUrl: env.ANTHROPIC_BEDROCK_BASE_URL || undefined,
    location: { region },
    credentials: bearerToken ? { bearerToken } : { tokenSource: new TokenSource(fetchToken, options) },
  };
};
