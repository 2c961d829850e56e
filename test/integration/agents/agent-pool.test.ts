import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { MODEL_ALIASES, PREVIOUS_MODELS } from '../../../src/models/catalog.ts';
import { createAgentHarness, createTempDirectory } from '../../harness/agent-harness.ts';
import { replyText } from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const replyDone = () => replyText('Done.');

test('a CLI below its minimum version is rejected before any request', async () => {
  const directory = writeFiles(createTempDirectory(), { codex: '#!/bin/sh\necho codex-cli 0.142.5\n' });
  const { start, model } = await createAgentHarness(replyDone, {
    resolveExecutable: async () => join(directory, 'codex'),
  });
  await expect(start('openai')).rejects.toThrow('Codex 0.142.5 is too old: Marathon needs 0.160.0 or later.');
  expect(model.requests).toEqual([]);
});

test.each([
  ['anthropic', 'default'],
  ['anthropic', 'opus'],
  ['anthropic', 'sonnet'],
  ['openai', MODEL_ALIASES.sol],
  ['openai', MODEL_ALIASES.astra],
] as const)('the %s model %s has an exact price and a predecessor', async (provider, model) => {
  const { run } = await createAgentHarness(replyDone);
  const { charges, firstRequest } = await run(provider, 'Go.', { model });
  expect(charges).toMatchObject([{ estimated: false }]);
  expect(PREVIOUS_MODELS.has(firstRequest.model)).toBe(true);
});

test('configuration that agents do not receive is named with the reason', async () => {
  const base = {
    '.claude/settings.json': {
      enabledPlugins: {},
      env: { ANTHROPIC_MODEL: 'x', CI: '1' },
      hooks: { Stop: [{ hooks: [{ type: 'prompt' }] }] },
    },
    '.codex/config.toml': 'model = "x"\n[mcp_servers.docs]\ncommand = "docs"\n',
  };
  const { crew, directory } = await createAgentHarness(replyDone, { base, files: { '.claude/notes.md': '' } });
  symlinkSync('../skills', join(directory, '.claude/skills'));
  expect(crew.listOmittedConfig(['anthropic', 'openai'], directory)).toEqual(
    [
      'json: enabledPlugins,',
      'json: ANTHROPIC_MODEL,',
      'toml: model,',
      'json: some Stop hooks,',
      ': .claude/skills,',
    ].map((text) => expect.stringContaining(`${text} because`)),
  );
});

test("a reviewer receives the base branch's rules", async () => {
  const { run } = await createAgentHarness(replyDone, {
    base: { '.claude/rules/style.md': 'Indent with three spaces.' },
  });
  const { firstRequest } = await run('anthropic', 'Go.', { role: 'reviewer' });
  expect(firstRequest.raw).toContain('Indent with three spaces.');
});
