import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { projectRoot } from '../harness/build.ts';
import { MUTATIONS, mutateSource } from './mutations.ts';
import { runSimulation } from './run-in-subprocess.ts';

test('all invariants hold for 40 seeds with injected faults', async () => {
  const { all } = await runSimulation('--seeds', '40');
  expect(all).toContain('complete/done');
  expect(all).toMatch(/\n0 seeds violated an invariant$/);
});

test('several workers print one total', async () => {
  const { all } = await runSimulation('--seeds', '3', '--workers', '2');
  const outcomeCounts = all.match(/\d+(?= [a-z]+\/)/g).map(Number);
  expect(outcomeCounts.reduce((total, count) => total + count)).toBe(3);
  expect(all).toMatch(/^.*\n0 seeds violated an invariant$/);
});

test.each(Object.entries(MUTATIONS))('the mutation applies to the current source: %s', (_name, mutation) => {
  const source = readFileSync(join(projectRoot, mutation.file), 'utf8');
  expect(mutateSource(source, mutation)).not.toBe(source);
});

test.each([
  [2427, 'a pull request is closed before its first job was queued'],
  [11955, 'commands arrive on two threads while the request for one comment list is retried'],
  [16449, 'a follow-up starts in another job while the previous job is waiting to mark the pull request ready'],
])('the invariants hold for seed %i, where %s', async (seed) => {
  expect((await runSimulation('--from', String(seed), '--seeds', '1')).all).toMatch(/\n0 seeds violated an invariant$/);
});
