import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { exportBaseConfig } from '../../../src/agents/base-config.ts';
import { readBaseInstructions } from '../../../src/agents/instructions.ts';
import { CONFIG_PATHS } from '../../../src/agents/project-config.ts';
import { openRepository } from '../../../src/git/repository.ts';
import { EMPTY_TREE, updateTree } from '../../../src/git/trees.ts';
import { createTempDirectory } from '../../harness/temp-directory.ts';

async function exportFiles(files: Record<string, string>) {
  const root = createTempDirectory({ 'outside.md': 'Outside text.' });
  const repository = await openRepository({ gitDir: join(root, 'git'), environment: { PATH: process.env.PATH } });
  const entries = [];
  for (const [path, input] of Object.entries(files))
    entries.push([path, { mode: '100644', id: await repository.git(['hash-object', '-w', '--stdin'], { input }) }]);
  const commit = await updateTree(repository, EMPTY_TREE, entries);
  const directory = join(root, 'base');
  const notices = await exportBaseConfig(repository, { commit, paths: CONFIG_PATHS, directory });
  return { notices, instructions: readBaseInstructions({ role: 'reviewer', projectConfig: { base: { directory } } }) };
}

test('a reviewer receives the files that the instructions import from the repository', async () => {
  const { instructions } = await exportFiles({
    'CLAUDE.md': 'See @docs/style.md and @docs and @../outside.md, or ask @someone.',
    'docs/style.md': 'Use tabs. @names.md @../CLAUDE.md',
    'docs/names.md': 'Use long names.',
  });
  expect(instructions).toMatch(/Use tabs\.[\s\S]*Use long names\./);
  expect(instructions).not.toContain('Outside text.');
});

test('instruction files in subdirectories are named in a notice', async () => {
  const { notices } = await exportFiles({ 'CLAUDE.md': 'a', '.claude/CLAUDE.md': 'b', 'api/AGENTS.md': 'c' });
  expect(notices).toEqual([expect.stringContaining("reviewers' instructions: api/AGENTS.md, because")]);
});
