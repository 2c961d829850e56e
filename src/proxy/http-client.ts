import http, { type IncomingHttpHeaders, type IncomingMessage } from 'node:http';
import https from 'node:https';
import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Environment } from '../process/launcher.ts';

interface UpstreamRequest {
  url: URL;
  method: string;
  headers: Record<string, string>;
  body: Buffer;
  signal: AbortSignal;
}

export interface UpstreamResponse {
  status: number;
  headers: IncomingHttpHeaders;
  /** The decompressed response body. */
  body: Readable;
  /** Set if `body` was converted to server-sent events. Converts whole lines of them to the framing that the CLI expects. */
  encodeEvents?(text: string): Buffer;
}

export interface UpstreamClient {
  /** Sends `request`. Does not follow redirects. */
  send(request: UpstreamRequest): Promise<UpstreamResponse>;
  close(): void;
}

/** Returns `NO_PROXY` from `env` plus the loopback hosts, which a remote proxy cannot reach. */
export function getNoProxy(env: Environment): string {
  const configured = (env.no_proxy || env.NO_PROXY || '').trim();
  return configured === '*' ? configured : [configured, '127.0.0.1,localhost'].filter(Boolean).join(',');
}

function createDecoder(encoding: unknown): Transform | undefined {
  // These `finishFlush` values make a truncated response yield all the data received.
  if (encoding === 'br') return createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH });
  if (encoding === 'gzip' || encoding === 'deflate') return createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  return undefined;
}

const withScheme = (address = ''): string =>
  address === '' || address.includes('://') ? address : `http://${address}`;

/** In curl and GitHub's runner, `example.com` also matches subdomains. Node requires a leading dot for that. */
const withSubdomains = (list: string): string =>
  list
    .toLowerCase()
    .split(/[\s,]+/)
    .map((entry) => (/^[\w.-]+$/.test(entry) ? entry.replace(/^\.?/, '.') : entry))
    .join(',');

export function createUpstreamClient(env: Environment): UpstreamClient {
  const proxyEnv = {
    HTTP_PROXY: withScheme(env.http_proxy || env.HTTP_PROXY),
    HTTPS_PROXY: withScheme(env.https_proxy || env.HTTPS_PROXY),
    NO_PROXY: withSubdomains(getNoProxy(env)),
  };
  // `timeout` applies only to idle connections. A response may take long, and the engine terminates inactive agents.
  const options = { proxyEnv, keepAlive: true, timeout: 30_000 };
  const agents = { plain: new http.Agent(options), secure: new https.Agent(options) };
  return {
    async send({ url, body, ...request }) {
      const [client, agent] = url.protocol === 'https:' ? [https, agents.secure] : [http, agents.plain];
      const response = await new Promise<IncomingMessage>((resolve, reject) => {
        client
          .request(url, { ...request, agent }, resolve)
          .on('error', reject)
          .end(body);
      });
      const decoder = createDecoder(response.headers['content-encoding']);
      const decoded = decoder ? pipeline(response, decoder, () => {}) : response;
      return { status: response.statusCode ?? 502, headers: response.headers, body: decoded };
    },
    close() {
      for (const agent of Object.values(agents)) agent.destroy();
    },
  };
}
