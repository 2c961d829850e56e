import { expect, test } from '@jest/globals';
import { computeDeadline, readJobTimeouts } from '../../../../src/github/actions/job-timeout.ts';
import { createStubJob } from '../stub-job.ts';

const MINUTE_MS = 60_000;
const buildWorkflowYaml = (job: string, step = '') =>
  `jobs:\n  other: { timeout-minutes: 1 }\n  marathon:\n    ${job}\n    steps:\n      - uses: OWNER/marathon-action@v1\n        ${step}\n`;

/** Returns the deadline in minutes for a job that started at minute 0 and whose Marathon step started at minute 2. */
async function getDeadlineMinutes(files: Record<string, string>, settings = {}, context = {}) {
  const job = createStubJob(files, settings, context);
  return computeDeadline(job, await readJobTimeouts(job), { job: 0, step: 2 * MINUTE_MS }) / MINUTE_MS;
}

test.each([
  ['defaults to six hours minus the margin', buildWorkflowYaml(''), {}, 355],
  ['counts the duration of earlier steps', buildWorkflowYaml('timeout-minutes: 120'), {}, 115],
  ['uses a smaller margin for a short job', buildWorkflowYaml('timeout-minutes: 10'), {}, 9],
  [
    'accepts a quoted number, CRLF and a byte-order mark',
    `\uFEFF${buildWorkflowYaml("timeout-minutes: '120'").replaceAll('\n', '\r\n')}`,
    {},
    115,
  ],
  ['uses the timeout of the step', buildWorkflowYaml('', 'timeout-minutes: 30'), {}, 29],
  ['is capped at six hours on a hosted runner', buildWorkflowYaml('timeout-minutes: 900'), {}, 355],
  ['uses job-minutes', buildWorkflowYaml(''), { jobMinutes: 0.5 }, 2.5],
  ['caps job-minutes at the timeout', buildWorkflowYaml('timeout-minutes: 60'), { jobMinutes: 100 }, 55],
  [
    'uses job-minutes when the timeout is an expression',
    buildWorkflowYaml('timeout-minutes: ${{ vars.T }}'),
    { jobMinutes: 40 },
    42,
  ],
])('the deadline %s', async (_, text, settings, expectedMinutes) => {
  expect(await getDeadlineMinutes({ 'marathon.yml': text }, settings)).toBe(expectedMinutes);
});

test('caps a self-hosted job at the 24-hour lifetime of its token', async () => {
  expect(
    await getDeadlineMinutes(
      { 'marathon.yml': buildWorkflowYaml('timeout-minutes: 5000') },
      {},
      { isSelfHosted: true },
    ),
  ).toBe(1435);
});

test('reads the timeout from a reusable workflow in the same repository', async () => {
  const caller = 'jobs:\n  marathon:\n    uses: ./.github/workflows/shared.yml\n';
  expect(
    await getDeadlineMinutes({ 'marathon.yml': caller, 'shared.yml': buildWorkflowYaml('timeout-minutes: 100') }),
  ).toBe(95);
});

test('requires job-minutes when the timeout is an expression', async () => {
  await expect(
    getDeadlineMinutes({ 'marathon.yml': buildWorkflowYaml('timeout-minutes: ${{ vars.T }}') }),
  ).rejects.toThrow('`job-minutes`');
});

test('reads the timeout from a reusable workflow in another repository', async () => {
  const jobFile = { owner: 'team', repo: 'workflows', path: '.github/workflows/shared.yml', ref: 'b'.repeat(40) };
  const files = { 'team/workflows/contents/.github/workflows/shared.yml': buildWorkflowYaml('timeout-minutes: 60') };
  expect(await getDeadlineMinutes(files, {}, { jobFile })).toBe(55);
});
