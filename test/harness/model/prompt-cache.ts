// Bills a request's input as the providers document their prompt caches.
import { hash } from 'node:crypto';
import type { Conversation } from './conversation.ts';

export const BYTES_PER_TOKEN = 4;
export const CACHE_TTL_MS = { anthropic: 5 * 60_000, openai: 30 * 60_000 };
const HOUR_MS = 3_600_000;
const MIN_CACHED_TOKENS = 1024;
/** How many blocks before a breakpoint Anthropic searches for an entry. OpenAI has no such limit. */
const LOOKBACK_BLOCKS = { anthropic: 20, openai: Infinity };

type Request = Pick<Conversation, 'api' | 'body'>;
type Fields = Conversation['body'];

/** The prompt up to the end of one content block. */
interface Prefix {
  key: string;
  tokenCount: number;
  /** Defined if the block has a breakpoint. */
  ttlMs: number | undefined;
}

export interface BilledInput {
  input: number;
  cacheRead: number;
  cacheWrite: number;
  cacheWriteHour: number;
  /** Written tokens that would have been read, had their entry not expired. */
  expiredTokens: number;
}

const toBlocks = (content: unknown): Fields[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : ((content ?? []) as Fields[]);

const listMessageBlocks = ({ role, content }: Fields): Fields[] =>
  toBlocks(content).map((block) => ({ ...block, role }));

/** Lists the blocks in the order in which the provider renders them. */
function listBlocks({ api, body }: Request): Fields[] {
  if (api === 'anthropic') {
    // The API removes Claude Code's attribution block, which differs for every conversation.
    const system = toBlocks(body.system).filter(({ text }) => !text.startsWith('x-anthropic-billing-header'));
    return [...(body.tools ?? []), ...system, ...body.messages.flatMap(listMessageBlocks)];
  }
  const items = body.input.flatMap(({ id: _id, ...item }: Fields) => (item.content ? listMessageBlocks(item) : item));
  return [
    ...(body.tools ?? []),
    ...toBlocks(body.instructions),
    ...(body.text?.format ? [body.text.format] : []),
    ...items,
  ];
}

function listPrefixes(request: Request): Prefix[] {
  const { api, body } = request;
  let key = JSON.stringify([body.model, body.prompt_cache_key, body.thinking, body.output_config, body.reasoning]);
  let tokenCount = 0;
  return listBlocks(request).map(
    ({ cache_control: control, prompt_cache_breakpoint: marker, ...block }, index, all) => {
      const text = JSON.stringify(Object.entries(block).sort(([a], [b]) => a.localeCompare(b)));
      key = hash('sha1', key + text);
      tokenCount += Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);
      const isImplicitBreakpoint = api === 'openai' && index === all.length - 1;
      const isBreakpoint = (control || marker || isImplicitBreakpoint) && tokenCount >= MIN_CACHED_TOKENS;
      const ttlMs = control?.ttl === '1h' ? HOUR_MS : CACHE_TTL_MS[api];
      return { key, tokenCount, ttlMs: isBreakpoint ? ttlMs : undefined };
    },
  );
}

export class PromptCache {
  readonly #entries = new Map<string, { expiresAt: number; ttlMs: number }>();

  /** Reads the longest live entry that a breakpoint reaches, and writes or refreshes an entry at each breakpoint. */
  billInput(request: Request, now: number): BilledInput {
    const prefixes = listPrefixes(request);
    const breakpointIndexes = prefixes.flatMap(({ ttlMs }, index) => (ttlMs ? index : []));
    const isReachable = (index: number) =>
      breakpointIndexes.some((last) => last >= index && last - index <= LOOKBACK_BLOCKS[request.api]);
    const storedPrefixes = prefixes.flatMap((prefix, index) => {
      const entry = this.#entries.get(prefix.key);
      return entry && isReachable(index) ? { ...prefix, entry } : [];
    });
    const hit = storedPrefixes.findLast(({ entry }) => entry.expiresAt > now);
    if (hit) hit.entry.expiresAt = now + hit.entry.ttlMs;
    for (const { key, ttlMs } of prefixes) if (ttlMs) this.#entries.set(key, { expiresAt: now + ttlMs, ttlMs });

    const countTokens = (prefix: Prefix | undefined) => prefix?.tokenCount ?? 0;
    const cacheRead = countTokens(hit);
    const cachedTokens = countTokens(prefixes.findLast(({ ttlMs }) => ttlMs));
    const cacheWriteHour = Math.max(0, countTokens(prefixes.findLast(({ ttlMs }) => ttlMs === HOUR_MS)) - cacheRead);
    return {
      input: countTokens(prefixes.at(-1)) - cachedTokens,
      cacheRead,
      cacheWrite: cachedTokens - cacheRead - cacheWriteHour,
      cacheWriteHour,
      expiredTokens: countTokens(storedPrefixes.at(-1)) - cacheRead,
    };
  }
}
