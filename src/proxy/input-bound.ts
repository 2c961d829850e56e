// Computes an upper bound on a request's input tokens without a tokenizer. A token is at least one byte.
import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { RequestProfile } from './protocols/protocol.ts';

/** The APIs scale an image down, so its tokens do not depend on its size in bytes. */
const MAX_IMAGE_TOKENS = 12_000;
/** Instructions that the API adds to a request, such as for tool use. */
const OVERHEAD_TOKENS = 1000;
const MAX_CONVERSATIONS = 64;

interface MeasuredRequest {
  messageCount: number;
  size: number;
  /** The reported input and output tokens. */
  tokenCount: number;
}

/** Returns how many more bytes than tokens the images in `value` have. */
function countExcessImageBytes(value: unknown): number {
  if (typeof value !== 'object' || value === null) return 0;
  const { type } = value as { type?: unknown };
  if (type === 'image' || type === 'input_image') return JSON.stringify(value).length - MAX_IMAGE_TOKENS;
  return Object.values(value).reduce((sum: number, child) => sum + countExcessImageBytes(child), 0);
}

/** Omits cache markers and block types, which the CLI changes from one request to the next. */
function listTexts(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return [String(value)];
  return Object.entries(value).flatMap(([key, child]) =>
    key === 'cache_control' || key === 'type' ? [] : listTexts(child),
  );
}

const getConversationKey = (messages: unknown[], messageCount: number): string =>
  hash('sha1', listTexts([messageCount, messages[0], messages[messageCount - 1]]).join('\0'));

/** Bounds the input of one agent's requests: the reported tokens of a known prefix, plus the bytes added since. */
export class InputBound {
  readonly #measuredRequests = new LRUCache<string, MeasuredRequest>({ max: MAX_CONVERSATIONS });
  #maxTokenCount = 0;

  getMaxTokens({ messages, hasStoredHistory }: RequestProfile, bodyBytes: number): number {
    const size = bodyBytes - countExcessImageBytes(messages);
    if (hasStoredHistory) return OVERHEAD_TOKENS + this.#maxTokenCount + size;
    const prefix = this.#measuredRequests.find(
      ({ messageCount }, key) => messageCount <= messages.length && key === getConversationKey(messages, messageCount),
    );
    if (!prefix) return OVERHEAD_TOKENS + size;
    const newMessages = messages.slice(prefix.messageCount);
    const newSize = JSON.stringify(newMessages).length - countExcessImageBytes(newMessages);
    return OVERHEAD_TOKENS + prefix.tokenCount + Math.max(newSize, size - prefix.size);
  }

  /** Records the input and output tokens that the API reported for a request. */
  recordUsage({ messages }: RequestProfile, bodyBytes: number, tokenCount: number): void {
    this.#maxTokenCount = Math.max(this.#maxTokenCount, tokenCount);
    const measuredRequest = {
      messageCount: messages.length,
      size: bodyBytes - countExcessImageBytes(messages),
      tokenCount,
    };
    this.#measuredRequests.set(getConversationKey(messages, messages.length), measuredRequest);
  }
}
