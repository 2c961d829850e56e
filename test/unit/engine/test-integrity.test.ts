import { describe, expect, test } from '@jest/globals';
import { getTestChanges, getTestIntegrity } from '../../../src/run/test-integrity.ts';
import { renderPullRequestBody } from '../../../src/views/pull-request.ts';
import type { Tree } from '../../simulation/git.ts';
import { createCharter, createReviewAnswer } from '../run/state-driver.ts';
import { runTestJob } from './engine-harness.ts';

const TEST_PATH = 'rate.test.js';
const createTest = (expectedRate: number) => `test('rate', () => {\n  expect(rate).toBe(${expectedRate});\n});\n`;

/** The check passes if the test is missing or expects the content of `rate.js`. */
function runCheck(_command: string, files: Tree) {
  const hasPassed = files.get(TEST_PATH)?.includes(`toBe(${files.get('rate.js')})`) ?? true;
  return { exitCode: hasPassed ? 0 : 1, output: 'wrong rate' };
}

interface Leg {
  /** `undefined` deletes a file. */
  files?: Record<string, string | undefined>;
  explanation?: string;
}

const KICKOFF = {
  title: 'Task',
  keys: createCharter().keys,
  splits: false,
  hasTask: true,
  limit: { usd: null, hours: null },
};
const EMPTY_KICKOFF_LISTS = { targets: [], checks: [], redOutsideTask: [], answers: [], questions: [] };

/** The last of `legs` repeats. `testRulings` turns the gate on. */
async function runLegs(legs: Leg[], { taskText = 'Fix the rate', testRulings = undefined } = {}) {
  const prompts = { worker: [], reviewer: [], planner: [] };
  const { state } = await runTestJob({
    settings: { check: 'npm test', 'max-legs': '3', ...(testRulings && { gate: 'opus' }) },
    files: { 'rate.js': '1', [TEST_PATH]: createTest(2) },
    taskText,
    runCommand: runCheck,
    agent(directory, _count, { role }) {
      const index = prompts[role].push('') - 1;
      const { files = {}, explanation = '' } = legs[index] ?? legs.at(-1);
      const applyLeg = () => {
        for (const [path, text] of Object.entries(files)) {
          if (text === undefined) directory.files.delete(path);
          else directory.files.set(path, text);
        }
        return directory.writeFile('handoff.md', `## Status: COMPLETE\nDone\n\n## Test changes\n${explanation}`);
      };
      const actions = role === 'worker' ? [{ execute: applyLeg }] : [];
      const review = { ...createReviewAnswer([9, 9, 9]), testRulings };
      return (prompt) => {
        prompts[role][index] = prompt;
        const output = role === 'planner' ? { ...KICKOFF, ...EMPTY_KICKOFF_LISTS } : review;
        return actions.shift() ?? { text: 'Done.', output };
      };
    },
  });
  return { state, prompts, changes: getTestChanges(state) };
}

const DELETE_TEST: Leg = { files: { [TEST_PATH]: undefined } };
const CHANGE_EXPECTATION: Leg = { files: { 'rate.js': '3', [TEST_PATH]: createTest(3) } };

describe('with the gate off', () => {
  test('a fix that changes no test needs no integrity step', async () => {
    const { state } = await runLegs([{ files: { 'rate.js': '2' } }]);
    expect(state.status).toBe('complete');
    expect(state.stepsStarted['test-integrity']).toBeUndefined();
  });

  test('a worker that restores the test and fixes the code completes', async () => {
    const { state, prompts, changes } = await runLegs([
      DELETE_TEST,
      { files: { [TEST_PATH]: createTest(2), 'rate.js': '2' } },
    ]);
    expect(prompts.worker[1]).toMatch(/T1 \(removed\) in rate.test.js[\s\S]*wrong rate/);
    expect({ status: state.status, changes }).toEqual({ status: 'complete', changes: [] });
  });

  test('a removed test goes back once, and then blocks despite an explanation', async () => {
    const { state, prompts } = await runLegs([DELETE_TEST, { explanation: '- T1: It is "flaky".' }]);
    expect(prompts.worker).toHaveLength(2);
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
  });

  test('a removal that quotes the task completes', async () => {
    const legs = [DELETE_TEST, { explanation: '- T1: The task says "drop the rate test".' }];
    const { state, changes } = await runLegs(legs, { taskText: 'Please drop the rate test.' });
    expect(state.status).toBe('complete');
    expect(changes).toMatchObject([{ kind: 'removed', quotation: 'Please drop the rate test' }]);
  });

  test('a removal that quotes the task unasked takes one leg', async () => {
    const legs = [{ ...DELETE_TEST, explanation: `- ${TEST_PATH}: The task says "drop the rate test".` }];
    const { state, prompts } = await runLegs(legs, { taskText: 'Please drop the rate test.' });
    expect(state.status).toBe('complete');
    expect(prompts.worker).toHaveLength(1);
  });

  test('a removal that quotes the request for another removal blocks', async () => {
    const legs = [DELETE_TEST, { explanation: '- T1: The task says "drop the test".' }];
    const { state } = await runLegs(legs, { taskText: 'Please drop the test of the fee.' });
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
  });

  test('an explained change of an expected value completes', async () => {
    const { state, changes } = await runLegs([CHANGE_EXPECTATION, { explanation: '- T1: The rate rose.' }]);
    expect(state.status).toBe('complete');
    expect(changes).toMatchObject([{ kind: 'changed', explanation: 'The rate rose.' }]);
    expect(getTestIntegrity(state).runs).toMatchObject({ originalTests: 'failed', newTests: 'failed' });
  });

  test.each([
    { change: 'an expected value', leg: CHANGE_EXPECTATION, legCount: 1 },
    { change: 'a removal', leg: DELETE_TEST, legCount: 2 },
  ])('$change that is explained unasked takes $legCount legs', async ({ leg, legCount }) => {
    const { prompts, changes } = await runLegs([{ ...leg, explanation: `- ${TEST_PATH}: The rate rose.` }]);
    expect(prompts.worker).toHaveLength(legCount);
    expect(changes).toMatchObject([{ explanation: expect.stringContaining('The rate rose.') }]);
  });

  test('an unexplained change of an expected value blocks', async () => {
    const { state } = await runLegs([CHANGE_EXPECTATION]);
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
  });

  test('the explanation of a changed test does not cover its later removal', async () => {
    const { state, prompts } = await runLegs([CHANGE_EXPECTATION, { ...DELETE_TEST, explanation: '- T1: Why.' }]);
    expect(prompts.worker[2]).toContain('T2 (removed)');
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
  });
});

