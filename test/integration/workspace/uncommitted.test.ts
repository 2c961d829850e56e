import { existsSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { createUnsandboxedLauncher } from '../../../src/process/unsandboxed-launcher.ts';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createInPlaceFixture,
  createManagedFixture,
  readOptionalFile,
  SECRET,
} from '../../harness/workspace-fixture.ts';
import { writeFiles } from '../../harness/write-files.ts';

const REPORT_OPTIONS = { recorded: [], includeUpdates: true };
const PROJECT_FILES = { 'a.txt': 'one\n', '.gitignore': 'lib/\ndist/\nbuild/\n.env\n' };

async function commitAndReport(directory, commitOptions = {}, recorded = []) {
  const result = await directory.commit({ ...COMMIT_OPTIONS, ...commitOptions });
  return { ...result, ...(await directory.reportUncommitted({ ...REPORT_OPTIONS, recorded })) };
}

async function startManagedJob(jobOptions = {}) {
  const fixture = await createManagedFixture(PROJECT_FILES);
  const applyPatch = (patch: string, script: string) => {
    writeFiles(fixture.rootDirectory, { 'change.patch': patch });
    return fixture.runShell(fixture.origin, `git apply ../change.patch; ${script}`);
  };
  return { ...fixture, ...(await fixture.startJob(jobOptions)), applyPatch };
}

test.each([
  [
    'an ignored source file',
    'mkdir -p src/lib; echo mine > src/lib/total.js',
    'src/lib/total.js',
    { reason: 'ignored' },
  ],
  [
    'a source directory named build',
    'mkdir -p src/build; echo mine > src/build/x.js',
    'src/build/x.js',
    { reason: 'ignored' },
  ],
  [
    'a server log',
    'echo mine > server.log; git add -A; git commit -q --allow-empty -m All',
    'server.log',
    { reason: 'ignored' },
  ],
  ['a stashed edit', 'echo mine > a.txt; git stash -q', 'a.txt', { reason: 'stash' }],
  ['a stashed new file', 'echo mine > b.txt; git stash -qu', 'b.txt', { reason: 'stash' }],
  [
    'a commit on a side branch',
    'git checkout -qb try/it; echo mine > b.txt; git add .; git commit -qm Try; git checkout -q -',
    'b.txt',
    { reason: 'branch', source: 'try/it' },
  ],
  [
    'a commit on a detached HEAD',
    'git checkout -q --detach; echo mine > a.txt; git commit -qam Try; git checkout -q marathon/1',
    'a.txt',
    { reason: 'branch' },
  ],
  [
    'an edit in a linked worktree',
    'git worktree add -q .worktrees/baseline; echo mine > .worktrees/baseline/b.txt; git add -A; git commit -qm All',
    'b.txt',
    { reason: 'worktree', source: '.worktrees/baseline' },
  ],
  ['a protected file', 'echo mine > rules.txt', 'rules.txt', { reason: 'protected' }],
])('reports %s with a patch instead of committing it', async (_, script, path, expected) => {
  const { directory, runAsAgent, startCommit, applyPatch } = await startManagedJob();
  runAsAgent(script);
  await directory.snapshot();

  const { position, changes } = await commitAndReport(directory, { protect: ['rules.txt'] });

  expect(position).toEqual({ commit: startCommit });
  expect(changes).toMatchObject([{ path, ...expected }]);
  expect(applyPatch(changes[0].patch, `cat ${path}`)).toBe('mine');
  expect(await commitAndReport(directory)).toMatchObject({ changes: [], resolved: [] });
});

test('keeps the exact bytes of files that are binary or not UTF-8', async () => {
  const { directory, runAsAgent, applyPatch } = await startManagedJob();
  runAsAgent(
    String.raw`mkdir lib; printf 'a\0b' > lib/bin; printf 'caf\xe9\n' > 'lib/é 1'; printf 'diff --git a\r\n' > lib/x; touch lib/y`,
  );
  const { changes } = await commitAndReport(directory);
  expect(applyPatch(changes.map(({ patch }) => patch).join(''), 'cksum lib/*')).toBe(runAsAgent('cksum lib/*'));
});

