import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import { e2eTest } from '../harness/e2e-test.ts';
import { readExampleWorkflow, startHarness } from '../harness/harness.ts';
import { callShell, reportComplete, scriptLeg, writeHandoff } from '../harness/model/index.ts';

const KILL_COUNT = 20;
const seed = Number(process.env.SEED ?? 1);
const killPoints = await fc.sample(fc.noBias(fc.record({ requests: fc.nat(11), ms: fc.nat(150) })), {
  seed,
  numRuns: 100,
});
const options = {
  files: { 'parts.log': '', 'draft-0.txt': 'draft\n' },
  with: { gate: 'off', check: 'sort -nuc parts.log', 'max-legs': 200 },
  workflows: { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') },
};

/** Each leg reads the progress from parts.log, then adds one part: it creates and deletes files, and commits odd parts. */
const buildWorkerScript = (isLast) => (conversation) => {
  const part = Number(conversation.toolResults[0]) + 1;
  const readProgressAction = callShell('wc -l < parts.log');
  if (conversation.turn > 1 && isLast(part - 1)) return scriptLeg(readProgressAction, reportComplete())(conversation);
  const buildCommand = `mkdir -p 'part ${part}' && printf '\\0${part}' > 'part ${part}/run' && chmod +x 'part ${part}/run'`;
  const recordCommand = `rm -f draft-*.txt && echo draft > draft-${part}.txt && echo ${part} >> parts.log`;
  const commitCommand = part % 2 ? ` && git add -A && git commit -qm 'Add part ${part}'` : '';
  return scriptLeg(
    readProgressAction,
    callShell(`${buildCommand} && ${recordCommand}${commitCommand}`),
    writeHandoff(),
  )(conversation);
};

/** Returns a request listener that calls `onKill` for each relay job after a random request count and delay. */
function createRandomKiller(harness, onKill) {
  const countEndedLegs = () => harness.readJournal().filter(({ type }) => type === 'leg-ended').length;
  const legCountsAtJobStart = [];
  let killPoint = { job: undefined, requests: 0, ms: 0 };
  return () => {
    const job = harness.runningJob;
    if (!harness.relayJobs.includes(job)) return;
    if (killPoint.job !== job) {
      killPoint = { job, ...killPoints.pop() };
      legCountsAtJobStart.push(countEndedLegs());
    }
    // Three consecutive jobs without a finished leg block the run, so the third job must finish a leg.
    if (legCountsAtJobStart.at(-3) === countEndedLegs() || killPoint.requests-- !== 0) return;
    setTimeout(() => job.status === 'in_progress' && onKill(job), killPoint.ms);
  };
}

e2eTest(
  `produces the tree of an uninterrupted run after ${KILL_COUNT} random runner kills (SEED=${seed})`,
  options,
  async (harness) => {
    const countKills = () => harness.jobs.filter((job) => job.interruption === 'killed').length;
    // Up to two extra kills may hit the run's final steps.
    const onRequest = createRandomKiller(harness, (job) => countKills() < KILL_COUNT + 2 && harness.killJob(job));
    let partCount = Number.POSITIVE_INFINITY;
    const script = buildWorkerScript((completedCount) => {
      if (countKills() >= KILL_COUNT) partCount = Math.min(partCount, completedCount + 1);
      return completedCount >= partCount;
    });
    harness.model.script = (conversation) => {
      onRequest();
      // Advance the clock past the snapshot interval, so that the next job may have to resume from a snapshot.
      if (conversation.turn === 3) harness.advanceClock(2 * 60_000, { timers: true });
      return script(conversation);
    };
    harness.github.api.listeners.push(({ route }) => /^(?!GET)|\/jobs$/.test(route) && onRequest());
    harness.server.git.beforePush = onRequest;

    harness.requestTask('/marathon Add the parts');
    await harness.waitUntilIdle({ timeoutMs: 400_000 });
    // A job killed before it queues its successor leaves no job pending; the wake workflow dispatches one.
    for (let wakeCount = 0; wakeCount < KILL_COUNT && harness.getPullRequest().draft; wakeCount++) {
      harness.advanceClock(15 * 60_000);
      harness.github.actions.triggerSchedules();
      await harness.waitUntilIdle({ timeoutMs: 400_000 });
    }

    const baselineHarness = await startHarness({
      ...options,
      model: buildWorkerScript((completedCount) => completedCount >= partCount),
    });
    try {
      baselineHarness.requestTask('/marathon Add the parts');
      await baselineHarness.waitUntilIdle();
      expect(harness.readJournal().findLast(({ type }) => type === 'stopped').stop.status).toBe('complete');
      // Each workflow file contains its own model server's port, so compare the diffs rather than the trees.
      expect(harness.runGit('diff', '--raw', 'main', 'marathon/1')).toBe(
        baselineHarness.runGit('diff', '--raw', 'main', 'marathon/1'),
      );
    } finally {
      await baselineHarness.close();
    }

    expect(countKills()).toBeGreaterThanOrEqual(KILL_COUNT);
    const refUpdates = harness.server.git.pushes.filter(({ accepted }) => accepted).flatMap(({ updates }) => updates);
    expect(refUpdates).not.toEqual([]);
    expect(refUpdates.filter(({ ref, after }) => harness.runGit('rev-list', after, '--not', ref))).toEqual([]);
    expect(harness.github.threads.pulls.size).toBe(1);
    expect(harness.getPullRequest().draft).toBe(false);
    const commentMarkers = harness.getComments().map(({ body }) => body.split('\n')[0]);
    expect(commentMarkers).toEqual([...new Set(commentMarkers)]);
    expect(harness.getComments().filter(({ body }) => body.includes('@maintainer'))).toHaveLength(1);
  },
  600_000,
);
