// The harness computes prices independently, so that cost tests do not compare the product with itself.
import { calcPrice } from '@pydantic/genai-prices';
import type { ScriptedResponse, Tokens } from './responses.ts';

export const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0, reasoning: 0 };

/** Fallbacks for models that the price list does not have yet. */
const FALLBACK_MODELS: [RegExp, string][] = [
  [/opus/, 'claude-opus-5-5'],
  [/sonnet/, 'claude-sonnet-5-5'],
  [/haiku/, 'claude-haiku-4-5'],
  [/sol/, 'gpt-6.1-sol'],
  [/./, 'gpt-6-astra'],
];

export function computeListPrice(model: string, tokens: Tokens): number {
  const { input, output, cacheRead, cacheWrite, cacheWriteHour } = tokens;
  const computePrice = (usage: Record<string, number>) =>
    (calcPrice(usage, model) ?? calcPrice(usage, FALLBACK_MODELS.find(([name]) => name.test(model))?.[1] ?? ''))
      ?.total_price ?? Number.NaN;
  const withoutHourWrites = computePrice({
    input_tokens: input + cacheRead + cacheWrite,
    cache_read_tokens: cacheRead,
    cache_write_tokens: cacheWrite,
    output_tokens: output,
  });
  return withoutHourWrites + (cacheWriteHour > 0 ? 2 * cacheWriteHour * computePrice({ input_tokens: 1 }) : 0);
}

export function getResponseTokens({ usd, context, tokens }: ScriptedResponse, model: string): Tokens {
  if (usd !== undefined) {
    // A real response never reports zero input. Five input tokens cost as much as one output token.
    const outputTokens = Math.round(usd / computeListPrice(model, { ...NO_TOKENS, output: 1 }));
    return { ...NO_TOKENS, input: 5, output: Math.max(0, outputTokens - 1), ...tokens };
  }
  if (tokens) return { ...NO_TOKENS, ...tokens };
  return { ...NO_TOKENS, input: 100, cacheRead: (context ?? 5000) - 100, output: 50 };
}
