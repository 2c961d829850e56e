import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { listCommitsSince } from '../../../src/git/commits.ts';
import { createUnsandboxedLauncher } from '../../../src/process/unsandboxed-launcher.ts';
import { MAIN_WORKTREE } from '../../../src/workspace/workspace.ts';
import { COMMIT_OPTIONS, createManagedFixture, readOptionalFile } from '../../harness/workspace-fixture.ts';

test("commits the remaining edits on top of the agent's own commits", async () => {
  const { startJob, startCommit, listSubjects, listFiles, repository } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  expect(runAsAgent('git branch --show-current; git log --format=%s origin/main; git status -s')).toBe(
    'marathon/1\nStart',
  );
  runAsAgent(
    `echo b > b.txt; git add .; git commit -qm 'Add b' -m Why.; git rm -q a.txt; git commit -qm 'Drop a'; echo c > c.txt`,
  );
  await directory.writeFile('handoff.md', 'Half way.');

  const { position, diff } = await directory.commit(COMMIT_OPTIONS);

  expect(await listSubjects(startCommit, position.commit)).toEqual(['Add b', 'Drop a', 'Leg 1']);
  expect(await repository.git(['log', '-1', '--format=%an %b', `${position.commit}~2`])).toBe('Marathon Why.\n');
  expect(await listFiles(position.commit)).toEqual(['b.txt', 'c.txt']);
  expect(diff).toEqual({ files: 3, added: 2, removed: 1 });
  expect(runAsAgent('git rev-parse HEAD; git status -s; git fsck --no-dangling')).toBe(position.commit);
  expect((await directory.commit(COMMIT_OPTIONS)).position).toEqual(position);
});

test("gives the leg's description to each of the agent's commits that has no body", async () => {
  const { startJob, startCommit, repository } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`echo b > a.txt; git commit -qam One -m Own.; echo c > a.txt; git commit -qam Two -m 'Reviewed-by: A'`);
  const { position } = await directory.commit({ ...COMMIT_OPTIONS, message: 'Subject\n\nThe reason.' });
  expect(await listCommitsSince(repository, [startCommit], position.commit)).toMatchObject([
    { message: 'One\n\nOwn.' },
    { message: 'Two\n\nThe reason.\n\nReviewed-by: A' },
  ]);
});

test("keeps the position when the agent's commits cancel out", async () => {
  const { startJob, startCommit } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent('echo two > a.txt; git commit -qam Try; git revert --no-edit HEAD');
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({
    position: { commit: startCommit },
    diff: { files: 0 },
  });
});

describe('preserves edits and pushed history when the agent', () => {
  const EDIT_SCRIPT = 'echo new > new.txt';
  const COMMIT_SCRIPT = `${EDIT_SCRIPT}; git add .; git commit -qm Mine`;
  test.each([
    ['switches branch', `git checkout -qb other; ${COMMIT_SCRIPT}`, 'Mine'],
    ['works on a detached, older commit', `git checkout -q HEAD~; ${COMMIT_SCRIPT}`, 'Mine'],
    ['commits, then checks out the base', `${COMMIT_SCRIPT}; git checkout -q origin/main`, 'Mine'],
    ['is interrupted in a bisection', `${COMMIT_SCRIPT}; git bisect start HEAD HEAD~2`, 'Mine'],
    [
      'is interrupted in a rebase with an autostash',
      `${EDIT_SCRIPT}; git add .; git rebase -q --autostash --exec false HEAD~ || true`,
      'Leg 1',
    ],
    ['amends a pushed commit', `${EDIT_SCRIPT}; git add .; git commit -q --amend -m Mine`, 'Mine'],
    ['squashes pushed history', `git reset -q --soft HEAD~; ${COMMIT_SCRIPT}`, 'Mine'],
    ['leaves a rebase in progress', `${COMMIT_SCRIPT}; git rebase -q --exec false HEAD~2 || true`, 'Mine'],
    [
      'leaves index.lock',
      `${COMMIT_SCRIPT}; touch .git/index.lock .git/HEAD.lock .git/refs/heads/marathon/1.lock`,
      'Mine',
    ],
    ['packs its refs and objects', `${COMMIT_SCRIPT}; git gc -q`, 'Mine'],
    ['deletes .git', `${COMMIT_SCRIPT}; rm -rf .git`, 'Leg 1'],
    ['starts a new repository', `rm -rf .git; git init -q; ${COMMIT_SCRIPT}`, 'Mine'],
    ['corrupts its objects', `${COMMIT_SCRIPT}; rm -rf .git/objects/??`, 'Leg 1'],
    ['replaces .git with a symlink', `${EDIT_SCRIPT}; mv .git ../elsewhere; ln -s ../elsewhere .git`, 'Leg 1'],
    ['makes .git read-only', `${COMMIT_SCRIPT}; chmod -R a-w .git`, 'Mine'],
    ['makes the repository bare', `${COMMIT_SCRIPT}; git config core.bare true`, 'Mine'],
  ])('%s', async (_, script, subject) => {
    const { startJob, listSubjects, listFiles } = await createManagedFixture();
    const { directory, runAsAgent } = await startJob();
    runAsAgent('echo pushed > pushed.txt');
    const pushedCommit = (await directory.commit(COMMIT_OPTIONS)).position.commit;
    runAsAgent(script);

    const { position } = await directory.commit(COMMIT_OPTIONS);

    expect(position.conflict).toBeUndefined();
    expect(await listSubjects(pushedCommit, position.commit)).toEqual([subject]);
    expect(await listFiles(position.commit)).toEqual(['a.txt', 'new.txt', 'pushed.txt']);
    expect(
      runAsAgent(
        'git rev-parse HEAD~; git branch --show-current; git status -s; git stash list; cat new.txt pushed.txt',
      ),
    ).toBe(`${pushedCommit}\nmarathon/1\nnew\npushed`);
    runAsAgent('git commit -q --allow-empty -m Works');
  });
});

