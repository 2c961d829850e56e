import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { listProcesses } from '../../src/process/process-table.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { readExampleWorkflow } from '../harness/harness.ts';
import {
  callWriteFile,
  hangRequest,
  KEYS,
  replyHttpError,
  replyNoCredit,
  replyUsageLimit,
  reportComplete,
  scriptLegs,
} from '../harness/model/index.ts';

const HOUR_MS = 3_600_000;
const RATE_LIMIT_HEADER_PREFIX = 'anthropic-ratelimit-unified';
const SUBSCRIPTION_INPUTS = {
  gate: 'off',
  'anthropic-api-key': undefined,
  'claude-oauth-token': '${{ secrets.CLAUDE_CODE_OAUTH_TOKEN }}',
};
const completingScript = scriptLegs([callWriteFile('b.txt', 'b'), reportComplete()]);
const getLastCommentBody = (harness) => harness.getComments().at(-1).body;

e2eTest(
  'parks on a subscription limit at no budget cost until the wake workflow runs after the reset',
  {
    with: { ...SUBSCRIPTION_INPUTS, budget: '1h', 'max-legs': 1 },
    workflows: { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') },
  },
  async (harness) => {
    harness.model.script = scriptLegs([callWriteFile('a.txt', 'a'), replyUsageLimit(Date.now() + 3 * HOUR_MS)]);
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('parked');
    expect(harness.readFile('a.txt')).toBe('a');
    expect(harness.model.requests).toHaveLength(2);
    expect(harness.model.requests[0].key).toBe(KEYS.claudeOauth);
    expect(harness.getBoard()).toMatch(/parked/i);

    harness.model.script = completingScript;
    const runScheduleAfter = async (hours) => {
      harness.advanceClock(hours * HOUR_MS);
      harness.github.actions.triggerSchedules();
      await harness.waitUntilIdle();
    };
    const relayJobCount = harness.relayJobs.length;
    await runScheduleAfter(2);
    expect(harness.relayJobs).toHaveLength(relayJobCount);
    expect(harness.model.requests).toHaveLength(2);
    await runScheduleAfter(1.25);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);

e2eTest(
  'parks with a `continue` hint when usage exceeds `plan-share` and no wake workflow exists',
  { with: { ...SUBSCRIPTION_INPUTS, 'plan-share': '60%' } },
  async (harness) => {
    const buildUsageHeaders = (utilization) => ({
      [`${RATE_LIMIT_HEADER_PREFIX}-5h-utilization`]: String(utilization),
      [`${RATE_LIMIT_HEADER_PREFIX}-5h-reset`]: String(Math.round((Date.now() + HOUR_MS) / 1000)),
    });
    harness.model.script = scriptLegs([
      { ...callWriteFile('a.txt', 'a'), headers: buildUsageHeaders(0.6) },
      { ...callWriteFile('c.txt', 'c'), headers: buildUsageHeaders(0.61) },
      reportComplete(),
    ]);
    harness.requestTask('/marathon Write three parts');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('parked');
    expect(harness.readFile('c.txt')).toBe('c');
    expect(harness.model.requests).toHaveLength(2);
    expect(harness.getBoard()).toMatch(/plan-share[\s\S]*\/marathon continue/);
  },
);

e2eTest('retries a 429 and a 529 within the same leg', { with: { gate: 'off' } }, async (harness) => {
  const faults = [replyHttpError(429, { 'retry-after': '1' }), replyHttpError(529)];
  harness.model.script = scriptLegs([callWriteFile('a.txt', 'a'), () => faults.shift() ?? reportComplete()]);
  harness.requestTask('/marathon Write a');
  await harness.waitUntilIdle();
  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  expect(harness.model.requests.map(({ turn }) => turn)).toEqual([1, 2, 2, 2, 3]);
});

e2eTest(
  'blocks without using a leg on a repeated 401 or an out-of-credit response',
  { with: { gate: 'off', 'max-legs': 1 }, model: completingScript },
  async (harness) => {
    harness.github.secrets.ANTHROPIC_API_KEY = 'made-up-revoked-key';
    const issue = harness.requestTask('/marathon Write b');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '0' });
    expect(getLastCommentBody(harness)).toMatch(/HTTP 401[\s\S]*secret/i);
    expect(harness.model.requests.length).toBeGreaterThanOrEqual(2);

    harness.github.secrets.ANTHROPIC_API_KEY = KEYS.anthropic;
    harness.model.script = replyNoCredit;
    harness.maintainer.postComment(issue, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '0' });
    expect(getLastCommentBody(harness)).toMatch(/credit balance/);
    expect(new Set(harness.model.requests.map(({ model }) => model)).size).toBe(1);

    harness.model.script = completingScript;
    harness.maintainer.postComment(issue, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);

e2eTest(
  'uses a rotated API key in the successor job without user action',
  { with: { gate: 'off' } },
  async (harness) => {
    const rotateKey = () => {
      harness.github.secrets.ANTHROPIC_API_KEY = 'made-up-new-key';
      harness.model.keys = ['made-up-new-key'];
      harness.model.script = completingScript;
      return callWriteFile('a.txt', 'a');
    };
    harness.model.script = scriptLegs([rotateKey]);
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('a.txt')).toBe('a');
    expect(harness.readFile('b.txt')).toBe('b');
  },
);

e2eTest(
  'ends an idle agent after `idle-minutes` without losing its work',
  { with: { gate: 'off', 'idle-minutes': 0.4 } },
  async (harness) => {
    harness.model.script = scriptLegs([callWriteFile('a.txt', 'a'), hangRequest()], completingScript);
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntil(() => harness.model.requests.length === 2 && harness.runningJob?.log.includes('a.txt'));
    harness.advanceClock(25_000, { timers: true });
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('a.txt')).toBe('a');
    expect(harness.readJournal().find(({ type }) => type === 'leg-ended').ending).toBe('silent');
  },
);

const MARKER_VARIABLE = `HUNG_${process.pid}`;
const HANGING_CHECK = `test -f b.txt || { echo waiting for b; ${MARKER_VARIABLE}=1 setsid sleep 300 & sleep 300; }`;
const listHungPids = async () =>
  (await listProcesses()).filter((entry) => entry.hasVariable(MARKER_VARIABLE)).map(({ pid }) => pid);

e2eTest(
  'kills the process tree of a check that exceeds `check-minutes` before the next leg gets its output',
  { with: { gate: 'off', check: HANGING_CHECK, 'check-minutes': 0.4 } },
  async (harness) => {
    let remainingPids: number[] | undefined;
    const recordRemainingPids = async () => {
      remainingPids = await listHungPids();
      return callWriteFile('b.txt', 'b');
    };
    harness.model.script = scriptLegs(
      [callWriteFile('a.txt', 'a'), reportComplete()],
      [recordRemainingPids, reportComplete()],
    );
    harness.requestTask('/marathon Write a and b');
    // A failed check is retried once, and the retry also hangs.
    for (const seenPids = new Set(); !remainingPids && !harness.github.actions.isIdle; await sleep(100)) {
      const [pid] = await listHungPids();
      if (pid && !seenPids.has(pid)) harness.advanceClock(25_000, { timers: true });
      seenPids.add(pid);
    }
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(remainingPids).toEqual([]);
    expect(harness.model.requests.at(-1).firstMessage).toMatch(/waiting for b\n/);
  },
);
