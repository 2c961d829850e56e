import { join } from 'node:path';
import { afterEach, expect, test } from '@jest/globals';
import { findMergeBase, readCommit } from '../../../../src/git/commits.ts';
import { openRepository } from '../../../../src/git/repository.ts';
import { withCompleteHistory } from '../../../../src/git/shallow.ts';
import { createStaticCredential } from '../../../../src/github/api/tokens.ts';
import { startHistoryFetch } from '../../../../src/github/jobs/relay/history.ts';
import { createGitRemote } from '../../../../src/github/state/git-remote.ts';
import { type Harness, startHarness } from '../../../harness/harness.ts';

const MAIN = 'refs/heads/main';
const STATE_REF = 'refs/marathon/runs/1';

let harness: Harness;
afterEach(() => harness.close());

async function openClone() {
  const gitDir = join(harness.directory, `job-${harness.github.allocateId()}`);
  const repository = await openRepository({ gitDir, environment: { PATH: process.env.PATH } });
  const remote = createGitRemote(repository, harness.github.webUrl, createStaticCredential(harness.issueToken()));
  const countCommits = async (commit: string) => Number(await repository.git(['rev-list', '--count', commit]));
  return { repository, remote, countCommits };
}

/** `fork` is tagged. `start` is its child on the work branch, and `main` is its grandchild. */
async function startShallowClone() {
  harness = await startHarness();
  const fork = harness.maintainer.pushFiles('main', { 'a.txt': 'fork' });
  harness.runGit('tag', '-a', '-m', 'Release', 'v1', fork);
  const start = harness.maintainer.pushFiles('work', { 'b.txt': 'start' });
  const middle = harness.maintainer.pushFiles('main', { 'c.txt': 'middle' });
  const main = harness.maintainer.pushFiles('main', { 'a.txt': 'main' });
  const clone = await openClone();
  expect(await clone.remote.fetchShallow(start, MAIN)).toBe(main);
  return { ...clone, fork, start, middle, main };
}

function startHistory(remote) {
  const clock = { now: Date.now, after: (_, callback) => clearImmediate.bind(undefined, setImmediate(callback)) };
  return startHistoryFetch({ remote, clock, log: { info() {} }, abortSignal: new AbortController().signal });
}

test('completes the history and its tags, and leaves the state ref shallow', async () => {
  const { repository, remote, countCommits, start, main } = await startShallowClone();
  harness.runGit('update-ref', STATE_REF, harness.maintainer.pushFiles('other', { 'journal.txt': '' }));
  expect(await countCommits(main)).toBe(1);
  const [stateTip] = await Promise.all([remote.fetch(STATE_REF, 'tip'), remote.completeHistory()]);
  expect(await countCommits(main)).toBe(Number(harness.runGit('rev-list', '--count', main)));
  expect(await countCommits(stateTip)).toBe(1);
  expect(await repository.git(['describe', start])).toMatch(/^v1-1-g/);
});

test('answers a query of ancestry only with the whole history, after failed fetches', async () => {
  const { repository, remote, fork, start, main } = await startShallowClone();
  const fault = harness.github.faults.add({ on: /git fetch/, kind: 'error', times: 3 });
  const waitingRepository = withCompleteHistory(repository, startHistory(remote));
  expect(await readCommit(waitingRepository, main)).toMatchObject({ id: main, parents: [] });
  expect(await findMergeBase(waitingRepository, start, main)).toBe(fork);
  expect(fault.hits).toBe(3);
});

test('rejects a wait for the history when the fetch keeps failing, and fetches again for the next', async () => {
  const { remote } = await startShallowClone();
  const fault = harness.github.faults.add({ on: /git fetch/, kind: 'error', times: Infinity });
  const history = startHistory(remote);
  await expect(history.waitUntilComplete()).rejects.toThrow('git fetch failed');
  fault.remove();
  await history.waitUntilComplete();
  expect(history.isComplete()).toBe(true);
});

test('bundles the ancestors of an unpushed merge that a shallow clone lacks', async () => {
  const { repository, remote, start, middle, main } = await startShallowClone();
  const merge = await repository.commit({ tree: `${main}^{tree}`, parents: [start, main], message: 'Merge' });
  const bundle = await remote.createBundle([merge], start);
  const nextJob = await openClone();
  expect(await nextJob.remote.unbundle(bundle)).toBe(true);
  expect(await nextJob.repository.git(['rev-list', '--objects', merge])).toContain(middle);
});

test('fast-forwards the branch while the history cannot be fetched', async () => {
  const { repository, remote, start, main } = await startShallowClone();
  const merge = await repository.commit({ tree: `${main}^{tree}`, parents: [start, main], message: 'Merge' });
  harness.maintainer.pushFiles('main', { 'a.txt': 'later' });
  harness.github.faults.add({ on: /git fetch/, kind: 'error', times: Infinity });
  expect(await remote.isAncestor(start, merge)).toBe(true);
  expect(await remote.push([{ ref: 'refs/heads/work', commit: merge, expected: start }])).toBeUndefined();
  expect(harness.runGit('rev-parse', 'work')).toBe(merge);
});

test('finds an ancestor that only the whole history has', async () => {
  const { remote, fork, start, main } = await startShallowClone();
  expect(await remote.isAncestor(fork, main)).toBe(true);
  expect(await remote.isAncestor(start, main)).toBe(false);
});

test('fetches nothing shallow if the base branch is gone', async () => {
  const { start } = await startShallowClone();
  const { remote, countCommits } = await openClone();
  expect(await remote.fetchShallow(start, 'refs/heads/missing')).toBeUndefined();
  await remote.fetch('refs/heads/work', 'history');
  expect(await countCommits(start)).toBeGreaterThan(1);
});

test.each(['fork', 'start'])('restores a bundle whose commit is a child of %s in a shallow clone', async (name) => {
  const clone = await startShallowClone();
  await clone.remote.completeHistory();
  const parent = clone[name];
  const commit = await clone.repository.commit({ tree: `${parent}^{tree}`, parents: [parent], message: 'Work' });
  const bundle = await clone.remote.createBundle([commit], clone.start);
  const nextJob = await openClone();
  await nextJob.remote.fetchShallow(clone.start, MAIN);
  expect(await nextJob.remote.unbundle(bundle)).toBe(true);
  expect(await nextJob.repository.git(['diff', '--stat', `${commit}^`, commit])).toBe('');
  expect(await nextJob.countCommits(commit)).toBe(name === 'start' ? 2 : await clone.countCommits(commit));
});
