import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { findAutoFix } from '../../../../src/github/jobs/find-auto-fix.ts';
import { foldJournal } from '../../../../src/run/reducers/fold.ts';
import { createReviewAnswer, StateDriver } from '../../run/state-driver.ts';
import { createMemoryGitHub } from '../memory-job.ts';

const DAY_MS = 24 * 3_600_000;
const CHANGE_REQUEST = { kind: 'review-comment', cause: 'changes-requested' };
const BOT_COMMENT = { kind: 'review-comment', cause: 'bot-review', isFromBot: true };

function createCompleteRun({ isEnabled = true, budget = '$50' } = {}) {
  const { github, clock, newJob } = createMemoryGitHub();
  const pull = github.requestAs('maintainer', 'POST ~/pulls', { title: 'Task', head: 'marathon/1', base: 'main' });
  const run = new StateDriver({ check: 'test', budget });
  run.now = clock.now();
  run.addEvent({ type: 'pull-request-opened', number: pull.number });
  run.addEvent({ type: 'auto-fix-configured', isEnabled, allowedBots: [] });
  const moveHead = (commit: string) => {
    github.git.listRefs().set('refs/heads/marathon/1', commit);
    github.threads.pulls.get(pull.number).head.sha = commit;
  };
  function finishWork() {
    run.completeRound([9, 9, 9]);
    // An incremental review that passes is followed by a full one.
    while (run.runningKinds.includes('review'))
      run.endStep('review', { type: 'reviewed', answer: createReviewAnswer([9, 9, 9]) });
    moveHead(run.endCi().state.head);
  }
  run.endKickoff();
  finishWork();
  return {
    run,
    github,
    clock,
    moveHead,
    finishWork,
    closePullRequest: () => github.requestAs('maintainer', `PATCH ~/issues/${pull.number}`, { state: 'closed' }),
    reopenPullRequest: () => github.requestAs('maintainer', `PATCH ~/issues/${pull.number}`, { state: 'open' }),
    createConflict() {
      github.git.merge = () => undefined;
    },
    setStatus: (commit: string, state: string) => github.statuses.push({ id: 1, sha: commit, context: 'build', state }),
    findFix: () => findAutoFix(newJob(), run.state),
  };
}

test('starts nothing for a mergeable pull request', async () => {
  expect(await createCompleteRun().findFix()).toEqual({ isActive: true, cause: undefined });
});

test('a request for changes reopens the same task without a kickoff', async () => {
  const { run, findFix, finishWork } = createCompleteRun();
  run.sendCommand(CHANGE_REQUEST);
  expect(await findFix()).toMatchObject({ cause: 'changes-requested' });
  expect(run.addEvent({ type: 'auto-fix-started', cause: 'changes-requested' }).runningKinds).toEqual(['leg']);
  finishWork();
  expect(run.state).toMatchObject({ status: 'complete', task: { number: 1 }, stepsStarted: { kickoff: 1 } });
  expect(run.state.task.gate.rounds.at(-1)).toMatchObject({ number: 2, commit: run.state.head });
  expect(await findFix()).toMatchObject({ cause: undefined });
  expect(foldJournal(run.events)).toEqual(run.state);
});

test('a review that only comments starts nothing', async () => {
  const { run, findFix } = createCompleteRun();
  run.sendCommand({ kind: 'review-comment' });
  expect(await findFix()).toEqual({ isActive: true, cause: undefined });
});

test.each([
  ['success', 'ci'],
  ['failure', undefined],
  ['pending', undefined],
])('failed CI with the status %s on the base has the cause %s', async (baseStatus, cause) => {
  const { run, github, setStatus, findFix } = createCompleteRun();
  setStatus(run.state.head, 'failure');
  setStatus(github.getBranchHead('main'), baseStatus);
  expect(await findFix()).toEqual({ isActive: true, cause });
});

test('a fix for CI reads CI again before any leg', () => {
  const { run } = createCompleteRun();
  expect(run.addEvent({ type: 'auto-fix-started', cause: 'ci' }).runningKinds).toEqual(['ci']);
  expect(run.endCi('failed', [{ failsOnBase: false }]).runningKinds).toEqual(['leg']);
});

