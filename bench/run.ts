import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { buildRoot } from '../test/harness/build.ts';
import { benchmarkApiCalls } from './calls.ts';
import { benchmarkCommands } from './commands.ts';
import { benchmarkCost } from './cost/cost.ts';
import { benchmarkDisk } from './disk.ts';
import type { BenchmarkOptions } from './environments.ts';
import { benchmarkFeatures } from './features.ts';
import {
  benchmarkActionPhases,
  benchmarkCommandPhases,
  benchmarkStart,
  benchmarkStartWithCheck,
} from './large-repository.ts';
import { benchmarkLegs } from './legs.ts';
import { benchmarkMemory } from './memory.ts';
import { benchmarkParallelWorkers } from './parallel-workers.ts';
import { benchmarkScale } from './scale.ts';

const createScriptRunner = (name: string) => () =>
  execa(process.execPath, [`${import.meta.dirname}/${name}`], { stdio: 'inherit' });

const BENCHMARKS: Record<string, (options: BenchmarkOptions) => Promise<unknown>> = {
  ...{
    legs: benchmarkLegs,
    cost: benchmarkCost,
    features: benchmarkFeatures,
    commands: benchmarkCommands,
    calls: benchmarkApiCalls,
    memory: benchmarkMemory,
    workers: benchmarkParallelWorkers,
  },
  ...{
    proxy: createScriptRunner('proxy.ts'),
    hooks: createScriptRunner('hooks.ts'),
    workspace: createScriptRunner('workspace.ts'),
    scale: benchmarkScale,
  },
  ...{
    'phases-action': benchmarkActionPhases,
    'phases-command': benchmarkCommandPhases,
    start: benchmarkStart,
    'start-with-check': benchmarkStartWithCheck,
    disk: benchmarkDisk,
  },
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: 'string', default: '5' },
    peer: { type: 'string', multiple: true, default: [] },
    repository: { type: 'string' },
    baseline: { type: 'string' },
    traces: { type: 'string' },
    legs: { type: 'string', default: '10' },
    setup: { type: 'string', multiple: true, default: [] },
    'read-everything': { type: 'boolean', default: false },
    flags: { type: 'string', default: '' },
  },
});
const peers = Object.fromEntries(values.peer.map((peer) => /^([\w -]+)=(.+)$/s.exec(peer)?.slice(1) ?? [peer, peer]));

for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  const benchmark = BENCHMARKS[name];
  if (!benchmark)
    throw new Error(`Unknown benchmark "${name}". Expected one of: ${Object.keys(BENCHMARKS).join(', ')}.`);
  await benchmark({
    rounds: Number(values.rounds),
    peers,
    repository: values.repository,
    buildRoot,
    baseline: values.baseline && resolve(values.baseline),
    cost: {
      traces: values.traces,
      legCount: Number(values.legs),
      setupNames: values.setup,
      readsEverything: values['read-everything'],
      flags: values.flags,
    },
  });
}
