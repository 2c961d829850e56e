import { expect } from '@jest/globals';
import { cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../../harness/model/index.ts';

/** After its first verdict, the check makes the edit that a user could make while it runs. */
const CHECK = 'grep good a.txt && { test -f ../edited || echo bad | tee ../edited > a.txt; }';

cliTest(
  'an edit that breaks the directory during the last check goes to a worker',
  {
    git: true,
    files: { 'a.txt': 'start\n' },
    model: scriptLegs(
      [callWriteFile('a.txt', 'good\n'), reportComplete()],
      [callWriteFile('a.txt', 'good again\n'), reportComplete()],
    ),
  },
  async (harness) => {
    const { exitCode } = await harness.marathon([
      '--gate',
      'off',
      '--sandbox',
      'off',
      '--check',
      CHECK,
      'Improve a.txt',
    ]);
    expect({ exitCode, ...harness.readSummary() }).toMatchObject({ exitCode: 0, status: 'complete', legs: 2 });
    expect(readFilesRecursively(harness.project)['a.txt']).toContain('good again');
  },
);
