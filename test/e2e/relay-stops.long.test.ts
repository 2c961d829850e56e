import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  reportBlocked,
  reportComplete,
  scriptLeg,
  scriptLegs,
  withResponseDefaults,
  writeHandoff,
} from '../harness/model/index.ts';

const writeOnePart = (conversation) =>
  scriptLeg(callWriteFile(`part-${conversation.leg}.txt`, 'part'), writeHandoff())(conversation);

/** Asserts that the run stopped with `status` and `cause`, mentioned the requester and left its pull request a draft. */
function expectStop(harness, status, cause, boardPattern) {
  expect(harness.outputs.status).toBe(status);
  expect(harness.readJournal().findLast(({ type }) => type === 'stopped').stop).toMatchObject({ status, cause });
  expect(harness.getBoard()).toMatch(boardPattern);
  expect(harness.getComments().at(-1).body).toContain('@maintainer');
  expect(harness.getPullRequest().draft).toBe(true);
}

async function postCommentAndWait(harness, body) {
  harness.maintainer.postComment(harness.getPullRequest().number, body);
  await harness.waitUntilIdle();
}

e2eTest(
  'stops each time the leg, dollar or time budget is exhausted',
  { with: { gate: 'off', 'max-legs': 1, budget: '$2, 10 min' } },
  async (harness) => {
    harness.model.script = withResponseDefaults({ usd: 0.25 }, writeOnePart);
    harness.requestTask('/marathon Write many parts');
    await harness.waitUntilIdle();
    expectStop(harness, 'budget', 'legs', /legs?\b/);
    expect(harness.readFile('part-1.txt')).toBe('part');

    await postCommentAndWait(harness, '/marathon continue with 20 more legs');
    expectStop(harness, 'budget', 'usd', /\$2/);
    expect(harness.model.sumUsage().usd).toBeLessThanOrEqual(2.0001);
    expect(harness.readFile('part-2.txt')).toBe('part');

    harness.model.script = (conversation) => {
      harness.advanceClock(2 * 60_000);
      return writeOnePart(conversation);
    };
    await postCommentAndWait(harness, '/marathon continue with $20 more');
    expectStop(harness, 'budget', 'hours', /time/i);
  },
);

e2eTest(
  'resumes on a manual dispatch after three legs without changes stall the run',
  { with: { gate: 'off' } },
  async (harness) => {
    harness.model.script = scriptLegs(
      [writeHandoff()],
      [writeHandoff()],
      [writeHandoff()],
      [writeHandoff()],
      [callWriteFile('a.txt', 'a'), reportComplete()],
    );
    const run = harness.requestTask('/marathon Write part a');
    await harness.waitUntilIdle();
    expectStop(harness, 'stalled', 'no-change', /stalled/i);
    expect(harness.outputs.legs).toBe('3');

    harness.maintainer.dispatchWorkflow({ run: String(run) });
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '5' });
    expect(harness.getPullRequest().draft).toBe(false);
  },
);

e2eTest(
  'completes as a draft when a blocked run continues and changes nothing',
  { with: { gate: 'off', check: 'true' } },
  async (harness) => {
    harness.model.script = scriptLegs(
      [reportBlocked('Accept the terms of the map service.')],
      [reportComplete('Nothing to change\nThe map already works.')],
    );
    harness.requestTask('/marathon Show a map');
    await harness.waitUntilIdle();
    expectStop(harness, 'blocked', 'agent', /Accept the terms of the map service/);

    await postCommentAndWait(harness, '/marathon continue');
    expect(harness.outputs.status).toBe('complete');
    expect(harness.getComments().at(-1).body).toMatch(/changed nothing|nothing (was )?changed|no changes/i);
    expect(harness.getComments().at(-1).body).toContain('The map already works.');
    expect(harness.getPullRequest().draft).toBe(true);
  },
);

e2eTest('stops on `/marathon stop` without losing work', { with: { gate: 'off' } }, async (harness) => {
  const sleepActions = Array.from({ length: 150 }, () => callShell('sleep 0.5'));
  harness.model.script = scriptLegs([callWriteFile('a.txt', 'a'), ...sleepActions]);
  harness.requestTask('/marathon Write two parts');
  await harness.waitUntil(() => harness.model.requests.length > 1);
  await postCommentAndWait(harness, '/marathon stop');
  expectStop(harness, 'stopped', 'asked', /stopped/i);
  expect(harness.readFile('a.txt')).toBe('a');
});
