import { chmodSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { cliTest, waitUntil } from '../../harness/cli-harness.ts';
import {
  callShell,
  callWriteFile,
  replyReview,
  reportComplete,
  scriptLeg,
  scriptLegs,
  scriptRoles,
  scriptRounds,
  writeHandoff,
} from '../../harness/model/index.ts';
import { writeFiles } from '../../harness/write-files.ts';

const formatLines = (first: string, last: string) => `${first}\n2\n3\n4\n5\n${last}\n`;

cliTest(
  'undo keeps later edits, refuses a conflict, and can be taken back',
  {
    git: true,
    files: { 'src/a.txt': formatLines('old', 'old'), '.gitignore': 'local.cfg\n', 'local.cfg': 'mine\n' },
    model: scriptLegs([
      callWriteFile('src/a.txt', formatLines('agent', 'old')),
      callWriteFile('b.txt', 'b\n'),
      callWriteFile('local.cfg', 'agent\n'),
      reportComplete(),
    ]),
  },
  async (harness) => {
    chmodSync(join(harness.project, 'src/a.txt'), 0o600);
    expect(await harness.marathon(['--gate', 'off', 'Edit the files'])).toMatchObject({ exitCode: 0 });
    const runInSubdirectory = (...args: string[]) => harness.marathon(args, { cwd: join(harness.project, 'src') });

    writeFiles(harness.project, { 'src/a.txt': formatLines('user', 'old'), 'notes.txt': 'later\n' });
    const { stdout: patch } = await runInSubdirectory('diff');
    expect(patch).toContain('-old\n+agent');
    expect(patch).not.toContain('notes.txt');
    expect(await runInSubdirectory('undo', '--yes')).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('  src/a.txt'),
    });

    writeFiles(harness.project, { 'src/a.txt': formatLines('agent', 'user') });
    expect(await runInSubdirectory('undo')).toMatchObject({
      exitCode: 2,
      stdout: expect.stringContaining('delete  b.txt'),
    });
    expect(harness.hasFile('b.txt')).toBe(true);

    chmodSync(join(harness.project, 'src/a.txt'), 0o640);
    expect(await runInSubdirectory('undo', '--yes')).toMatchObject({ exitCode: 0 });
    expect(harness.read('src/a.txt')).toBe(formatLines('old', 'user'));
    expect(statSync(join(harness.project, 'src/a.txt')).mode & 0o777).toBe(0o640);
    expect(harness.read('local.cfg')).toBe('mine\n');
    expect(harness.read('notes.txt')).toBe('later\n');
    expect(harness.hasFile('b.txt')).toBe(false);

    expect(await runInSubdirectory('undo', '--redo', '--yes')).toMatchObject({ exitCode: 0 });
    expect(harness.read('src/a.txt')).toBe(formatLines('agent', 'user'));
    expect(harness.read('local.cfg')).toBe('agent\n');
    expect(harness.read('b.txt')).toBe('b\n');

    await runInSubdirectory('undo', '--yes');
    expect(harness.read('local.cfg')).toBe('mine\n');
  },
);

cliTest(
  'undo goes to a scored round, and from there to the start',
  {
    model: scriptRoles({
      worker: scriptLegs(
        [callWriteFile('a.txt', 'one'), reportComplete()],
        [callWriteFile('a.txt', 'two'), reportComplete()],
      ),
      reviewer: scriptRounds(replyReview(6), replyReview(9)),
    }),
  },
  async (harness) => {
    await harness.marathon(['Build the store']);
    expect(harness.read('a.txt')).toBe('two');
    expect(await harness.marathon(['undo', '--round', '9'])).toMatchObject({
      exitCode: 2,
      stderr: expect.stringContaining('rounds are: 1, 2'),
    });
    await harness.marathon(['undo', '--round', '1', '--yes']);
    expect(harness.read('a.txt')).toBe('one');
    await harness.marathon(['undo', '--yes']);
    expect(harness.hasFile('a.txt')).toBe(false);
  },
);

cliTest(
  'after `kill -9`, diff and undo leave out what the user edited during the run',
  { files: { 'a.txt': 'old\n', 'mine.txt': 'old\n', '.gitignore': 'local.cfg\n', 'local.cfg': 'old\n' } },
  async (harness) => {
    async function editAsUser() {
      // Marathon may read a tool's output after the CLI has sent its next request.
      await harness.marathon(['status']);
      writeFiles(harness.project, { 'mine.txt': 'user\n', 'notes.txt': 'user\n', 'local.cfg': 'user\n' });
      chmodSync(join(harness.project, 'mine.txt'), 0o600);
      // Separates the edit from the next tool call, on a clock of limited resolution.
      await delay(20);
      return writeHandoff({ progress: 'Edited a.' });
    }
    harness.model.script = scriptLegs(
      [callWriteFile('a.txt', 'agent\n'), editAsUser],
      scriptLeg(callShell('echo b > b.txt; sleep 300')),
    );
    const running = harness.marathon(['--gate', 'off', '--allowed-tools', 'Bash', 'Edit the files']);
    await Promise.race([running, waitUntil(() => harness.hasFile('b.txt'))]);
    running.kill('SIGKILL');
    await running;

    const { stdout: patch } = await harness.marathon(['diff']);
    expect(patch).toContain('+agent');
    expect(patch).not.toContain('+user');
    expect(await harness.marathon(['undo', '--yes'])).toMatchObject({
      stdout: expect.stringMatching(/could be yours:\n {2}delete {2}b\.txt\n.*keep {4}mine\.txt/s),
    });
    expect(['a.txt', 'mine.txt', 'notes.txt'].map(harness.read)).toEqual(['old\n', 'user\n', 'user\n']);
    expect(harness.read('local.cfg')).toBe('user\n');
    expect(statSync(join(harness.project, 'mine.txt')).mode & 0o777).toBe(0o600);
    expect(harness.hasFile('b.txt')).toBe(false);
  },
);
