// Runs real git against the fake GitHub server.
import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { openRepository } from '../../../../src/git/repository.ts';
import { createStaticCredential } from '../../../../src/github/api/tokens.ts';
import { createGitRemote } from '../../../../src/github/state/git-remote.ts';
import { Publisher } from '../../../../src/github/state/publisher.ts';
import { StateRef } from '../../../../src/github/state/state-ref.ts';
import { createRun, readRun } from '../../../../src/github/state/stored-run.ts';
import { systemClock } from '../../../../src/system/clock.ts';
import { e2eTest } from '../../../harness/e2e-test.ts';
import type { Harness } from '../../../harness/harness.ts';
import { startRun } from '../../../unit/views/state-fixtures.ts';

const REF = 'refs/marathon/runs/7';
const immediateClock = { now: Date.now, after: (_: number, callback: () => void) => systemClock.after(0, callback) };
const createTickEvents = (from: number, count: number) =>
  Array.from({ length: count }, (_, index) => ({ type: 'tick', at: from + index }));
const getHostEventTypes = (saved) => saved.hostEvents.map(({ type }) => type);

/** Creates a job that has restored run 7. Creates the run first if it does not exist. */
async function restoreJob(harness: Harness) {
  const gitDir = join(harness.directory, `job-${harness.github.allocateId()}`);
  const repository = await openRepository({ gitDir, environment: { PATH: process.env.PATH } });
  const remote = createGitRemote(repository, harness.github.webUrl, createStaticCredential(harness.issueToken()));
  const { state } = startRun({ gate: [] }).startJob();
  if (!harness.github.getBranchHead('marathon/7')) {
    const commit = await remote.createEmptyCommit(await remote.fetch('refs/heads/main', 'history'), 'Start');
    const texts = new Map([['task.md', 'Do it']]);
    await createRun(remote, { run: '7', events: [state.start], texts, branch: { name: 'marathon/7', commit } });
  }
  const tip = await remote.fetch('refs/heads/marathon/7', 'history');
  state.published = tip;
  const stored = await readRun(remote, '7');
  const ref = new StateRef(remote, stored);
  const clock = { ...immediateClock };
  const publisher = new Publisher({ remote, clock, ref, state, tip, onlyWhenDue: false, getCommentIndex() {} });
  return {
    ...{ gitDir, remote, stored, ref, publisher, tip, state, clock },
    commit: (files: Record<string, string>, parent = tip) =>
      remote.commitFiles(parent, new Map(Object.entries(files)), 'Work'),
    save: (events, commit = tip, keep = [commit], expected = tip) =>
      publisher.save({ events, state, retainedCommits: keep, branch: { commit, expected, due: true } }),
  };
}

/** Saves 601 events, a text and an unpublished commit in two checkpoints. */
async function saveTwoCheckpoints(harness: Harness) {
  const first = await restoreJob(harness);
  const publishedCommit = await first.commit({ a: '1' });
  const unfinishedCommit = await first.commit({ '.github/workflows/new.yml': 'on: push' }, publishedCommit);
  first.ref.texts.write('handoffs/1.md', 'Next: b');
  await first.save(createTickEvents(0, 600), publishedCommit, [publishedCommit, unfinishedCommit]);
  await first.save(createTickEvents(600, 1), publishedCommit, [publishedCommit, unfinishedCommit], publishedCommit);
  return { done: publishedCommit, unfinished: unfinishedCommit };
}

e2eTest('a checkpoint rewrites only the last journal segment', {}, async (harness) => {
  await saveTwoCheckpoints(harness);
  expect(harness.runGit('diff', '--name-only', `${REF}~`, REF).split('\n')).toEqual([
    'host.json',
    'journal/0002.jsonl',
  ]);
});

e2eTest('the next job restores every event, text and retained commit', {}, async (harness) => {
  const { done: publishedCommit, unfinished: unfinishedCommit } = await saveTwoCheckpoints(harness);
  const second = await restoreJob(harness);
  expect(second.tip).toBe(publishedCommit);
  expect(second.stored.events.slice(1)).toEqual(createTickEvents(0, 601));
  expect(String(await second.ref.texts.read('handoffs/1.md'))).toBe('Next: b');
  expect(await second.ref.restoreWork()).toBe(true);
  expect(await second.remote.isAncestor(publishedCommit, unfinishedCommit)).toBe(true);
  expect([...(await second.remote.fetchAll('refs/marathon/runs/')).keys()]).toEqual([REF]);
  expect(await second.remote.fetchAll('refs/marathon/none/')).toEqual(new Map());
});