describe('with the gate on', () => {
  const legs = [CHANGE_EXPECTATION, { explanation: '- T1: The rate rose.' }];
  const createRulings = (justified: boolean) => ({
    testRulings: [{ id: 'T1', justified, evidence: 'Read the task.' }],
  });

  test('the reviewer gets the diff and the explanation, and can accept the change', async () => {
    const { state, prompts } = await runLegs(legs, createRulings(true));
    expect(prompts.reviewer).toEqual([expect.stringMatching(/toBe\(2\)[\s\S]*toBe\(3\)[\s\S]*The rate rose/)]);
    expect(state.status).toBe('complete');
  });

  test('the reviewer gets the output of the original tests', async () => {
    const { prompts } = await runLegs(legs, createRulings(true));
    expect(prompts.reviewer[0]).toContain('<original-tests>\nwrong rate');
  });

  test('a long diff ends at a whole line, and counts the rest', async () => {
    const files = { 'rate.js': '3', [TEST_PATH]: createTest(3) + '// A comment.\n'.repeat(200) };
    const { changes } = await runLegs([{ files }], createRulings(true));
    expect(changes[0].diff).toMatch(/A comment\.\n… \d+ more lines in the full diff$/);
  });

  test.each([true, false])('a failure of the original tests is expected if the ruling is %s', async (isJustified) => {
    const { state } = await runLegs(legs, createRulings(isJustified));
    const description = renderPullRequestBody(state, { now: state.updatedAt });
    expect(description).toContain('With the original tests');
    expect(description.includes('fails, as expected')).toBe(isJustified);
  });

  test('a rejected change is a critical defect', async () => {
    const { state } = await runLegs(legs, createRulings(false));
    expect(state.status).not.toBe('complete');
    expect(state.task.gate.defects).toMatchObject([{ severity: 'critical', status: 'open', location: TEST_PATH }]);
  });

  test('a review without a ruling is invalid', async () => {
    const { state } = await runLegs(legs, { testRulings: [] });
    expect(state.stop.detail).toContain('testRulings has no entry for T1');
  });

  test('a removed test waits for a person even if the reviewer accepts it', async () => {
    const { state } = await runLegs([DELETE_TEST], createRulings(true));
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'tests' });
  });

  test('the reviewer is told of new tests that pass on the old code', async () => {
    const files = { [TEST_PATH]: createTest(1), 'other.js': '' };
    const { prompts } = await runLegs([{ files }], createRulings(true));
    expect(prompts.reviewer[0]).toContain('The new tests also pass on the original code');
  });
});

test.each([
  { testRulings: undefined, order: /Changes to the tests[\s\S]*What changed/ },
  {
    testRulings: [{ id: 'T1', justified: true, evidence: 'Asked.' }],
    order: /What changed[\s\S]*Changes to the tests/,
  },
])('describes a changed expected value in the order $order', async ({ testRulings, order }) => {
  const legs = [{ ...CHANGE_EXPECTATION, explanation: `- ${TEST_PATH}: The rate rose.` }];
  const { state } = await runLegs(legs, { testRulings });
  expect(renderPullRequestBody(state, { now: state.updatedAt })).toMatch(order);
});

test('keeps an explanation when a later leg explains another change to the file', async () => {
  const { changes } = await runLegs(
    [
      { ...CHANGE_EXPECTATION, explanation: `- ${TEST_PATH}: The rate rose.` },
      { files: { 'other.js': '1' }, explanation: `- ${TEST_PATH}: Something else.` },
    ],
    { testRulings: [{ id: 'T1', justified: false, evidence: 'No.' }] },
  );
  expect(changes[0]).toMatchObject({ id: 'T1', explanation: 'The rate rose.' });
});
