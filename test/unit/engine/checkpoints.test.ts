import { expect, test } from '@jest/globals';
import { runTestJob } from './engine-harness.ts';

const editForever = (directory) => () => ({
  execute: () => directory.files.set(`file-${directory.files.size}`, 'x'),
});

test('keeps saves `minSaveIntervalMs` apart after a burst', async () => {
  const saveTimesMs: number[] = [];
  // Each 10-second turn spends 2.5% of the budget, which makes a save due.
  await runTestJob({
    settings: { budget: '$40', 'max-turns': '100' },
    priceUsd: 1,
    minSaveIntervalMs: 60_000,
    agent: editForever,
    save: (_, elapsedMs) => void saveTimesMs.push(elapsedMs),
  });
  expect(saveTimesMs.filter((ms) => ms < 50_000)).toHaveLength(6);
  expect(saveTimesMs.filter((ms) => ms > 90_000 && ms < 270_000)).toHaveLength(3);
});

test('passes the events of a deferred save again, with the host events that it reported', async () => {
  let isDeferred = false;
  const { stored, state } = await runTestJob({
    settings: { 'max-legs': '1', 'max-turns': '5' },
    agent: editForever,
    save({ events }) {
      if (isDeferred || !events.some(({ type }) => type === 'step-started')) return undefined;
      isDeferred = true;
      return { outcome: 'deferred', error: 'Not yet.', hostEvents: [{ type: 'pull-request-opened', number: 9 }] };
    },
  });
  expect(state.pullRequest).toBe(9);
  expect(stored.filter(({ type, step }) => type === 'step-started' && step.id === 'recover-1')).toHaveLength(1);
});
