import { expect, test } from '@jest/globals';
import { MAIN_WORKTREE } from '../../../src/workspace/workspace.ts';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createManagedFixture,
  readOptionalFile,
  SECRET,
  TOKEN,
} from '../../harness/workspace-fixture.ts';

const WORKFLOW_PATH = '.github/workflows/ci.yml';
const COMMIT_COMMAND = 'git add -A; git commit -qm';

test('excludes a secret in content, file names or messages from every commit and snapshot', async () => {
  const { startJob, startCommit, getFullLog, listFiles, listSubjects } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`
    echo ${SECRET} > gone.txt; echo ok > ok.txt; ${COMMIT_COMMAND} 'Use ${SECRET}'
    git rm -q gone.txt; ${COMMIT_COMMAND} 'Only a removal'
    echo x > ${SECRET}.txt; echo "key: ${TOKEN}" > token.txt; printf 'user:${SECRET}' | base64 > encoded.txt
    { head -c 65520 /dev/zero; echo ${SECRET}; } > binary.bin; ln -s ${SECRET} link; ${COMMIT_COMMAND} More`);

  const snapshot = await directory.snapshot();
  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);

  for (const commit of [snapshot.unfinished, position.commit]) {
    expect(await listFiles(commit)).toEqual(['a.txt', 'ok.txt']);
    expect(await getFullLog(commit)).not.toMatch(new RegExp(`${SECRET}|${TOKEN}`));
  }
  expect(await listSubjects(startCommit, position.commit)).toEqual(['Use [redacted]']);
  expect(withheld).toEqual(
    ['binary.bin', 'encoded.txt', 'link', '[redacted].txt', 'token.txt'].map((path) => ({ path, reason: 'secret' })),
  );
});

test('does not withhold a placeholder or a token that the repository already contains', async () => {
  const { startJob } = await createManagedFixture({ 'old.txt': `${TOKEN} ${SECRET}\n` });
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`git mv old.txt new.txt; echo more >> new.txt; echo AKIAIOSFODNN7EXAMPLE ghp_${'x'.repeat(36)} > docs.md`);
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({ withheld: [], diff: { files: 2 } });
});

test('keeps a withheld change visible only to the agent until it is fixed', async () => {
  const { startJob, showFile } = await createManagedFixture();
  const { directory, runAsAgent, path } = await startJob();
  runAsAgent(`echo ${SECRET} >> a.txt; for name in deleted ignored; do echo ${SECRET} > $name.txt; done`);
  const pending = (await directory.commit(COMMIT_OPTIONS)).withheld.map((change) => change.path);

  expect((await directory.run('cat *.txt', COMMAND_LIMITS)).output).toBe('one\n');
  expect(readOptionalFile(path, 'a.txt')).toBe(`one\n${SECRET}\n`);
  expect((await directory.commit({ ...COMMIT_OPTIONS, pending })).cleared).toEqual([]);

  runAsAgent('echo mended > a.txt; rm deleted.txt; echo ignored.txt > .gitignore');
  const { position, withheld, cleared } = await directory.commit({
    ...COMMIT_OPTIONS,
    pending: [...pending, 'lost-with-a-job'],
  });
  expect({ withheld, cleared }).toEqual({ withheld: [], cleared: ['a.txt', 'deleted.txt', 'ignored.txt'] });
  expect(await showFile(position.commit, 'a.txt')).toBe('mended');
});

test('excludes a file over 100 MiB from commits and snapshots', async () => {
  const { startJob, listFiles } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`truncate -s 101M huge.bin; echo ok > ok.txt; git -c core.compression=1 add -A; git commit -qm Both`);
  const snapshot = await directory.snapshot();
  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);
  expect(await listFiles(`${snapshot.unfinished}^`)).toEqual(['a.txt', 'ok.txt']);
  expect(await listFiles(position.commit)).toEqual(['a.txt', 'ok.txt']);
  expect(withheld).toEqual([{ path: 'huge.bin', reason: 'size' }]);
});

const EDIT_WORKFLOW_SCRIPT = `echo 'name: CI' >> ${WORKFLOW_PATH}; echo ok > ok.txt; ${COMMIT_COMMAND} Both`;

test('withholds a workflow change as a patch when the token cannot push workflows', async () => {
  const { startJob, getFullLog, runShell, origin, showFile } = await createManagedFixture({
    [WORKFLOW_PATH]: 'on: push\n',
  });
  const { directory, runAsAgent } = await startJob();
  runAsAgent(EDIT_WORKFLOW_SCRIPT);
  expect(await showFile((await directory.snapshot()).unfinished, WORKFLOW_PATH)).toContain('name: CI');
  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);
  expect(await getFullLog(position.commit)).not.toContain('name: CI');
  expect(withheld).toMatchObject([{ path: WORKFLOW_PATH, reason: 'workflow' }]);
  expect(runShell(origin, `git apply <<'END'\n${withheld[0].patch}END\ncat ${WORKFLOW_PATH}`)).toBe(
    'on: push\nname: CI',
  );
});

