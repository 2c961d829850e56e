import { describe, expect, test } from '@jest/globals';
import { COMMIT_OPTIONS, createInPlaceFixture, createManagedFixture } from '../../harness/workspace-fixture.ts';

const INITIAL_FILES = { 'a.txt': 'one\n', '.gitignore': 'lib/\n' };
const FIRST_EDITS = 'echo two >> a.txt; mkdir data lib; echo b > data/b.txt; echo x > lib/x.js';

async function createManagedSubject() {
  const { startJob, repository } = await createManagedFixture(INITIAL_FILES);
  const { directory, runAsAgent } = await startJob();
  return { directory, repository, runScript: runAsAgent, prepareCommit: directory.prepareCommit };
}

async function createInPlaceSubject() {
  const { startRun, runAsUser } = createInPlaceFixture(INITIAL_FILES);
  const { directory, repository, workspace } = await startRun();
  return { directory, repository, runScript: runAsUser, prepareCommit: workspace.scanEdits };
}

/** Makes the first edits, prepares the commit, runs `lateScript`, and commits. */
async function commitAfterPreparing(createSubject, lateScript: string) {
  const { directory, repository, runScript, prepareCommit } = await createSubject();
  runScript(FIRST_EDITS);
  await prepareCommit();
  runScript(lateScript);
  const { position, diff } = await directory.commit(COMMIT_OPTIONS);
  const { changes } = await directory.reportUncommitted({ recorded: [], includeUpdates: true, isAfterCommit: true });
  return {
    diff,
    lines: (await repository.git(['grep', '-h', '', position.commit, '--', ':!.gitignore'])).split('\n'),
    uncommittedPaths: changes.map(({ path }) => path).sort(),
    subject: await repository.git(['log', '-1', '--format=%s', position.commit]),
  };
}

describe.each([
  ['managed', createManagedSubject],
  ['in-place', createInPlaceSubject],
])('a prepared commit in the %s workspace', (_, createSubject) => {
  test.each([
    ['has the prepared files if nothing changes', 'true', ['one', 'two', 'b'], ['lib/x.js']],
    ['has a later edit of the same size', 'echo c > data/b.txt', ['one', 'two', 'c'], ['lib/x.js']],
    ['omits a file that is deleted later', 'rm data/b.txt', ['one', 'two'], ['lib/x.js']],
    ['names a later ignored file', 'echo y > lib/y.js', ['one', 'two', 'b'], ['lib/x.js', 'lib/y.js']],
    [
      'names a file that is ignored later',
      'echo "*" > data/.gitignore',
      ['one', 'two'],
      ['data/.gitignore', 'data/b.txt', 'lib/x.js'],
    ],
  ])('%s', async (_title, lateScript, lines, uncommittedPaths) => {
    expect(await commitAfterPreparing(createSubject, lateScript)).toMatchObject({ lines, uncommittedPaths });
  });
});

test('a prepared commit has an ignored file that the agent adds later', async () => {
  expect(await commitAfterPreparing(createManagedSubject, 'git add -f lib/x.js')).toMatchObject({
    diff: { files: 3, added: 3, removed: 0 },
    uncommittedPaths: [],
  });
});

test("a prepared commit keeps the agent's later commit", async () => {
  const lateScript = 'git add -A; git commit -qm "Add the data"';
  expect(await commitAfterPreparing(createManagedSubject, lateScript)).toMatchObject({ subject: 'Add the data' });
});
