import type { IncomingHttpHeaders } from 'node:http';
import type { Json } from '../github/ports.ts';
import type { Conversation, Transcript } from './conversation.ts';
import type { Content, Tokens } from './responses.ts';

export interface ModelResponse {
  id: string;
  model: string;
  content: Content;
  tokens: Tokens;
}

export type StreamEvent = { type: string } & Record<string, unknown>;

/** One model API's wire format. */
export interface ApiProtocol {
  parseRequest(body: Json, headers: IncomingHttpHeaders): Transcript;
  buildBody(response: ModelResponse, conversation: Conversation): unknown;
  /** An interrupted stream ends after `opening`. */
  buildStream(response: ModelResponse, conversation: Conversation): { opening: StreamEvent[]; closing: StreamEvent[] };
  /** Returns the part of `tokens` that the `opening` events report. */
  getOpeningTokens(tokens: Tokens): Partial<Tokens>;
  buildError(status: number): unknown;
}
