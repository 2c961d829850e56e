import { renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { applyUserEdits, EMPTY_EDIT_LOG } from '../../../src/workspace/in-place/edit-tracker.ts';
import { createInPlaceFixture } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

const formatLines = (first, last) => `${first}\n2\n3\n4\n5\n${last}\n`;

async function startTrackedRun() {
  const { startRun, path } = createInPlaceFixture({
    'a.txt': formatLines('old', 'old'),
    'b.txt': 'b',
    'src/a.txt': 'nested',
  });
  const run = await startRun();
  const { workspace, repository, startCommit } = run;
  const stored = { log: EMPTY_EDIT_LOG };
  workspace.trackEdits({
    tree: startCommit,
    log: stored.log,
    storeLog: (log) => Object.assign(stored, { log }),
    storeWriterInterval() {},
  });
  await workspace.enter('main', { commit: startCommit });
  async function writeAs(writer, files) {
    const endWriter = writer && workspace.addWriter(writer);
    writeFiles(path, files);
    endWriter?.();
    await workspace.scanEdits();
  }
  return { ...run, path, stored, writeAs, applyEdits: () => applyUserEdits(repository, startCommit, stored.log) };
}

test("separates the user's lines from an agent's in one file", async () => {
  const { writeAs, applyEdits, showFile } = await startTrackedRun();
  await writeAs({ kind: 'edit', text: 'Edit a.txt' }, { 'a.txt': formatLines('agent', 'old') });
  await writeAs(undefined, { 'a.txt': formatLines('agent', 'user') });
  await writeAs({ kind: 'edit', text: 'Edit a.txt' }, { 'a.txt': formatLines('agent again', 'user') });
  const { tree, conflicts } = await applyEdits();
  expect({ conflicts, text: await showFile(tree, 'a.txt') }).toEqual({
    conflicts: [],
    text: expect.stringMatching(/^old\n[\s\d]+user/),
  });
});

test("reports a conflict for an edit to an agent's line", async () => {
  const { writeAs, applyEdits } = await startTrackedRun();
  await writeAs({ kind: 'edit', text: 'Write new.txt' }, { 'new.txt': 'agent' });
  await writeAs(undefined, { 'new.txt': 'user' });
  expect((await applyEdits()).conflicts).toEqual(['new.txt']);
});

test('a file that changes during a command which does not name it is unattributed', async () => {
  const { writeAs, stored } = await startTrackedRun();
  await writeAs({ kind: 'command', text: 'Bash generate > a.txt' }, { 'a.txt': 'generated', 'b.txt': 'changed' });
  expect(stored.log).toEqual({ userEdits: [], unattributedPaths: ['b.txt'] });
});

test("a deletion while no command runs is the user's", async () => {
  const { writeAs, stored, path } = await startTrackedRun();
  rmSync(join(path, 'b.txt'));
  await writeAs(undefined, {});
  expect(stored.log.userEdits).toHaveLength(1);
});

test.each([
  ['Edit a.txt', 'src/a.txt'],
  ['Edit src/a.txt', 'a.txt'],
  ['Write data.txt', 'a.txt'],
])("after the tool call %s, a change to %s is the user's", async (text, path) => {
  const { writeAs, stored } = await startTrackedRun();
  await writeAs({ kind: 'edit', text }, { [path]: 'user' });
  expect(stored.log.userEdits).toHaveLength(1);
});

test('a command does not name a file of the same name in another directory', async () => {
  const { writeAs, stored } = await startTrackedRun();
  await writeAs({ kind: 'command', text: 'Bash node src/a.txt' }, { 'a.txt': 'user' });
  expect(stored.log.unattributedPaths).toEqual(['a.txt']);
});

test("an edit through a symlink is the run's", async () => {
  const { workspace, writeAs, stored, path } = await startTrackedRun();
  symlinkSync('b.txt', join(path, 'link.txt'));
  await workspace.scanEdits();
  const { log } = stored;
  await writeAs({ kind: 'edit', text: 'Edit link.txt' }, { 'b.txt': 'agent' });
  expect(stored.log).toEqual(log);
});

test("the files of a directory that a command moves are the run's", async () => {
  const { workspace, stored, path } = await startTrackedRun();
  // Separates the files' times from the scan, on a clock of limited resolution.
  await delay(20);
  await workspace.scanEdits();
  const endWriter = workspace.addWriter({ kind: 'command', text: 'Bash git mv src lib' });
  renameSync(join(path, 'src'), join(path, 'lib'));
  endWriter();
  await workspace.scanEdits();
  expect(stored.log).toEqual(EMPTY_EDIT_LOG);
});