e2eTest('supersedes the slower of two jobs without moving the branch', {}, async (harness) => {
  const [slowJob, fastJob] = [await restoreJob(harness), await restoreJob(harness)];
  await fastJob.save(createTickEvents(0, 1));
  expect(await slowJob.save(createTickEvents(5, 1), await slowJob.commit({ a: '1' }))).toEqual({
    outcome: 'superseded',
  });
  expect(harness.github.getBranchHead('marathon/7')).toBe(slowJob.tip);
});

e2eTest('does not create a run that already exists', {}, async (harness) => {
  const { remote, stored } = await restoreJob(harness);
  const duplicate = { run: '7', events: stored.events, texts: new Map() };
  expect(await createRun(remote, duplicate)).toEqual({ outcome: 'exists' });
});

e2eTest('recovers from a push with an unknown result without duplicating events', {}, async (harness) => {
  const { save, commit, publisher } = await restoreJob(harness);
  const first = await commit({ a: '1' });
  harness.github.faults.add({ on: /git push/, kind: 'lost-reply' });
  harness.github.faults.add({ on: /git fetch/, kind: 'error' });
  expect((await save(createTickEvents(0, 2), first)).outcome).toBe('failed');
  expect(await publisher.pollBranch()).toEqual([]);

  const second = await commit({ b: '2' }, first);
  expect((await save(createTickEvents(0, 3), second)).hostEvents).toEqual(
    [first, second].map((id) => ({ type: 'published', commit: id })),
  );
  expect(harness.readJournal(7).slice(1)).toEqual(createTickEvents(0, 3));
});

e2eTest("stores the state without overwriting a user's push that removed a commit", {}, async (harness) => {
  const { save, commit, tip } = await restoreJob(harness);
  const first = await commit({ a: '1' });
  await save(createTickEvents(0, 1), first);
  harness.maintainer.rewriteBranch('marathon/7', (clone) => clone.git('reset', '--hard', 'HEAD~'));
  const second = await commit({ b: '2' }, first);
  expect((await save(createTickEvents(1, 1), second, [second], first)).hostEvents).toEqual([
    { type: 'branch-moved', tip },
  ]);
  await save(createTickEvents(2, 1), second, [second], first);
  expect(harness.github.getBranchHead('marathon/7')).toBe(tip);
  expect(harness.readJournal(7)).toHaveLength(4);
});

e2eTest('reports the path or rule of each rejected push without losing events', {}, async (harness) => {
  const { save, commit } = await restoreJob(harness);
  const workflow = await save(createTickEvents(0, 1), await commit({ '.github/workflows/my ci.yml': 'on: push' }));
  expect(workflow.hostEvents[0].paths).toEqual([{ path: '.github/workflows/my ci.yml', reason: 'workflow' }]);

  harness.github.settings.maxFileBytes = 5000;
  const before = harness.runGit('rev-parse', REF);
  const oversizedResult = await save(createTickEvents(1, 1), await commit({ 'data set.bin': 'x'.repeat(6000) }));
  expect(oversizedResult.hostEvents[0].paths).toEqual([{ path: 'data set.bin', reason: 'size' }]);
  expect(harness.runGit('rev-parse', REF)).toBe(before);

  const divergedCommit = await commit({ a: '1' }, harness.github.resolveCommit());
  expect((await save(createTickEvents(1, 2), divergedCommit)).hostEvents[0].stop.detail).toContain('never forces');

  harness.github.rules.push({ branches: /^marathon/, type: 'required_signatures' });
  const unsigned = await save(createTickEvents(3, 1), await commit({ a: '1' }));
  expect(unsigned.hostEvents[0].stop).toMatchObject({
    status: 'blocked',
    detail: expect.stringContaining('verified signatures'),
  });
  expect(harness.readJournal(7).slice(1)).toEqual(createTickEvents(0, 4));
});

