import { expect, test } from '@jest/globals';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createManagedFixture,
  readOptionalFile,
} from '../../harness/workspace-fixture.ts';

const CLONE_COMMAND = 'git clone -q --depth 1 $ORIGIN .';
const NPMRC = 'registry=private\n_authToken=left-by-a-step\n';

test('never commits preexisting files when it reuses a shallow checkout of another commit', async () => {
  const projectFiles = {
    'a.txt': 'one\n',
    '.npmrc': 'registry=private\n',
    'hidden.conf': 'x\n',
    '.gitignore': '.env\ncache/\n',
  };
  const { startJob, pushCommit, runShell, origin, listFiles, getFullLog } = await createManagedFixture(projectFiles);
  const workCommit = await pushCommit('git mv a.txt work.txt', 'work');
  await pushCommit('echo later > later.txt');
  runShell(origin, 'git checkout -q main');
  const { directory, workspace, runAsAgent, path } = await startJob({
    position: { commit: workCommit },
    before: `${CLONE_COMMAND}; git config http.extraheader checkout-token
      echo _authToken=left-by-a-step >> .npmrc; git update-index --assume-unchanged hidden.conf; echo left-by-a-step > hidden.conf
      mkdir -p config cache node_modules/x; for name in config/creds.json .env cache/key node_modules/x/i.js; do echo "$name left-by-a-step" > $name; done`,
  });
  expect(runAsAgent('ls; git log --format=%s; grep -r checkout-token .git || true')).toBe(
    'cache\nconfig\nhidden.conf\nnode_modules\nwork.txt\nTheirs\nStart',
  );
  expect(readOptionalFile(path, '.npmrc')).toBe(NPMRC);

  runAsAgent(
    'rm .gitignore; echo app | tee config/app.js > cache/mine.js; cp config/creds.json copy.json; git add -f .; git commit -qm All',
  );
  const snapshot = await directory.snapshot();
  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);

  for (const commit of [snapshot.unfinished, position.commit]) {
    expect(await listFiles(commit)).toEqual(['.npmrc', 'cache/mine.js', 'config/app.js', 'hidden.conf', 'work.txt']);
    expect(await getFullLog(commit)).not.toContain('left-by-a-step');
  }
  expect(withheld).toEqual([{ path: 'copy.json', reason: 'secret' }]);
  expect(readOptionalFile(path, '.npmrc')).toBe(NPMRC);
  await workspace.withTemporaryCopy(position.commit, async (copy) => {
    expect(readOptionalFile(copy.path, '.npmrc')).toEqual(NPMRC);
    expect(readOptionalFile(copy.path, 'config/creds.json')).toEqual(readOptionalFile(path, 'config/creds.json'));
    expect(await copy.commit(COMMIT_OPTIONS)).toMatchObject({ position, withheld: [] });
  });

  runAsAgent('rm copy.json; git stash -qu; git stash pop -q');
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({ position, withheld: [] });
  runAsAgent('echo save-exact=true >> .npmrc');
  expect((await directory.commit(COMMIT_OPTIONS)).withheld).toContainEqual({ path: '.npmrc', reason: 'secret' });
});

test.each([
  ['a sparse checkout', `${CLONE_COMMAND}; git sparse-checkout set --sparse-index one`],
  ['a split index', `${CLONE_COMMAND}; git update-index --split-index`],
  ['a corrupt index', `${CLONE_COMMAND}; echo junk > .git/index`],
  ['files with no repository', 'mkdir one; echo other > one/a.txt'],
])('converts %s into a complete work tree that tracks edits', async (_, before) => {
  const { startJob, showFile } = await createManagedFixture({ 'one/a.txt': 'a', 'two/b.txt': 'b' });
  const { directory, runAsAgent } = await startJob({ before });
  expect(runAsAgent('cat one/a.txt two/b.txt; git status -s; echo new > two/b.txt')).toBe('ab');
  const { position, diff } = await directory.commit(COMMIT_OPTIONS);
  expect(await showFile(position.commit, 'two/b.txt')).toBe('new');
  expect(diff.files).toBe(1);
});

test('commits on top of a shallow history', async () => {
  const { startJob, repository, origin, runShell, listSubjects } = await createManagedFixture();
  runShell(origin, 'git checkout -q --orphan other; git commit -qm Old; git commit -q --allow-empty -m New');
  await repository.git(['fetch', '-q', '--depth=1', `file://${origin}`, 'other:other']);
  const commit = await repository.git(['rev-parse', 'other']);
  const { directory, runAsAgent } = await startJob({ position: { commit }, base: commit });
  expect(runAsAgent('echo b > b.txt; git add .; git commit -qm Mine; git log --format=%s')).toBe('Mine\nNew');
  expect(await listSubjects(commit, (await directory.commit(COMMIT_OPTIONS)).position.commit)).toEqual(['Mine']);
});