test('commits a workflow change when the token can push workflows', async () => {
  const { startJob } = await createManagedFixture({ [WORKFLOW_PATH]: 'on: push\n' });
  const { directory, runAsAgent } = await startJob({ canPushWorkflows: () => true });
  runAsAgent(EDIT_WORKFLOW_SCRIPT);
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({ withheld: [], diff: { files: 2 } });
});

test('reverts protected paths in every commit and on disk', async () => {
  const { startJob, startCommit, repository } = await createManagedFixture({
    'test/a.js': 'a',
    'test/b.js': 'b',
    'deep/x.lock': 'x',
  });
  const { directory, runAsAgent } = await startJob();
  runAsAgent(
    `echo weak > test/a.js; echo ok > ok.txt; ${COMMIT_COMMAND} One; git mv test/b.js b.js; ${COMMIT_COMMAND} Two; touch test/c.js; rm deep/x.lock`,
  );
  const { position, undone } = await directory.commit({ ...COMMIT_OPTIONS, protect: ['test/', '*.lock'] });
  expect(undone).toEqual(['deep/x.lock', 'test/a.js', 'test/b.js', 'test/c.js']);
  expect(await repository.git(['log', '--format=', '--name-only', `${startCommit}..${position.commit}`])).toBe(
    'b.js\nok.txt',
  );
  expect(runAsAgent('cat test/* deep/*; git status -s')).toBe('abx');
});

const PRINT_CONFLICT_MARKERS = String.raw`printf '<<<<<<< HEAD\r\none\r\n=======\r\ntwo\r\n>>>>>>> other\r\n'`;

test("excludes the conflict markers of an agent's merge from every commit", async () => {
  const { startJob, startCommit, getFullLog, repository } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`echo one side > a.txt; git stash -q; echo other side > a.txt; git commit -qam 'Other side'
    git stash pop -q || true; ${COMMIT_COMMAND} 'Half a merge'`);
  expect((await directory.commit(COMMIT_OPTIONS)).position).toMatchObject({
    commit: startCommit,
    conflict: { files: ['a.txt'] },
  });

  runAsAgent(`echo both > a.txt; ${COMMIT_COMMAND} Resolve`);
  const { position } = await directory.commit(COMMIT_OPTIONS);
  expect(position.conflict).toBeUndefined();
  expect(await getFullLog(position.commit)).not.toContain('<<<<<<<');
  expect(await repository.git(['log', '--format=%B', `${startCommit}..${position.commit}`])).toBe(
    'Resolve\n\nHalf a merge\n\nOther side\n',
  );
});

test('commits a guide that shows conflict markers', async () => {
  const { startJob, listFiles } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`${PRINT_CONFLICT_MARKERS} | tee guide.md >> a.txt`);
  const { position } = await directory.commit(COMMIT_OPTIONS);
  expect(position.conflict).toBeUndefined();
  expect(await listFiles(position.commit)).toEqual(['a.txt', 'guide.md']);
});

test('excludes .marathon and virtualenvs even when force-added, and node_modules unless force-added', async () => {
  const { startJob, listFiles } = await createManagedFixture({ 'action/node_modules/kept.js': '' });
  const { directory, runAsAgent } = await startJob();
  await directory.writeFile('handoff.md', 'Notes');
  runAsAgent(`mkdir -p node_modules/x pkg/node_modules env/bin; touch node_modules/x/i.js pkg/node_modules/y.js env/pyvenv.cfg env/bin/python ok.txt
    git add -A; git add -f .marathon env; git commit -qm All; touch action/node_modules/new.js`);
  const expected = ['action/node_modules/kept.js', 'action/node_modules/new.js', 'ok.txt'];
  expect(await listFiles((await directory.snapshot()).unfinished)).toEqual(expected);
  const { position, withheld } = await directory.commit(COMMIT_OPTIONS);
  expect(await listFiles(position.commit)).toEqual(expected);
  expect(withheld).toEqual([]);
  expect(runAsAgent('ls env/bin node_modules; cat .marathon/handoff.md')).toMatch(/python[\s\S]*x\nNotes/);
});

