import { expect } from '@jest/globals';
import { getWorkerCapacity } from '../../src/system/worker-capacity.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  hangRequest,
  parseBriefId,
  replyKickoff,
  replyPlan,
  reportComplete,
  scriptAcrossLegs,
  scriptLeg,
  scriptRoles,
  withResponseDefaults,
  writeHandoff,
} from '../harness/model/index.ts';

const OPENAI_KEY_INPUT = { 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' };
const buildParallelScript = (briefs, worker) =>
  scriptRoles({ kickoff: replyKickoff({ splits: true }), planner: replyPlan(...briefs), worker });
const getBriefLegs = (harness, brief) =>
  harness.model.requests.filter((request) => request.turn === 1 && parseBriefId(request) === brief);
const countSessions = (harness, predicate) =>
  new Set(harness.model.requests.filter(predicate).map(({ session }) => session)).size;

/** Delays `response` until `count` workers have started, or as many as this machine's memory allows. */
const waitForWorkers = (harness, count, response) => async () => {
  await harness.waitUntil(
    () => countSessions(harness, ({ role }) => role === 'worker') >= Math.min(count, getWorkerCapacity()),
  );
  return response;
};

e2eTest(
  'returns a brief to its worker when its merge conflicts or fails a check',
  { files: { 'list.txt': 'start\n' }, with: { ...OPENAI_KEY_INPUT, check: '! test -f old.txt -a -f new.txt' } },
  async (harness) => {
    const waitForFirstMerge = (response) => async () => {
      await harness.waitUntil(() => harness.readFile('old.txt'));
      return response;
    };
    const firstLegActions = {
      first: [waitForWorkers(harness, 3, callShell('echo first >> list.txt; echo 1 > old.txt'))],
      clash: [waitForFirstMerge(callShell('echo clash >> list.txt'))],
      red: [waitForFirstMerge(callWriteFile('new.txt', '2'))],
      last: [callShell('ls *.txt > seen.list')],
    };
    const briefs = ['first', 'clash', 'red', { id: 'last', dependsOn: ['first', 'clash', 'red'] }];
    harness.model.script = buildParallelScript(briefs, (conversation) => {
      if (conversation.firstMessage.includes('conflict markers'))
        return scriptLeg(callShell("sed -i '/^[<=>|]/d' list.txt"), reportComplete())(conversation);
      if (conversation.firstMessage.includes('<red-check>'))
        return scriptLeg(callShell('rm old.txt'), reportComplete())(conversation);
      return scriptLeg(...firstLegActions[parseBriefId(conversation)], reportComplete())(conversation);
    });
    harness.requestTask('/marathon Build all parts');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '6' });
    const legCounts = Object.fromEntries(
      Object.keys(firstLegActions).map((brief) => [brief, getBriefLegs(harness, brief).length]),
    );
    expect(legCounts).toEqual({ first: 1, clash: 2, red: 2, last: 1 });
    expect(getBriefLegs(harness, 'clash')[1].firstMessage).toContain('list.txt');
    expect(harness.readFile('list.txt').trim().split('\n').sort()).toEqual(['clash', 'first', 'start']);
    expect(harness.readFile('seen.list')).toBe('list.txt\nnew.txt\n');
    expect(harness.runGit('log', '-p', '-m', 'marathon/1')).not.toContain('<<<<<<<');
  },
);

e2eTest("gives a brief's next leg the work that was merged meanwhile", { with: { gate: 'opus' } }, async (harness) => {
  const scripts = {
    quick: scriptLeg(callWriteFile('quick.txt', '1'), reportComplete()),
    slow: scriptLeg(callWriteFile('slow.txt', '2'), async () => {
      await harness.waitUntil(() => harness.readFile('quick.txt'));
      return writeHandoff();
    }),
    resumed: scriptLeg(callShell('ls *.txt > seen.list'), reportComplete()),
  };
  harness.model.script = buildParallelScript(['quick', 'slow'], (conversation) =>
    scripts[conversation.firstMessage.includes('<last-handoff>') ? 'resumed' : parseBriefId(conversation)](
      conversation,
    ),
  );
  harness.requestTask('/marathon Build all parts');
  await harness.waitUntilIdle();

  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });
  expect(harness.readFile('seen.list')).toBe('quick.txt\nslow.txt\n');
});

