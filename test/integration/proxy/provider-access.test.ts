import { expect, test } from '@jest/globals';
import { createProxyHarness, respondWithStream } from './proxy-harness.ts';

const url = 'https://other.test/';
const toMessages = (block: object) => ({ messages: [{ role: 'user', content: [block] }] });

async function sendRequest(fields: object, path = '/v1/messages') {
  const { upstream, ask } = await createProxyHarness([respondWithStream()], { deniedAccess: ['fetch', 'search'] });
  const { text } = await ask(fields, { path });
  return { text, forwardedCount: upstream.requests.length };
}

test.each([
  ['a fetch tool', { tools: [{ type: 'web_fetch_20250910', name: 'web_fetch' }] }],
  ['a search tool', { tools: [{ type: 'web_search' }] }],
  ['an MCP connector', { mcp_servers: [{ url }] }],
  ['an MCP tool', { tools: [{ type: 'mcp', server_url: url }] }],
  ['an image URL in a tool result', toMessages({ content: [{ type: 'image', source: { type: 'url', url } }] })],
  ['a file URL', { input: [{ content: [{ type: 'input_file', file_url: url }] }] }],
])('rejects a request with %s', async (_, fields) => {
  for (const path of ['/v1/messages', '/v1/messages/count_tokens'])
    expect(await sendRequest(fields, path)).toEqual({
      text: expect.stringContaining('allowed-tools'),
      forwardedCount: 0,
    });
});

test("forwards a request with a URL in a tool call's arguments", async () => {
  const toolCall = { type: 'tool_use', name: 'post', input: { image_url: url, source: { type: 'url', url } } };
  expect(await sendRequest(toMessages(toolCall))).toMatchObject({ forwardedCount: 1 });
});