test('commits files generated by setup or checks only after the agent edits them', async () => {
  const { startJob, listFiles, showFile } = await createManagedFixture({ 'a.txt': 'one\n', 'db.yml': 'host: none\n' });
  const { directory, runAsAgent, path } = await startJob();
  await directory.runSetup(
    ['echo "host: local" > db.yml; echo made > setup.txt; echo made > edited.txt'],
    COMMAND_LIMITS,
  );
  await directory.run(
    'echo formatted > a.txt; mkdir coverage; date +%N > coverage/lcov.info; echo 1 > result.txt',
    COMMAND_LIMITS,
  );
  expect(readOptionalFile(path, 'a.txt')).toBe('one\n');
  expect(readOptionalFile(path, 'db.yml')).toBe('host: local\n');

  runAsAgent('git stash -qu; git stash pop -q');
  expect((await directory.commit(COMMIT_OPTIONS)).diff.files).toBe(0);
  await directory.run('true', COMMAND_LIMITS);
  runAsAgent(
    `echo ok > ok.txt; git add ok.txt; git commit -qm Mine; date +%N > coverage/lcov.info; echo mine > edited.txt`,
  );
  const { position } = await directory.commit(COMMIT_OPTIONS);

  expect(await listFiles(position.commit)).toEqual(['a.txt', 'db.yml', 'edited.txt', 'ok.txt']);
  expect(await showFile(position.commit, 'db.yml')).toBe('host: none');
  expect(readOptionalFile(path, 'setup.txt')).toBe('made\n');
});

test('reruns setup only after a failure or a change to its commands or a lockfile', async () => {
  const { startJob } = await createManagedFixture({
    'package.json': '{}',
    'package-lock.json': '1',
    '.gitignore': 'runs\n',
  });
  const { directory, runAsAgent, path } = await startJob();
  const countCommands = ['echo -n . >> runs'];
  expect(await directory.runSetup([...countCommands, 'exit 3', ...countCommands], COMMAND_LIMITS)).toMatchObject({
    command: 'exit 3',
    exitCode: 3,
  });
  for (const edit of ['true', 'echo 2 > package.json', 'echo 2 > package-lock.json', 'true']) {
    runAsAgent(edit);
    await directory.commit(COMMIT_OPTIONS);
    expect(await directory.runSetup(countCommands, COMMAND_LIMITS)).toBeUndefined();
  }
  expect(readOptionalFile(path, 'runs')).toBe('...');
});

test('withholds a secret that GitHub reported from past and future commits until it is fixed', async () => {
  const { startJob, startCommit, getFullLog, listSubjects, showFile } = await createManagedFixture();
  const { workspace, directory, runAsAgent, path } = await startJob();
  const key = 'acme_9f8e7d6c5b4a39281706';
  runAsAgent(
    `echo ${key} | tee config.js > once.js; echo ok > ok.txt; ${COMMIT_COMMAND} One; echo clean > once.js; ${COMMIT_COMMAND} Two`,
  );
  const to = (await directory.commit(COMMIT_OPTIONS)).position.commit;

  const rejectedPaths = ['config.js', 'once.js'].map((secretPath) => ({ path: secretPath, reason: 'secret' as const }));
  const { commit, withheld } = await workspace.withhold({ from: startCommit, to }, rejectedPaths);

  expect(withheld).toEqual([rejectedPaths[0]]);
  expect(await getFullLog(commit)).not.toContain(key);
  expect(await listSubjects(startCommit, commit)).toEqual(['One', 'Two']);
  expect(await showFile(commit, 'once.js')).toBe('clean');
  await workspace.enter(MAIN_WORKTREE, { commit });
  expect(readOptionalFile(path, 'config.js')).toContain(key);
  runAsAgent('echo more >> config.js');
  expect(await directory.snapshot()).toEqual({ commit });
  runAsAgent('echo process.env.KEY > config.js');
  expect(await directory.commit({ ...COMMIT_OPTIONS, pending: ['config.js'] })).toMatchObject({
    cleared: ['config.js'],
    diff: { files: 1 },
  });
});

test('keeps agent edits that setup overwrites or that a new virtualenv contains', async () => {
  const { startJob, showFile } = await createManagedFixture({ 'a.txt': 'one\n', 'app/main.py': '' });
  const firstJob = await startJob();
  firstJob.runAsAgent('echo work > a.txt');
  const { directory, runAsAgent } = await startJob({ position: await firstJob.directory.snapshot() });
  await directory.runSetup(['echo setup >> a.txt'], COMMAND_LIMITS);
  runAsAgent('touch app/pyvenv.cfg; echo work > app/main.py');
  const { position, diff } = await directory.commit(COMMIT_OPTIONS);
  expect(await showFile(position.commit, 'a.txt')).toBe('work');
  expect(await showFile(position.commit, 'app/main.py')).toBe('work');
  expect(diff.files).toBe(2);
});
