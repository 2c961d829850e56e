import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { withFindings } from '../../../src/gate/defects.ts';
import { findDisputes } from '../../../src/gate/disputes.ts';
import { buildKickoffQuestions } from '../../../src/gate/kickoff.ts';
import type { Review } from '../../../src/gate/review.ts';
import { requiresFullReview, validateReview } from '../../../src/gate/rounds.ts';
import { computeWeightedTotal, isPassingVerdict, isPlateau, mergeScores } from '../../../src/gate/scores.ts';
import { evaluateTarget } from '../../../src/gate/targets.ts';
import { createCharter, createReviewAnswer } from '../run/state-driver.ts';

const createKeys = (weights: number[]) =>
  weights.map((weight, index) => ({ name: `K${index}`, weight, five: '', eight: '', ten: '' }));

const createReview = (scores: number[], criticalCount = 0, name = ''): Review => ({
  ...createReviewAnswer([]),
  model: 'opus',
  full: true,
  scores: scores.map((score, index) => ({ key: `K${index}`, score, evidence: 'seen', carried: false })),
  newDefects: Array.from({ length: criticalCount }, (_, index) => ({
    ...{
      severity: 'critical',
      title: `${name} ${index}`,
      location: 'a.ts',
      reproduce: 'run',
      reopens: null,
      newEvidence: null,
    },
  })),
});

const getDisputeIds = (...reviews: Review[]) =>
  findDisputes(createKeys(reviews[0]?.scores.map(() => 1) ?? []), reviews, withFindings([], reviews, 1)).map(
    ({ id }) => id,
  );

test('computes the total as ten times the weighted mean of the lower scores', () => {
  const keys = createKeys([20, 20, 15, 15, 10, 10, 10]);
  const merged = mergeScores(keys, [createReview([9, 8, 9, 8, 9, 9, 9]), createReview([8, 9, 9, 9, 8, 9, 10])], []);
  expect(computeWeightedTotal(keys, merged)).toBe(83.5);
});

test("clamps a ruled score to the range of the reviewers' scores", async () => {
  const score = fc.integer({ min: 0, max: 10 });
  await fc.assert(
    fc.property(score, score, score, fc.boolean(), (firstScore, secondScore, ruledScore, overturned) => {
      const ruling = { point: 'K0', overturned, score: ruledScore, reason: '', evidence: '' };
      const [merged] = mergeScores(
        createKeys([1]),
        [createReview([firstScore]), createReview([secondScore])],
        [ruling],
      );
      expect(merged?.score).toBeGreaterThanOrEqual(Math.min(firstScore, secondScore));
      expect(merged?.score).toBeLessThanOrEqual(
        overturned ? Math.max(firstScore, secondScore) : Math.min(firstScore, secondScore),
      );
    }),
    { seed: 1 },
  );
});

test.each([
  [{}, true],
  [{ total: 84.9 }, false],
  [{ keys: [{ key: 'K0', score: 7.9 }] }, false],
  [{ openCriticals: 1 }, false],
  [{ targets: [{ target: 1, met: false, value: 3 }] }, false],
])('a verdict with %j meets the pass criteria: %s', (overrides, expected) => {
  const verdict = { total: 85, keys: [{ key: 'K0', score: 8 }], openCriticals: 0, targets: [], advanced: false };
  expect(isPassingVerdict({ ...verdict, ...overrides }, 85)).toBe(expected);
});

describe('the review schedule', () => {
  const rounds = [1, 2, 3, 4, 5, 6, 7, 8, 9];

  test('gives the first of two reviewers a full review in rounds 1, 3, 6 and 9', () => {
    expect(rounds.filter((round) => requiresFullReview(round, 0, 2))).toEqual([1, 3, 6, 9]);
  });

  test('gives the second reviewer a full review in every round', () => {
    expect(rounds.filter((round) => requiresFullReview(round, 1, 2))).toEqual(rounds);
  });

  test('gives a single reviewer a full review in every round', () => {
    expect(rounds.filter((round) => requiresFullReview(round, 0, 1))).toEqual(rounds);
  });
});

test('disputes a key whose scores differ by at least three', () => {
  const equalScores = [9, 9, 9, 9];
  expect(getDisputeIds(createReview([8, ...equalScores]), createReview([5, ...equalScores]))).toEqual(['K0']);
  expect(getDisputeIds(createReview([8.1, ...equalScores]), createReview([5.1, ...equalScores]))).toEqual(['K0']);
  expect(getDisputeIds(createReview([8, ...equalScores]), createReview([5.1, ...equalScores]))).toEqual([]);
});

test('disputes a key when the totals differ by at least ten', () => {
  expect(getDisputeIds(createReview([9, 9]), createReview([9, 7]))).toEqual(['K1']);
  expect(getDisputeIds(createReview([9, 9]), createReview([9, 7.1]))).toEqual([]);
});

test('disputes a critical defect only when the other reviewer reports none', () => {
  const equalScores = [9, 9, 9, 9];
  expect(getDisputeIds(createReview(equalScores), createReview(equalScores, 1))).toEqual(['D1']);
  expect(getDisputeIds(createReview(equalScores, 1, 'one'), createReview(equalScores, 5, 'other'))).toEqual([]);
});

test.each([
  [[70, 71, 72, 73], false],
  [[70, 71, 72, 72.9], true],
  [[70, 80, 60, 71], false],
  [[70, 70, 70], false],
])('the totals %j are a plateau: %s', (totals, expected) => {
  expect(isPlateau(totals.map((total) => ({ total, advanced: false })))).toBe(expected);
});

test('detects no plateau when one of the last three rounds advanced a target or closed a critical defect', () => {
  const isPlateauWithAdvance = (advancedIndex: number) =>
    isPlateau([0, 1, 2, 3].map((index) => ({ total: 70, advanced: index === advancedIndex })));
  expect(isPlateauWithAdvance(0)).toBe(true);
  for (const roundIndex of [1, 2, 3]) expect(isPlateauWithAdvance(roundIndex)).toBe(false);
});

test('names each score and verdict that a review omits', () => {
  const defect = {
    id: 'D1',
    status: 'open',
    severity: 'major',
    title: '',
    location: '',
    reproduce: '',
    raisedInRound: 1,
  } as const;
  const target = { number: 1, text: 'Reads well', command: null, goal: null };
  const criteria = {
    charter: createCharter([target]),
    passMark: 85,
    defects: [defect],
    measurements: [],
    previous: undefined,
  };
  expect(validateReview(createReviewAnswer([9, 9]), true, criteria)).toBe(
    '"Tidy" has no score; target 1 has no verdict; D1 has no verdict.',
  );
});

test.each([
  [1, '0', { met: true, value: 0 }],
  [0, '  12', { met: false, value: 12 }],
  [0, 'no such file', { met: false, value: null }],
  [0, '', { met: false, value: null }],
  [null, '0', { met: false, value: null }],
])('measures a target whose command exits with %s and prints %j', (exitCode, lastLine, expected) => {
  const target = { number: 1, text: '', command: 'grep -c', goal: { compare: 'at most', value: 0 } } as const;
  expect(evaluateTarget(target, { exitCode, lastLine })).toMatchObject(expected);
});

test('keeps required checks by default and never truncates a question without a default', () => {
  const proposed = [0, 0, 0, 0, null].map((index) => ({ text: 'Which?', options: ['a', 'b'], default: index }));
  const checks = [true, false].map((required) => ({ command: 'make', cannotRun: true, required }));
  expect(buildKickoffQuestions(proposed, checks).map(({ fallback }) => fallback)).toEqual([null, 'A', 'B', 'A', 'A']);
});
