import type { IncomingHttpHeaders } from 'node:http';
import type { TokenSource } from './token-source.ts';

export interface Credentials {
  apiKey?: string | undefined;
  /** OAuth token of a Claude subscription. */
  oauthToken?: string | undefined;
  bearerToken?: string | undefined;
  headers?: Readonly<Record<string, string>> | undefined;
  /** Issues short-lived tokens, which replace the static credentials. */
  tokenSource?: TokenSource | undefined;
}

/** The address and credentials of an upstream. */
export interface Endpoint {
  baseUrl?: string | undefined;
  /** Where in a cloud the models run. `modelRegions` lists the regions that are configured for single models. */
  location?: { region: string; project?: string; modelRegions?: string[] };
  /** The model ids that the user has chosen. */
  configuredModels?: string[];
  /** If true, each request is reduced to one for a single token. */
  isProbe?: boolean | undefined;
  /** If undefined, the CLI's own credential headers are forwarded. */
  credentials?: Credentials | undefined;
}

export const CHATGPT_BASE_URL = 'https://chatgpt.com/backend-api/codex';

/** Headers that describe one connection or one body encoding. They are never forwarded. */
const HOP_BY_HOP_HEADER =
  /^(?:host|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|content-(?:length|encoding))$/;
/** The only headers forwarded together with a real credential: some gateways read their destination from a header. */
const ALLOWED_CLI_HEADER =
  /^(?:content-type|accept|user-agent|originator|version|openai-beta|x-app|(?:session|thread|conversation)[-_]id|x-client-request-id|(?:anthropic|x-(?:anthropic|claude|codex|openai|stainless))-.*)$/;

export function buildUpstreamUrl(baseUrl: string, path: string, query: URLSearchParams): URL {
  const url = new URL(baseUrl);
  const base = url.pathname.replace(/\/+$/, '');
  url.pathname = `${path.startsWith('/v1/') ? base.replace(/\/v1$/, '') : base}${path}`;
  for (const [name, value] of query) if (!url.searchParams.has(name)) url.searchParams.set(name, value);
  return url;
}

function filterHeaders(headers: IncomingHttpHeaders, isAllowed: (name: string) => boolean): Record<string, string> {
  const filtered: Record<string, string> = {};
  for (const [name, value] of Object.entries(headers)) {
    if (value !== undefined && !HOP_BY_HOP_HEADER.test(name) && isAllowed(name)) filtered[name] = String(value);
  }
  return filtered;
}

/** Returns the CLI's headers that may be forwarded to `endpoint`. */
export function filterRequestHeaders(
  { credentials }: Endpoint,
  incomingHeaders: IncomingHttpHeaders,
): Record<string, string> {
  const headers = filterHeaders(incomingHeaders, (name) => !credentials || ALLOWED_CLI_HEADER.test(name));
  return { ...headers, 'accept-encoding': 'identity' };
}

export const buildCustomHeaders = ({ headers = {} }: Credentials): Record<string, string> =>
  Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));

/** Returns the upstream response headers without cookies, hop-by-hop headers and values that contain a secret. */
export function filterResponseHeaders(
  incomingHeaders: IncomingHttpHeaders,
  redact: (text: string) => string,
): Record<string, string> {
  return filterHeaders(
    incomingHeaders,
    (name) => name !== 'set-cookie' && redact(String(incomingHeaders[name])) === String(incomingHeaders[name]),
  );
}

/** Returns the credential values to redact from responses. */
export function getEndpointSecrets({ credentials = {} }: Endpoint): string[] {
  const { apiKey, oauthToken, bearerToken, headers = {} } = credentials;
  // Short header values, such as a team name, are excluded because they can occur as ordinary text in model output.
  const headerSecrets = Object.values(headers).map((value) => value.replace(/^(?:Bearer|Basic) /i, ''));
  return [apiKey, oauthToken, bearerToken, ...headerSecrets.filter((value) => value.length >= 16)].filter(
    (value): value is string => value !== undefined && value.length >= 8,
  );
}
