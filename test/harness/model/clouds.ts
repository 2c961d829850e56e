// Loopback stand-ins for Bedrock, Vertex and Foundry, and for their logins, in front of the scripted model server.
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Sha256 } from '@smithy/core/checksum';
import { EventStreamCodec } from '@smithy/core/event-streams';
import { fromUtf8, toUtf8 } from '@smithy/core/serde';
import { SignatureV4 } from '@smithy/signature-v4';
import { KEYS } from './server.ts';

export const CLOUD_SECRET = 'made-up-cloud-secret-0123456789';
export const EVENT_STREAM_HEADERS = { 'content-type': 'application/vnd.amazon.eventstream' };
/** Switches off each credential library's lookup of a metadata service. */
export const NO_METADATA_ENV = {
  AWS_EC2_METADATA_DISABLED: 'true',
  // AWS's library prefers these two to `AWS_EC2_METADATA_DISABLED`.
  AWS_CONTAINER_CREDENTIALS_RELATIVE_URI: '',
  AWS_CONTAINER_CREDENTIALS_FULL_URI: '',
  METADATA_SERVER_DETECTION: 'none',
  // On a Google Cloud host, Google's library ignores `METADATA_SERVER_DETECTION`. An invalid file ends its search.
  GOOGLE_APPLICATION_CREDENTIALS: '/dev/null',
  AZURE_TOKEN_CREDENTIALS: 'EnvironmentCredential',
};

export const eventStreamCodec = new EventStreamCodec(toUtf8, fromUtf8);

export function encodeFrame(messageType: 'event' | 'exception', name: string, payload: object) {
  return eventStreamCodec.encode({
    headers: {
      ':message-type': { type: 'string', value: messageType },
      [`:${messageType}-type`]: { type: 'string', value: name },
    },
    body: fromUtf8(JSON.stringify(payload)),
  });
}

/** Converts the text of server-sent events to Bedrock's frames. */
export const encodeChunks = (events: string) =>
  Buffer.concat(
    [...events.matchAll(/^data: ([^\n]*)/gm)].map(([, json = '']) =>
      encodeFrame('event', 'chunk', { bytes: Buffer.from(json).toString('base64') }),
    ),
  );

/** Signs the request again as it arrived, and compares the signatures. */
async function hasValidSignature({ method = '', url = '', headers }: IncomingMessage, body: string) {
  const [, accessKeyId = '', signedNames = ''] =
    /Credential=(\w+).*SignedHeaders=([^,]+)/.exec(headers.authorization ?? '') ?? [];
  if (!accessKeyId) return false;
  const { pathname, searchParams } = new URL(url, 'http://localhost');
  const credentials = {
    accessKeyId,
    secretAccessKey: CLOUD_SECRET,
    sessionToken: String(headers['x-amz-security-token']),
  };
  const signedHeaders = signedNames.split(';').filter((name) => name !== 'x-amz-content-sha256');
  const signed = await new SignatureV4({ service: 'bedrock', region: 'us-west-2', credentials, sha256: Sha256 }).sign(
    {
      ...{ method, body, protocol: 'http:', hostname: '', path: pathname, query: Object.fromEntries(searchParams) },
      headers: Object.fromEntries(signedHeaders.map((name) => [name, String(headers[name])])),
    },
    { signingDate: new Date(String(headers['x-amz-date']).replace(/(....)(..)(..)T(..)(..)/, '$1-$2-$3T$4:$5:')) },
  );
  return signed.headers.authorization === headers.authorization;
}

