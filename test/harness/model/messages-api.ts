import type { Json } from '../github/ports.ts';
import type { ApiProtocol, ModelResponse } from './api-protocol.ts';
import { extractTexts, type TranscriptEntry } from './conversation.ts';
import type { Content } from './responses.ts';

const ERROR_TYPES: Record<number, string> = {
  400: 'invalid_request_error',
  401: 'authentication_error',
  402: 'billing_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
  529: 'overloaded_error',
};

function parseEntries({ role, content }: Json): TranscriptEntry[] {
  if (role === 'assistant') return [{ from: 'model', text: extractTexts(content).join('\n') }];
  return (typeof content === 'string' ? [{ text: content }] : content).map((block: Json) =>
    block.type === 'tool_result'
      ? { from: 'tool', text: extractTexts(block.content).join('\n') }
      : { from: role, text: block.text ?? '' },
  );
}

function buildContentBlock(content: Content, id: string): Json {
  const buildToolUse = (name: string, input: unknown) => ({ type: 'tool_use', id: `toolu_${id}`, name, input });
  if (content.kind === 'text') return { type: 'text', text: content.text };
  if (content.kind === 'shell') return buildToolUse('Bash', { command: content.command });
  if (content.kind === 'structured') return buildToolUse('StructuredOutput', content.value);
  return buildToolUse(content.namespace ? `${content.namespace}__${content.name}` : content.name, content.input);
}

function buildMessage({ id, model, content, tokens }: ModelResponse) {
  return {
    id: `msg_${id}`,
    type: 'message',
    role: 'assistant',
    model,
    content: [buildContentBlock(content, id)],
    stop_reason: content.kind === 'text' ? 'end_turn' : 'tool_use',
    stop_sequence: null,
    usage: {
      input_tokens: tokens.input,
      cache_read_input_tokens: tokens.cacheRead,
      cache_creation_input_tokens: tokens.cacheWrite + tokens.cacheWriteHour,
      cache_creation: {
        ephemeral_5m_input_tokens: tokens.cacheWrite,
        ephemeral_1h_input_tokens: tokens.cacheWriteHour,
      },
      output_tokens: tokens.output,
    },
  };
}

export const messagesApi: ApiProtocol = {
  parseRequest: (body, headers) => ({
    api: 'anthropic',
    session: String(headers['x-claude-code-session-id'] ?? ''),
    tools: (body.tools ?? []).map((tool: Json) => tool.name),
    schema: body.tools?.find((tool: Json) => tool.name === 'StructuredOutput')?.input_schema,
    entries: [
      ...extractTexts(body.system).map((text): TranscriptEntry => ({ from: 'system', text })),
      ...(body.messages ?? []).flatMap(parseEntries),
    ],
  }),
  buildBody: (response, { body }) => ({
    ...buildMessage(response),
    ...(body.max_tokens === 0 && { content: [], stop_reason: 'max_tokens' }),
  }),
  buildStream(response) {
    const { content, stop_reason, usage, ...message } = buildMessage(response);
    const [block] = content;
    const [empty, delta] =
      block.type === 'text'
        ? [{ text: '' }, { type: 'text_delta', text: block.text }]
        : [{ input: {} }, { type: 'input_json_delta', partial_json: JSON.stringify(block.input) }];
    const initialMessage = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } };
    return {
      opening: [
        { type: 'message_start', message: initialMessage },
        { type: 'content_block_start', index: 0, content_block: { ...block, ...empty } },
        { type: 'content_block_delta', index: 0, delta },
      ],
      closing: [
        { type: 'content_block_stop', index: 0 },
        {
          type: 'message_delta',
          delta: { stop_reason, stop_sequence: null },
          usage: { output_tokens: usage.output_tokens },
        },
        { type: 'message_stop' },
      ],
    };
  },
  getOpeningTokens: (tokens) => ({ ...tokens, output: 1, reasoning: 0 }),
  buildError: (status) => ({
    type: 'error',
    error: { type: ERROR_TYPES[status] ?? 'api_error', message: `Scripted status ${status}` },
  }),
};
