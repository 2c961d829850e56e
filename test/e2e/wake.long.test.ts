import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { type Harness, readExampleWorkflow } from '../harness/harness.ts';
import { callWriteFile, replyUsageLimit, reportComplete, scriptLegs } from '../harness/model/index.ts';

const HOUR_MS = 3_600_000;
const workflows = { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') };
const isWakeEnabled = (harness: Harness) =>
  harness.github.actions.listWorkflows().find(({ path }) => path.includes('wake'))?.state === 'active';

async function runWakeWorkflow(harness: Harness) {
  harness.github.actions.triggerSchedules();
  await harness.waitUntilIdle({ mayFail: true });
}

e2eTest(
  'keeps the wake workflow enabled from parking until the finished run is pruned',
  { workflows, with: { gate: 'off' } },
  async (harness) => {
    harness.github.actions.workflowStates.set('.github/workflows/marathon-wake.yml', 'disabled_manually');
    harness.model.script = replyUsageLimit(Date.now() + 3 * HOUR_MS);
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'parked', legs: '0' });
    expect(isWakeEnabled(harness)).toBe(true);
    expect(harness.getBoard()).toMatch(/parked/i);
    expect(harness.getBoard()).toContain('If it is late, comment `/marathon continue`');

    const parkedJobCount = harness.relayJobs.length;
    await runWakeWorkflow(harness);
    expect(harness.relayJobs).toHaveLength(parkedJobCount);

    harness.model.script = scriptLegs([callWriteFile('a', '1'), reportComplete()]);
    harness.advanceClock(3.1 * HOUR_MS);
    await runWakeWorkflow(harness);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(harness.getBoard()).toMatch(/· \d+s of 12h/);

    harness.maintainer.mergePullRequest(2);
    harness.advanceClock(31 * 24 * HOUR_MS);
    await runWakeWorkflow(harness);
    expect(isWakeEnabled(harness)).toBe(false);
    expect(harness.github.git.listRefs().has('refs/marathon/runs/1')).toBe(false);
  },
);

e2eTest(
  'blocks the run after the wake workflow dispatches three jobs that fail before Marathon starts',
  { workflows, with: { gate: 'off' }, edit: (job) => job.steps.unshift({ if: 'inputs.run', run: 'exit 1' }) },
  async (harness) => {
    harness.github.faults.add({ on: /dispatches/, kind: 'lost' });
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();
    for (const expectedJobCount of [1, 2, 3, 3]) {
      await runWakeWorkflow(harness);
      expect(harness.relayJobs).toHaveLength(expectedJobCount);
    }

    expect(harness.getBoard(2)).toContain('Blocked');
    for (const { run } of harness.relayJobs)
      expect(harness.getComments(2).at(-1).body).toContain(`/actions/runs/${run.id}`);
    expect(isWakeEnabled(harness)).toBe(false);
  },
);

e2eTest(
  'reports a rejected successor dispatch before blocking on a second 401',
  { with: { gate: 'off' }, secrets: { ANTHROPIC_API_KEY: 'sk-ant-revoked-0123456789' } },
  async (harness) => {
    harness.github.faults.add({
      on: /dispatches/,
      after: 1,
      kind: 'error',
      status: 403,
      message: 'Resource not accessible',
    });
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();

    const commentBodies = harness.getComments(2).map(({ body }) => body);
    expect(commentBodies).toEqual([
      expect.stringContaining('Blocked'),
      expect.stringContaining('Add `actions: write`'),
      expect.stringMatching(/Blocked[\s\S]*key/),
    ]);
    expect(harness.readJournal().filter(({ type }) => type === 'job-started')).toHaveLength(2);
    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '0' });
  },
);

e2eTest(
  'replaces a job that has waited for a runner for over 30 minutes',
  { workflows, with: { gate: 'off' } },
  async (harness) => {
    const { actions } = harness.github;
    harness.model.script = scriptLegs([callWriteFile('a', '1'), reportComplete()]);
    actions.queue.startDelayMs = ({ run }) => (run.event.actor.kind === 'job' ? 24 * HOUR_MS : 0);
    harness.requestTask('/marathon Write a');
    await harness.waitUntil(() => harness.jobs[0]?.conclusion);
    const stalledRun = actions.runs.find(({ status }) => status === 'queued');
    expect(harness.getBoard()).toContain(`[Queued job](${harness.github.webUrl}/actions/runs/${stalledRun.id})`);

    actions.queue.startDelayMs = () => 0;
    harness.advanceClock(0.6 * HOUR_MS);
    await runWakeWorkflow(harness);
    expect(stalledRun.conclusion).toBe('cancelled');
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);

e2eTest(
  'waits for a short usage limit inside the job, with no wake workflow',
  { with: { gate: 'off' } },
  async (harness) => {
    harness.model.script = replyUsageLimit(Date.now() + HOUR_MS / 4);
    harness.requestTask('/marathon Write a');
    await harness.waitUntil(() => harness.getBoard().includes('Parked'));
    harness.model.script = scriptLegs([callWriteFile('a', '1'), reportComplete()]);
    harness.advanceClock(HOUR_MS / 3, { timers: true });
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(harness.readJournal().filter(({ type }) => type === 'job-started')).toHaveLength(1);
  },
);

e2eTest(
  'queues a job that waits for a reset which is due well before the next hourly wake',
  { workflows, with: { gate: 'off' } },
  async (harness) => {
    harness.model.script = replyUsageLimit(Date.now() + 5 * HOUR_MS);
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();
    harness.model.script = scriptLegs([callWriteFile('a', '1'), reportComplete()]);
    harness.advanceClock(4.4 * HOUR_MS);
    harness.github.actions.triggerSchedules();
    await harness.waitUntil(() => harness.readJournal().filter(({ type }) => type === 'job-started').length === 2);
    expect(harness.readJournal().map(({ type }) => type)).not.toContain('resumed');

    harness.advanceClock(0.7 * HOUR_MS, { timers: true });
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(harness.getBoard()).toMatch(/· \d+s of 12h/);
  },
);
