import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { lstatSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createInPlaceFixture,
  createManagedFixture,
  readOptionalFile,
} from '../../harness/workspace-fixture.ts';

const FILES = {
  '.gitignore': 'node_modules\n.env\ndist\n',
  'stable/file.txt': 'stable\n',
  'one/file.txt': 'one\n',
  'two/file.txt': 'two\n',
  'src/app.txt': 'app\n',
};
const SETUP = [
  `mkdir -p node_modules/{stable,lib,.bin} && echo stable > node_modules/stable/file && echo lib > node_modules/lib/file
  echo "$PWD/src" > node_modules/.bin/tool && ln -sfn "$PWD/src" node_modules/lib/link`,
];
/** Prints the type, mode, link target and content of everything in a copy, with its path replaced. */
const DESCRIBE_SCRIPT = `{ find . -path ./.git -prune -o -printf '%p %y %m %l\\n' | sort
  grep -r --exclude-dir=.git '' . | sort; cat .git/config; ls .git/hooks ..; git for-each-ref; git status -s
  } | sed "s|$PWD|ROOT|"`;

/** Identifies a file that was not written again. */
function getFileIdentity(directory: string, name: string) {
  const { ino, ctimeNs } = lstatSync(join(directory, name), { bigint: true });
  return `${ino} ${ctimeNs}`;
}

async function startJobWithSetup(files = FILES) {
  const fixture = await createManagedFixture(files);
  const job = await fixture.startJob();
  await job.directory.runSetup(SETUP, COMMAND_LIMITS);
  /** Describes a temporary copy, and then runs `script` in it. */
  const useCopy = (script = '', commit = fixture.startCommit) =>
    job.workspace.withTemporaryCopy(commit, async ({ path }) => {
      const description = fixture.runShell(path, DESCRIBE_SCRIPT);
      const identities = ['stable/file.txt', 'node_modules/stable/file'].map((name) => getFileIdentity(path, name));
      return { path, description, identities, output: fixture.runShell(path, script) };
    });
  async function commitAsAgent(script: string) {
    job.runAsAgent(script);
    return (await job.directory.commit(COMMIT_OPTIONS)).position.commit;
  }
  return { ...fixture, ...job, useCopy, commitAsAgent };
}

test.each([
  ['an edit with the old size and mtime', 'cp -p src/app.txt ../t; echo bad > src/app.txt; touch -r ../t src/app.txt'],
  ['an edited dependency', 'echo bad > node_modules/lib/file; rm node_modules/.bin/tool'],
  ['ignored files', 'echo A=1 > .env; mkdir dist node_modules/new; touch dist/a src/.env .marathon/handoff.md'],
  ['git settings', 'git config alias.a b; touch .git/hooks/pre-commit; git tag t; git init -q src; git branch b'],
  ['swapped directories', 'mv one x; mv two one; mv x two'],
  ['changed modes', 'chmod 600 one/file.txt; chmod 700 two'],
  [
    'special entries',
    `mkdir -p one/empty; mkfifo two/pipe; touch $'src/\\xff'; rm -r src/app.txt; ln -s one src/app.txt`,
  ],
  ['a symlink in place of a directory', 'mv node_modules/lib ../lib; ln -s ../../lib node_modules/lib'],
])('reuses a copy without %s that an agent left', async (_, script) => {
  const { useCopy, workspace } = await startJobWithSetup();
  const first = await useCopy(script);
  const second = await useCopy();
  expect(second).toMatchObject({ description: first.description, identities: first.identities });
  expect(second.description).toContain('./node_modules/.bin/tool:ROOT/src');
  expect(second.path).not.toBe(first.path);
  await workspace.close();
});

test.each(['.', 'src'])('keeps a process that is still running in %s out of a reused copy', async (workDir) => {
  const { startJob, startCommit } = await createManagedFixture(FILES);
  const { workspace } = await startJob({ workDir });
  const first = await workspace.withTemporaryCopy(startCommit, async ({ path, shadowIndex }) => ({
    writer: spawn('sh', ['-c', 'read line; echo late > late.txt'], { cwd: path }),
    identity: getFileIdentity(shadowIndex.root, 'stable/file.txt'),
  }));
  const worker = await workspace.enter('worker-1', { commit: startCommit });
  first.writer.stdin.end('\n');
  await once(first.writer, 'exit');
  expect(getFileIdentity(worker.shadowIndex.root, 'stable/file.txt')).toBe(first.identity);
  expect(readOptionalFile(worker.shadowIndex.root, 'src/app.txt')).toBe('app\n');
  expect(readOptionalFile(worker.path, 'late.txt')).toBeUndefined();
  await workspace.close();
});

