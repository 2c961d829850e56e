import { expect, test } from '@jest/globals';
import { createClient } from '../../../../src/github/api/client.ts';
import { Board } from '../../../../src/github/display/board.ts';
import { CommentStore } from '../../../../src/github/display/comment-store.ts';
import { VirtualClock } from '../../../simulation/virtual-clock.ts';
import { startRun } from '../../views/state-fixtures.ts';
import { createMemoryGitHub } from '../memory-job.ts';

const HOUR_MS = 3_600_000;
/** API calls of a run other than board updates, as measured on the e2e harness. */
const OTHER_CALLS = { start: 30, stop: 16 };

/** Simulates `runCount` runs for one hour, each with an action every ten seconds and a leg and commit every five minutes. */
async function simulateActiveHour(runCount: number) {
  const virtualClock = new VirtualClock();
  const start = virtualClock.now();
  const editTimesMs: number[] = [];
  let callCount = 0;
  const fetch = async (url: string, { method }: RequestInit) => {
    // An edit counts twice: it invalidates the ETag of the inbox's next comment poll.
    callCount += method === 'PATCH' ? 2 : 1;
    if (method === 'PATCH') editTimesMs.push(virtualClock.now() - start);
    const headers = { 'x-ratelimit-limit': '1000', 'x-ratelimit-remaining': String(1000 - callCount) };
    return Response.json(
      { url, check_runs: [], statuses: [{ context: 'ci', state: 'pending' }], workflow_runs: [] },
      { headers },
    );
  };
  const job = createMemoryGitHub().newJob();
  for (let index = 0; index < runCount; index += 1) {
    callCount += OTHER_CALLS.start;
    const client = createClient({ ...job, jobToken: 't', fetch, clock: virtualClock, warn() {}, onSecret() {} });
    const runJob = { ...job, client, clock: virtualClock };
    const board = new Board(runJob, new CommentStore(runJob, '7', { ids: { board: 1 }, at: 0 }));
    const { state } = startRun({ gate: [] }).startJob();
    for (let second = 0; second < 3600; second += 10) {
      virtualClock.after(second * 1000, () => {
        const leg = Math.floor(second / 300);
        state.running = [{ step: { id: `checks-${leg}`, kind: 'checks' }, startedAt: start }];
        state.published = String(leg).padStart(40, '0');
        board.scheduleUpdate(state, { [`checks-${leg}`]: `Action ${second}` });
      });
    }
  }
  await virtualClock.runUntilIdle(HOUR_MS);
  return { callCount, editTimesMs };
}

test('an active run makes at most 100 rate-limited calls per hour', async () => {
  const { callCount, editTimesMs } = await simulateActiveHour(1);
  expect(editTimesMs.length).toBeGreaterThan(0);
  expect(callCount + OTHER_CALLS.stop).toBeLessThanOrEqual(100);
});

test('an active run updates its board at least every ten minutes', async () => {
  const { editTimesMs } = await simulateActiveHour(1);
  const intervalsMs = [...editTimesMs, HOUR_MS].map((at, index) => at - (editTimesMs[index - 1] ?? 0));
  expect(Math.max(...intervalsMs)).toBeLessThan(600_000);
});

test('twenty runs throttle board updates to stay under the rate limit of 1,000 calls', async () => {
  const { callCount, editTimesMs } = await simulateActiveHour(20);
  expect(callCount).toBeLessThan(1000);
  expect(editTimesMs.length).toBeGreaterThanOrEqual(3 * 20);
});

test('does not show a stop before it is stored', async () => {
  const { newJob, github } = createMemoryGitHub();
  const virtualClock = new VirtualClock();
  const job = { ...newJob(), clock: virtualClock };
  const run = startRun({ gate: [] }).startJob();
  new Board(job, new CommentStore(job, '7', { ids: { board: 1 }, at: 0 })).scheduleUpdate(run.state, {});
  run.add('stopped', { stop: { status: 'complete', cause: 'done', detail: '' } });
  expect(await virtualClock.runUntilIdle(HOUR_MS)).toBe(true);
  expect(github.api.calls).toEqual([]);
});
