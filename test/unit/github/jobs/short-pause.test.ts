import { expect, test } from '@jest/globals';
import { isShortPause } from '../../../../src/github/jobs/run-handle.ts';

const MINUTE_MS = 60_000;
const NOW = 600 * MINUTE_MS;

test.each([
  ['waits for a pause of 29 minutes', { minutes: 29 }, true],
  ['does not wait for a pause of 30 minutes', { minutes: 30 }, false],
  ['does not wait with rejected credentials', { minutes: 0, fresh: true }, false],
  ['does not wait once requests have failed for two hours', { minutes: 5, failingMinutes: 120 }, false],
])('a job %s', (_, { minutes, fresh = false, failingMinutes = 0 }, expected) => {
  const state = { parked: { until: NOW + minutes * MINUTE_MS, fresh }, failingSince: NOW - failingMinutes * MINUTE_MS };
  expect(isShortPause(state, NOW)).toBe(expected);
});
