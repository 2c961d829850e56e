import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  hangRequest,
  KEYS,
  replyHttpError,
  replyNoCredit,
  replyReview,
  replyText,
  replyUsageLimit,
  reportComplete,
  scriptLegs,
  scriptRoles,
  scriptRounds,
  writeHandoff,
} from '../harness/model/index.ts';

const MINUTE_MS = 60_000;
const OPENAI_KEY_INPUT = { 'openai-api-key': '${{ secrets.OPENAI_API_KEY }}' };
const CODEX_INPUTS = { ...OPENAI_KEY_INPUT, gate: 'off', workers: 'codex' };

const getModelFamily = (model) => /opus|sonnet|sol|astra/.exec(model)?.[0];
const getFirstRequests = (harness, role) =>
  harness.model.requests.filter((request) => request.role === role && request.turn === 1);
const getModelFamilies = (harness, role) => getFirstRequests(harness, role).map(({ model }) => getModelFamily(model));

e2eTest(
  'keeps the Codex worker model after a failed check and a low score from a mixed gate',
  {
    files: { 'CLAUDE.md': 'Indent with tabs.\n' },
    with: { ...OPENAI_KEY_INPUT, check: 'test -f a.txt' },
    model: scriptRoles({
      worker: scriptLegs(
        [callShell('true'), reportComplete()],
        [callWriteFile('a.txt', 'a'), reportComplete()],
        [callWriteFile('b.txt', 'b'), reportComplete()],
      ),
      reviewer: scriptRounds(replyReview(5), replyReview(9)),
    }),
  },
  async (harness) => {
    harness.requestTask('/marathon Add the files');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });
    expect(getModelFamilies(harness, 'kickoff')).toEqual(['opus']);
    expect(getModelFamilies(harness, 'worker')).toEqual(['sol', 'sol', 'sol']);
    expect(new Set(getModelFamilies(harness, 'reviewer'))).toEqual(new Set(['opus', 'astra']));
    const [, afterFailedCheck, afterLowScore] = getFirstRequests(harness, 'worker');
    expect(afterFailedCheck.firstMessage).toContain('`test -f a.txt` failed');
    expect(afterLowScore.firstMessage).toContain('Correctness scored 5');
    expect(harness.model.requests.filter(({ raw }) => !raw.includes('Indent with tabs.'))).toEqual([]);
    expect(harness.readFile('b.txt')).toBe('b');
    expect(harness.getPullRequest().draft).toBe(false);
  },
);

e2eTest(
  'runs every role on Codex, including a context handoff, when only an OpenAI key is set',
  {
    with: { ...OPENAI_KEY_INPUT, 'anthropic-api-key': undefined, 'claude-path': undefined, 'max-context': '50k' },
    model: scriptRoles({
      worker: scriptLegs(
        Array.from({ length: 9 }, () => ({ ...callShell('sleep 0.3; echo a >> a.txt'), context: 60_000 })),
        [reportComplete()],
      ),
    }),
  },
  async (harness) => {
    harness.requestTask('/marathon Add the file');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(new Set(harness.model.requests.map(({ key }) => key))).toEqual(new Set([KEYS.openai]));
    expect(getModelFamilies(harness, 'reviewer').sort()).toEqual(['astra', 'sol']);
    const firstLeg = harness.readJournal().find(({ type }) => type === 'leg-ended');
    expect(firstLeg).toMatchObject({ ending: 'context', handoff: { recovery: false } });
  },
);

const FALLBACK_CASES = [
  ['a 401 response', () => replyHttpError(401), 'sonnet'],
  ['an out-of-credit response', replyNoCredit, 'sonnet'],
  ['a usage limit', replyUsageLimit(Date.now() + 300 * MINUTE_MS), 'sonnet'],
  ['a 404 response for the model', () => replyHttpError(404), 'astra'],
];
for (const [cause, fault, fallbackModel] of FALLBACK_CASES) {
  e2eTest(`uses the next available model for every leg after ${cause}`, { with: CODEX_INPUTS }, async (harness) => {
    const steps = [callWriteFile('a.txt', 'a'), writeHandoff()];
    harness.model.script = (conversation) => {
      if (getModelFamily(conversation.model) !== fallbackModel) return fault(conversation);
      return scriptLegs(
        conversation.firstMessage.includes('<last-handoff>') ? [callWriteFile('b.txt', 'b'), reportComplete()] : steps,
      )(conversation);
    };
    harness.requestTask('/marathon Add the files');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(getModelFamilies(harness, 'worker')).toEqual(['sol', fallbackModel, fallbackModel]);
  });
}

