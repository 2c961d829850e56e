import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { openMarathonDirectory } from '../../../src/workspace/marathon-directory.ts';
import { createManagedFixture, createShellFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

test.each([
  ['.marathon is a symlink', 'ln -s ../outside .marathon', 'file'],
  ['a subdirectory is a symlink', 'mkdir .marathon; ln -s ../../outside .marathon/audits', 'audits/file'],
  ['the file is a symlink', 'mkdir .marathon; ln -s ../../outside/file .marathon/file', 'file'],
  ['the file is a FIFO', 'mkdir .marathon; mkfifo .marathon/file', 'file'],
  ['the file is a directory', 'mkdir -p .marathon/file/inner', 'file'],
  ['.marathon is a file', 'touch .marathon', 'file'],
])('accesses nothing outside .marathon when %s', (_, script, name) => {
  const { rootDirectory, runShell } = createShellFixture();
  writeFiles(rootDirectory, { 'outside/file': 'private', 'work/a.txt': '' });
  const marathonFiles = openMarathonDirectory(join(rootDirectory, 'work'));
  const resetDirectory = () => runShell(join(rootDirectory, 'work'), `rm -rf .marathon; ${script}`);

  resetDirectory();
  expect(marathonFiles.read(name)).toBeUndefined();
  expect(marathonFiles.list()).toEqual([]);
  marathonFiles.remove(name);
  resetDirectory();
  marathonFiles.write(name, 'ours');

  expect(marathonFiles.read(name)?.content.toString()).toBe('ours');
  expect(marathonFiles.list().sort()).toEqual(['.gitignore', name]);
  expect(readdirSync(join(rootDirectory, 'outside'))).toEqual(['file']);
  expect(readOptionalFile(rootDirectory, 'outside/file')).toBe('private');
});

test('rejects a file name that resolves outside .marathon', () => {
  expect(() => openMarathonDirectory(createShellFixture().rootDirectory).write('../x', '')).toThrow(
    'not a path inside',
  );
});

test('gives a handoff a new version on each write', async () => {
  const { directory } = await (await createManagedFixture()).startJob();
  await directory.writeFile('handoff.md', '\uFEFFNotes');
  const firstHandoff = await directory.readHandoff();
  await directory.writeFile('handoff.md', '\uFEFFNotes');
  expect(firstHandoff?.text).toBe('Notes');
  expect((await directory.readHandoff())?.fileVersion).not.toBe(firstHandoff?.fileVersion);
});

test('treats a blank handoff as missing', async () => {
  const { directory, runAsAgent } = await (await createManagedFixture()).startJob();
  await directory.writeFile('handoff.md', 'Notes');
  expect((await directory.readHandoff())?.text).toBe('Notes');
  runAsAgent('echo > .marathon/handoff.md');
  expect(await directory.readHandoff()).toBeUndefined();
});

test('finds only non-empty regular files inside the work tree', async () => {
  const { directory, runAsAgent } = await (await createManagedFixture()).startJob();
  runAsAgent('touch empty; ln -s a.txt link');
  expect(await directory.hasFile('a.txt')).toBe(true);
  expect(await directory.hasFile(join(directory.path, 'a.txt'))).toBe(true);
  expect(await directory.hasFile('empty')).toBe(false);
  expect(await directory.hasFile('link')).toBe(false);
  expect(await directory.hasFile('../../origin/a.txt')).toBe(false);
  expect(await directory.hasFile('.')).toBe(false);
});