test('names a secret or an oversized file without storing it', async () => {
  const { directory, runAsAgent } = await startManagedJob({ before: 'echo left-by-an-earlier-step > step.json' });
  runAsAgent(`echo ${SECRET} >> a.txt; git stash -q; echo PASSWORD=x > .env
    mkdir lib; cp step.json lib/copy.json; truncate -s 11M lib/huge`);
  const { changes } = await commitAndReport(directory);
  expect(Object.fromEntries(changes.map(({ path, unstored }) => [path, unstored]))).toEqual({
    'a.txt': 'secret',
    '.env': 'secret',
    'lib/copy.json': 'secret',
    'lib/huge': 'size',
  });
  expect(changes.filter(({ patch }) => patch)).toEqual([]);
});

test('does not report dependencies or build output', async () => {
  const { directory, runAsAgent } = await startManagedJob();
  await directory.run('mkdir lib; echo 1 > lib/compiled.js', COMMAND_LIMITS);
  runAsAgent(`mkdir -p node_modules/x dist env/bin test-results; echo '*' > env/.gitignore
    for name in node_modules/x/i.js dist/a.js env/pyvenv.cfg env/bin/tool test-results/r.json lib/compiled.js lib/mine.js; do echo 2 > $name; done`);
  expect(await commitAndReport(directory)).toMatchObject({ diff: { files: 0 }, changes: [{ path: 'lib/mine.js' }] });
});

test.each([
  ['force-adds', 'git add -f lib/total.js'],
  ['stops ignoring', 'rm .gitignore'],
])('resolves the report of an earlier job when the agent %s the file', async (_, script) => {
  const { directory, runAsAgent, startJob, listFiles } = await startManagedJob();
  runAsAgent('mkdir lib; echo mine > lib/total.js');
  const { changes } = await commitAndReport(directory);
  const nextJob = await startJob();
  nextJob.runAsAgent(`git apply <<'END'\n${changes[0].patch}END\n${script}`);

  const { position, resolved } = await commitAndReport(nextJob.directory, {}, changes);

  expect(await listFiles(position.commit)).toContain('lib/total.js');
  expect(resolved).toEqual([changes[0].id]);
});

test('commits what setup or a check wrote once the agent commits it', async () => {
  const { directory, runAsAgent, listFiles } = await startManagedJob();
  await directory.runSetup(['echo {} > package-lock.json; echo x > other.txt'], COMMAND_LIMITS);
  await directory.run('echo ok > a.snap', COMMAND_LIMITS);
  runAsAgent('git add package-lock.json a.snap; git commit -qm Mine');
  const { position } = await commitAndReport(directory);
  expect(await listFiles(position.commit)).toEqual(['.gitignore', 'a.snap', 'a.txt', 'package-lock.json']);
});

test('does not commit a file that the agent ignores after a snapshot', async () => {
  const { directory, runAsAgent, listFiles } = await startManagedJob();
  runAsAgent('echo mine > data.csv');
  await directory.snapshot();
  runAsAgent('echo data.csv >> .gitignore');
  const { position, changes } = await commitAndReport(directory);
  expect(await listFiles(position.commit)).toEqual(['.gitignore', 'a.txt']);
  expect(changes).toMatchObject([{ path: 'data.csv', reason: 'ignored' }]);
});

test('commits the files of a nested repository that the agent committed as a gitlink', async () => {
  const { directory, runAsAgent, listFiles } = await startManagedJob();
  runAsAgent(
    'git init -q app; (cd app; echo 1 > one.js; git add .; git commit -qm In); git add -A; git commit -qm App',
  );
  await directory.snapshot();
  runAsAgent('echo 2 > app/two.js');
  const { position, withheld } = await commitAndReport(directory);
  expect(await listFiles(position.commit)).toEqual(['.gitignore', 'a.txt', 'app/one.js', 'app/two.js']);
  expect(withheld).toEqual([]);
  expect(runAsAgent('cat app/*.js')).toBe('1\n2');
});

test('names a file of an earlier step that the agent committed', async () => {
  const { directory, runAsAgent } = await startManagedJob({ before: 'echo left > step.json' });
  runAsAgent('git add -A; git commit -qm All');
  expect(await commitAndReport(directory)).toMatchObject({
    diff: { files: 0 },
    changes: [{ path: 'step.json', reason: 'preexisting', patch: undefined }],
  });
});