e2eTest(
  'falls back to the other CLI when one crashes before doing any work',
  { with: { ...CODEX_INPUTS, 'codex-path': '/bin/false' }, model: scriptRoles() },
  async (harness) => {
    harness.requestTask('/marathon Add the file');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('done.txt')).toBe('done\n');
    expect(getModelFamilies(harness, 'worker')).toEqual(['sonnet']);
  },
);

e2eTest(
  'retries a model that timed out after using a fallback model',
  { with: { ...CODEX_INPUTS, 'idle-minutes': 0.12 } },
  async (harness) => {
    let isModelAvailable = false;
    const restoreModelAndHandOff = () => {
      isModelAvailable = true;
      harness.advanceClock(20 * MINUTE_MS);
      return writeHandoff();
    };
    harness.model.script = (conversation) => {
      if (getModelFamily(conversation.model) === 'astra')
        return scriptLegs([callWriteFile('a.txt', 'a'), restoreModelAndHandOff])(conversation);
      return isModelAvailable ? scriptRoles()(conversation) : hangRequest();
    };
    harness.requestTask('/marathon Add the files');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(getModelFamilies(harness, 'worker')).toEqual(['sol', 'astra', 'sol']);
  },
);

e2eTest('keeps the model when its process crashes after doing some work', { with: CODEX_INPUTS }, async (harness) => {
  harness.model.script = scriptLegs(
    [callWriteFile('a.txt', 'a'), callShell('kill -9 $PPID'), replyText('Unreachable.')],
    [reportComplete()],
  );
  harness.requestTask('/marathon Add the file');
  await harness.waitUntilIdle();

  expect(harness.outputs.status).toBe('complete');
  expect(getModelFamilies(harness, 'worker')).toEqual(['sol', 'sol']);
  expect(harness.readJournal().find(({ type }) => type === 'leg-ended')).toMatchObject({ ending: 'crashed' });
  expect(harness.readFile('a.txt')).toBe('a');
});

e2eTest(
  "shows on the board when a reviewer falls back to the other reviewer's model",
  { with: { ...OPENAI_KEY_INPUT, workers: 'opus' } },
  async (harness) => {
    harness.model.script = (conversation) =>
      getModelFamily(conversation.model) === 'opus' ? scriptRoles()(conversation) : replyHttpError(404);
    harness.requestTask('/marathon Add the file');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(getModelFamilies(harness, 'reviewer').sort()).toEqual(['astra', 'opus', 'opus', 'sol', 'sonnet']);
    expect(harness.getBoard()).toMatch(/opus.*(?:stood|stands|standing) in for.*astra/i);
  },
);

e2eTest(
  'applies a change of worker and gate models from the next agent onward',
  { with: OPENAI_KEY_INPUT },
  async (harness) => {
    const switchModels = async () => {
      harness.maintainer.postComment(harness.getPullRequest().number, '/marathon switch to all Claude');
      harness.maintainer.postComment(harness.getPullRequest().number, '/marathon gate Sonnet plus Astra');
      await harness.waitUntil(
        () => harness.readJournal().filter(({ type }) => type === 'command-received').length === 2,
      );
      return callWriteFile('a.txt', 'a');
    };
    harness.model.script = scriptRoles({
      worker: scriptLegs([switchModels, writeHandoff()], [callWriteFile('b.txt', 'b'), reportComplete()]),
    });
    harness.requestTask('/marathon Add the files');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(getModelFamilies(harness, 'worker')).toEqual(['sol', 'sonnet']);
    expect(getModelFamilies(harness, 'reviewer').sort()).toEqual(['astra', 'sonnet']);
    expect(harness.readFile('a.txt')).toBe('a');
    expect(harness.readFile('b.txt')).toBe('b');
  },
);
