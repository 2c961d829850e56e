import { expect } from '@jest/globals';
import { cliTest } from '../../harness/cli-harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../../harness/model/index.ts';

cliTest(
  'a check that rewrites a tracked file in every run does not prevent completion',
  {
    git: true,
    files: { 'a.txt': 'start\n', 'runs.txt': '' },
    model: scriptLegs([callWriteFile('a.txt', 'good\n'), reportComplete()]),
  },
  async (harness) => {
    const check = 'echo run >> runs.txt && grep good a.txt';
    const { exitCode } = await harness.marathon(['--gate', 'off', '--check', check, 'Improve a.txt']);
    expect({ exitCode, ...harness.readSummary() }).toMatchObject({ exitCode: 0, status: 'complete', legs: 1 });
  },
);
