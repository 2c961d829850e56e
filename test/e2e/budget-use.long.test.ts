import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  reportComplete,
  scriptAcrossLegs,
  scriptRoles,
  scriptTurns,
  withResponseDefaults,
  writeHandoff,
} from '../harness/model/index.ts';

const CREDENTIALS = {
  Anthropic: {},
  OpenAI: { 'anthropic-api-key': undefined, 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' },
};

for (const [vendor, inputs] of Object.entries(CREDENTIALS)) {
  e2eTest(
    `a gated run with ${vendor} alone buys work with a $1 budget`,
    {
      model: scriptRoles({ worker: scriptTurns(callWriteFile('a.txt', 'a'), reportComplete()) }),
      with: { ...inputs, budget: '$1' },
    },
    async (harness) => {
      harness.requestTask('/marathon Write a file');
      await harness.waitUntilIdle();
      expect(harness.readFile('a.txt')).toBe('a');
      expect(harness.model.sumUsage().usd).toBeLessThanOrEqual(1);
    },
  );
}

e2eTest(
  'spends 90% of a $20 budget, and no more than all of it',
  { with: { gate: 'off', budget: '$20' } },
  async (harness) => {
    const writes = Array.from({ length: 60 }, (_, index) => callWriteFile(`${index}.txt`, 'done'));
    harness.model.script = withResponseDefaults({ usd: 0.5 }, scriptAcrossLegs(...writes, reportComplete()));
    harness.requestTask('/marathon Write sixty parts');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('budget');
    expect(harness.model.sumUsage().usd).toBeGreaterThanOrEqual(18);
    expect(harness.model.sumUsage().usd).toBeLessThanOrEqual(20.01);
  },
);

e2eTest('`stop` ends a subagent', { with: { gate: 'off', 'allowed-tools': 'Agent' } }, async (harness) => {
  const delegate = callTool('Agent', { subagent_type: 'general-purpose', description: 'Loop', prompt: 'Loop.' });
  const worker = scriptTurns(delegate, writeHandoff());
  const countSubagentRequests = () => harness.model.requests.filter(({ role }) => !role).length;
  const stopReceived = Promise.withResolvers();
  harness.model.script = async (conversation) => {
    if (conversation.role) return worker(conversation);
    await stopReceived.promise;
    return callShell('true');
  };
  harness.requestTask('/marathon Loop');
  await harness.waitUntil(() => countSubagentRequests() > 0);
  harness.maintainer.postComment(harness.getPullRequest().number, '/marathon stop');
  await harness.waitUntil(() => harness.readJournal().some(({ command }) => command?.kind === 'stop'));
  stopReceived.resolve();
  await harness.waitUntilIdle();
  expect(countSubagentRequests()).toBe(1);
  expect(harness.readJournal().findLast(({ type }) => type === 'stopped').stop.status).toBe('stopped');
});
