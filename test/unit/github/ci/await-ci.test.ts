import { describe, expect, test } from '@jest/globals';
import { waitForCi } from '../../../../src/github/ci/wait-for-ci.ts';
import { createStubJob } from '../stub-job.ts';

const BASE = 'a'.repeat(40);
const HEAD = 'b'.repeat(40);
const createCheckRun = (name: string, conclusion: string | null, overrides = {}) => ({
  ...{ id: 1, name, conclusion, status: conclusion ? 'completed' : 'in_progress' },
  ...{ check_suite: { id: 1 }, app: { slug: 'github-actions' }, output: {} },
  ...overrides,
});
const createWorkflowRun = (file: string, conclusion: string, suite = 1) => ({
  ...{ path: `.github/workflows/${file}`, name: file, event: 'pull_request' },
  ...{ status: 'completed', conclusion, check_suite_id: suite },
});

async function awaitStubbedCi({ checks = [], workflows = [], statuses = [], onBase = [] }, overrides = {}) {
  const job = createStubJob({
    [`${HEAD}/check-runs`]: () => ({ check_runs: typeof checks === 'function' ? checks() : checks }),
    [`${HEAD}/status`]: { statuses },
    [`${BASE}/check-runs`]: { check_runs: onBase },
    [`${BASE}/status`]: { statuses: [] },
    'actions/runs': { workflow_runs: workflows },
    'actions/workflows': { workflows: [] },
    ...overrides,
  });
  const texts = new Map();
  const startedAt = job.clock.now();
  const result = await waitForCi(job, {
    ...{ commit: HEAD, fetchBaseTip: async () => BASE, publishedAt: startedAt, waitingSince: startedAt },
    ...{ texts: { write: (file, text) => texts.set(file, text) }, signal: new AbortController().signal, onChecks() {} },
  });
  return { ...result, outputs: [...texts.values()], minutes: (job.clock.now() - startedAt) / 60_000 };
}

test.each([
  ['no checks', {}, 'absent'],
  ['only a skipped job', { checks: [createCheckRun('a', 'skipped')] }, 'absent'],
  [
    'a cancelled job and a passed job',
    { checks: [createCheckRun('a', 'success'), createCheckRun('b', 'cancelled')] },
    'cancelled',
  ],
  [
    "Marathon's own job",
    { checks: [createCheckRun('marathon', 'success')], workflows: [createWorkflowRun('marathon.yml', 'success')] },
    'absent',
  ],
  [
    'a workflow that awaits approval',
    { workflows: [createWorkflowRun('ci.yml', 'action_required')] },
    'awaiting-approval',
  ],
  ['a passed job', { checks: [createCheckRun('a', 'success'), createCheckRun('b', 'skipped')] }, 'passed'],
  [
    'a failed status and a passed job',
    { checks: [createCheckRun('a', 'success')], statuses: [{ context: 's', state: 'error' }] },
    'failed',
  ],
  [
    'a failed run superseded by a passed run',
    {
      checks: [createCheckRun('a', 'success', { check_suite: { id: 2 } }), createCheckRun('a', 'failure')],
      workflows: [createWorkflowRun('ci.yml', 'success', 2), createWorkflowRun('ci.yml', 'failure')],
    },
    'passed',
  ],
])('returns a verdict immediately for %s', async (_, ciState, verdict) => {
  expect(await awaitStubbedCi(ciState)).toMatchObject({ verdict, minutes: 0 });
});

test('treats a timed-out job as failed although Actions reports it as cancelled', async () => {
  const annotations = [{ message: 'The job has exceeded the maximum execution time of 10m0s' }];
  const checks = [createCheckRun('lint', 'success'), createCheckRun('test', 'cancelled')];
  expect(await awaitStubbedCi({ checks }, { annotations, '1/logs': 'Running the parser tests' })).toMatchObject({
    verdict: 'failed',
    outputs: ['Running the parser tests\nIt was ended at its time limit.'],
  });
});

test('returns unknown when the checks cannot be read', async () => {
  expect((await awaitStubbedCi({}, { [`${HEAD}/status`]: undefined })).verdict).toBe('unknown');
});

test('returns pending after 30 minutes when a check never completes', async () => {
  expect(await awaitStubbedCi({ checks: [createCheckRun('a', null)] })).toMatchObject({
    verdict: 'pending',
    minutes: 30,
  });
});

test("waits for the run that a push with the job's token creates", async () => {
  let pollCount = 0;
  const result = await awaitStubbedCi(
    {},
    {
      'actions/workflows': { workflows: [{ path: '.github/workflows/ci.yml', state: 'active' }] },
      'actions/runs': (query) => ({
        workflow_runs:
          query.get('head_sha') === HEAD && ++pollCount > 2 ? [createWorkflowRun('ci.yml', 'action_required')] : [],
      }),
    },
  );
  expect(result.verdict).toBe('awaiting-approval');
});

test('waits for an external service that has checks on the base commit', async () => {
  const externalCheck = createCheckRun('build', 'success', { app: { slug: 'other-ci' } });
  let pollCount = 0;
  expect(
    (await awaitStubbedCi({ checks: () => (++pollCount > 3 ? [externalCheck] : []), onBase: [externalCheck] })).verdict,
  ).toBe('passed');
});

describe('a failed check', () => {
  const log = ['token hunter2', 'expected 2', '##[error]Exit 1', 'Cleaning up']
    .map((line) => `2027-01-04T10:00:00.0000000Z ${line}\n`)
    .join('');
  const checks = [createCheckRun('test', 'failure')];

  test('includes an error that is followed by much output', async () => {
    const longLog = `Error: no changelog\n${'Cleaning up\n'.repeat(9000)}`;
    const { outputs } = await awaitStubbedCi({ checks, onBase: checks }, { '1/logs': longLog });
    expect(outputs).toEqual([longLog.trim()]);
  });

  test('includes its log up to the error, without timestamps or secrets', async () => {
    expect(await awaitStubbedCi({ checks, onBase: checks }, { '1/logs': log })).toMatchObject({
      outputs: ['token ***\nexpected 2\n##[error]Exit 1'],
    });
  });

  test('is flagged when it also fails on the base commit', async () => {
    expect(await awaitStubbedCi({ checks, onBase: checks }, { '1/logs': log })).toMatchObject({
      failures: [{ name: 'test', failsOnBase: true }],
    });
  });
});
