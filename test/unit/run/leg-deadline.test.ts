import { expect, test } from '@jest/globals';
import { planNextSteps } from '../../../src/run/scheduler/scheduler.ts';
import { StateDriver } from './state-driver.ts';

const MINUTE_MS = 60_000;

/** Legs are told to wrap up after 110 of the job's 120 minutes. */
function endLegAfter(minutes: number) {
  const run = new StateDriver({ gate: 'off' });
  run.startJob({ deadline: run.now + 120 * MINUTE_MS });
  return run.advanceClock(minutes * MINUTE_MS).endLeg();
}

test('starts a leg that has time to change something', () => {
  expect(endLegAfter(106).runningKinds).toEqual(['leg']);
});

test('leaves a leg to the next job if it would be told to wrap up while it still reads', () => {
  const run = endLegAfter(108);
  expect(planNextSteps(run.state, run.now)).toMatchObject({ steps: [], isJobDone: true });
  expect(run.startJob({ deadline: run.now + MINUTE_MS }).runningKinds).toEqual(['leg']);
});
