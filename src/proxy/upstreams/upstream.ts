import type { FailedResponse } from '../classify-error.ts';
import type { Endpoint } from '../endpoint.ts';
import type { UpstreamResponse } from '../http-client.ts';
import type { API_PROTOCOLS } from '../protocols/index.ts';
import type { AccessToken } from '../token-source.ts';

/** A CLI's request, with only the headers that may be forwarded. */
export interface IncomingRequest {
  method: string;
  path: string;
  /** The model to name in the URL, after `model-map`. Undefined if the body names it. */
  model: string | undefined;
  query: URLSearchParams;
  headers: Record<string, string>;
  body: Buffer;
  /** The current token of the endpoint's `tokenSource`. */
  token: AccessToken | undefined;
}

/** A service that serves models: its address, authentication and prices. */
export interface Upstream {
  /** The name used in messages. */
  title: string;
  protocol: keyof typeof API_PROTOCOLS;
  /** The provider id in `@pydantic/genai-prices`. */
  priceListId: string;
  /** Replaces the default advice for kinds of outage. */
  fixes?: FailedResponse['fixes'];
  /** The advice if no connection can be made, which a mistyped region or resource name also causes. */
  addressFix?: string;
  /** Replaces the protocol's `classifyRoute`, and also returns a model that the path names. */
  parseRoute?(route: string): { kind: 'paid' | 'free'; model?: string } | undefined;
  /** Returns an error message if the responses of `model`, which the path names, cannot be metered. */
  validateModel?(endpoint: Endpoint, model: string): string | undefined;
  /** Returns the factor by which `request` costs more than the price list says. */
  getPriceMultiplier?(endpoint: Endpoint, request: Pick<IncomingRequest, 'path' | 'model'>): number;
  /** Converts a response's framing and errors to those of `protocol`. */
  translateResponse?(response: UpstreamResponse): Promise<UpstreamResponse>;
  /** Addresses and authenticates `request`. Called for every attempt, so that it can sign. */
  prepareRequest(endpoint: Endpoint, request: IncomingRequest): Promise<{ url: URL; headers: Record<string, string> }>;
  /** Whether the proxy may set the output limit of `request`. */
  acceptsOutputLimit(request: Pick<IncomingRequest, 'path' | 'headers'>): boolean;
}
