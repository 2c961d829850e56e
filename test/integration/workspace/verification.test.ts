import { expect, test } from '@jest/globals';
import { MAIN_WORKTREE } from '../../../src/workspace/workspace.ts';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createInPlaceFixture,
  createManagedFixture,
} from '../../harness/workspace-fixture.ts';

const FILES = { '.gitignore': 'lib/\ndist/\n.cache/\n*.env\n', 'a.txt': 'one\n', 'package-lock.json': '1' };
const SETUP = ['mkdir -p node_modules && cat a.txt >> node_modules/setup-log'];

async function startVerifiedJob(options = {}) {
  const fixture = await createManagedFixture(FILES);
  const job = await fixture.startJob(options);
  return {
    ...fixture,
    ...job,
    async commitAsAgent(script: string) {
      job.runAsAgent(script);
      return (await job.directory.commit(COMMIT_OPTIONS)).position.commit;
    },
    /** Runs `SETUP` and `command` in the verification checkout, and returns the command's output. */
    verify: (commit: string, command: string, isExact = true) =>
      job.workspace.withVerificationCheckout({ commit, setup: SETUP, isExact }, async ({ directory }) => {
        expect(await directory.runSetup(SETUP, COMMAND_LIMITS)).toBeUndefined();
        return (await directory.run(command, COMMAND_LIMITS)).output.trim();
      }),
  };
}

test("lacks an agent's ignored files and home files, and lists the ignored ones", async () => {
  const { workspace, commitAsAgent, verify } = await startVerifiedJob();
  const commit = await commitAsAgent(
    'mkdir -p src/lib node_modules/extra; touch src/lib/total.js src/main.js node_modules/extra/index.js ~/tool',
  );
  expect(await verify(commit, 'ls src; ls node_modules; ls -A ~')).toBe('main.js\nsetup-log\n.gitconfig');
  const paths = await workspace.withVerificationCheckout({ commit, setup: SETUP, isExact: true }, (checkout) =>
    checkout.listWorkerOnlyPaths(MAIN_WORKTREE),
  );
  expect(paths).toEqual(['src/lib/total.js', 'node_modules/extra/']);
});

test('has the files of earlier steps as those steps left them, on every commit', async () => {
  const { commitAsAgent, verify } = await startVerifiedJob({
    before: 'git clone -q $ORIGIN .; mkdir dist .cache; echo step | tee test.env dist/old .cache/CACHEDIR.TAG > extra',
  });
  const command = 'cat test.env dist/* .cache/CACHEDIR.TAG extra; echo check | tee test.env > dist/new';
  const first = await commitAsAgent('echo agent | tee test.env dist/old > a.txt');
  expect(await verify(first, command)).toBe('step\nstep\nstep\nstep');
  expect(await verify(await commitAsAgent('echo two > a.txt'), command)).toBe('step\nstep\nstep\nstep');
});

test('keeps dependencies and caches between commits, removes build output, and runs setup once on each', async () => {
  const { commitAsAgent, verify, startCommit } = await startVerifiedJob();
  await verify(
    startCommit,
    'mkdir dist .cache; echo cached | tee dist/stale stray > .cache/entry; echo edit > .gitignore',
  );
  const commit = await commitAsAgent('echo two > a.txt');
  await verify(commit, 'true');
  expect(await verify(commit, 'cat node_modules/setup-log .cache/entry; ls; git status --short')).toBe(
    'one\ntwo\ncached\na.txt\nnode_modules\npackage-lock.json',
  );
});

test('skips setup for an inexact request, and runs it for a later exact one', async () => {
  const { commitAsAgent, verify, startCommit } = await startVerifiedJob();
  await verify(startCommit, 'true');
  const commit = await commitAsAgent('echo two > a.txt');
  expect(await verify(commit, 'cat node_modules/setup-log a.txt', false)).toBe('one\ntwo');
  expect(await verify(commit, 'cat node_modules/setup-log')).toBe('one\ntwo');
});

test('starts over when a lockfile changes', async () => {
  const { commitAsAgent, verify, startCommit } = await startVerifiedJob();
  await verify(startCommit, 'touch node_modules/removed ~/removed');
  expect(await verify(await commitAsAgent('echo 2 > package-lock.json'), 'ls node_modules; ls ~')).toBe('setup-log');
});

test("gives a copy the checkout's dependencies, and keeps the copy's changes out of the checkout", async () => {
  const { workspace, verify, startCommit } = await startVerifiedJob();
  await verify(startCommit, 'true');
  const request = { commit: startCommit, setup: SETUP, isExact: true };
  const { directory, remove } = await workspace.withVerificationCheckout(request, (checkout) =>
    checkout.createCopy(request.commit),
  );
  await directory.runSetup(SETUP, COMMAND_LIMITS);
  const { output } = await directory.run('cat node_modules/setup-log; touch node_modules/added', COMMAND_LIMITS);
  await remove();
  expect(output).toBe('one\n');
  expect(await verify(startCommit, 'ls node_modules')).toBe('setup-log');
});

test('lists the tracked files that setup changed, and restores them for the next commit', async () => {
  const { workspace, commitAsAgent, startCommit } = await startVerifiedJob();
  const setup = ['if grep -q one a.txt; then echo rewritten > package-lock.json; fi'];
  const listModifiedFiles = (commit: string) =>
    workspace.withVerificationCheckout({ commit, setup, isExact: true }, async (checkout) => {
      await checkout.directory.runSetup(setup, COMMAND_LIMITS);
      return checkout.listModifiedFiles();
    });
  expect(await listModifiedFiles(startCommit)).toEqual(['package-lock.json']);
  expect(await listModifiedFiles(await commitAsAgent('echo two > a.txt'))).toEqual([]);
});

test("omits the base's merged changes from the task's diff", async () => {
  const { workspace, commitAsAgent, pushCommit, startCommit } = await startVerifiedJob();
  const head = await commitAsAgent('echo two > a.txt');
  const { commit: merge } = await workspace.merge(head, await pushCommit('echo theirs > b.txt'));
  expect(await workspace.withBaseChanges(startCommit, head)).toBe(startCommit);
  const diffSize = await workspace.getDiffSize(await workspace.withBaseChanges(startCommit, merge), merge);
  expect(diffSize).toEqual({ files: 1, added: 1, removed: 1 });
});

test("omits the base's other changes from a follow-up's diff when the base conflicts with its start", async () => {
  const { workspace, commitAsAgent, pushCommit } = await startVerifiedJob();
  const followUpStart = await commitAsAgent('echo two > a.txt');
  const base = await pushCommit('echo theirs > a.txt; echo theirs > b.txt');
  await workspace.merge(followUpStart, base);
  const merge = await commitAsAgent(`git merge -q -X ours --no-edit ${base} && echo resolved > a.txt`);
  const diff = await workspace.getDiffText(await workspace.withBaseChanges(followUpStart, merge), merge);
  expect(diff).toContain('-two\n+resolved');
  expect(diff).not.toContain('b.txt');
});

test('reports the files of an in-place directory that change while a command runs, except ignored ones', async () => {
  const { workspace, directory } = await createInPlaceFixture(FILES).startRun();
  const listChangedPaths = await workspace.trackChanges();
  await directory.run('echo two | tee a.txt new.txt > test.env', COMMAND_LIMITS);
  expect(await listChangedPaths()).toEqual(['a.txt', 'new.txt']);
});
