import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callTool,
  callWriteFile,
  failStream,
  replyRefusal,
  reportComplete,
  scriptTurns,
} from '../harness/model/index.ts';

const writeAndComplete = scriptTurns(callWriteFile('a.txt', 'a'), reportComplete());
const listModels = (harness) => [...new Set(harness.model.requests.map(({ model }) => model))];
const CODEX_INPUTS = { gate: 'off', workers: 'sol, astra', 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' };

e2eTest(
  'in-stream errors cost Codex neither a leg nor its model',
  { with: { ...CODEX_INPUTS, budget: '$1' } },
  async (harness) => {
    const faults = [failStream('rate_limit_exceeded', 'Please try again in 1s.'), failStream('server_is_overloaded')];
    harness.model.script = (conversation) =>
      (conversation.turn === 2 && faults.shift()) || writeAndComplete(conversation);
    harness.requestTask('/marathon Write a file');
    await harness.waitUntilIdle();
    expect(faults).toEqual([]);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(listModels(harness)).toEqual(['gpt-6.2-sol']);
  },
);

e2eTest('a refusal hands the leg to another model', { with: { gate: 'off', budget: '$1' } }, async (harness) => {
  harness.model.script = (conversation) =>
    conversation.model === 'claude-opus-5-6' ? replyRefusal() : writeAndComplete(conversation);
  harness.requestTask('/marathon Write a file');
  await harness.waitUntilIdle();
  expect(harness.outputs.status).toBe('complete');
  expect(listModels(harness)).toEqual(['claude-opus-5-6', 'claude-opus-5-5']);
});

e2eTest(
  '`max-turns` ends a subagent and leaves turns for the handoff',
  { with: { gate: 'off', 'max-turns': 10, 'allowed-tools': 'Agent' } },
  async (harness) => {
    const delegate = callTool('Agent', { subagent_type: 'general-purpose', description: 'Loop', prompt: 'Loop.' });
    const worker = scriptTurns(delegate, callWriteFile('a.txt', 'a'), reportComplete());
    harness.model.script = (conversation) =>
      conversation.role ? worker(conversation) : callShell(`echo ${conversation.turn}`);
    harness.requestTask('/marathon Write a file');
    await harness.waitUntilIdle();
    expect(harness.model.requests.filter(({ role }) => !role)).toHaveLength(7);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
  },
);
