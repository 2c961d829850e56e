import { describe, expect, test } from '@jest/globals';
import { createRunnerFixture, WORK_TREE } from './runner-fixture.ts';

const FILES = '~/.npm/cached ~/installed /tmp/installed $RUNNER_TEMP/installed';

describe.each([
  ['an overlay', {}],
  ['a copy, where mounting an overlay fails', { 'bin/mount': '#!/bin/sh\nexit 32' }],
])('a home that is %s', (_description, stubs) => {
  async function startSandbox() {
    const fixture = createRunnerFixture({ 'home/.npm/cached': 'seed\n', ...stubs }, { PATH: '@/bin:/usr/bin:/bin' });
    const sandbox = await fixture.startSandbox();
    return {
      removeHome: sandbox.removeHome,
      write: (home, text) => sandbox.run(`for file in ${FILES}; do echo ${text} > $file; done`, WORK_TREE, { home }),
      read: async (home) => (await sandbox.run(`cat ${FILES} 2> /dev/null`, WORK_TREE, { home })).split('\n'),
    };
  }

  test('keeps its files from other homes, until it is removed', async () => {
    const { write, read, removeHome } = await startSandbox();
    await write({ name: 'worker' }, 'worker');
    expect(await read({ name: 'worker' })).toEqual(Array(4).fill('worker'));
    expect(await read({ name: 'checks' })).toEqual(['seed']);
    await removeHome({ name: 'worker' });
    expect(await read({ name: 'worker' })).toEqual(['seed']);
  });

  test("starts with its parent's files, and does not change them", async () => {
    const { write, read } = await startSandbox();
    const parent = { name: 'setup' };
    await write(parent, 'setup');
    await write({ name: 'worker', parent }, 'worker');
    expect(await read({ name: 'checks', parent })).toEqual(Array(4).fill('setup'));
  });
});
