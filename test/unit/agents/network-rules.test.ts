import { expect, test } from '@jest/globals';
import { getToolRules, listDeniedAccess } from '../../../src/agents/network-rules.ts';

test('allows the host of each remote MCP server, and none for a server that is a command', () => {
  const mcpServers = {
    docs: { url: 'https://mcp.example.com/v1?team=a' },
    tickets: { url: '${TICKETS_URL}/mcp' },
    wiki: { url: '${WIKI_URL:-https://wiki.example.com}/mcp' },
    files: { command: 'serve', args: ['https://argument.example.com'] },
  };
  expect(getToolRules({ mcpServers }, [], { TICKETS_URL: 'https://tickets.example.com:8443' })).toEqual({
    explicit: ['mcp.example.com', 'tickets.example.com:8443', 'wiki.example.com'],
    public: [],
  });
});

test.each([
  ['WebFetch', ['*']],
  ['WebFetch(domain:*)', ['*']],
  ['WebFetch(domain:Docs.Example.com)', ['docs.example.com']],
  ['WebSearch', []],
  ['Bash(curl:*)', []],
])('the allowed tool %s opens the public hosts %j, and no private address', (tool, rules) => {
  expect(getToolRules({ mcpServers: {} }, [tool], {})).toEqual({ explicit: [], public: rules });
});

test.each([
  [[], ['fetch', 'search']],
  [['WebFetch(domain:example.com)'], ['fetch', 'search']],
  [['WebSearch'], ['fetch']],
  [['WebFetch'], []],
])("the allowed tools %j deny the provider's %j", (tools, deniedAccess) => {
  expect(listDeniedAccess(tools)).toEqual(deniedAccess);
});
