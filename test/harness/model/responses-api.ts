import type { Json } from '../github/ports.ts';
import type { ApiProtocol, ModelResponse } from './api-protocol.ts';
import { type Conversation, extractTexts, type TranscriptEntry } from './conversation.ts';

const ERROR_CODES: Record<number, string> = {
  401: 'invalid_api_key',
  404: 'model_not_found',
  429: 'rate_limit_exceeded',
};

function parseEntries(item: Json): TranscriptEntry[] {
  if (item.role === 'assistant' || /_call$/.test(item.type)) return [{ from: 'model', text: '' }];
  if (/_output$/.test(item.type)) return [{ from: 'tool', text: extractTexts(item.output).join('\n') }];
  return extractTexts(item.content).map((text) => ({ from: item.role === 'user' ? 'user' : 'system', text }));
}

const getToolNames = (tools: Json[] = []): string[] =>
  tools.flatMap((tool) => (tool.tools ? getToolNames(tool.tools) : [tool.name ?? tool.type]));

function buildOutputItem({ id, content }: ModelResponse, { tools }: Conversation): unknown {
  const buildMessage = (text: string) => ({
    type: 'message',
    id: `msg_${id}`,
    role: 'assistant',
    content: [{ type: 'output_text', text }],
  });
  const buildFunctionCall = (name: string, input: unknown, namespace?: string) => ({
    type: 'function_call',
    call_id: `call_${id}`,
    name,
    namespace,
    arguments: JSON.stringify(input),
  });
  if (content.kind === 'text') return buildMessage(content.text);
  if (content.kind === 'structured') return { ...buildMessage(JSON.stringify(content.value)), phase: content.phase };
  // Without `yield_time_ms`, Codex returns after ten seconds even if the command is still running.
  if (content.kind === 'shell')
    return buildFunctionCall('exec_command', { cmd: content.command, yield_time_ms: 30_000 });
  if (typeof content.input === 'string' && tools.length > 0) {
    return { type: 'custom_tool_call', call_id: `call_${id}`, name: content.name, input: content.input };
  }
  return buildFunctionCall(content.name, content.input, content.namespace);
}

function buildResponse(response: ModelResponse, conversation: Conversation) {
  const { input, cacheRead, cacheWrite, output, reasoning } = response.tokens;
  const totalInputTokens = input + cacheRead + cacheWrite;
  return {
    id: `resp_${response.id}`,
    object: 'response',
    model: response.model,
    status: 'completed',
    output: [buildOutputItem(response, conversation)],
    usage: {
      input_tokens: totalInputTokens,
      input_tokens_details: { cached_tokens: cacheRead, cache_write_tokens: cacheWrite },
      output_tokens: output,
      output_tokens_details: { reasoning_tokens: reasoning },
      total_tokens: totalInputTokens + output,
    },
  };
}

export const responsesApi: ApiProtocol = {
  parseRequest(body, headers) {
    const items = typeof body.input === 'string' ? [{ role: 'user', content: body.input }] : (body.input ?? []);
    return {
      api: 'openai',
      session: String(headers['session-id'] ?? ''),
      tools: [body, ...items].flatMap((container) => getToolNames(container.tools)),
      schema: body.text?.format?.schema,
      entries: [{ role: 'system', content: body.instructions }, ...items].flatMap(parseEntries),
    };
  },
  buildBody: buildResponse,
  buildStream(response, conversation) {
    const completedResponse = buildResponse(response, conversation);
    return {
      opening: [
        {
          type: 'response.created',
          response: { ...completedResponse, status: 'in_progress', output: [], usage: null },
        },
      ],
      closing: [
        { type: 'response.output_item.done', output_index: 0, item: completedResponse.output[0] },
        { type: 'response.completed', response: completedResponse },
      ],
    };
  },
  getOpeningTokens: () => ({}),
  buildError: (status) => ({
    error: {
      type: status >= 500 ? 'server_error' : 'invalid_request_error',
      code: ERROR_CODES[status] ?? null,
      message: `Scripted status ${status}`,
    },
  }),
};