test('normalizes line endings according to .gitattributes', async () => {
  const { startJob, repository } = await createManagedFixture({
    '.gitattributes': '* text=auto\n*.bat eol=crlf\n',
    'run.bat': 'one\n',
  });
  const { directory, runAsAgent, path } = await startJob();
  expect(readOptionalFile(path, 'run.bat')).toBe('one\r\n');
  runAsAgent(String.raw`printf 'two\r\n' >> run.bat`);
  const { position } = await directory.commit(COMMIT_OPTIONS);
  expect(await repository.git(['show', `${position.commit}:run.bat`])).toBe('one\ntwo');
});

const ADD_SUBMODULE_SCRIPT = `git init -q ../lib; (cd ../lib; echo lib > lib.txt; git add .; git commit -qm Lib); git submodule -q add "$PWD/../lib" lib`;

test('rejects a submodule that is not checked out, naming its path', async () => {
  const { startJob } = await createManagedFixture(undefined, ADD_SUBMODULE_SCRIPT);
  expect((await startJob({ before: CLONE_COMMAND })).unsupportedReason).toMatch(
    /not checked out: lib\..*submodules: recursive/,
  );
});

test.each([
  ['an earlier step', { before: `${CLONE_COMMAND}; git submodule -q update --init` }, []],
  ['setup', {}, ['git submodule -q update --init']],
])('provides a submodule checked out by %s as read-only content', async (_, options, setup) => {
  const { startJob, startCommit, listFiles } = await createManagedFixture(undefined, ADD_SUBMODULE_SCRIPT);
  const { directory, workspace, runAsAgent, path } = await startJob(options);
  expect(await directory.runSetup(setup, COMMAND_LIMITS)).toBeUndefined();
  runAsAgent('echo hacked > lib/lib.txt; echo b > b.txt; git add b.txt; git commit -qm Mine');

  const { position, undone, withheld } = await directory.commit(COMMIT_OPTIONS);

  expect(undone).toEqual(['lib/lib.txt']);
  expect(withheld).toEqual([]);
  expect(readOptionalFile(path, 'lib/lib.txt')).toBe('lib\n');
  expect(await listFiles(position.commit)).toEqual(['.gitmodules', 'a.txt', 'b.txt', 'lib']);
  const result = await workspace.withTemporaryCopy(position.commit, (copy) =>
    copy.run('git status -s && cat lib/lib.txt', COMMAND_LIMITS),
  );
  expect(result.output).toBe('lib\n');
  runAsAgent(`git update-index --cacheinfo 160000,${startCommit},lib; git commit -qm Bump`);
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({
    position,
    withheld: [{ path: 'lib', reason: 'rejected' }],
  });
});

test('withholds an LFS change instead of committing raw content', async () => {
  const { startJob, showFile } = await createManagedFixture(
    { 'logo.png': 'picture\n' },
    `git lfs install --local >/dev/null; git lfs track '*.png' >/dev/null`,
  );
  const { directory, workspace, runAsAgent } = await startJob({
    before: `${CLONE_COMMAND}; git lfs install --local >/dev/null; git lfs pull`,
  });
  runAsAgent('echo new > new.png; echo b > b.txt');

  const { position, withheld, diff } = await directory.commit(COMMIT_OPTIONS);

  expect(withheld).toMatchObject([{ path: 'new.png', reason: 'rejected' }]);
  expect(diff.files).toBe(1);
  expect(await showFile(position.commit, 'logo.png')).toContain('git-lfs.github.com');
  expect(
    await workspace.withTemporaryCopy(position.commit, async (copy) => readOptionalFile(copy.path, 'logo.png')),
  ).toBe('picture\n');
});

test('resolves the agent directory, `.marathon/` and `protect` relative to `work-dir`', async () => {
  const { startJob, listFiles } = await createManagedFixture({ 'app/a.txt': 'a', 'app/test/t.js': 't' });
  const { directory, runAsAgent, path } = await startJob({ workDir: './app/' });
  await directory.writeFile('handoff.md', 'Notes');
  runAsAgent('echo b > b.txt; echo weak > test/t.js');
  const { position, undone } = await directory.commit({ ...COMMIT_OPTIONS, protect: ['test/**'] });
  expect(readOptionalFile(path, 'app/.marathon/handoff.md')).toBe('Notes');
  expect(undone).toEqual(['app/test/t.js']);
  expect(await listFiles(position.commit)).toEqual(['app/a.txt', 'app/b.txt', 'app/test/t.js']);
});

test('commits a lockfile rewritten by an earlier step only after the agent changes or commits it', async () => {
  const { startJob, showFile } = await createManagedFixture({ 'package-lock.json': 'one\n' });
  const { directory, runAsAgent } = await startJob({ before: `${CLONE_COMMAND}; echo rewritten > package-lock.json` });
  expect((await directory.commit(COMMIT_OPTIONS)).diff.files).toBe(0);
  runAsAgent('echo dependency >> package-lock.json');
  expect(await showFile((await directory.commit(COMMIT_OPTIONS)).position.commit, 'package-lock.json')).toBe(
    'rewritten\ndependency',
  );
});
