import { describe, expect, test } from '@jest/globals';
import { kickoffAnswerSchema } from '../../../src/gate/kickoff.ts';
import type { AgentBehavior } from '../../simulation/agents.ts';
import type { MemoryDirectory } from '../../simulation/workspace.ts';
import { createReviewAnswer } from '../run/state-driver.ts';
import { KICKOFF_ANSWER, runTestJob } from './engine-harness.ts';

function createWorkerBehavior(directory: MemoryDirectory): AgentBehavior {
  const commit = directory.commit.bind(directory);
  const withheld = [{ path: 'ci.yml', reason: 'workflow', patch: 'patch' }] as never;
  directory.commit = async (options) => ({ ...(await commit(options)), withheld });
  const actions = [
    { execute: () => directory.files.set('logo.png', 'x') },
    { execute: () => directory.writeFile('handoff.md', '## Status: COMPLETE') },
  ];
  return () => actions.shift() ?? { text: 'Done.' };
}

/** Runs one disputed round. Every agent except the worker writes `screenshot`, and the adjudicator cites it. */
function runDisputedRound(screenshot: string) {
  const ruling = { point: 'Tidy', side: 'kinder', score: 9, reason: 'Seen', command: null, exitsZero: true };
  return runTestJob({
    settings: { gate: 'opus+sonnet', 'max-legs': '1' },
    agent(directory, _count, { role, model }) {
      if (role === 'worker') return createWorkerBehavior(directory);
      directory.files.set(screenshot, 'x');
      const review = createReviewAnswer([9, 9, model === 'opus' ? 6 : 9]);
      const outputs = {
        planner: KICKOFF_ANSWER,
        reviewer: review,
        adjudicator: { rulings: [{ ...ruling, screenshot }] },
      };
      return () => ({ text: '', output: outputs[role as keyof typeof outputs] });
    },
  });
}

describe.each([
  { screenshot: 'shot.png', origin: 'created', expectedTotal: 90 },
  { screenshot: 'logo.png', origin: 'found in the commit', expectedTotal: 80 },
])('a ruling that cites a screenshot that the adjudicator $origin', ({ screenshot, expectedTotal }) => {
  test('passes the diffs of withheld and committed work to the reviewers and the adjudicator', async () => {
    const { told } = await runDisputedRound(screenshot);
    expect(told).toHaveLength(5);
    const [plannerPrompt, workerPrompt, ...gatePrompts] = told;
    expect(plannerPrompt).not.toContain('.marathon/withheld.diff');
    expect(workerPrompt).not.toContain('.marathon/withheld.diff');
    for (const prompt of gatePrompts) expect(prompt).toContain('.marathon/withheld.diff');
    expect(gatePrompts.at(-1)).toContain('.marathon/changes.diff');
  });

  test(`gives a total of ${expectedTotal}`, async () => {
    const { state } = await runDisputedRound(screenshot);
    expect(state.task.gate.rounds[0]?.verdict?.total).toBe(expectedTotal);
  });
});

test('a follow-up does not ask again about a check that an earlier task left out', async () => {
  const command = { kind: 'message', overrides: {} } as const;
  const followUp = { id: 'next', by: 'maintainer', text: { file: 'text.md', excerpt: 'More' }, command };
  const { state } = await runTestJob({
    settings: { gate: 'opus', 'answer-minutes': '0' },
    getExitCode: () => 127,
    save({ events, state: { task } }) {
      if (task.number > 1 || !events.some(({ type }) => type === 'stopped')) return undefined;
      return {
        outcome: 'saved',
        hostEvents: [{ type: 'command-received', writtenAt: Number.MAX_SAFE_INTEGER, ...followUp }],
      };
    },
    agent(directory, count, { role }) {
      if (role === 'reviewer') return () => ({ text: '', output: createReviewAnswer([9, 9, 9]) });
      if (role === 'planner') return () => ({ text: '', output: { ...KICKOFF_ANSWER, checks: ['lint'] } });
      const actions = [
        { execute: () => directory.files.set(`file-${count}`, 'x') },
        { execute: () => directory.writeFile('handoff.md', '## Status: COMPLETE') },
      ];
      return () => actions.shift() ?? { text: 'Done.' };
    },
  });
  expect(state).toMatchObject({
    stop: { status: 'complete', detail: '' },
    task: { number: 2, guidance: { questions: [] }, verification: { droppedChecks: ['lint'] } },
  });
});

test("a secret that lies across the length limit of an answer's field is redacted", async () => {
  const { state } = await runTestJob({
    settings: { gate: 'opus', 'max-legs': '1' },
    agent(directory, _count, { role }) {
      if (role === 'worker') return createWorkerBehavior(directory);
      if (role === 'reviewer') return () => ({ text: '', output: createReviewAnswer([9, 9, 9]) });
      const title = `${'x'.repeat(kickoffAnswerSchema.shape.title.maxLength - 12)} made-up-secret`;
      return () => ({ text: '', output: { ...KICKOFF_ANSWER, title } });
    },
  });
  expect(state.task.title).toMatch(/x \*{3}$/);
});

test.each([
  { splits: true, expected: 'It parses.' },
  { splits: false, expected: undefined },
])('gets the summary $expected from the reviewer if splits is $splits', async ({ splits, expected }) => {
  const briefs = ['lexer', 'parser'].map((id) => ({ id, goal: id, files: [id], howToCheck: '', dependsOn: [] }));
  const { state } = await runTestJob({
    settings: { gate: 'opus' },
    agent(directory, count, { role, schema }) {
      const asksFor = (field: string) => JSON.stringify(schema ?? {}).includes(`"${field}":`);
      const review = { ...createReviewAnswer([9, 9, 9]), ...(asksFor('summary') && { summary: 'It parses.' }) };
      const plan = asksFor('briefs') ? { briefs, approach: '' } : { ...KICKOFF_ANSWER, splits };
      if (role !== 'worker') return () => ({ text: '', output: role === 'reviewer' ? review : plan });
      const actions = [
        { execute: () => directory.files.set(`file-${count}`, 'x') },
        { execute: () => directory.writeFile('handoff.md', '## Status: COMPLETE') },
      ];
      return () => actions.shift() ?? { text: 'Done.' };
    },
  });
  expect(state.status).toBe('complete');
  expect(state.task.gate.rounds[0].reviews[0].summary).toBe(expected);
});