/** Starts the stand-in, and writes the credential files that refer to it into `directory`. */
export async function startCloudServer(modelUrl: string, directory: string) {
  const validTokens = new Set(['initial-session-token']);
  const issuedTokens: string[] = [];
  const paths: string[] = [];

  function issueToken() {
    const token = `cloud-access-token-${issuedTokens.length + 1}`;
    issuedTokens.push(token);
    validTokens.add(token);
    return token;
  }

  async function handleRequest(incoming: IncomingMessage, outgoing: ServerResponse) {
    const { url: path = '', headers } = incoming;
    const body = await text(incoming);
    const sendJson = (status: number, json: object, extraHeaders = {}) =>
      outgoing.writeHead(status, { 'content-type': 'application/json', ...extraHeaders }).end(JSON.stringify(json));
    if (path === '/oidc') return sendJson(200, { value: 'made-up-identity-token' });
    if (path === '/google/token') return sendJson(200, { access_token: issueToken(), expires_in: 3600 });
    if (path === '/aws/credentials') {
      const key = { Version: 1, AccessKeyId: 'MADEUPKEY', SecretAccessKey: CLOUD_SECRET };
      return sendJson(200, { ...key, SessionToken: issueToken() });
    }
    paths.push(path);
    const isBedrock = path.startsWith('/bedrock/');
    if (isBedrock && !(await hasValidSignature(incoming, body)))
      return sendJson(403, { message: 'Wrong signature' }, { 'x-amzn-errortype': 'InvalidSignatureException' });
    const token = String(headers['x-amz-security-token'] ?? headers.authorization?.replace('Bearer ', ''));
    if (!validTokens.has(token) && headers['x-api-key'] !== CLOUD_SECRET) {
      if (isBedrock) return sendJson(403, { message: 'Expired' }, { 'x-amzn-errortype': 'ExpiredTokenException' });
      return sendJson(401, [{ error: { code: 401, status: 'UNAUTHENTICATED', message: 'Expired' } }]);
    }
    const fields = JSON.parse(body);
    const pathModel = /\/models?\/([^/:]+)/.exec(path)?.[1];
    if (pathModel && ('model' in fields || !fields.anthropic_version))
      return sendJson(400, { message: 'Malformed input' });
    const model = pathModel ? decodeURIComponent(pathModel).replace(/^\w+\.anthropic\./, '') : fields.model;
    const stream = fields.stream || path.endsWith('-stream');
    const response = await fetch(`${modelUrl}/v1/messages`, {
      method: 'POST',
      headers: { 'x-api-key': KEYS.anthropic },
      body: JSON.stringify({ ...fields, model, stream }),
    });
    const content = await response.text();
    if (isBedrock && stream && response.ok)
      return outgoing.writeHead(200, EVENT_STREAM_HEADERS).end(encodeChunks(content));
    return outgoing
      .writeHead(response.status, { 'content-type': String(response.headers.get('content-type')) })
      .end(content);
  }

  const server = createServer((incoming, outgoing) =>
    handleRequest(incoming, outgoing).catch(() => outgoing.destroy()),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const writeFile = (name: string, content: string) => {
    writeFileSync(join(directory, name), content);
    return join(directory, name);
  };
  const loginScript = writeFile('aws-login.mjs', `console.log(await (await fetch('${url}/aws/credentials')).text());`);
  const awsCommand = `"${process.execPath}" "${loginScript}"`;
  const googleCredentials = {
    type: 'external_account',
    audience: '//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/github',
    subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
    token_url: `${url}/google/token`,
    credential_source: { url: `${url}/oidc`, format: { type: 'json', subject_token_field_name: 'value' } },
  };
  const envByCloud = {
    bedrock: {
      ANTHROPIC_BEDROCK_BASE_URL: `${url}/bedrock`,
      AWS_PROFILE: 'work',
      AWS_CONFIG_FILE: writeFile(
        'aws-config',
        `[profile work]\nregion = us-west-2\ncredential_process = ${awsCommand}\n`,
      ),
      AWS_SHARED_CREDENTIALS_FILE: writeFile('aws-credentials', ''),
    },
    vertex: {
      ANTHROPIC_VERTEX_BASE_URL: `${url}/vertex/v1`,
      ANTHROPIC_VERTEX_PROJECT_ID: 'acme',
      CLOUD_ML_REGION: 'global',
      GOOGLE_APPLICATION_CREDENTIALS: writeFile('google.json', JSON.stringify(googleCredentials)),
    },
    foundry: { ANTHROPIC_FOUNDRY_BASE_URL: `${url}/anthropic`, ANTHROPIC_FOUNDRY_API_KEY: CLOUD_SECRET },
  };
  return {
    ...{ url, paths, issuedTokens, envByCloud, awsCommand },
    expireTokens: () => validTokens.clear(),
    close: () => server.close().closeAllConnections(),
  };
}
