import { messagesProtocol } from './messages.ts';
import type { ApiProtocol } from './protocol.ts';
import { responsesProtocol } from './responses.ts';

export const API_PROTOCOLS = { messages: messagesProtocol, responses: responsesProtocol } satisfies Record<
  string,
  ApiProtocol
>;
