import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { computeForecast, computePointShortfall } from '../../../src/gate/forecast.ts';

const HOUR_MS = 3_600_000;

/** Returns the forecast after rounds with the given `totals`. Each round costs $5, one hour and two legs. */
function forecastAfter(totals, budget = {}) {
  return computeForecast({
    rounds: totals.map((total, index) => ({ total, usd: 5 * (index + 1), activeMs: HOUR_MS * (index + 1) })),
    gap: Math.max(0, 85 - totals.at(-1)),
    legsUsed: 2 * totals.length,
    budget: { usd: Infinity, ms: Infinity, legs: 1000, ...budget },
  });
}

test('returns no forecast after one round', () => {
  expect(forecastAfter([70])).toBeUndefined();
});

test('returns a rate but no probability after two rounds', () => {
  expect(forecastAfter([70, 78])).toMatchObject({
    rate: { points: 8, usd: 5, ms: HOUR_MS },
    roundsNeeded: 2,
    chance: undefined,
  });
});

test.each([
  [[60, 70, 78], 50, 0.9],
  [[60, 70, 78], 20, 0.5],
  [[60, 70, 78], 19, 0],
  [[70, 72, 74], 50, 0.3],
  [[70, 70, 70], 50, 0],
  [[70, 60, 50], 50, 0],
])('after totals %j with a budget of $%d the pass probability is %d', (totals, usd, expectedProbability) => {
  expect(forecastAfter(totals, { usd }).chance).toBe(expectedProbability);
});

test('estimates no round count when decaying gains never reach the pass mark', () => {
  expect(forecastAfter([70, 72, 74]).roundsNeeded).toBeUndefined();
});

test('computes the rate from the latest five rounds only', () => {
  expect(forecastAfter([10, 70, 71, 72, 73, 74]).rate.points).toBe(1);
});

test.each([
  [{ usd: 31 }, 3],
  [{ ms: 5.5 * HOUR_MS }, 2],
  [{ legs: 14 }, 4],
  [{ usd: 31, ms: 4 * HOUR_MS }, 1],
])('the lowest limit in %j leaves %d rounds', (budget, expectedRoundCount) => {
  expect(forecastAfter([60, 70, 78], budget).roundsLeft).toBe(expectedRoundCount);
});

test('counts the deficit of a key below its minimum when the total passes', () => {
  const keys = [
    { score: 10, weight: 80 },
    { score: 5, weight: 20 },
  ];
  expect(computePointShortfall(keys, { total: 90, passMark: 85, keyMark: 8 })).toBe(6);
});

const totalsArbitrary = fc.array(fc.integer({ min: 0, max: 100 }), { minLength: 3, maxLength: 9 });

test('keeps the pass probability between 0 and 0.9', async () => {
  await fc.assert(
    fc.property(totalsArbitrary, fc.nat(200), (scores, usd) => {
      const probability = forecastAfter(scores, { usd }).chance;
      expect(probability).toBeGreaterThanOrEqual(0);
      expect(probability).toBeLessThanOrEqual(0.9);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('never lowers the pass probability when the budget increases', async () => {
  await fc.assert(
    fc.property(totalsArbitrary, fc.nat(100), fc.nat(100), (scores, usd, extraUsd) => {
      expect(forecastAfter(scores, { usd: usd + extraUsd }).chance).toBeGreaterThanOrEqual(
        forecastAfter(scores, { usd }).chance,
      );
    }),
    { seed: 1, numRuns: 500 },
  );
});
