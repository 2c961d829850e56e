import { expect, test } from '@jest/globals';
import { MAIN_WORKTREE } from '../../../src/workspace/workspace.ts';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createInPlaceFixture,
  readOptionalFile,
  TOKEN,
} from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

const INIT_REPOSITORY_SCRIPT = 'git init -q; git add -A; git commit -qm Start';
const CHECKSUM_FILES_COMMAND = 'find . -name .marathon -prune -o -type f -print0 | sort -z | xargs -0 cksum';
const LINES = Array.from({ length: 12 }, (_, index) => `line ${index}\n`).join('');

test.each([
  [
    'a repository',
    `${INIT_REPOSITORY_SCRIPT}; git add -f forced.log; echo staged >> a.txt; git add a.txt; echo loose >> a.txt`,
  ],
  ['a repository with no commit', 'git init -q'],
  ['a SHA-256 repository', INIT_REPOSITORY_SCRIPT.replace('-q', '-q --object-format=sha256')],
  ['a plain directory', 'true'],
  ['a directory of repositories', `cd inner; ${INIT_REPOSITORY_SCRIPT}; echo loose >> b.txt`],
])('restores %s byte for byte, including any .git directory', async (_, setupScript) => {
  const files = {
    'a.txt': 'one\r\n',
    'inner/b.txt': 'b',
    '.gitattributes': '* text=auto\n',
    '.gitignore': '*.log\n',
    'forced.log': 'f',
  };
  const { startRun, runAsUser } = createInPlaceFixture(files, `${setupScript}; echo untracked > untracked.txt`);
  const before = runAsUser(CHECKSUM_FILES_COMMAND);
  const { directory, restoreCommand, startCommit } = await startRun();
  await directory.writeFile('handoff.md', 'Notes');
  runAsUser(
    `echo ${TOKEN} > a.txt; rm inner/b.txt; echo new > new.txt; if git ls-files | grep -q forced; then echo x > forced.log; fi`,
  );

  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);

  expect(position.commit).not.toBe(startCommit);
  expect(withheld).toEqual([]);
  expect(runAsUser('git --no-optional-locks status -s 2>/dev/null || true')).not.toContain('.marathon');
  runAsUser(`cd /; ${restoreCommand}`);
  expect(runAsUser(CHECKSUM_FILES_COMMAND)).toBe(before);
});

test("restores the baseline after the user's repository is deleted", async () => {
  const { startRun, runAsUser } = createInPlaceFixture({ 'a.txt': 'one\n' }, INIT_REPOSITORY_SCRIPT);
  const { restoreCommand } = await startRun();
  runAsUser(`rm -rf .git a.txt; ${restoreCommand}`);
  expect(runAsUser('cat a.txt')).toBe('one');
});

test('records a partial clone without fetching objects', async () => {
  const cloneScript = `git config uploadpack.allowFilter true; git clone -q --sparse --filter=blob:none "file://$PWD" ../partial`;
  const { startRun, runAsUser } = createInPlaceFixture(
    { 'a.txt': 'a', 'far/b.txt': 'b' },
    `${INIT_REPOSITORY_SCRIPT}; ${cloneScript}`,
  );
  const listObjects = () => runAsUser('find ../partial/.git/objects -type f | sort');
  const before = listObjects();
  const { listFiles, startCommit } = await startRun('../partial');
  expect(await listFiles(startCommit)).toEqual(['a.txt']);
  expect(listObjects()).toEqual(before);
});

test('records and restores only a subdirectory, honoring repository and user ignore rules', async () => {
  const { startRun, runAsUser, rootDirectory, path } = createInPlaceFixture(
    { '.gitignore': '*.log\n', 'app/a.txt': 'a', 'other.txt': 'o' },
    INIT_REPOSITORY_SCRIPT,
  );
  writeFiles(rootDirectory, { 'home/.config/git/ignore': '.idea/\r\n' });
  runAsUser(
    'mkdir -p .git/info app/.idea; echo private.txt > .git/info/exclude; touch app/x.log app/.idea/w app/private.txt',
  );
  const { directory, restoreCommand, listFiles, workspace } = await startRun('app');
  runAsUser('echo b > app/a.txt; echo mine > other.txt');

  const { commit } = (await directory.commit(COMMIT_OPTIONS)).position;

  expect(await listFiles(commit)).toEqual(['.gitignore', 'app/a.txt', 'other.txt']);
  expect(await workspace.withTemporaryCopy(commit, async (copy) => readOptionalFile(copy.path, 'a.txt'))).toBe('b\n');
  runAsUser(restoreCommand);
  expect(directory.path).toBe(`${path}/app`);
  expect(runAsUser('cat app/a.txt other.txt')).toBe('amine');
});

test('treats a directory that its repository ignores as a standalone project', async () => {
  const { startRun } = createInPlaceFixture(
    { '.gitignore': 'scratch/\n', 'scratch/a.txt': 'a' },
    INIT_REPOSITORY_SCRIPT,
  );
  const { listFiles, startCommit } = await startRun('scratch');
  expect(await listFiles(startCommit)).toEqual(['a.txt']);
});

