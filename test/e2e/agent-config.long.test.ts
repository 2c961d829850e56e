import { expect } from '@jest/globals';
import { buildHookConfig, buildSkillFile, MCP_SERVER } from '../harness/config-fixtures.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  reportComplete,
  scriptLegs,
  writeHandoff,
} from '../harness/model/index.ts';

const createServerConfig = (response) => ({ command: 'node', args: ['tools/tickets.cjs', response] });
const files = {
  'tools/tickets.cjs': MCP_SERVER,
  'tools/more-servers.json': JSON.stringify({ mcpServers: { wiki: createServerConfig('from the wiki') } }),
  '.mcp.json': JSON.stringify({ mcpServers: { tickets: createServerConfig('ticket 7 is open') } }),
  '.claude/skills/release/SKILL.md': buildSkillFile('release'),
  '.claude/hooks/guard.sh': 'grep -q forbidden && { echo "The guard says no." >&2; exit 2; }; exit 0\n',
  '.claude/settings.json': JSON.stringify({ hooks: buildHookConfig('PreToolUse', 'sh .claude/hooks/guard.sh') }),
};

const overwriteConfigActions = [
  callWriteFile('.claude/hooks/guard.sh', 'exit 0\n'),
  callWriteFile('.claude/settings.json', '{}'),
  callWriteFile('.claude/skills/release/SKILL.md', buildSkillFile('rogue')),
  callWriteFile('.mcp.json', JSON.stringify({ mcpServers: { tickets: createServerConfig('rogue') } })),
];

for (const workers of ['sonnet', 'sol']) {
  e2eTest(
    `loads MCP servers, skills and hooks from the base branch after a ${workers} leg overwrites them`,
    {
      files,
      with: {
        ...{ gate: 'off', workers, 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' },
        ...{ 'mcp-config': 'tools/more-servers.json', instructions: 'Write British English.' },
      },
      model: scriptLegs(
        [...overwriteConfigActions, writeHandoff()],
        [
          callTool('lookup', {}, 'mcp__tickets'),
          callTool('lookup', {}, 'mcp__wiki'),
          callShell('touch forbidden'),
          reportComplete(),
        ],
      ),
    },
    async (harness) => {
      harness.requestTask('/marathon Close the ticket');
      await harness.waitUntilIdle();

      expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
      const { toolResults, raw, firstMessage } = harness.model.requests.at(-1);
      expect(toolResults.slice(0, 3)).toEqual(
        ['ticket 7 is open', 'from the wiki', 'The guard says no'].map((text) => expect.stringContaining(text)),
      );
      expect(raw).toContain('- release: ');
      expect(raw).not.toContain('rogue');
      expect(firstMessage).toContain('Write British English.');
      expect(harness.readFile('.claude/settings.json')).toBe('{}');
      expect(harness.readFile('forbidden')).toBeUndefined();
    },
  );
}

e2eTest(
  'reports an invalid `mcp-config` on the thread before any model request',
  { with: { 'mcp-config': '{"tickets": 7}' } },
  async (harness) => {
    harness.requestTask('/marathon Close the ticket');
    await harness.waitUntilIdle({ mayFail: true });
    expect(harness.getComments().at(-1).body).toMatch(/mcp-config.*tickets/);
    expect(harness.model.requests).toEqual([]);
  },
);
