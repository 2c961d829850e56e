import { expect, test } from '@jest/globals';
import { renderPullRequestBody } from '../../../src/views/pull-request.ts';
import { createReviewAnswer, StateDriver } from './state-driver.ts';

const REMOVAL = {
  id: 'T1',
  kind: 'removed',
  paths: ['a.test.js'],
  names: ['adds'],
  diff: '-test("adds")',
  fingerprint: 'first',
  isQuestioned: true,
  wasAsked: true,
};

/** Ends a leg that claims completion, its checks, and the integrity step with one change. */
function claimCompletion(driver: StateDriver, change: object, legOptions = {}) {
  const { head: commit } = driver.endLeg('complete', legOptions).state;
  const diff = { files: 1, added: 0, removed: 1 };
  driver.endStep('checks', { type: 'checked', commit, results: [], measurements: [], diff, hasTestChanges: true });
  const result = { commit, commands: [], runs: {}, changes: [{ ...REMOVAL, ...change }], legCount: 1 };
  return driver.endStep('test-integrity', { type: 'test-integrity-checked', result });
}

const createDriver = (gate = 'off') => new StateDriver({ gate, check: 'test' });
const createBlockedRun = () => claimCompletion(createDriver(), {}).endCi();
const renderBody = ({ state, now }: StateDriver) => renderPullRequestBody(state, { now });

test('`approve` completes a run that is blocked on a test change', () => {
  const { state } = createBlockedRun().sendCommand({ kind: 'approve' });
  expect(state.status).toBe('complete');
});

test('`continue` approves nothing', () => {
  expect(createBlockedRun().continueRun().state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
});

test('`approve` before the stop approves nothing', () => {
  const driver = createDriver().sendCommand({ kind: 'approve' });
  expect(driver.state.commands[0].interpretation).toEqual({ kind: 'nothing-to-approve' });
  expect(claimCompletion(driver, {}).endCi().state.stop).toMatchObject({ cause: 'tests' });
});

test.each([
  { fingerprint: 'first', expectedStatus: 'complete' },
  { fingerprint: 'second', expectedStatus: 'blocked' },
])(
  'after an approval, a later commit with the $fingerprint diff is $expectedStatus',
  ({ fingerprint, expectedStatus }) => {
    const driver = createBlockedRun().sendCommand({ kind: 'approve' }).sendNote({ writtenAt: 0 });
    expect(claimCompletion(driver, { fingerprint }).endCi().state.status).toBe(expectedStatus);
  },
);

test('a round without rulings on the test changes is repeated', () => {
  const driver = createDriver('opus').endKickoff();
  for (let leg = 1; leg <= 5; leg++) driver.endLeg();
  driver.endChecks().endReview(0, createReviewAnswer([9, 9, 9]));
  expect(claimCompletion(driver, {}, { changes: false }).runningSteps).toMatchObject([{ kind: 'review', round: 2 }]);
});

test('the description starts with the explanation and the quotation, as text', () => {
  const change = { explanation: 'Ask @octocat <img src=x>', quotation: 'drop `a` <b>' };
  const body = renderBody(claimCompletion(createDriver(), change).endCi());
  expect(body).toMatch(/^<!--.*\n#+ Changes to the tests[\s\S]*Ask [\s\S]*The task asks for it: “drop/);
  expect(body).not.toMatch(/ @octocat|[^\\]<(img|b>)/);
});

test('the description keeps the test changes of an earlier task', () => {
  const driver = createBlockedRun().sendCommand({ kind: 'approve' }).sendNote().endLeg('complete').endChecks().endCi();
  expect(driver.state.task.number).toBe(2);
  expect(renderBody(driver)).toContain('**Test or assertion removed** in `a.test.js`');
});
