import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createBudgetTracker } from '../../../src/engine/budget-tracker.ts';
import { getRemainingUsd } from '../../../src/run/budget.ts';
import { applyEvent } from '../../../src/run/reducers/fold.ts';
import { StateDriver } from '../run/state-driver.ts';

const { signal } = new AbortController();
const buildCharge = (usd) => ({
  model: 'opus',
  input: 1,
  output: 1,
  cacheRead: 0,
  cacheWrite: 0,
  usd,
  estimated: false,
});

function createTracker(budget: string) {
  const { state, now } = new StateDriver({ gate: 'off', budget });
  const tracker = createBudgetTracker(state);
  return { state, openAgent: (id) => tracker.open(id, 'worker', (event) => applyEvent(state, { ...event, at: now })) };
}

/** Returns the total spend of ten agents that send requests, with `costs` in rotation, until each is rejected. */
async function simulateSpend(budgetUsd: number, bounds, costs: number[]) {
  const { state, openAgent } = createTracker(`$${budgetUsd}`);
  let requestCount = 0;
  async function runAgent(_, index) {
    const { admit } = openAgent(`leg-${index}`);
    for (
      let reservation = await admit({ ...bounds, signal });
      reservation;
      reservation = await admit({ ...bounds, signal })
    ) {
      await Promise.resolve();
      reservation.settle(buildCharge(Math.min(costs[requestCount++ % costs.length], reservation.usd)));
    }
  }
  await Promise.all(Array.from({ length: 10 }, runAgent));
  return state.task.usage.usd;
}

test('admits every request of constant cost that fits the budget, and no more', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 30 }), async (budget) => {
    expect(await simulateSpend(budget, { minUsd: 0.7, maxUsd: 0.7 }, [0.7])).toBeCloseTo(
      0.7 * Math.floor(budget / 0.7 + 1e-9),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test('spend ends within one request below the budget when costs vary', async () => {
  const costs = fc.array(fc.constantFrom(0.05, 0.3, 2), { minLength: 1 });
  const property = fc.property(fc.integer({ min: 1, max: 30 }), costs, async (budget, costList) => {
    const spentUsd = await simulateSpend(budget, { minUsd: 0.4, maxUsd: 3 }, costList);
    expect(spentUsd).toBeLessThanOrEqual(budget + 1e-6);
    expect(spentUsd).toBeGreaterThan(Math.max(0, budget - 2));
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a request that waits for a reservation ends when it is aborted', async () => {
  const { openAgent } = createTracker('$1');
  const bounds = { minUsd: 0.4, maxUsd: 3 };
  expect(await openAgent('leg-1').admit({ ...bounds, signal })).toMatchObject({ usd: expect.closeTo(1) });
  const controller = new AbortController();
  const admission = openAgent('leg-2').admit({ ...bounds, signal: controller.signal });
  controller.abort();
  expect(await admission).toBeUndefined();
});

test('without a dollar budget, the default budget applies only to paid credits', async () => {
  const { state, openAgent } = createTracker('8h');
  state.settings.budget.usd = null;
  const { admit } = openAgent('leg-1');
  (await admit({ minUsd: 0, maxUsd: 0, signal })).settle(buildCharge(100));
  expect(getRemainingUsd(state, 'worker')).toBe(Infinity);
  (await admit({ minUsd: 0, maxUsd: 0, signal })).settle({ ...buildCharge(30), creditUsd: 30 });
  expect(getRemainingUsd(state, 'worker')).toBeCloseTo(20);
});

function spendCredits(settings = {}) {
  const driver = new StateDriver({ gate: 'off', ...settings }, { anthropic: 'subscription' });
  const models = { opus: { ...buildCharge(200), creditUsd: 50 } };
  return driver.addEvent({ type: 'usage-recorded', agent: 'leg-1', role: 'worker', models, requestUsd: 1 });
}

test('the default limit on paid credits lasts across jobs', () => {
  expect(getRemainingUsd(spendCredits().startJob().state, 'worker')).toBeCloseTo(0);
});

test('an `unlimited` input covers paid credits', () => {
  expect(getRemainingUsd(spendCredits({ budget: 'unlimited' }).state, 'worker')).toBe(Infinity);
});

test('`budget unlimited` covers paid credits in later jobs too', () => {
  const driver = spendCredits().sendCommand({ kind: 'configure', overrides: { budget: { usd: null } } });
  expect(getRemainingUsd(driver.startJob().state, 'worker')).toBe(Infinity);
});

test('`continue with $20 more` adds $20 to the limit on paid credits', () => {
  expect(getRemainingUsd(spendCredits().continueRun({ usd: 20 }).state, 'worker')).toBeCloseTo(20);
});

test("admits a cache renewal only if the agent's next request would still fit, and never ends the agent for one", async () => {
  const { state, openAgent } = createTracker('$10');
  const agent = openAgent('leg-1');
  const admitRenewal = (usd) => agent.admit({ minUsd: usd, maxUsd: usd, isKeepAlive: true, signal });
  (await agent.admit({ minUsd: 2, maxUsd: 3, signal })).settle(buildCharge(1));
  expect(await admitRenewal(7.5)).toBeUndefined();
  expect(agent.exceededLimit).toBeUndefined();
  const reservation = await admitRenewal(4);
  expect(await admitRenewal(4)).toBeUndefined();
  reservation.settle(buildCharge(4));
  expect(state).toMatchObject({ requestUsd: 1, task: { usage: { usd: 5 } } });
});