test("after a user's push, only a request for changes starts a fix", async () => {
  const { run, createConflict, moveHead, findFix } = createCompleteRun();
  createConflict();
  expect(await findFix()).toMatchObject({ cause: 'conflict' });
  moveHead('b'.repeat(40));
  expect(await findFix()).toMatchObject({ cause: undefined });
  run.sendCommand(CHANGE_REQUEST);
  expect(await findFix()).toMatchObject({ cause: 'changes-requested' });
});

test('a conflict starts nothing once the budget is used up', async () => {
  const { run, createConflict, findFix } = createCompleteRun({ budget: '$1' });
  createConflict();
  run.recordUsage(1);
  expect(await findFix()).toEqual({ isActive: true, cause: undefined });
});

test("a bot's comment during a fix waits for the next fix", async () => {
  const { run, findFix, finishWork } = createCompleteRun();
  run.sendCommand(BOT_COMMENT).addEvent({ type: 'auto-fix-started', cause: 'bot-review' }).sendCommand(BOT_COMMENT);
  expect(run.state.task.guidance.notes).toHaveLength(1);
  finishWork();
  expect(await findFix()).toMatchObject({ cause: 'bot-review' });
});

test("answers every writer's request, and at most three others", async () => {
  await fc.assert(
    fc.asyncProperty(fc.array(fc.constantFrom(CHANGE_REQUEST, BOT_COMMENT), { maxLength: 7 }), async (reviews) => {
      const { run, findFix, finishWork } = createCompleteRun();
      const causes = [];
      for (const review of reviews) {
        run.sendCommand(review);
        const { cause } = await findFix();
        if (!cause) continue;
        causes.push(cause);
        run.addEvent({ type: 'auto-fix-started', cause });
        finishWork();
      }
      const requestCount = reviews.filter((review) => review === CHANGE_REQUEST).length;
      expect(causes.filter((cause) => cause === 'changes-requested')).toHaveLength(requestCount);
      expect(causes).toHaveLength(requestCount + Math.min(reviews.length - requestCount, 3));
    }),
    { seed: 18, numRuns: 12, examples: [[Array(5).fill(BOT_COMMENT)]] },
  );
});

test.each([
  ['a close', ({ closePullRequest }) => closePullRequest()],
  [
    'a close, even if the pull request is reopened',
    ({ closePullRequest, reopenPullRequest }) => {
      closePullRequest();
      reopenPullRequest();
    },
  ],
  ['`stop`', ({ run }) => run.sendCommand({ kind: 'stop' })],
  [
    'seven quiet days',
    ({ run, clock }) => {
      clock.advanceClock(7 * DAY_MS);
      run.advanceClock(7 * DAY_MS);
    },
  ],
])('ends after %s', async (_, endAutoFix) => {
  const fixture = createCompleteRun();
  endAutoFix(fixture);
  fixture.run.sendCommand(CHANGE_REQUEST);
  expect(await fixture.findFix()).toEqual({ isActive: false });
});

test.each([
  { isStopped: true, isActive: false },
  { isStopped: false, isActive: true },
])('a comment that asks for no work leaves isActive $isActive', async ({ isStopped, isActive }) => {
  const { run, findFix } = createCompleteRun();
  if (isStopped) run.sendCommand({ kind: 'stop' });
  run.sendNote().endStep('kickoff', { type: 'follow-up-dismissed' });
  expect(run.state.status).toBe('complete');
  expect(await findFix()).toMatchObject({ isActive });
});

test('starts again when a further task completes on a reopened pull request', async () => {
  const { run, closePullRequest, reopenPullRequest, finishWork, findFix } = createCompleteRun();
  closePullRequest();
  reopenPullRequest();
  run.advanceClock(60_000).sendNote().endKickoff();
  finishWork();
  expect(await findFix()).toMatchObject({ isActive: true });
});

test('a command restarts the quiet period', async () => {
  const { run, clock, findFix } = createCompleteRun();
  run.advanceClock(6 * DAY_MS).sendCommand({ kind: 'progress' });
  clock.advanceClock(12 * DAY_MS);
  expect(await findFix()).toMatchObject({ isActive: true });
});

test('is inactive unless the workflow enables it', async () => {
  const { createConflict, findFix } = createCompleteRun({ isEnabled: false });
  createConflict();
  expect(await findFix()).toEqual({ isActive: false });
});
