// Prices the reference workload for each set-up and contender, by cause.
import type { BenchmarkOptions } from '../environments.ts';
import { printTable, roundTo } from '../statistics.ts';
import { type Contender, runContender } from './run-contender.ts';
import { readResultSizes } from './traces.ts';

/** The size of every tool result if no traces are given. */
const DEFAULT_RESULT_TOKENS = 2280;

const SETUPS: Record<string, Pick<Contender, 'vendors'> & { firstReviewer: string }> = {
  anthropic: { vendors: ['anthropic'], firstReviewer: 'opus' },
  both: { vendors: ['anthropic', 'openai'], firstReviewer: 'opus' },
  openai: { vendors: ['openai'], firstReviewer: 'astra' },
  'gate-off': { vendors: ['anthropic'], firstReviewer: '' },
};

type Result = Awaited<ReturnType<typeof runContender>>;

function formatResults(results: Map<string, Result>) {
  const ownUsd = results.get('Marathon')?.totalUsd ?? Number.NaN;
  const rows: Record<string, Record<string, number>> = {};
  for (const [name, { usdByCause, totalUsd, gateUsd, wasteUsd, roles, requestCount, reportedUsd }] of results) {
    const column = {
      ...usdByCause,
      total: totalUsd,
      ...(reportedUsd !== undefined && { 'total in summary.json': reportedUsd }),
      'of which the gate': gateUsd,
      'waste % (goal 2)': (100 * wasteUsd) / totalUsd,
      'Marathon ÷ this (goal 0.7)': ownUsd / totalUsd,
      legs: roles.filter((role) => role === 'worker').length,
      reviews: roles.filter((role) => role === 'reviewer').length,
      'other agents': roles.filter((role) => role !== 'worker' && role !== 'reviewer').length,
      requests: requestCount,
    };
    for (const [row, value] of Object.entries(column)) rows[row] = { ...rows[row], [name]: roundTo(value, 2) };
  }
  return rows;
}

export async function benchmarkCost(options: BenchmarkOptions) {
  const { traces, legCount, setupNames, readsEverything, flags: extraFlags } = options.cost;
  const resultSizes = traces ? readResultSizes(traces) : [DEFAULT_RESULT_TOKENS];
  const meanTokens = resultSizes.reduce((sum, size) => sum + size) / resultSizes.length;
  console.log(`Tool results: ${resultSizes.length} sizes, with a mean of ${roundTo(meanTokens)} tokens.`);
  for (const setupName of setupNames.length > 0 ? setupNames : Object.keys(SETUPS)) {
    const setup = SETUPS[setupName];
    if (!setup) throw new Error(`Unknown --setup "${setupName}". Expected one of: ${Object.keys(SETUPS).join(', ')}.`);
    const { vendors, firstReviewer } = setup;
    const buildRoots = new Map<string, string | undefined>();
    if (options.baseline) buildRoots.set('baseline', options.baseline);
    if (!firstReviewer) buildRoots.set('bare loop', undefined);
    buildRoots.set('Marathon', options.buildRoot);
    const flags = firstReviewer ? extraFlags : `--gate off ${extraFlags}`;
    const results = new Map<string, Result>();
    for (const [name, buildRoot] of buildRoots) {
      const workloadOptions = { legCount, firstReviewer, resultSizes, readsEverything };
      results.set(name, await runContender(options, { buildRoot, vendors, flags }, workloadOptions));
    }
    printTable(`Dollars by cause: ${setupName}`, formatResults(results));
  }
}
