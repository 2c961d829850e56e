import { expect, test } from '@jest/globals';
import { createDenialReporter, withHostLearning } from '../../../src/engine/network.ts';
import { applyEvent } from '../../../src/run/reducers/fold.ts';
import { formatStopDetail } from '../../../src/views/stop-detail.ts';
import { StateDriver } from '../run/state-driver.ts';

/** Returns a function that learns hosts with a check that reaches one public host and is denied a private one. */
function createLearningRun() {
  const { state } = new StateDriver({ gate: 'off', check: 'test' });
  state.job.capabilities = { ...state.job.capabilities, network: { rules: [], servicePorts: [] } };
  const report = (event) => applyEvent(state, { ...event, at: state.updatedAt });
  const learnHosts = (exitCode: number) =>
    withHostLearning({ state, report, networkObserver: createDenialReporter(report) }, async ({ networkObserver }) => {
      networkObserver.learnHost?.(`cdn-${state.network.learnedHosts.length}.test`);
      networkObserver.onDenied({ host: 'db.test:5432', reason: 'private' });
      return [{ command: 'test', exitCode, ms: 1 }];
    });
  return { state, learnHosts };
}

test('learns hosts once, and goes on if the commands pass without a private host', async () => {
  const { state, learnHosts } = createLearningRun();
  await learnHosts(0);
  await learnHosts(0);
  expect(state.network).toMatchObject({ learnedHosts: ['cdn-0.test'], isLearningComplete: true });
  expect(state.stopping).toBeUndefined();
});

test('blocks the run with the line to add if a command fails without a private host', async () => {
  const { state, learnHosts } = createLearningRun();
  await learnHosts(1);
  expect(state).toMatchObject({ stopping: { status: 'blocked' }, network: { isLearningComplete: false } });
  expect(formatStopDetail(state.stopping)).toContain('`network: db.test:5432`');
});

test('blocks the run only once for the same private host', async () => {
  const { state, learnHosts } = createLearningRun();
  await learnHosts(1);
  state.stopping = undefined;
  await learnHosts(1);
  expect(state).toMatchObject({ stopping: undefined, network: { isLearningComplete: true } });
});
