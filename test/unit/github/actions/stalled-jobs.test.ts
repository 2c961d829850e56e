import { expect, test } from '@jest/globals';
import { findStalledJobs } from '../../../../src/github/actions/stalled-jobs.ts';

const MINUTE_MS = 60_000;
const NOW = 600 * MINUTE_MS;
const createRun = (status: string, ageMinutes: number, title = 'Marathon 7') => ({
  status,
  display_title: title,
  created_at: new Date(NOW - ageMinutes * MINUTE_MS).toISOString(),
});

test.each([
  ['a job queued for 31 minutes and the job behind it', [createRun('queued', 31), createRun('pending', 1)], 60, 2],
  ['no job queued for 29 minutes', [createRun('queued', 29)], 60, 0],
  ['no successor of a running job', [createRun('in_progress', 300), createRun('pending', 300)], 60, 0],
  ['no successor of a job that has just ended', [createRun('queued', 300)], 1, 0],
  ["no job that waits for an environment's approval", [createRun('waiting', 300)], 300, 0],
  ['no job of another run', [createRun('queued', 300, 'Marathon 8')], 300, 0],
  ['no job whose run is unknown', [createRun('queued', 300, 'Marathon')], 300, 0],
])('finds %s', (_, workflowRuns, idleMinutes, expectedCount) => {
  const state = { start: { run: '7' }, updatedAt: NOW - idleMinutes * MINUTE_MS };
  expect(findStalledJobs(state, workflowRuns, NOW)).toHaveLength(expectedCount);
});
