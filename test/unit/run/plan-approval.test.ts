import { expect, test } from '@jest/globals';
import { parseCommand } from '../../../src/commands/parse.ts';
import { buildPlanPrompt } from '../../../src/prompts/gate.ts';
import {
  buildWorkerPrompt,
  createPromptContext,
  createText,
  endRound,
  renderLatestPost,
} from './pull-request-driver.ts';
import { StateDriver } from './state-driver.ts';

const proposal = { approach: 'Wrap the client.', files: ['src/client.ts'], noteCount: 0 };
const briefs = ['lexer', 'parser'].map((id) => ({
  id,
  goal: `Port the ${id}`,
  files: [`${id}.ts`],
  howToCheck: '',
  dependsOn: [],
}));

const proposePlan = (kickoff = {}) =>
  new StateDriver({ gate: 'opus', 'approve-plan': 'true' }).endKickoff({ proposal, ...kickoff });
const say = (run: StateDriver, text: string) => run.sendCommand(parseCommand(text), { text: createText(text) });

test('the kickoff shows the approach and its files', () => {
  const run = new StateDriver({ gate: 'opus' }).endKickoff({ proposal });
  expect(renderLatestPost(run, 'kickoff')).toMatch(/Approach[\s\S]*Wrap the client[\s\S]*src\/client\.ts/);
});

test('the briefs are posted with their files', () => {
  const run = new StateDriver({ gate: 'opus' })
    .endKickoff({ splits: true })
    .endStep('plan', { type: 'planned', briefs, approach: '' });
  expect(renderLatestPost(run, 'plan')).toMatch(/Port the lexer.*lexer\.ts[\s\S]*Port the parser.*parser\.ts/);
});

test("a brief's title is separated from its details in the plan", () => {
  const detailedBriefs = briefs.map((brief) => ({ ...brief, goal: `${brief.goal}\nKeep the API.` }));
  const run = new StateDriver({ gate: 'opus' })
    .endKickoff({ splits: true })
    .endStep('plan', { type: 'planned', briefs: detailedBriefs, approach: '' });
  expect(renderLatestPost(run, 'plan')).toContain('Port the lexer<br>Keep the API.');
});

test('a plan that needs approval blocks the run before any leg', () => {
  const run = proposePlan({ splits: true }).endStep('plan', { type: 'planned', briefs, approach: '' });
  expect(run.state).toMatchObject({ status: 'blocked', stop: { cause: 'plan' }, legs: [] });
  expect(renderLatestPost(run, 'stop')).toMatch(/Wrap the client[\s\S]*lexer\.ts[\s\S]*approve/);
});

test('`approve` starts the work on the approved approach', async () => {
  const run = say(proposePlan(), 'Approve.');
  expect(run.runningKinds).toEqual(['leg']);
  expect(await buildWorkerPrompt(run)).toContain('approved>\nWrap the client.');
});

test.each(['continue', 'agree', 'looks good', 'budget $70'])('`%s` approves nothing, and says so', (text) => {
  const run = say(proposePlan(), text);
  expect(run.state.stop?.cause).toBe('plan');
  expect(renderLatestPost(run, 'reply')).toContain('still waits');
});

test('other words have the plan revised, and it waits again', async () => {
  const run = say(proposePlan(), 'Replace the client instead');
  expect(await buildPlanPrompt(createPromptContext(run), 4)).toMatch(
    /Wrap the client[\s\S]*Replace the client instead[\s\S]*Revise/,
  );
  run.endStep('plan', { type: 'planned', briefs: briefs.slice(1), approach: 'Replace it.', notes: 1 });
  expect(run.state.stop?.cause).toBe('plan');
  expect(renderLatestPost(run, 'stop')).toContain('Replace it.');
});

test('questions are shown with the plan, and hold no runner', () => {
  const run = proposePlan({
    questions: [{ number: 1, text: 'Which?', options: [{ text: 'This' }, { text: 'That' }], fallback: 'A' }],
  });
  expect(renderLatestPost(run, 'stop')).toMatch(/This \(default\)[\s\S]*That/);
  expect(say(run, '1B').runningKinds).toEqual(['plan']);
});

test('the planner writes the plan if the gate is off', () => {
  const run = new StateDriver({ gate: 'off', 'approve-plan': 'true' });
  expect(run.endStep('plan', { type: 'planned', briefs: [], approach: '' }).state.stop?.cause).toBe('plan');
  expect(renderLatestPost(run, 'stop')).toContain('no valid plan');
});

test('`plan first` lasts across jobs, and for one task', () => {
  const run = say(endRound(new StateDriver({ gate: 'opus' }).endKickoff(), 9).endCi(), 'Plan first. Add a cache.');
  expect(run.startJob().endKickoff({ proposal }).state.stop?.cause).toBe('plan');
  say(endRound(say(run, 'approve'), 9).endCi(), 'Add a log.');
  expect(run.endKickoff({ proposal }).runningKinds).toEqual(['leg']);
});

test('`plan first` is declined once work has started', () => {
  const run = say(new StateDriver({ gate: 'off' }), 'plan first');
  expect(renderLatestPost(run, 'reply')).toContain('already started');
});
