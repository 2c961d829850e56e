import { expect, test } from '@jest/globals';
import { MUTATIONS } from './mutations.ts';
import { runSimulation } from './run-in-subprocess.ts';

test('all invariants hold for 1,000 seeds with injected faults', async () => {
  const { all } = await runSimulation('--seeds', '1000');
  expect(all).toMatch(/^\d+ [a-z]+\/.*\n0 seeds violated an invariant$/);
  for (const outcome of [
    'complete/done',
    'budget/usd',
    'stopped/cancelled',
    'stopped/closed',
    'blocked/crashes',
    'plateau',
  ]) {
    expect(all).toContain(outcome);
  }
}, 2_400_000);

test.each(Object.entries(MUTATIONS))(
  'detects the mutation: %s',
  async (name, mutation) => {
    const { all } = await runSimulation('--seeds', '1000', '--workers', '1', '--mutation', name);
    expect(all).toContain(`violates "${mutation.violates}"`);
  },
  600_000,
);
