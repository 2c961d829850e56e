// npm run simulate -- [--from 0] [--seeds 20000] [--workers N] [--mutation NAME] [--trace]
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { Worker } from 'node:worker_threads';
import { getMutation } from './mutations.ts';
import type { SeedResult, WorkerOptions } from './worker.ts';

/** Each worker compiles the code again, which fewer seeds do not repay. */
const MIN_SEEDS_PER_WORKER = 200;

const { values } = parseArgs({
  options: {
    from: { type: 'string', default: '0' },
    seeds: { type: 'string', default: '20000' },
    workers: { type: 'string' },
    mutation: { type: 'string' },
    trace: { type: 'boolean', default: false },
  },
});

function parseInteger(name: string, text: string, min: number) {
  if (/^\d+$/.test(text) && Number(text) >= min) return Number(text);
  throw new Error(`--${name} must be an integer of at least ${min}, not "${text}".`);
}

const firstSeed = parseInteger('from', values.from, 0);
const seedCount = parseInteger('seeds', values.seeds, 1);
const workerCount = values.workers
  ? parseInteger('workers', values.workers, 1)
  : Math.min(availableParallelism(), Math.ceil(seedCount / MIN_SEEDS_PER_WORKER));
const expectedViolation = values.mutation && getMutation(values.mutation).violates;

const outcomeCounts = new Map<string, number>();
let nextSeed = firstSeed;
let endSeed = firstSeed + seedCount;
let failedSeedCount = 0;

function recordResult(seed: number, { outcome, violations, trace }: SeedResult) {
  outcomeCounts.set(outcome, (outcomeCounts.get(outcome) ?? 0) + 1);
  if (trace) console.log(trace);
  for (const { invariant, detail } of violations.slice(0, 3))
    console.log(`seed ${seed} violates "${invariant}": ${detail}`);
  if (violations.length > 0) failedSeedCount++;
  if (violations.some(({ invariant }) => invariant === expectedViolation)) endSeed = nextSeed;
}

/** Sends seeds to a new worker until none remain or it crashes. Rejects if the worker cannot load its modules. */
function runWorker() {
  const workerData: WorkerOptions = { mutation: values.mutation, isTraced: values.trace };
  const worker = new Worker(new URL('worker.ts', import.meta.url), { workerData });
  const { promise, resolve, reject } = Promise.withResolvers<unknown>();
  let activeSeed: number | undefined;
  // The first message has no result, and reports that the worker is ready.
  worker.on('message', (result: SeedResult) => {
    if (activeSeed !== undefined) recordResult(activeSeed, result);
    activeSeed = nextSeed < endSeed ? nextSeed++ : undefined;
    if (activeSeed === undefined) resolve(worker.terminate());
    else worker.postMessage(activeSeed);
  });
  worker.on('error', (error: Error) => {
    if (activeSeed === undefined) return reject(error);
    const detail = `The simulation crashed: ${error.stack}`;
    recordResult(activeSeed, { outcome: 'crashed', violations: [{ invariant: 'termination', detail }] });
    resolve(undefined);
  });
  return promise;
}

await Promise.all(
  Array.from({ length: workerCount }, async () => {
    while (nextSeed < endSeed) await runWorker();
  }),
);
console.log(
  [...outcomeCounts]
    .sort(([, a], [, b]) => b - a)
    .map(([outcome, count]) => `${count} ${outcome}`)
    .join(', '),
);
console.log(`${failedSeedCount} seeds violated an invariant`);
process.exitCode = failedSeedCount > 0 ? 1 : 0;
