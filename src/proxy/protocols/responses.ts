// OpenAI's Responses API.
import { type ApiProtocol, getMaxWebSearches, listObjects, type RequestFields, readCount } from './protocol.ts';

const ROUTES = new Map<string, 'paid' | 'free'>([
  ['POST /responses', 'paid'],
  ['POST /responses/compact', 'paid'],
  ['GET /models', 'free'],
]);

/** A request writes at most this many explicit breakpoints beside the implicit one at its end. */
const MAX_BREAKPOINTS = 3;

function withBreakpoint(message: RequestFields): RequestFields {
  const blocks = listObjects(message.content);
  const lastBlock = blocks.at(-1);
  if (!lastBlock) return message;
  return { ...message, content: blocks.with(-1, { ...lastBlock, prompt_cache_breakpoint: { mode: 'explicit' } }) };
}

/** Codex's cache key is its thread's id, and a prefix is read only up to a breakpoint, of which Codex sets none. */
function withSharedPrefix(fields: RequestFields, cacheKey: string): RequestFields | undefined {
  const items = listObjects(fields.input);
  const instructionCount = items.findIndex(({ role }) => role !== 'developer');
  if (!fields.prompt_cache_key || instructionCount < 1) return undefined;
  const breakpointCount = Math.min(instructionCount, MAX_BREAKPOINTS);
  const input = items.map((item, index) => (index < breakpointCount ? withBreakpoint(item) : item));
  return { ...fields, input, prompt_cache_key: cacheKey };
}

export const responsesProtocol: ApiProtocol = {
  classifyRoute: (route) => ROUTES.get(route),
  preambleEvents: ['response.created', 'response.queued', 'response.in_progress', 'keepalive'],
  terminalEvents: ['response.completed', 'response.incomplete', 'response.failed', 'error'],
  retriesOnlyDisconnects: true,
  rejectionStatus: 400,
  profileRequest: (fields) => ({
    messages: listObjects(fields.input),
    hasStoredHistory: Boolean(fields.previous_response_id ?? fields.conversation),
    inputKind: 'cacheWrite',
    maxOutputTokens: readCount(fields, 'max_output_tokens') || undefined,
    maxWebSearches: getMaxWebSearches(fields),
    serviceTier: typeof fields.service_tier === 'string' ? fields.service_tier : undefined,
  }),
  withOutputLimit: (fields, maxOutputTokens) => ({ ...fields, max_output_tokens: maxOutputTokens }),
  withSharedPrefix,
  isSubagentRequest: ({ 'x-openai-subagent': kind }) => kind !== undefined && kind !== 'compact',
  parseUsage(usage, { output }) {
    const cacheRead = readCount(usage, 'input_tokens_details', 'cached_tokens');
    const cacheWrite = readCount(usage, 'input_tokens_details', 'cache_write_tokens');
    const counts = {
      input: Math.max(0, readCount(usage, 'input_tokens') - cacheRead - cacheWrite),
      output: readCount(usage, 'output_tokens'),
      cacheRead,
      cacheWrite,
      cacheWriteHour: 0,
      webSearches: listObjects(output).filter(({ type }) => type === 'web_search_call').length,
    };
    return { counts };
  },
  usesPaidCredits: (headers) =>
    /^(?:true|1)$/i.test(String(headers['x-codex-credits-has-credits'])) &&
    ['primary', 'secondary'].some((window) => Number(headers[`x-codex-${window}-used-percent`]) >= 100),
};
