import { expect, test } from '@jest/globals';
import { countFailedJobs } from '../../../../src/github/actions/job-history.ts';

const state = { start: { run: '7' }, updatedAt: 2000 };
const createRun = (createdAt: number, overrides = {}) => ({
  conclusion: 'failure',
  display_title: 'Marathon 7',
  created_at: new Date(createdAt).toISOString(),
  ...overrides,
});

test.each([
  { name: 'a failed job', run: createRun(3000), since: 0, count: 1 },
  { name: 'a job from before the last event', run: createRun(1000), since: 0, count: 0 },
  { name: 'a job from before `since`', run: createRun(3000), since: 4000, count: 0 },
  { name: 'a successful job', run: createRun(3000, { conclusion: 'success' }), since: 0, count: 0 },
  { name: "another run's job", run: createRun(3000, { display_title: 'Marathon 8' }), since: 0, count: 0 },
])('counts $name as $count', ({ run, since, count }) => {
  expect(countFailedJobs(state, [run], since)).toBe(count);
});
