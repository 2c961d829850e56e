// Anthropic's Messages API.
import {
  type ApiProtocol,
  getMaxWebSearches,
  listObjects,
  type ReportedUsage,
  type RequestFields,
  readCount,
  type TokenCounts,
} from './protocol.ts';

const FAST_MULTIPLIER = 2;
const US_INFERENCE_MULTIPLIER = 1.1;

const getMultiplier = ({ speed, inference_geo: region }: RequestFields): number =>
  (speed === 'fast' ? FAST_MULTIPLIER : 1) * (region === 'us' ? US_INFERENCE_MULTIPLIER : 1);

function parseTokenCounts(usage: RequestFields): TokenCounts {
  const cacheWriteHour = readCount(usage, 'cache_creation', 'ephemeral_1h_input_tokens');
  const cacheWriteByTtl = cacheWriteHour + readCount(usage, 'cache_creation', 'ephemeral_5m_input_tokens');
  return {
    input: readCount(usage, 'input_tokens'),
    output: readCount(usage, 'output_tokens'),
    cacheRead: readCount(usage, 'cache_read_input_tokens'),
    cacheWrite: Math.max(readCount(usage, 'cache_creation_input_tokens'), cacheWriteByTtl),
    cacheWriteHour,
    webSearches: readCount(usage, 'server_tool_use', 'web_search_requests'),
  };
}

/** The totals exclude compaction, advisor calls, and the partial output of a model that a fallback replaced. */
function parseExtraCalls(usage: RequestFields): ReportedUsage['extraCalls'] {
  const iterations = listObjects(usage.iterations);
  if (iterations.length === 0) return undefined;
  const hasFallback = iterations.some(({ type }) => type === 'fallback_message');
  const isExcluded = (iteration: RequestFields): boolean =>
    iteration.type === 'message'
      ? hasFallback && readCount(iteration, 'output_tokens') > 0
      : iteration.type !== 'fallback_message';
  return iterations.filter(isExcluded).map((iteration) => ({
    model: typeof iteration.model === 'string' ? iteration.model : undefined,
    counts: parseTokenCounts(iteration),
  }));
}

/** A request to `/threads/…` omits `system` when it continues a thread. */
const hasStoredHistory = ({ thread, system }: RequestFields): boolean =>
  (thread as RequestFields | undefined)?.type === 'continue' || system === undefined;

const hasHourTtl = (body: Buffer): boolean => body.includes('"ttl":"1h"');

/** The API rejects `max_tokens: 0` with a thinking budget, an output format or a forced tool. */
function acceptsZeroOutput(fields: RequestFields): boolean {
  const { thinking, output_config: outputConfig, tool_choice: toolChoice } = fields as Record<string, RequestFields>;
  return thinking?.type !== 'enabled' && !outputConfig?.format && !/^(?:tool|any)$/.test(String(toolChoice?.type));
}

export const messagesProtocol: ApiProtocol = {
  classifyRoute(route) {
    if (route === 'POST /v1/messages/count_tokens') return 'free';
    return /^POST \/v1\/messages(?:\/threads(?:\/[\w-]+)*)?$/.test(route) ? 'paid' : undefined;
  },
  preambleEvents: ['message_start', 'ping'],
  terminalEvents: ['message_stop', 'error'],
  retriesOnlyDisconnects: false,
  rejectionStatus: 402,
  profileRequest: (fields, body) => ({
    messages: listObjects(fields.messages),
    hasStoredHistory: hasStoredHistory(fields),
    inputKind: hasHourTtl(body) ? 'cacheWriteHour' : 'cacheWrite',
    maxOutputTokens: readCount(fields, 'max_tokens') || undefined,
    maxWebSearches: getMaxWebSearches(fields),
    // A workspace may default to US inference.
    multiplier: getMultiplier({ inference_geo: 'us', ...fields }),
  }),
  withOutputLimit(fields, maxOutputTokens) {
    const limited = { ...fields, max_tokens: maxOutputTokens };
    // The API requires `budget_tokens` to be below `max_tokens`.
    if (readCount(fields, 'thinking', 'budget_tokens') < maxOutputTokens) return limited;
    return { ...limited, thinking: { ...(fields.thinking as object), budget_tokens: Math.floor(maxOutputTokens / 2) } };
  },
  isSubagentRequest: (headers) => 'x-claude-code-agent-id' in headers,
  parseUsage: (usage) => ({
    counts: parseTokenCounts(usage),
    multiplier: getMultiplier(usage),
    extraCalls: parseExtraCalls(usage),
  }),
  usesPaidCredits: (headers) => headers['anthropic-ratelimit-unified-overage-in-use'] === 'true',
  buildProbe: (model) => ({ model, max_tokens: 1, messages: [{ role: 'user', content: 'Hi' }] }),
  cacheRenewal: {
    ttlMs: 5 * 60_000,
    // Repeating a request to a stored thread would append its messages again.
    isRenewable: (fields, body) =>
      !fields.thread && !hasStoredHistory(fields) && !hasHourTtl(body) && acceptsZeroOutput(fields),
    buildRequest: ({ stream: _stream, ...fields }) => ({ ...fields, max_tokens: 0 }),
  },
};