async function createFixtureWithWorkerCommit(script: string, files = { 'a.txt': LINES, '.gitignore': '*.local\n' }) {
  const fixture = createInPlaceFixture(files);
  const run = await fixture.startRun();
  const worker = await run.workspace.enter('worker-1', { commit: run.startCommit });
  fixture.runShell(worker.path, script);
  return { ...fixture, ...run, merged: (await worker.commit(COMMIT_OPTIONS)).position };
}

test("merges a worker's changes with the user's edits", async () => {
  const { workspace, runAsUser, merged, path } = await createFixtureWithWorkerCommit(
    'echo end >> a.txt; echo new > new.txt',
  );
  runAsUser('sed -i 1d a.txt; echo mine > mine.txt');
  await workspace.enter(MAIN_WORKTREE, merged);
  expect(readOptionalFile(path, 'a.txt')).toBe(`${LINES.replace('line 0\n', '')}end\n`);
  expect(runAsUser('cat mine.txt new.txt')).toBe('mine\nnew');
});

test('writes conflict markers when a worker and the user change the same file, even an ignored one', async () => {
  const { workspace, runAsUser, merged, path } = await createFixtureWithWorkerCommit(
    'echo worker | tee a.txt > x.local; rm .gitignore',
  );
  runAsUser('echo person | tee a.txt > x.local');
  const directory = await workspace.enter(MAIN_WORKTREE, merged);
  for (const name of ['a.txt', 'x.local']) expect(readOptionalFile(path, name)).toMatch(/person\n=======\nworker/);
  expect((await directory.commit(COMMIT_OPTIONS)).position.conflict?.files).toEqual(['a.txt', 'x.local']);
});

test("applies a recorded merge on top of the directory's current contents after reopening", async () => {
  const { openWorkspace, runAsUser, merged } = await createFixtureWithWorkerCommit('echo new > new.txt');
  runAsUser('echo mine > a.txt');
  const { workspace, showFile } = await openWorkspace();
  const { commit } = (
    await (await workspace.enter(MAIN_WORKTREE, merged)).commit({ ...COMMIT_OPTIONS, protect: ['a.txt'] })
  ).position;
  expect(await showFile(commit, 'a.txt')).toBe('mine');
  expect(await showFile(commit, 'new.txt')).toBe('new');
});

test("reverts only the agent's edits to protected paths, keeping a backup", async () => {
  const { startRun, runAsUser } = createInPlaceFixture({ 'test/a.js': 'a\n', 'test/b.js': 'b\n' });
  const { workspace, directory } = await startRun();
  const commitOptions = { ...COMMIT_OPTIONS, protect: ['test'] };
  const { position } = await directory.commit(commitOptions);
  runAsUser('echo person > test/a.js');
  await workspace.enter(MAIN_WORKTREE, position);
  runAsUser('echo agent > test/b.js');

  expect((await directory.commit(commitOptions)).undone).toEqual(['test/b.js']);
  expect(runAsUser('cat test/* .marathon/undone/*/test/b.js')).toBe('person\nb\nagent');
});

test('ignores files that a check creates without reverting edits made while it runs', async () => {
  const { startRun, path } = createInPlaceFixture({ 'a.txt': 'a' });
  const { directory } = await startRun();
  await directory.run('echo report > report.txt; echo edited > a.txt', COMMAND_LIMITS);
  const snapshot = await directory.snapshot();
  expect(await directory.snapshot()).toEqual(snapshot);
  const description = await directory.describeChanges();
  expect(description).toContain('a.txt');
  expect(description).not.toContain('report.txt');
  expect((await directory.commit(COMMIT_OPTIONS)).diff.files).toBe(1);
  expect(readOptionalFile(path, 'a.txt')).toBe('edited\n');
});

test("excludes deleted and newly ignored files from a new run's baseline", async () => {
  const { startRun, runAsUser } = createInPlaceFixture({ 'a.txt': 'a', 'b.txt': 'b', 'data.csv': 'd' });
  await startRun();
  runAsUser('rm b.txt; echo data.csv > .gitignore');
  const { listFiles, startCommit } = await startRun();
  expect(await listFiles(startCommit)).toEqual(['.gitignore', 'a.txt']);
});

test('keeps files that were ignored at the baseline when restoring after .gitignore is deleted', async () => {
  const { startRun, runAsUser } = createInPlaceFixture({
    '.gitignore': '.env\ndata/\n',
    '.env': 'key',
    'data/rows': 'rows',
  });
  const { directory, restoreCommand } = await startRun();
  runAsUser('rm .gitignore');
  await directory.commit(COMMIT_OPTIONS);
  expect(runAsUser(`${restoreCommand}; cat .env data/rows`)).toBe('keyrows');
});
