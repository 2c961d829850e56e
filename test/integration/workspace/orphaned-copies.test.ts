import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createUnsandboxedLauncher } from '../../../src/process/unsandboxed-launcher.ts';
import { snapshotOrphanedCopy } from '../../../src/workspace/in-place/orphaned-copies.ts';
import { createInPlaceFixture } from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

async function createOrphanedCopy() {
  const { startRun, rootDirectory, path, environment } = createInPlaceFixture({ 'a.txt': 'a' });
  const run = await startRun();
  const copy = await run.workspace.enter('worker-1', { commit: run.startCommit });
  writeFiles(copy.path, { 'a.txt': 'edited', 'new.txt': 'new' });
  const launcher = createUnsandboxedLauncher({ env: environment });
  const copiesDir = join(rootDirectory, 'state/copies');
  return { ...run, options: { repository: run.repository, path, copiesDir, launcher, environment } };
}

test("snapshots the edits in a killed worker's copy", async () => {
  const { options, startCommit, showFile } = await createOrphanedCopy();
  const position = await snapshotOrphanedCopy(options, 'worker-1', { commit: startCommit });
  expect(position.commit).toBe(startCommit);
  expect(await showFile(position.unfinished, 'a.txt')).toBe('edited');
  expect(await showFile(position.unfinished, 'new.txt')).toBe('new');
});

test('ignores a copy that is based on another commit', async () => {
  const { options } = await createOrphanedCopy();
  expect(await snapshotOrphanedCopy(options, 'worker-1', { commit: 'f'.repeat(40) })).toBeUndefined();
});