e2eTest('omits a text that push protection rejects', {}, async (harness) => {
  const { save, commit, ref } = await restoreJob(harness);
  harness.github.settings.secretPattern = 'house-secret';
  ref.texts.write('handoffs/1.md', 'The key is house-secret');
  expect(getHostEventTypes(await save(createTickEvents(0, 1), await commit({ a: '1' })))).toEqual(['published']);
  expect(harness.readFile('texts/handoffs/1.md', REF)).toContain('was not stored');
});

e2eTest(
  'leaves the state ref intact during a disk failure and stores the pending data afterwards',
  {},
  async (harness) => {
    const { save, gitDir, ref } = await restoreJob(harness);
    const packs = join(gitDir, 'objects/pack');
    const before = harness.runGit('rev-parse', REF);
    ref.texts.write('handoffs/1.md', 'Next: b');
    renameSync(packs, `${packs}-away`);
    writeFileSync(packs, '');
    expect((await save(createTickEvents(0, 1))).outcome).toBe('failed');
    expect(harness.runGit('rev-parse', REF)).toBe(before);

    rmSync(packs);
    renameSync(`${packs}-away`, packs);
    await save(createTickEvents(0, 2));
    expect(harness.readJournal(7).slice(1)).toEqual(createTickEvents(0, 2));
    expect(harness.readFile('texts/handoffs/1.md', REF)).toBe('Next: b');
  },
);

e2eTest('defers checkpoints until a rejected secret is removed', {}, async (harness) => {
  const { save, commit, state } = await restoreJob(harness);
  harness.github.settings.secretPattern = 'house-secret';
  const commitWithSecret = await commit({ config: 'house-secret' });
  const rejectedResult = await save(createTickEvents(0, 1), commitWithSecret);
  expect(rejectedResult.outcome).toBe('deferred');
  state.rejectedPaths = rejectedResult.hostEvents[0].paths;
  expect((await save(createTickEvents(0, 2), commitWithSecret)).outcome).toBe('deferred');
  expect(harness.readJournal(7)).toHaveLength(1);

  state.rejectedPaths = [];
  await save(createTickEvents(0, 4), await commit({ config: 'none' }));
  expect(harness.readJournal(7).slice(1)).toEqual(createTickEvents(0, 4));
});

e2eTest('stops the run after ten consecutive commits are rejected for their paths', {}, async (harness) => {
  const { save, commit } = await restoreJob(harness);
  const eventTypes = [];
  for (let index = 0; index < 10; index++) {
    const rejectedCommit = await commit({ '.github/workflows/ci.yml': `name: ${index}` });
    eventTypes.push(...getHostEventTypes(await save(createTickEvents(index, 1), rejectedCommit)));
  }
  expect(eventTypes).toEqual([...Array(10).fill('push-rejected'), 'stop-requested']);
});

/** Saves five checkpoints whose branch update is rejected with `message`. */
async function rejectBranchUpdates(harness: Harness, message: string) {
  const job = await restoreJob(harness);
  const { push } = job.remote;
  job.remote.push = async (updates) => (updates.length > 1 ? message : push(updates));
  const head = await job.commit({ a: '1' });
  const eventTypes = [];
  for (let index = 0; index < 5; index++)
    eventTypes.push(...getHostEventTypes(await job.save(createTickEvents(index, 1), head)));
  return { ...job, eventTypes, restorePush: () => Object.assign(job.remote, { push }), head };
}

e2eTest('publishes once unexplained rejections of the branch end', {}, async (harness) => {
  const { eventTypes, restorePush, clock, save, head } = await rejectBranchUpdates(harness, 'Internal Server Error');
  expect(eventTypes).toEqual([]);
  restorePush();
  clock.now = () => Date.now() + 6 * 60_000;
  expect(getHostEventTypes(await save(createTickEvents(5, 1), head))).toEqual(['published']);
});

e2eTest('a pending stop ends the retries of a rejected branch', {}, async (harness) => {
  const { state, save, head } = await rejectBranchUpdates(harness, 'Internal Server Error');
  state.stopping = { status: 'stopped', cause: 'asked', detail: '' };
  expect(getHostEventTypes(await save(createTickEvents(5, 1), head))).toEqual(['stop-requested']);
});

e2eTest('stops the run when a hook declines five checkpoints', {}, async (harness) => {
  expect((await rejectBranchUpdates(harness, 'pre-receive hook declined')).eventTypes).toEqual(['stop-requested']);
});
