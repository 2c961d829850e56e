import { chmodSync, mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { cliTest, waitUntil } from '../../harness/cli-harness.ts';
import { callShell, callWriteFile, KEYS, reportComplete, scriptLeg, scriptLegs } from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const UNSANDBOXED_ARGS = ['--gate', 'off', '--sandbox', 'off', '--allowed-tools', 'Bash'];
const CLOUD_SECRET = 'cloud-secret-0123456789';

cliTest(
  'commands and checks get no credentials, apart from those in `--pass-env`',
  {
    env: {
      AWS_SECRET_ACCESS_KEY: CLOUD_SECRET,
      STATE_TOKEN: CLOUD_SECRET,
      TEST_TOKEN: 'passed-0123456789',
      STATE_DIR: 'x',
    },
    model: scriptLegs([callShell('env > agent.txt'), reportComplete()]),
  },
  async (harness) => {
    const args = [...UNSANDBOXED_ARGS, '--pass-env', 'TEST_TOKEN', '--check', 'env > check.txt', 'List variables'];
    const { exitCode, stdout } = await harness.marathon(args);
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: expect.stringContaining('AWS_SECRET_ACCESS_KEY') });
    for (const environment of [harness.read('agent.txt'), harness.read('check.txt')]) {
      expect(environment).toContain('TEST_TOKEN=passed-0123456789');
      expect(environment).toContain('STATE_DIR=x');
      expect(environment).not.toContain(CLOUD_SECRET);
      expect(environment).not.toContain(KEYS.anthropic);
    }
  },
);

cliTest(
  "the project's test command is the default check, and deleted ignored files are named and restored",
  {
    git: true,
    files: { '.gitignore': '.env\ndata/\nnode_modules/\n', Makefile: 'test:\n\ttrue\n', 'private.txt': 'p' },
    model: scriptLegs([callShell('rm -r .env data; echo a > a.txt'), reportComplete()]),
  },
  async (harness) => {
    writeFiles(harness.bin, { make: '#!/bin/sh\ntest -f a.txt\n' });
    chmodSync(join(harness.bin, 'make'), 0o755);
    writeFiles(harness.project, { '.env': 'A=1', 'data/dev.sqlite': 'rows', 'node_modules/x/index.js': '' });
    for (const name of ['.env', 'private.txt']) chmodSync(join(harness.project, name), 0o600);
    const { stdout } = await harness.marathon([...UNSANDBOXED_ARGS, 'Clean up']);
    expect(stdout).toContain('.env (deleted), data/dev.sqlite (deleted)');
    expect(harness.readSummary()).toMatchObject({ unverified: false, checks: [{ command: 'make test' }] });

    await harness.marathon(['restore', '../before']);
    expect(harness.read('../before/data/dev.sqlite')).toBe('rows');
    expect(harness.hasFile('../before/node_modules')).toBe(false);
    for (const name of ['.env', 'private.txt'])
      expect(statSync(join(harness.root, 'before', name)).mode & 0o777).toBe(0o600);
  },
);

cliTest(
  'a protected file that a killed leg changed is put back by continue',
  {
    files: { 'test/a.txt': 'assertions' },
    model: scriptLeg(callWriteFile('test/a.txt', 'gutted'), callShell('sleep 300')),
  },
  async (harness) => {
    const running = harness.marathon([...UNSANDBOXED_ARGS, '--protect', 'test/', 'Pass the test']);
    await waitUntil(() => harness.read('test/a.txt') === 'gutted');
    running.kill('SIGKILL');
    await running;
    harness.model.script = scriptLeg(reportComplete());
    const { stdout } = await harness.marathon(['continue']);
    expect(harness.read('test/a.txt')).toBe('assertions');
    expect(stdout).toContain('.marathon/undone/');
  },
);

cliTest(
  'a run refuses a second one in a subdirectory, and stops when the branch changes',
  {
    git: true,
    model: scriptLeg(callWriteFile('a.txt', 'a'), ...Array(300).fill({ ...callShell('ls'), delayMs: 200 })),
  },
  async (harness) => {
    mkdirSync(join(harness.project, 'sub'));
    const running = harness.marathon([...UNSANDBOXED_ARGS, '--max-turns', '400', 'Write a']);
    await waitUntil(() => harness.hasFile('a.txt'));
    expect(await harness.marathon(['-d', 'sub', 'Another task'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('shares files'),
    });
    harness.git('switch', '-c', 'other');
    expect(await running).toMatchObject({ exitCode: 3, stdout: expect.stringContaining('to other') });
    expect(harness.readSummary().status).toBe('blocked');
  },
);
