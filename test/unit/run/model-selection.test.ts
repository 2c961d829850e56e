import { expect, test } from '@jest/globals';
import { selectModel } from '../../../src/run/model-selection.ts';
import { applyEvent } from '../../../src/run/reducers/fold.ts';
import { getStepKey } from '../../../src/run/scheduler/step-key.ts';
import { StateDriver } from './state-driver.ts';

function selectAfterOutage(outage, models, elapsedMs = 0) {
  const { state, now } = new StateDriver({ gate: 'off' });
  applyEvent(state, {
    type: 'model-unavailable',
    at: now,
    model: models[0],
    outage: { detail: '', until: now + 3_600_000, ...outage },
  });
  return selectModel(state, now + elapsedMs, models);
}

test('a rate limit is waited for instead of falling back', () => {
  expect(selectAfterOutage({ kind: 'outage', isRateLimit: true }, ['sonnet', 'opus'])).toMatchObject({
    outages: [{ isRateLimit: true }],
  });
});

test('a rate limit that lasts 30 minutes falls back', () => {
  expect(selectAfterOutage({ kind: 'outage', isRateLimit: true }, ['sonnet', 'opus'], 30 * 60_000)).toEqual({
    model: 'opus',
  });
});

test('a restricted model steps down within its family', () => {
  expect(selectAfterOutage({ kind: 'model', isRestricted: true }, ['opus', 'sonnet'])).toEqual({
    model: 'claude-opus-5-5',
  });
});

test.each([
  [['opus', 'sonnet'], 'sonnet'],
  [['default'], 'claude-opus-5-5'],
])('after a refusal, %j falls back to %s', (models, model) => {
  expect(selectAfterOutage({ kind: 'refusal' }, models)).toEqual({ model });
});

function refuseFirstLeg() {
  const driver = new StateDriver({ gate: 'off', workers: 'sonnet, opus' });
  const stepKey = getStepKey(driver.runningSteps[0]);
  driver.addEvent({ type: 'model-unavailable', model: 'sonnet', outage: { kind: 'refusal', detail: '' }, stepKey });
  return driver.endLeg('working', { changes: false, turns: 0, ending: 'outage' });
}

test('a refusal changes the model of that step only', () => {
  const { state, now, runningSteps } = refuseFirstLeg();
  expect(runningSteps).toMatchObject([{ model: 'opus' }]);
  expect(selectModel(state, now, ['sonnet', 'opus'], 'review 1 0')).toEqual({ model: 'sonnet' });
});

test('the refused model returns once the fallback has finished the step', () => {
  expect(refuseFirstLeg().endLeg('working').runningSteps).toMatchObject([{ model: 'sonnet' }]);
});
