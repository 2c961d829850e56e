import { expect, test } from '@jest/globals';
import { compareCommits } from '../../../src/workspace/commit-comparison.ts';
import { createManagedFixture } from '../../harness/workspace-fixture.ts';

const FILES = { 'tést a.js': 'é\n', 'b.js': 'b\n', 'package.json': '{}\n' };

test('reads the changed files and builds an overlay', async () => {
  const { repository, startCommit, pushCommit, listFiles, showFile } = await createManagedFixture(FILES);
  const head = await pushCommit("rm t*a.js; printf '\\0' > new.bin; echo 1 > package.json");
  const comparison = await compareCommits(repository, {
    start: startCommit,
    head,
    fetchBaseTip: async () => undefined,
  });
  expect(comparison.changes).toEqual([
    { path: 'new.bin', before: undefined, after: expect.stringMatching(/^\w{40}$/) },
    { path: 'package.json', before: '{}\n', after: '1\n' },
    { path: 'tést a.js', before: 'é\n', after: undefined },
  ]);
  expect(await comparison.readOriginalFiles(['Makefile', 'package.json'])).toEqual(['{}\n']);
  expect(await comparison.getDiff(['package.json'])).toMatch(/^diff --git a\/package.json[\s\S]*-\{\}\n\+1$/);

  const contents = [{ path: 'package.json', text: '2\n' }];
  const overlay = await comparison.commitOverlay({ revertedPaths: ['tést a.js', 'new.bin'], contents });
  expect(await listFiles(overlay)).toEqual(['b.js', 'package.json', 'tést a.js']);
  expect(await showFile(overlay, 'package.json')).toBe('2');
});

test.each(['merge -q --no-commit', 'rebase -q'])('omits what `git %s` took from the base branch', async (command) => {
  const { repository, pushCommit } = await createManagedFixture(FILES);
  const start = await pushCommit('echo 1 > package.json', 'work');
  const base = await pushCommit('rm t*a.js', 'main');
  const head = await pushCommit(`git ${command} main; echo c > b.js`, 'work');
  const { changes } = await compareCommits(repository, { start, head, fetchBaseTip: async () => base });
  const paths = changes.map(({ path }) => path);
  expect(paths).toContain('b.js');
  expect(paths).not.toContain('tést a.js');
});

test("counts a user's pushes as original, without hiding an agent's changes", async () => {
  const files = { 'a.test.js': 'a\n', 'b.test.js': 'b\n', 'c.test.js': 'c\n' };
  const { repository, startCommit: start, pushCommit } = await createManagedFixture(files);
  const from = await pushCommit('echo agent > a.test.js; echo agent > new.js');
  const to = await pushCommit('echo user | tee -a a.test.js new.js > d.test.js; rm b.test.js');
  const secondTo = await pushCommit('echo edited > c.test.js');
  const head = await pushCommit('rm d.test.js');
  const userPushes = [
    { from: 'f'.repeat(40), to: 'e'.repeat(40) },
    { from, to },
    { from: to, to: secondTo },
  ];
  const { changes } = await compareCommits(repository, {
    start,
    head,
    userPushes,
    fetchBaseTip: async () => undefined,
  });
  expect(changes).toEqual([
    { path: 'a.test.js', before: 'a\n', after: 'agent\nuser\n' },
    { path: 'd.test.js', before: 'user\n', after: undefined },
    { path: 'new.js', before: undefined, after: 'agent\nuser\n' },
  ]);
});
