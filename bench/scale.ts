// Compares runs of 5, 50 (typical) and 500 legs, each with two comments per leg.
import { foldJournal } from '../src/run/reducers/fold.ts';
import { renderBoard } from '../src/views/board.ts';
import { type BenchmarkOptions, getActionStep, TASK, waitForStatus, withHarness } from './environments.ts';
import { createAppendLineScript, getLegTimings } from './legs.ts';
import { computeMedian, getTimestamp, printTable, roundTo } from './statistics.ts';

function measureMedianMs(operation: () => unknown) {
  const times = Array.from({ length: 21 }, () => {
    const startedAt = getTimestamp();
    operation();
    return getTimestamp() - startedAt;
  });
  return roundTo(computeMedian(times), 1);
}

function measureAfterLegs(options: BenchmarkOptions, legCount: number) {
  const inputs = { gate: 'off', 'max-legs': legCount, budget: 'unlimited' };
  return withHarness(options, { model: createAppendLineScript(Infinity, 0), with: inputs }, async (harness) => {
    const run = harness.requestTask(`/marathon ${TASK}`);
    await waitForStatus(harness, 'budget');
    const { firsts, gaps } = getLegTimings(harness.model.requests);
    for (let count = 0; count < 2 * legCount; count++)
      harness.getUser('reader').postComment(harness.getPullRequest().number, `Remark ${count}`);
    await waitForStatus(harness, 'budget');

    const [resumes, checkpoints]: [number[], number[]] = [[], []];
    for (let round = 0; round < options.rounds; round++) {
      const [jobCount, requestCount] = [harness.relayJobs.length, harness.model.requests.length];
      let stoppedPushAt = 0;
      harness.server.git.beforePush = () => {
        stoppedPushAt = harness.readJournal().at(-1).type === 'stopped' ? stoppedPushAt : getTimestamp();
      };
      harness.maintainer.postComment(run, '/marathon continue with 1 more leg');
      await waitForStatus(harness, 'budget');
      resumes.push(
        (harness.model.requests[requestCount]?.at ?? Number.NaN) - getActionStep(harness.relayJobs[jobCount]).startedAt,
      );
      // Time from the `stopped` event, which is checkpointed immediately, until the server receives its push.
      checkpoints.push(stoppedPushAt - harness.readJournal().findLast(({ type }) => type === 'stopped').at);
    }
    const events = harness.readJournal();
    const state = foldJournal(events);
    return {
      'prompt bytes': firsts.at(-1)?.bytes,
      'gap ms': roundTo(computeMedian(gaps.slice(-20))),
      'resume ms': roundTo(computeMedian(resumes)),
      'of which fold': measureMedianMs(() => foldJournal(events)),
      'checkpoint ms': roundTo(computeMedian(checkpoints)),
      'board ms': measureMedianMs(() => renderBoard(state, { now: state.updatedAt })),
    };
  });
}

export async function benchmarkScale(options: BenchmarkOptions) {
  const rows: Record<string, object> = {};
  for (const legCount of [5, 50, 500])
    rows[`${legCount} legs, ${2 * legCount} comments`] = await measureAfterLegs(options, legCount);
  printTable('Long runs', rows);
}
