import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

const options = { model: scriptLegs([callWriteFile('a', '1'), reportComplete()]), with: { gate: 'off' } };

e2eTest('completes in one job when the first read of reviews fails', options, async (harness) => {
  const fault = harness.github.faults.add({ on: /GET .*\/reviews$/, kind: 'error', status: 502, times: 4 });
  harness.requestTask('/marathon Write a');
  await harness.waitUntilIdle();
  expect(fault.hits).toBe(4);
  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
});

e2eTest('starts the run when the first three pushes fail', options, async (harness) => {
  harness.github.faults.add({ on: /git push/, kind: 'error', status: 502, times: 3 });
  harness.requestTask('/marathon Write a');
  await harness.waitUntilIdle();
  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
});

e2eTest(
  'repeats a `setup` command that fails once',
  { ...options, with: { gate: 'off', setup: 'test -e .tried || ! touch .tried' } },
  async (harness) => {
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);
