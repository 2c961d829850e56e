import { expect, test } from '@jest/globals';
import { PromptCache } from '../../harness/model/prompt-cache.ts';

const MINUTE_MS = 60_000;
const LONG_TEXT = 'x'.repeat(8000);

const createMessagesRequest = (texts: string[], model = 'opus') => ({
  api: 'anthropic',
  body: {
    model,
    messages: texts.map((text, index) => ({
      role: 'user',
      content: [{ type: 'text', text, ...(index === texts.length - 1 && { cache_control: { type: 'ephemeral' } }) }],
    })),
  },
});

const createResponsesRequest = (cacheKey: string, task: string, marker = {}) => ({
  api: 'openai',
  body: {
    prompt_cache_key: cacheKey,
    input: [
      { role: 'developer', content: [{ text: LONG_TEXT, ...marker }] },
      { role: 'user', content: [{ text: task }] },
    ],
  },
});

test('reads an entry for five minutes after its last use, and then counts it as expired', () => {
  const cache = new PromptCache();
  const request = createMessagesRequest([LONG_TEXT]);
  const { cacheWrite: tokenCount } = cache.billInput(request, 0);
  expect(tokenCount).toBeGreaterThan(2000);
  expect(cache.billInput(request, 4 * MINUTE_MS)).toMatchObject({ cacheRead: tokenCount, cacheWrite: 0 });
  expect(cache.billInput(request, 8 * MINUTE_MS)).toMatchObject({ cacheRead: tokenCount, expiredTokens: 0 });
  expect(cache.billInput(request, 13 * MINUTE_MS)).toMatchObject({ cacheWrite: tokenCount, expiredTokens: tokenCount });
});

test.each([
  ['a longer conversation', createMessagesRequest([LONG_TEXT, 'more']), true],
  ['a changed byte', createMessagesRequest([`${LONG_TEXT}.`, 'more']), false],
  ['another model', createMessagesRequest([LONG_TEXT], 'sonnet'), false],
  ['a breakpoint 21 blocks later', createMessagesRequest([LONG_TEXT, ...Array(21).fill('more')]), false],
])('decides whether %s reads an entry', (_, request, isHit) => {
  const cache = new PromptCache();
  cache.billInput(createMessagesRequest([LONG_TEXT]), 0);
  expect(cache.billInput(request, 1).cacheRead > 0).toBe(isHit);
});

test.each([
  ['the same key and a breakpoint', 'a', { prompt_cache_breakpoint: { mode: 'explicit' } }, true],
  ['another key', 'b', { prompt_cache_breakpoint: { mode: 'explicit' } }, false],
  ['no breakpoint', 'a', {}, false],
])("decides whether OpenAI shares two conversations' instructions with %s", (_, cacheKey, marker, isHit) => {
  const cache = new PromptCache();
  cache.billInput(createResponsesRequest('a', 'One.', marker), 0);
  expect(cache.billInput(createResponsesRequest(cacheKey, 'Two.', marker), 1).cacheRead > 0).toBe(isHit);
});
