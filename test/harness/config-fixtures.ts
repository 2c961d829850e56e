/** Source of an MCP server whose only tool, `lookup`, returns the server's first argument plus `SUFFIX`. */
export const MCP_SERVER = `
const tools = [{ name: 'lookup', description: 'Looks up a ticket.', inputSchema: { type: 'object' } }];
const answers = {
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'tickets', version: '1' } }),
  'tools/list': () => ({ tools }),
  'tools/call': () => ({ content: [{ type: 'text', text: process.argv[2] + (process.env.SUFFIX ?? '') }] }),
};
require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: answers[method]?.(params) ?? {} }));
});
`;

export const buildSkillFile = (name: string) =>
  `---\nname: ${name}\ndescription: About ${name}.\n---\nThe steps of ${name}.\n`;

export const buildHookConfig = (event: string, command: string) => ({
  [event]: [{ hooks: [{ type: 'command', command }] }],
});