test('keeps a conflicted merge unfinished until its resolution becomes a merge commit', async () => {
  const { startJob, pushCommit, startCommit, repository, showFile } = await createManagedFixture();
  const base = await pushCommit('echo theirs > a.txt; mkdir -p .github/workflows; echo on > .github/workflows/ci.yml');
  const firstJob = await startJob({ base });
  firstJob.runAsAgent('echo ours > a.txt; git commit -qam Ours; git merge origin/main || true');

  const conflictedResult = await firstJob.directory.commit(COMMIT_OPTIONS);
  expect(conflictedResult.position).toMatchObject({
    commit: startCommit,
    conflict: { files: ['a.txt'], merging: base },
  });
  expect(conflictedResult.withheld).toEqual([]);

  const secondJob = await startJob({ base, position: conflictedResult.position });
  expect(readOptionalFile(secondJob.path, 'a.txt')).toContain('<<<<<<<');
  secondJob.runAsAgent('echo both > a.txt');
  const { position, withheld } = await secondJob.directory.commit(COMMIT_OPTIONS);
  expect(withheld).toEqual([]);
  expect(
    await repository.git(['log', '--format=%s', '--no-walk=unsorted', `${position.commit}^1`, `${position.commit}^2`]),
  ).toBe('Ours\nTheirs');
  expect(await showFile(position.commit, '.github/workflows/ci.yml')).toBe('on');
});

test('converts a rebase onto the base into a merge to preserve pushed history', async () => {
  const { startJob, pushCommit, repository } = await createManagedFixture();
  const base = await pushCommit('echo theirs > theirs.txt');
  const { directory, runAsAgent } = await startJob({ base });
  runAsAgent('echo ours > ours.txt');
  const pushedCommit = (await directory.commit(COMMIT_OPTIONS)).position.commit;
  runAsAgent('git rebase -q origin/main');
  const { position } = await directory.commit({ ...COMMIT_OPTIONS, protect: ['theirs.txt'] });
  expect(await repository.git(['log', '-1', '--format=%P', position.commit])).toBe(`${pushedCommit} ${base}`);
  expect(runAsAgent('ls')).toBe('a.txt\nours.txt\ntheirs.txt');
});

test('transfers commits and edits to the next job through a read-only snapshot', async () => {
  const { startJob, startCommit, listSubjects, showFile } = await createManagedFixture();
  const firstJob = await startJob();
  expect(await firstJob.directory.snapshot()).toEqual({ commit: startCommit });
  firstJob.runAsAgent(
    `echo b > b.txt; git add .; git commit -qm 'Add b'; echo staged > a.txt; git add .; echo loose > c.txt`,
  );
  const checksumCommand = 'cat .git/index .git/HEAD .git/refs/heads/marathon/1 | cksum';
  const before = firstJob.runAsAgent(checksumCommand);

  const snapshot = await firstJob.directory.snapshot();

  expect(firstJob.runAsAgent(checksumCommand)).toBe(before);
  expect(await firstJob.directory.snapshot()).toEqual(snapshot);
  expect(await firstJob.directory.describeChanges()).toMatch(/committed: Add b[\s\S]*c\.txt \(new\)/);
  const secondJob = await startJob({ position: snapshot });
  expect(secondJob.runAsAgent('git log -1 --format=%s')).toBe('Add b');
  expect(await secondJob.directory.snapshot()).toEqual(snapshot);
  const { position } = await secondJob.directory.commit(COMMIT_OPTIONS);
  expect(await listSubjects(startCommit, position.commit)).toEqual(['Add b', 'Leg 1']);
  expect(await showFile(position.commit, 'a.txt')).toBe('staged');
  expect(await showFile(position.commit, 'c.txt')).toBe('loose');
});

