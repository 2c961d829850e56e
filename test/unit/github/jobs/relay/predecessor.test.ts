import { describe, expect, test } from '@jest/globals';
import { getPredecessorStatus } from '../../../../../src/github/jobs/relay/predecessor.ts';
import { MINUTE_MS, START, startRun } from '../../../views/state-fixtures.ts';
import { createStubJob } from '../../stub-job.ts';

const toTimestamp = (minute: number) => new Date(START + minute * MINUTE_MS).toISOString();
const TIMED_OUT = [{ message: 'The job has exceeded the maximum execution time of 30m0s' }];
const SHUT_DOWN = [{ message: 'The runner has received a shutdown signal. This can happen when…' }];
const createJobsResponse = (job: object) => ({
  jobs: [{ id: 5, name: 'marathon', status: 'completed', runner_name: 'r', ...job }],
});
const createRelayRun = (id: number, conclusion: string, title = 'Marathon 7') => ({
  ...{ id, conclusion, display_title: title, status: 'completed', html_url: `https://runs/${id}` },
  ...{
    created_at: toTimestamp(0),
    updated_at: toTimestamp(20),
    event: 'workflow_dispatch',
    actor: { login: 'github-actions[bot]' },
  },
});

/** Returns the status of predecessor job 80.1, which recorded no end and has its deadline at minute 60. */
function getStubbedPredecessorStatus(bodies: Record<string, unknown>) {
  const { state } = startRun({ gate: [] }).startJob();
  Object.assign(state.jobs[0], { id: '80.1', url: 'https://runs/80' });
  state.job.deadline = START + 60 * MINUTE_MS;
  const currentJobResponse = createJobsResponse({
    status: 'in_progress',
    started_at: toTimestamp(0),
    steps: [{ started_at: toTimestamp(70) }],
  });
  const responses = {
    '90/attempts/1/jobs': currentJobResponse,
    'marathon.yml/runs': { workflow_runs: [] },
    annotations: [],
    ...bodies,
  };
  return getPredecessorStatus(createStubJob(responses), state);
}
const stubEndedJob = (conclusion: string, minute: number) => ({
  '80/attempts/1/jobs': createJobsResponse({ conclusion, completed_at: toTimestamp(minute) }),
});

test('stops the run when the predecessor was cancelled before its deadline', async () => {
  expect((await getStubbedPredecessorStatus(stubEndedJob('cancelled', 10))).events).toMatchObject([
    { stop: { status: 'stopped', cause: 'cancelled' } },
  ]);
});

test.each([
  ['a runner failure', stubEndedJob('failure', 10), 10],
  ['a runner shutdown', { ...stubEndedJob('cancelled', 10), annotations: SHUT_DOWN }, 10],
  ['a timeout', stubEndedJob('cancelled', 65), 65],
  ['a timeout before the deadline', { ...stubEndedJob('cancelled', 30), annotations: TIMED_OUT }, 30],
])('reports the end time, and no stop, after %s', async (_, bodies, minute) => {
  expect(await getStubbedPredecessorStatus(bodies)).toEqual({
    isRunning: false,
    events: [],
    hasJobHistory: true,
    previousEndedAt: START + minute * MINUTE_MS,
    startedAt: START + 70 * MINUTE_MS,
  });
});

test('reports a predecessor that is in progress as alive', async () => {
  expect(
    (await getStubbedPredecessorStatus({ '80/attempts/1/jobs': createJobsResponse({ status: 'in_progress' }) }))
      .isRunning,
  ).toBe(true);
});

test('reports as lost only the unrecorded jobs of this run that had a runner', async () => {
  const runs = [
    createRelayRun(85, 'cancelled'),
    createRelayRun(84, 'cancelled'),
    createRelayRun(83, 'failure', 'Marathon 17'),
    createRelayRun(82, 'failure'),
    createRelayRun(80, 'failure'),
  ];
  const { events } = await getStubbedPredecessorStatus({
    ...stubEndedJob('failure', 10),
    'marathon.yml/runs': { workflow_runs: runs },
    '84/attempts/1/jobs': createJobsResponse({ conclusion: 'cancelled', runner_name: null }),
    '85/attempts/1/jobs': createJobsResponse({ conclusion: 'cancelled' }),
    annotations: TIMED_OUT,
  });
  expect(events).toMatchObject([{ type: 'jobs-lost', jobs: [{ id: '82.1' }, { id: '85.1' }] }]);
});

describe('finds a lost job', () => {
  const lostRuns = [createRelayRun(82, 'failure')];
  const comment = { event: 'issue_comment', created_at: '2100-01-01T00:00:00Z' };
  const comments = Array.from({ length: 100 }, (_, index) => ({
    ...createRelayRun(100 + index, 'skipped'),
    ...comment,
  }));

  test.each([
    { condition: 'the filtered run list is stale', unfiltered: lostRuns, filtered: [] },
    { condition: 'comment runs fill the unfiltered run list', unfiltered: comments, filtered: lostRuns },
  ])('when $condition', async ({ unfiltered, filtered }) => {
    const listRuns = (query: URLSearchParams) => ({ workflow_runs: query.has('event') ? filtered : unfiltered });
    const { events } = await getStubbedPredecessorStatus({
      ...stubEndedJob('failure', 10),
      'marathon.yml/runs': listRuns,
    });
    expect(events).toMatchObject([{ type: 'jobs-lost', jobs: [{ id: '82.1' }] }]);
  });
});
