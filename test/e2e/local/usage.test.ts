import { expect } from '@jest/globals';
import { listSettings } from '../../../src/settings/read-settings.ts';
import { cliTest, readFilesRecursively } from '../../harness/cli-harness.ts';
import { writeFiles } from '../../harness/write-files.ts';

cliTest('invalid usage exits with code 2 and a fix before any side effect', {}, async (harness) => {
  writeFiles(harness.project, {
    'wide.md': Buffer.from('\ufeffPort it', 'utf16le'),
    'empty.md': '\r\n',
    'long.md': 'x'.repeat(900_000),
  });
  const before = readFilesRecursively(harness.root);
  const invalidUsages: Array<[string[], string, Record<string, string>?]> = [
    [['stauts'], 'Did you mean: marathon status'],
    [['Contine', 'with', '$20', 'more'], 'Did you mean: marathon continue'],
    [['install', '--dry-run'], '--dry-run does not go with'],
    [['resume'], 'Did you mean: marathon continue'],
    [['stop', 'using', 'lodash'], 'too many arguments'],
    [['--max-leg', '3', 'Port it'], '--max-legs'],
    [['--budget', '20', 'Port it'], '$20'],
    [['--budget', '', 'Port it'], 'single quotes'],
    [['--budget', ', 8h', 'Port it'], 'single quotes'],
    [['Port it'], 'max-turns cannot be "many"', { MARATHON_MAX_TURNS: 'many' }],
    [[], 'Give a task'],
    [['-f', 'missing.md'], 'does not exist'],
    [['-f', 'empty.md'], 'is empty'],
    [['-f', 'wide.md'], 'not UTF-8'],
    [['-f', 'long.md'], 'longer than'],
    [['history'], 'There is no command "history"'],
    [['--check', 'npm', 'test', 'Fix it'], "--check 'npm test'"],
    [['--budget', '5h', '30m', 'Fix it'], '"30m" stands outside'],
    [['Port it with a $5 budget'], "Is that the run's budget?"],
    [['2B'], 'marathon say 2B'],
    [['-d', 'nowhere', 'Port it'], 'There is no directory'],
    [['-m', 'astra', 'Port it'], 'Codex is not on PATH'],
    [['Port it'], 'Set both', { MARATHON_API_KEY: 'made-up' }],
    [['progress'], 'There has been no run'],
  ];
  for (const [args, fix, env] of invalidUsages) {
    const { exitCode, stderr } = await harness.marathon(args, { env });
    expect({ args, exitCode, stderr }).toEqual({ args, exitCode: 2, stderr: expect.stringContaining(fix) });
  }
  expect(readFilesRecursively(harness.root)).toEqual(before);
  expect(harness.model.requests).toEqual([]);
});

cliTest(
  'a dry run prints the resolved configuration without side effects',
  { files: { 'my plan.md': '\ufeff# Port it\r\n\r\nBudget 1 hour.\r\n' } },
  async (harness) => {
    const before = readFilesRecursively(harness.root);
    const flags = [
      '-f',
      'my plan.md',
      '-t',
      '7',
      '-l',
      '3',
      '-b',
      '2',
      '-m',
      'opus',
      '-p',
      'dontAsk',
      '-a',
      'WebFetch',
      '-a',
      'Bash(make:*)',
    ];
    const env = {
      MARATHON_MAX_TURNS: '9',
      MARATHON_BUDGET: '$20, 2h',
      MARATHON_WORKERS: 'haiku',
    };
    const { exitCode, stdout } = await harness.marathon(['--dry-run', ...flags], { env });
    expect(exitCode).toBe(0);
    for (const expectedText of [
      '$20, 1h, 3 legs',
      '7 turns',
      '--permission-mode dontAsk',
      "WebFetch 'Bash(make:*)' --model opus",
    ]) {
      expect(stdout).toContain(expectedText);
    }
    expect(readFilesRecursively(harness.root)).toEqual(before);
    expect(harness.model.requests).toEqual([]);
  },
);

cliTest('`--help` fits one 80-column screen', {}, async (harness) => {
  const lines = String((await harness.marathon(['--help'])).stdout).split('\n');
  expect(lines).toContainEqual(expect.stringContaining('marathon help settings'));
  expect(lines.length).toBeLessThanOrEqual(23);
  // The length of the docs path depends on where the package is installed.
  expect(lines.filter((line) => line.length > 80 && !line.startsWith('Docs: '))).toEqual([]);
});

cliTest('`help settings` lists every flag with its environment variable', {}, async (harness) => {
  expect(listSettings('command')).not.toHaveLength(0);
  const { stdout } = await harness.marathon(['help', 'settings']);
  for (const { name, variable } of listSettings('command')) expect(stdout).toContain(`--${name}, ${variable}`);
});
