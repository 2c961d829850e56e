import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness } from '../harness/harness.ts';
import {
  callShell,
  callWriteFile,
  hangRequest,
  reportComplete,
  scriptLegs,
  writeHandoff,
} from '../harness/model/index.ts';

const getEvents = (harness: Harness, type: string) => harness.readJournal().filter((event) => event.type === type);
const getMemos = (harness: Harness) => harness.getComments().filter(({ body }) => body.includes('key=stop-'));

e2eTest(
  'recovers uncommitted edits, the handoff and estimated spend after the runner is killed',
  {
    with: { gate: 'off', check: 'test -f half && test -f rest' },
    model: scriptLegs(
      [
        { ...callWriteFile('half', 'first half'), usd: 1 },
        writeHandoff({ nextSteps: 'Write the rest.' }),
        hangRequest(),
      ],
      [callShell('cp half rest'), reportComplete()],
    ),
  },
  async (harness) => {
    harness.requestTask('/marathon Write both halves');
    await harness.waitUntil(() => harness.model.requests.length === 3);
    harness.advanceClock(115_000, { timers: true });
    await harness.waitUntil(() =>
      getEvents(harness, 'snapshot').some(({ position, handoff }) => position.unfinished && handoff),
    );
    expect(harness.listFiles()).not.toContain('half');
    harness.advanceClock(30_000);
    harness.killJob();
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('rest')).toBe('first half');
    expect(harness.model.requests.at(-1)?.firstMessage).toContain('Write the rest.');
    expect(getEvents(harness, 'job-started')[1].previousEndedAt).toEqual(expect.any(Number));
    expect(Number(harness.outputs['cost-usd'])).toBeGreaterThan(harness.model.sumUsage().usd);
    expect(harness.getBoard()).toMatch(/estimate/);
    expect(getMemos(harness)).toHaveLength(1);
  },
);

e2eTest(
  'resumes a cancelled run from its pushed work on `continue`',
  {
    with: { gate: 'off' },
    model: scriptLegs([callWriteFile('a', '1'), hangRequest()], [callWriteFile('b', '2'), reportComplete()]),
  },
  async (harness) => {
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntil(() => harness.model.requests.length === 2);
    harness.maintainer.cancelRun(harness.relayJobs[0]);
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('stopped');
    expect(harness.model.requests).toHaveLength(2);
    expect(harness.readFile('a')).toBe('1');
    expect(getMemos(harness)[0].body).toContain('cancelled');

    harness.maintainer.postComment(2, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.listFiles()).toEqual(expect.arrayContaining(['a', 'b']));
  },
);

e2eTest(
  'blocks the run with links to the job logs after three consecutive killed jobs',
  { with: { gate: 'off' }, model: hangRequest },
  async (harness) => {
    harness.requestTask('/marathon Try');
    for (const count of [1, 2, 3]) {
      await harness.waitUntil(
        () => harness.model.requests.length === count && harness.jobs.some(({ status }) => status === 'pending'),
      );
      harness.killJob();
    }
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('blocked');
    expect(harness.model.requests).toHaveLength(3);
    for (const { run } of harness.relayJobs.slice(0, 3))
      expect(getMemos(harness)[0].body).toContain(`/actions/runs/${run.id}`);
  },
);

e2eTest(
  'reports a missing API key or CLI executable on the pull request before any model request',
  { with: { gate: 'off', 'claude-path': '/opt/none/claude' } },
  async (harness) => {
    const { secrets, api } = harness.github;
    const key = secrets.ANTHROPIC_API_KEY;
    api.listeners.push(({ route }) => /POST .*pulls$/.test(route) && delete secrets.ANTHROPIC_API_KEY);
    harness.requestTask('/marathon Try');
    await harness.waitUntilIdle({ mayFail: true });
    expect(getMemos(harness)[0].body).toContain('Add the secret `ANTHROPIC_API_KEY`');

    secrets.ANTHROPIC_API_KEY = key;
    harness.maintainer.postComment(2, '/marathon continue');
    await harness.waitUntilIdle({ mayFail: true });
    expect(getMemos(harness)[1].body).toContain('`claude-path` names /opt/none/claude, which does not exist');
    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '0' });
    expect(harness.model.requests).toEqual([]);
  },
);