test("replaces the work tree's contents when entering a position", async () => {
  const { startJob, pushCommit, startCommit } = await createManagedFixture();
  const { workspace, runAsAgent } = await startJob();
  runAsAgent('echo stray > stray.txt; echo edit > a.txt');
  await workspace.enter(MAIN_WORKTREE, { commit: startCommit });
  expect(runAsAgent('cat *')).toBe('one');
  const userCommit = await pushCommit('git mv a.txt b.txt');
  await workspace.enter(MAIN_WORKTREE, { commit: userCommit });
  expect(runAsAgent('ls; git rev-parse HEAD; git status -s')).toBe(`b.txt\n${userCommit}`);
});

test('never runs hooks or filters from the work tree or a nested repository', async () => {
  const { startJob, rootDirectory, listFiles, showFile } = await createManagedFixture();
  const { directory, workspace, runAsAgent } = await startJob();
  const markerPath = join(rootDirectory, 'ran');
  runAsAgent(`
    printf '#!/bin/sh\\ntouch "${markerPath}"\\ncat\\n' > ../trap; chmod +x ../trap; trap=$(cd ..; pwd)/trap
    arm() {
      for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv merge.x.driver; do git config $key "'$trap'"; done
      for hook in pre-commit post-commit post-checkout post-index-change reference-transaction; do cp "$trap" .git/hooks/$hook; done
      echo '* filter=x diff=x merge=x' > .gitattributes
    }
    git init -q nested; (cd nested; echo in > in.txt; git add .; git commit -qm In; arm; echo more >> in.txt)
    arm; echo two > a.txt`);

  await directory.snapshot();
  await directory.describeChanges();
  const { position } = await directory.commit(COMMIT_OPTIONS);
  await workspace.withTemporaryCopy(position.commit, async () => {});

  expect(existsSync(markerPath)).toBe(false);
  expect(await listFiles(position.commit)).toEqual([
    '.gitattributes',
    'a.txt',
    'nested/.gitattributes',
    'nested/in.txt',
  ]);
  expect(await showFile(position.commit, 'nested/in.txt')).toBe('in\nmore');
});

test('commits unusual file names, symlinks, modes and type changes unmodified', async () => {
  const { startJob, repository } = await createManagedFixture({
    'folder/a.txt': 'a',
    file: 'f',
    '.gitignore': '*.gen\n',
  });
  const { directory, runAsAgent } = await startJob();
  runAsAgent(`
    for name in 'a b' $'new\\nline' '-dash' '*' ':(top)x' '"quoted"' 'é日本' $'latin\\xe9'; do echo x > "./$name"; done
    rm -r folder file; ln -s /etc folder; mkdir file; echo in > file/in; echo run > run.sh; chmod +x run.sh; mkfifo pipe
    echo kept > kept.gen; git add -f kept.gen; git commit -qm 'Force one'`);
  const { position } = await directory.commit(COMMIT_OPTIONS);
  const listing = await repository.git(['-c', 'core.quotePath=true', 'ls-tree', '-r', position.commit]);
  expect(listing.split('\n')).toHaveLength(13);
  expect(listing).toMatch(/120000 .*\tfolder\n/);
  expect(listing).toMatch(/100755 .*\trun.sh\n/);
  expect(listing).toContain('"latin\\351"');
  expect(listing).toContain('kept.gen');
  expect(runAsAgent('git status -s')).toBe('');
});

test('accesses agent files only through the sandboxed launcher', async () => {
  const { startJob, environment } = await createManagedFixture();
  const directLauncher = createUnsandboxedLauncher({ env: environment });
  const sandboxedSubcommands = [];
  const launch = (launchOptions) => {
    sandboxedSubcommands.push(launchOptions.args.find((argument: string) => !argument.startsWith('-')));
    return directLauncher.launch(launchOptions);
  };
  const { directory, runAsAgent } = await startJob({ launcher: { sandboxed: true, launch } });
  runAsAgent('echo two > a.txt; git commit -qam Mine');
  expect((await directory.commit({ ...COMMIT_OPTIONS, protect: ['a.txt'] })).undone).toEqual(['a.txt']);
  expect(sandboxedSubcommands).toEqual(['pack-objects', 'update-index', 'read-tree']);
});

test('commits despite a nested repository that is empty or has an invalid name', async () => {
  const { startJob } = await createManagedFixture();
  const { directory, runAsAgent } = await startJob();
  runAsAgent('git init -q empty; git init -q .GIT; echo two > a.txt');
  await directory.snapshot();
  expect((await directory.commit(COMMIT_OPTIONS)).diff.files).toBe(1);
});