e2eTest(
  'resumes the uncommitted edits of four workers after the job is killed',
  { with: { ...OPENAI_KEY_INPUT, 'job-minutes': 3 } },
  async (harness) => {
    const briefs = ['a', 'b', 'c', 'd'];
    harness.model.script = buildParallelScript(briefs, (conversation) => {
      const file = `${parseBriefId(conversation)}.txt`;
      if (harness.jobs.some((job) => job.interruption))
        return scriptLeg(callShell(`echo resumed >> ${file}`), reportComplete())(conversation);
      return scriptLeg(callShell(`echo worker $MARATHON_WORKER > ${file}`), hangRequest())(conversation);
    });
    harness.requestTask('/marathon Build all parts');
    const getUnfinishedSnapshots = () =>
      harness.readJournal().filter(({ type, position }) => type === 'snapshot' && position.unfinished);
    await harness.waitUntil(() => countSessions(harness, ({ response }) => response?.kind === 'hang') === 4);
    await harness.waitUntil(() => new Set(getUnfinishedSnapshots().map(({ brief }) => brief)).size === 4);
    harness.killJob();
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(briefs.map((brief) => harness.readFile(`${brief}.txt`)).sort()).toEqual(
      [1, 2, 3, 4].map((worker) => `worker ${worker}\nresumed\n`),
    );
    expect(countSessions(harness, ({ role }) => role === 'planner')).toBe(1);
  },
);

const TEN_BRIEFS = [...'abcdefghij'];

e2eTest(
  'reports the same usage as the model servers for ten workers, a planner and a mixed gate',
  { with: OPENAI_KEY_INPUT },
  async (harness) => {
    const script = buildParallelScript(TEN_BRIEFS, (conversation) =>
      scriptLeg(
        waitForWorkers(harness, 10, callWriteFile(`${parseBriefId(conversation)}.txt`, 'done')),
        reportComplete(),
      )(conversation),
    );
    harness.model.script = (conversation) => {
      const requestNumber = harness.model.requests.indexOf(conversation) + 1;
      const providerTokens =
        conversation.api === 'anthropic'
          ? { cacheWrite: 3001 * requestNumber, cacheWriteHour: 997 }
          : { reasoning: 700 };
      return withResponseDefaults(
        {
          tokens: {
            input: 1009 + requestNumber,
            cacheRead: 20_011,
            output: 1500 + 7 * requestNumber,
            ...providerTokens,
          },
        },
        script,
      )(conversation);
    };
    harness.requestTask('/marathon mode fast\nBuild all parts');
    await harness.waitUntilIdle();

    const reported = harness.model.sumUsage();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '10', 'cost-usd': reported.usd.toFixed(2) });
    const usageByAgent = new Map(
      harness.readJournal().flatMap((event) => (event.type === 'usage-recorded' ? [[event.agent, event]] : [])),
    );
    const sumUsage = (field, role) =>
      [...usageByAgent.values()]
        .filter((agent) => !role || agent.role === role)
        .flatMap(({ models }) => Object.values(models))
        .reduce((sum, usage) => sum + usage[field], 0);
    expect(sumUsage('input')).toBe(reported.input);
    expect(sumUsage('output')).toBe(reported.output);
    expect(sumUsage('cacheRead')).toBe(reported.cacheRead);
    expect(sumUsage('cacheWrite')).toBe(reported.cacheWrite + reported.cacheWriteHour);
    for (const role of ['worker', 'reviewer']) {
      const { usd } = harness.model.sumUsage((request) => request.role === role);
      expect(sumUsage('usd', role)).toBeCloseTo(usd, 6);
      expect(harness.getBoard()).toContain(`$${usd.toFixed(2)}`);
    }
  },
);

e2eTest(
  'enforces the budget with ten concurrent workers',
  { with: { workers: 'sonnet', mode: 'fast', budget: '$20' } },
  async (harness) => {
    const buildWriteActions = (conversation) =>
      Array.from({ length: 50 }, (_, step) => callWriteFile(`${parseBriefId(conversation)}/${step}.txt`, 'done'));
    const script = buildParallelScript(TEN_BRIEFS, (conversation) =>
      scriptAcrossLegs(
        waitForWorkers(harness, 10, callShell('true')),
        ...buildWriteActions(conversation),
      )(conversation),
    );
    harness.model.script = withResponseDefaults({ usd: 0.25, delayMs: 50 }, script);
    harness.requestTask('/marathon Build all parts');
    await harness.waitUntilIdle();

    const { usd } = harness.model.sumUsage();
    expect(harness.outputs).toMatchObject({ status: 'budget', 'cost-usd': usd.toFixed(2) });
    expect(usd).toBeLessThanOrEqual(20.001);
    expect(usd).toBeGreaterThan(15);
  },
);
