// Counts the GitHub API calls in a run's first hour. Uses the simulation's virtual clock to avoid a one-hour wait.
import { SimulationEnvironment } from '../test/simulation/environment.ts';
import { printTable } from './statistics.ts';

const HOUR_MS = 3_600_000;

async function measureFirstHour(runCount: number) {
  const scenario = { gate: 'opus+sonnet', files: 200, budgetUsd: 1000, jobMinutes: 300, slow: true };
  const environment = new SimulationEnvironment(1, {
    ...scenario,
    splits: false,
    editsWorkflow: false,
    ungrouped: false,
    faults: new Set(),
  });
  const { github, clock } = environment;
  for (let run = 0; run < runCount; run++) {
    const { number } = github.requestAs('maintainer', 'POST ~/issues', { title: 'Write the files' });
    github.requestAs('maintainer', `POST ~/issues/${number}/comments`, { body: '/marathon Write the files' });
  }
  await clock.runUntilIdle(HOUR_MS, Infinity);
  const { calls, countedCallCount } = github.api;
  return {
    counted: countedCallCount,
    'board edits': calls.filter(({ route }) => route.startsWith('PATCH') && route.includes('comments')).length,
    'free (304)': calls.filter(({ response }) => response.status === 304).length,
    refused: calls.filter(({ fault }) => fault).length,
  };
}

export async function benchmarkApiCalls() {
  printTable('API calls in the first hour', {
    'one run (goal 100)': await measureFirstHour(1),
    '20 runs (goal 1000)': await measureFirstHour(20),
  });
}
