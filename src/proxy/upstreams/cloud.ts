// What the three clouds' upstreams have in common.
import { Readable } from 'node:stream';
import { getErrorMessage, UsageError } from '../../errors.ts';
import type { Environment } from '../../process/launcher.ts';
import { truncateEnd } from '../../text/truncate.ts';
import type { Endpoint } from '../endpoint.ts';
import { isTransientStatus } from '../federation.ts';
import type { UpstreamResponse } from '../http-client.ts';
import type { ApiError } from '../protocols/protocol.ts';
import type { AccessToken, TokenSourceOptions } from '../token-source.ts';

const REGIONAL_PRICE_MULTIPLIER = 1.1;
/** Claude 4.1 and earlier, which cost the same at every endpoint. */
const SINGLE_PRICE_MODEL = /claude-(?:3-|(?:opus|sonnet)-4(?:-[01])?(?:[-@]\d{8}|$))/;

/** Bedrock and Vertex charge Anthropic's list prices at a global endpoint, and this multiple at any other. */
export const getRegionalMultiplier = (model: string): number =>
  SINGLE_PRICE_MODEL.test(model) ? 1 : REGIONAL_PRICE_MULTIPLIER;

const NETWORK_ERROR =
  /\b(?:ECONN[A-Z]+|ETIMEDOUT|EAI_AGAIN|ENOTFOUND|E(?:HOST|NET)UNREACH|EPIPE|network_error)\b|timed? ?out/i;

export interface CloudOptions extends TokenSourceOptions {
  /** Holds the variables that the cloud's login step and Claude Code define. */
  env: Environment;
  /** When a CI job began. Its login step ran once, after that time. */
  jobStartedAt?: number | undefined;
  /** Defined if the job can request GitHub's OIDC token. */
  fetchIdentityToken?: ((audience: string) => Promise<string>) | undefined;
  /** Claude Code's `awsCredentialExport` command. */
  awsCredentialCommand?: string | undefined;
  /** The model ids in Claude Code's settings. */
  configuredModels?: string[];
}

export type EndpointFactory = (options: CloudOptions) => Promise<Endpoint>;

/** Returns `value`, which is a part of a URL. Throws `UsageError` unless it matches `pattern` in lower case. */
export function requireName(
  variable: string,
  value: string | undefined,
  example: string,
  pattern = /^\w[\w.:-]*$/,
): string {
  const name = value?.toLowerCase();
  if (name && pattern.test(name)) return name;
  const problem = name ? `cannot be "${truncateEnd(name, 80)}"` : 'is not set';
  throw new UsageError(`The variable ${variable} ${problem}. Set it to a value such as ${example}.`);
}

/** The credential libraries, and the CLIs that they start, read only this process's environment. */
export function exportLoginVariables(env: Environment): void {
  const variables = Object.entries(env).filter(([name]) => /^(?:AWS|AZURE|AZD|GOOGLE|CLOUDSDK)_/.test(name));
  // biome-ignore lint/style/noProcessEnv: the libraries have no option for most of these variables.
  Object.assign(process.env, Object.fromEntries(variables));
}

/** Converts the errors of a credential library to those that `TokenSource` expects. */
export function withLoginErrors(
  title: string,
  fix: string,
  fetchToken: () => Promise<AccessToken>,
): () => Promise<AccessToken> {
  return () =>
    fetchToken().catch((error) => {
      const reason = truncateEnd(getErrorMessage(error).replace(/\s+/g, ' '), 400).replace(/[.\s]*$/, '');
      const problem = `The login to ${title} failed: ${reason}.`;
      const status = Number(error?.status ?? error?.statusCode ?? error?.$metadata?.httpStatusCode);
      if (isTransientStatus(status) || NETWORK_ERROR.test(`${error?.code} ${reason}`)) throw new Error(problem);
      throw new UsageError(`${problem} ${fix}`);
    });
}

/** Returns `response` with `error` as its body, in the format of the Messages API. */
export const withApiError = (response: UpstreamResponse, error: ApiError): UpstreamResponse => ({
  ...response,
  headers: { ...response.headers, 'content-type': 'application/json' },
  body: Readable.from([Buffer.from(JSON.stringify({ type: 'error', error }))]),
});
