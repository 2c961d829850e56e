// A worker thread of run.ts: receives seeds one at a time, and responds with each result.
import 'zod/compile';
import { inspect } from 'node:util';
import { parentPort, workerData } from 'node:worker_threads';
import type { SimulationEnvironment } from './environment.ts';
import { injectMutation } from './mutations.ts';

export interface WorkerOptions {
  mutation: string | undefined;
  isTraced: boolean;
}

export interface SeedResult {
  outcome: string;
  violations: SimulationEnvironment['violations'];
  trace?: string | undefined;
}

function formatTrace({ config, log }: SimulationEnvironment) {
  const lines = log.map(({ at, text }) => {
    const seconds = ((at - (log[0]?.at ?? 0)) / 1000).toFixed(2).padStart(9);
    const isEvent = /^job \d+ stored /.test(text);
    return `${seconds} ${isEvent ? text.replace(/,"(settings|at)":(\d+|\{.*\})/g, '').slice(0, 280) : text}`;
  });
  return [inspect(config), ...lines].join('\n');
}

const { mutation, isTraced }: WorkerOptions = workerData;
const overrides = mutation ? injectMutation(mutation).config : {};
const { simulateSeed } = await import('./scenario.ts');

parentPort?.on('message', async (seed: number) => {
  const { simulation, outcome } = await simulateSeed(seed, overrides);
  const trace = isTraced ? formatTrace(simulation) : undefined;
  parentPort?.postMessage({ outcome, violations: simulation.violations, trace } satisfies SeedResult);
});
parentPort?.postMessage(undefined);
