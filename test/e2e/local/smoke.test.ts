// This file also runs on Windows and macOS, so it must not require a POSIX shell, symlinks or signals.
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import { callTool, scriptLegs } from '../../harness/model/index.ts';

const files = {
  'my plan.md': '\ufeffWrite the greeting.\r\n',
  'check.cjs': "require('fs').readFileSync('hello world.txt');\n",
};

cliTest(
  'a run that reached its leg limit completes after continue with auto mode installed',
  { files },
  async (harness) => {
    const createWriteCall = (name: string, content: string) =>
      callTool('Write', { file_path: join(harness.project, name), content });
    const handoff = '## Task\r\nWrite the greeting.\r\n';
    harness.model.script = scriptLegs(
      [createWriteCall('draft.txt', 'Hi'), createWriteCall('.marathon/handoff.md', handoff)],
      [
        createWriteCall('hello world.txt', 'Hello'),
        callTool('Read', { file_path: join(harness.project, '.marathon/handoff.md') }),
        createWriteCall('.marathon/handoff.md', `## Status: COMPLETE\r\n${handoff}`),
      ],
    );
    const first = await harness.marathon(['-f', 'my plan.md', '--gate', 'off', '--check', 'node check.cjs', '-l', '1']);
    expect({ exitCode: first.exitCode, output: first.all }).toMatchObject({ exitCode: 3 });

    expect((await harness.marathon(['install'])).exitCode).toBe(0);
    await harness.run('claude', ['-p', 'Where were we?']);
    expect(harness.model.requests.at(-1)?.raw).toContain('An earlier conversation left this handoff');

    const second = await harness.marathon(['continue', 'with', '2', 'more', 'legs']);
    expect({ exitCode: second.exitCode, output: second.all }).toMatchObject({ exitCode: 0 });
    expect(harness.model.requests.at(-1)?.raw).not.toContain('An earlier conversation');
    expect(await harness.getStatus()).toMatchObject({
      hooks: 'on',
      handoff: null,
      run: { status: 'complete', legs: 2, live: false },
    });
    await harness.marathon(['restore', '../before']);
    expect(Object.keys(readFilesRecursively(join(harness.root, 'before'))).sort()).toEqual(Object.keys(files).sort());
  },
);
