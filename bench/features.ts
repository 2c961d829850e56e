// Measures Marathon's overhead for each feature, through the action and through the CLI.
import {
  callShell,
  type ModelRequest,
  replyKickoff,
  replyPlan,
  reportComplete,
  scriptLeg,
  scriptRoles,
} from '../test/harness/model/index.ts';
import {
  type BenchmarkOptions,
  getActionStep,
  TASK,
  waitForStatus,
  withHarness,
  withLocalEnvironment,
} from './environments.ts';
import { computeMedian, getTimestamp, printTable, roundTo } from './statistics.ts';

type Timings = Record<string, number>;

const script = scriptRoles({
  kickoff: replyKickoff({ splits: true }),
  planner: replyPlan('one', 'two'),
  worker: scriptLeg(callShell('echo done > "part-$MARATHON_WORKER.txt"'), reportComplete()),
});

/** Measures the time in ms between each role's first request and the preceding request. */
function measurePhases(requests: ModelRequest[]): Timings {
  const measureGapBefore = (role: string) => {
    const index = requests.findIndex((request) => request.role === role);
    return (requests[index]?.at ?? Number.NaN) - (requests[index - 1]?.at ?? Number.NaN);
  };
  return {
    'kickoff to planner': measureGapBefore('planner'),
    'plan to first worker, with its copy': measureGapBefore('worker'),
    'last leg to first review: merges, checks, copies': measureGapBefore('reviewer'),
  };
}

function measureAction(options: BenchmarkOptions) {
  return withHarness(options, { model: script, with: { check: 'true' } }, async (harness): Promise<Timings> => {
    const run = harness.requestTask(`/marathon ${TASK}`);
    await waitForStatus(harness);
    const getDurationMs = (job: (typeof harness.jobs)[number] | undefined) =>
      getActionStep(job).completedAt - getActionStep(job).startedAt;
    const times = {
      intake: getDurationMs(harness.jobs[0]),
      'start to first request (goal 1500)':
        (harness.model.requests[0]?.at ?? 0) - getActionStep(harness.relayJobs[0]).startedAt,
      ...measurePhases(harness.model.requests),
      'job with nothing to do (goal 300)': getDurationMs(harness.relayJobs.at(-1)),
    };
    const [jobCount, commentCount] = [harness.jobs.length, harness.getComments().length];
    harness.maintainer.postComment(run, '/marathon progress');
    await harness.waitUntil(() => harness.getComments().length > commentCount + 1);
    const progress = getTimestamp() - getActionStep(harness.jobs[jobCount]).startedAt;
    await waitForStatus(harness);
    return { ...times, progress };
  });
}

function measureCli(options: BenchmarkOptions) {
  return withLocalEnvironment(options, script, async ({ model, sh }): Promise<Timings> => {
    const measureCommand = async (command: string) => {
      const startedAt = getTimestamp();
      await sh(command);
      return getTimestamp() - startedAt;
    };
    const startedAt = getTimestamp();
    await sh('marathon -a Bash --check true "$TASK"');
    return {
      'start to first request (goal 1500)': (model.requests[0]?.at ?? 0) - startedAt,
      ...measurePhases(model.requests),
      progress: await measureCommand('marathon progress'),
      status: await measureCommand('marathon status'),
      usage: await measureCommand('marathon usage'),
      help: await measureCommand('marathon --help'),
    };
  });
}

export async function benchmarkFeatures(options: BenchmarkOptions) {
  const samples: Record<string, Record<string, number[]>> = {};
  for (let round = 0; round < options.rounds; round++) {
    for (const [host, measure] of Object.entries({ action: measureAction, command: measureCli })) {
      for (const [name, ms] of Object.entries(await measure(options))) {
        samples[name] = { ...samples[name], [host]: [...(samples[name]?.[host] ?? []), ms] };
      }
    }
  }
  const computeMedians = (hosts: Record<string, number[]>) =>
    Object.fromEntries(Object.entries(hosts).map(([host, durations]) => [host, roundTo(computeMedian(durations))]));
  printTable(
    'Features, in ms',
    Object.fromEntries(Object.entries(samples).map(([name, hosts]) => [name, computeMedians(hosts)])),
  );
}