test('commits a file without read permission', async () => {
  const { startJob, environment, showFile } = await createManagedFixture();
  const directLauncher = createUnsandboxedLauncher({ env: environment });
  // Root reads every file unless it drops these capabilities.
  const dropCapabilities = ['--bounding-set=-dac_override,-dac_read_search', '--inh-caps=-all'];
  const launch = (options) =>
    directLauncher.launch(
      process.getuid?.() === 0
        ? { ...options, file: 'setpriv', args: [...dropCapabilities, options.file, ...options.args] }
        : options,
    );
  const { directory, runAsAgent } = await startJob({ launcher: { sandboxed: true, launch } });
  runAsAgent('mkdir closed; echo mine | tee b.txt > closed/c.txt; chmod 000 b.txt closed');
  const { position, changes } = await commitAndReport(directory);
  expect(await showFile(position.commit, 'b.txt')).toBe('mine');
  expect(await showFile(position.commit, 'closed/c.txt')).toBe('mine');
  expect(changes).toEqual([]);
});

test('names a file whose path git rejects', async () => {
  const { directory, runAsAgent } = await startManagedJob();
  runAsAgent('mkdir .GIT; echo mine > .GIT/b.txt');
  expect((await commitAndReport(directory)).changes).toMatchObject([{ path: '.GIT/b.txt', reason: 'unreadable' }]);
});

test('gives agents and checks the tags, base branch and remote of a clone', async () => {
  const { startJob, repository, startCommit } = await createManagedFixture();
  await repository.git(['tag', '-a', '-m', 'Release', 'v1.2.0', startCommit]);
  const { workspace } = await startJob({ remoteUrl: 'https://github.example/octo/project' });
  const command = 'git describe; git rev-parse main origin/HEAD; git remote get-url origin';
  const { output } = await workspace.withTemporaryCopy(startCommit, (copy) => copy.run(command, COMMAND_LIMITS));
  expect(output).toBe(`v1.2.0\n${startCommit}\n${startCommit}\nhttps://github.example/octo/project\n`);
});

test('accepts a repository with a gitlink that .gitmodules does not declare', async () => {
  const nestedRepositoryScript = 'git init -q stray; git -C stray commit -q --allow-empty -m In';
  const { startJob, listFiles, startCommit } = await createManagedFixture(undefined, nestedRepositoryScript);
  expect(await listFiles(startCommit)).toContain('stray');
  expect((await startJob()).unsupportedReason).toBeUndefined();
});

test("names only the ignored files that agents created in the user's directory", async () => {
  const { startRun, runAsUser, path } = createInPlaceFixture({ ...PROJECT_FILES, 'lib/old.js': 'old' }, 'git init -q');
  const { directory } = await startRun();
  runAsUser('echo edit >> lib/old.js; echo mine > lib/total.js; mkdir dist; touch dist/a.js');
  expect((await commitAndReport(directory)).changes).toMatchObject([{ path: 'lib/total.js', patch: undefined }]);
  expect(readOptionalFile(path, 'lib/total.js')).toBe('mine\n');
});

test("keeps a parallel worker's ignored file in the user's directory after its copy is removed", async () => {
  const { startRun, runAsUser, runShell } = createInPlaceFixture(PROJECT_FILES);
  const { workspace, startCommit } = await startRun();
  const worker = await workspace.enter('worker-1', { commit: startCommit });
  runShell(worker.path, 'mkdir lib; echo mine > lib/rows.csv');
  const { changes } = await commitAndReport(worker);
  await workspace.close();
  expect(existsSync(worker.path)).toBe(false);
  expect(runAsUser(`git apply .marathon/${changes[0].patchFile}; cat lib/rows.csv`)).toBe('mine');
});

test('a report during a leg stores the new version of an ignored source file, but not of a log or a large file', async () => {
  const { directory, runAsAgent } = await startManagedJob();
  const report = () => directory.reportUncommitted({ recorded: [], includeUpdates: false });
  runAsAgent('mkdir lib; echo first | tee lib/total.js server.log; seq 100000 > lib/rows.csv');
  expect((await report()).changes).toHaveLength(3);
  runAsAgent('echo second | tee -a lib/total.js server.log lib/rows.csv');
  expect((await report()).changes).toMatchObject([{ path: 'lib/total.js', patch: expect.stringContaining('+second') }]);
});
