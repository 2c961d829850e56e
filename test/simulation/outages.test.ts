// Outages of a fixed duration, which the seeded scenarios' independent faults rarely produce.
import { expect, test } from '@jest/globals';
import { SimulationEnvironment } from './environment.ts';
import { Invariants } from './invariants.ts';

const MINUTE_MS = 60_000;
const PLAIN_RUN = {
  ...{ gate: 'off', files: 1, budgetUsd: 100, jobMinutes: 300, baseChange: 'none', faults: new Set() },
  ...{ slow: false, editsWorkflow: false, ungrouped: false, hasCi: false, changesApi: false },
};

/** Starts a run in which every operation of `faultKind` fails from the first relay job until `durationMs`. */
function startRunInOutage(faultKind: string, durationMs: number) {
  const simulation = new SimulationEnvironment(2, PLAIN_RUN);
  const invariants = new Invariants(simulation);
  const { github, clock } = simulation;
  const endAt = clock.now() + durationMs;
  const countRelayJobs = () => github.actions.runs.filter(({ event }) => event.name === 'workflow_dispatch').length;
  simulation.shouldInjectFault = (kind) => kind === faultKind && countRelayJobs() > 0 && clock.now() < endAt;
  const postComment = (body: string) => github.requestAs('maintainer', 'POST ~/issues/1/comments', { body });
  github.requestAs('maintainer', 'POST ~/issues', { title: 'Write the files' });
  postComment('/marathon Write the files');
  async function waitForState() {
    await clock.runUntilIdle(24 * 60 * MINUTE_MS);
    return invariants.getState();
  }
  return { github, clock, postComment, waitForState, countRelayJobs };
}

test.each(['install', 'push'])('a run outlasts a 15-minute %s outage', async (faultKind) => {
  expect((await startRunInOutage(faultKind, 15 * MINUTE_MS).waitForState()).status).toBe('complete');
});

test('`stop` ends the pause between install attempts', async () => {
  const { clock, postComment, waitForState } = startRunInOutage('install', Infinity);
  const stopAt = clock.now() + 10 * MINUTE_MS;
  clock.after(10 * MINUTE_MS, () => postComment('/marathon stop'));
  const { stop } = await waitForState();
  expect(stop).toMatchObject({ status: 'stopped', cause: 'asked' });
  expect(stop.at - stopAt).toBeLessThan(2 * MINUTE_MS);
});

test('a permanent install failure parks the run, and blocks it after a limited number of jobs', async () => {
  const { github, clock, waitForState, countRelayJobs } = startRunInOutage('install', Infinity);
  let state = await waitForState();
  expect(state.parked.reason).toContain('npm could not install');
  while (state.parked) {
    clock.after(state.parked.until - clock.now(), () => github.actions.triggerSchedules());
    state = await waitForState();
  }
  expect(state.stop).toMatchObject({ status: 'blocked', detail: expect.stringContaining('npm could not install') });
  expect(countRelayJobs()).toBe(13);
});

test('a permanent push failure ends after three jobs', async () => {
  const { waitForState, countRelayJobs } = startRunInOutage('push', Infinity);
  await waitForState();
  expect(countRelayJobs()).toBe(3);
});