test('updates a reused copy to a new commit and to changed dependencies', async () => {
  const { useCopy, commitAsAgent, workspace, runShell } = await startJobWithSetup();
  const first = await useCopy();
  const commit = await commitAsAgent(`git rm -qr two; echo new > src/app.txt; echo newer > node_modules/lib/file
    rm -r node_modules/.bin; mkdir dist; echo built > dist/app`);
  const second = await useCopy('test stable/file.txt -nt dist/app && echo outdated', commit);
  expect(second).toMatchObject({ identities: first.identities, output: 'outdated' });
  const descriptions = await Promise.all(
    ['worker-1', 'worker-2'].map(async (name) =>
      runShell((await workspace.enter(name, { commit })).path, DESCRIBE_SCRIPT),
    ),
  );
  // There is one spare, so one of the workers has a new checkout.
  expect(descriptions).toEqual([second.description, second.description]);
  await workspace.close();
});

test('converts unchanged files when a commit changes their attributes', async () => {
  const { useCopy, commitAsAgent, workspace } = await startJobWithSetup();
  await useCopy();
  const commit = await commitAsAgent(`echo '*.txt eol=crlf' > .gitattributes`);
  expect((await useCopy('wc -c < stable/file.txt', commit)).output).toBe('8');
  await workspace.close();
});

test("gives a reviewer none of the ignored files of a worker, through a planner's copy", async () => {
  const { useCopy, runAsAgent, workspace, startCommit, runShell } = await startJobWithSetup();
  runAsAgent('echo A=1 > .env; echo bad > node_modules/stable/file; mkdir -p node_modules/extra/empty');
  const plannerCopy = await useCopy();
  const request = { commit: startCommit, setup: SETUP, isExact: true };
  await workspace.withVerificationCheckout(request, async (checkout) => {
    await checkout.directory.runSetup(SETUP, COMMAND_LIMITS);
    const { directory } = await checkout.createCopy(startCommit);
    expect(getFileIdentity(checkout.directory.path, 'stable/file.txt')).not.toBe(plannerCopy.identities[0]);
    expect(getFileIdentity(directory.path, 'stable/file.txt')).toBe(plannerCopy.identities[0]);
    expect(runShell(directory.path, 'cat node_modules/stable/file; ls node_modules')).toBe('stable\nlib\nstable');
    expect(readOptionalFile(directory.path, '.env')).toBeUndefined();
  });
  await workspace.close();
});

test('writes no dependency through a symlink that the commit has at its path', async () => {
  const { useCopy, commitAsAgent, runAsAgent, workspace, rootDirectory, startCommit } = await startJobWithSetup();
  const commit = await commitAsAgent(
    `mkdir "${rootDirectory}/outside"; ln -s "${rootDirectory}/outside" dist; git add -f dist`,
  );
  await workspace.enter('main', { commit: startCommit });
  runAsAgent('mkdir -p dist/nested; touch dist/nested/file');
  expect((await useCopy('test -L dist && echo link', commit)).output).toBe('link');
  expect(readdirSync(join(rootDirectory, 'outside'))).toEqual([]);
  expect((await useCopy('ls dist/nested')).output).toBe('file');
  await workspace.close();
});

test("prepares a worker's files in advance, and gives it the user's later edits", async () => {
  const { startRun, rootDirectory, runAsUser } = createInPlaceFixture(FILES, SETUP[0]);
  const { workspace, directory, startCommit } = await startRun();
  workspace.prepareCopies({ commit: startCommit, workCount: 1, reviewCount: 0 });
  const sparePath = join(rootDirectory, 'state/copies/copy-1/my project');
  while (!readOptionalFile(sparePath, 'node_modules/stable/file')) await sleep(10);
  runAsUser('echo edited | tee src/app.txt > node_modules/lib/file');
  const worker = await workspace.enter('worker-1', (await directory.commit(COMMIT_OPTIONS)).position);
  expect(worker.path).toBe(sparePath);
  expect(readOptionalFile(worker.path, 'src/app.txt')).toBe('edited\n');
  expect(readOptionalFile(worker.path, 'node_modules/lib/file')).toBe('edited\n');
  await workspace.close();
});

test('leaves no directory when it is closed during a preparation', async () => {
  const { workspace, startCommit, path } = await startJobWithSetup();
  workspace.prepareCopies({ commit: startCommit, workCount: 5, reviewCount: 2 });
  while (!readOptionalFile(path, '../copies/copy-1/project/src/app.txt')) await sleep(1);
  await workspace.close();
  expect(readdirSync(join(path, '..'))).toEqual(['project']);
});
