import { expect, test } from '@jest/globals';
import { planNextSteps } from '../../../src/run/scheduler/scheduler.ts';
import { StateDriver } from './state-driver.ts';

const MINUTE_MS = 60_000;

/** The kickoff takes ten minutes, so a review is expected to take fifteen. */
function finishWork(remainingMinutes: number) {
  const run = new StateDriver({ gate: 'opus' });
  run.startJob({ deadline: run.now + 120 * MINUTE_MS });
  run.advanceClock(10 * MINUTE_MS).endKickoff();
  return run
    .advanceClock((110 - remainingMinutes) * MINUTE_MS)
    .endLeg('complete')
    .endChecks();
}

test('starts a review that fits in the rest of the job', () => {
  expect(finishWork(30).runningKinds).toEqual(['review']);
});

test('ends the job instead of starting a review that its deadline would abort', () => {
  const run = finishWork(14);
  expect(planNextSteps(run.state, run.now)).toMatchObject({ steps: [], isJobDone: true });
});

test('starts the review in the next job, however short that is', () => {
  const run = finishWork(14);
  expect(run.startJob({ deadline: run.now + 5 * MINUTE_MS }).runningKinds).toEqual(['review']);
});
