import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callWriteFile,
  reportComplete,
  scriptAcrossLegs,
  scriptLegs,
  withResponseDefaults,
  writeHandoff,
} from '../harness/model/index.ts';

const MINUTE_MS = 60_000;
const buildWriteActions = (prefix, count) =>
  Array.from({ length: count }, (_, index) => callWriteFile(`${prefix}${index + 1}.txt`, 'done'));
const getRoundedLegCost = (harness, leg) => Math.round(harness.model.sumUsage((request) => request.leg === leg).usd);
const getLastHandoff = (harness) => harness.readJournal().findLast((event) => event.handoff).handoff;

for (const workers of ['sonnet', 'sol']) {
  const inputs = { gate: 'off', budget: '$5', workers, 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' };
  e2eTest(
    `wraps up a ${workers} leg with an agent-written handoff when $1 requests exhaust a $5 budget`,
    { with: inputs },
    async (harness) => {
      harness.model.script = withResponseDefaults(
        { usd: 1 },
        scriptAcrossLegs(...buildWriteActions('part', 20), reportComplete()),
      );
      harness.requestTask('/marathon Write twenty parts');
      await harness.waitUntilIdle();

      expect([4, 5]).toContain(getRoundedLegCost(harness, 1));
      expect(harness.outputs).toMatchObject({ status: 'budget', legs: '1' });
      expect(Number(harness.outputs['cost-usd'])).toBeCloseTo(harness.model.sumUsage().usd);
      expect(harness.readFile('part1.txt')).toBe('done');
      expect(getLastHandoff(harness)).toMatchObject({ recovery: false, status: 'working' });
    },
  );
}

e2eTest(
  'enforces one budget across several jobs',
  { with: { gate: 'off', budget: '5 USD', 'job-minutes': 8 } },
  async (harness) => {
    const writeNearDeadline = () => {
      harness.advanceClock(6 * MINUTE_MS);
      return callWriteFile('a.txt', 'a');
    };
    harness.model.script = withResponseDefaults(
      { usd: 1 },
      scriptLegs([writeNearDeadline, writeHandoff()], buildWriteActions('part', 20)),
    );
    harness.requestTask('/marathon Write twenty parts');
    await harness.waitUntilIdle();

    expect(harness.relayJobs.filter((job) => /##\[group\].?Leg/.test(job.log))).toHaveLength(2);
    expect([4, 5]).toContain(Math.round(harness.model.sumUsage().usd));
    expect(harness.outputs.status).toBe('budget');
    expect(harness.readFile('a.txt')).toBe('a');
    expect(harness.readFile('part1.txt')).toBe('done');
    expect(getLastHandoff(harness).recovery).toBe(false);
  },
);

e2eTest(
  'limits the third $4 leg to the remainder of a $10 budget',
  { with: { gate: 'off', budget: '$10' } },
  async (harness) => {
    harness.model.script = withResponseDefaults(
      { usd: 0.5 },
      scriptLegs(...['a', 'b', 'c'].map((name) => [...buildWriteActions(name, 6), writeHandoff()])),
    );
    harness.requestTask('/marathon Write all parts');
    await harness.waitUntilIdle();

    expect(getRoundedLegCost(harness, 1)).toBe(4);
    expect(getRoundedLegCost(harness, 2)).toBe(4);
    expect(harness.model.sumUsage().usd).toBeGreaterThan(9);
    expect(harness.model.sumUsage().usd).toBeLessThan(10.01);
    expect(harness.outputs.status).toBe('budget');
    expect(harness.outputs.legs).toBe('3');
    expect(harness.readFile('c1.txt')).toBe('done');
  },
);

e2eTest(
  'enforces `max-budget` on a leg that ignores the wrap-up request',
  { with: { gate: 'off', 'max-budget': 3, 'max-legs': 2 } },
  async (harness) => {
    harness.model.script = ({ leg, turn }) => ({ ...callWriteFile(`${leg}-${turn}.txt`, 'done'), usd: 1 });
    harness.requestTask('/marathon Write for ever');
    await harness.waitUntilIdle();
    expect(getRoundedLegCost(harness, 1)).toBe(3);
    expect(getRoundedLegCost(harness, 2)).toBe(3);
    expect(harness.readFile('2-3.txt')).toBe('done');
  },
);

e2eTest('rejects a `budget` without a unit and lists the valid formats', { with: { budget: 20 } }, async (harness) => {
  const issue = harness.requestTask('/marathon Write a part');
  await harness.waitUntilIdle({ mayFail: true });
  expect(harness.getPullRequest()).toBeUndefined();
  expect(harness.model.requests).toEqual([]);
  expect(harness.getComments(issue).at(-1).body).toMatch(/\$20[\s\S]*8 ?h/);
});
