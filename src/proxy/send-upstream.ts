import type { Endpoint } from './endpoint.ts';
import type { UpstreamClient, UpstreamResponse } from './http-client.ts';
import type { AccessToken } from './token-source.ts';
import type { IncomingRequest, Upstream } from './upstreams/upstream.ts';

interface SendOptions {
  httpClient: UpstreamClient;
  upstream: Upstream;
  endpoint: Endpoint;
  signal: AbortSignal;
}

/** Authenticates and sends `request`. If a short-lived token is rejected, renews it and sends the request once more. */
export async function sendToUpstream(
  { httpClient, upstream, endpoint, signal }: SendOptions,
  request: Omit<IncomingRequest, 'token'>,
): Promise<UpstreamResponse> {
  async function sendWithToken(token: AccessToken | undefined): Promise<UpstreamResponse> {
    const target = await upstream.prepareRequest(endpoint, { ...request, token });
    const response = await httpClient.send({ ...target, method: request.method, body: request.body, signal });
    return upstream.translateResponse?.(response) ?? response;
  }
  const tokenSource = endpoint.credentials?.tokenSource;
  const token = await tokenSource?.getToken();
  const response = await sendWithToken(token);
  if (response.status !== 401 || !tokenSource || !token) return response;
  response.body.destroy();
  tokenSource.invalidateToken(token);
  return sendWithToken(await tokenSource.getToken());
}
