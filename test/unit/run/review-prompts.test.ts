import { expect, test } from '@jest/globals';
import { buildKickoffPrompt, buildReviewPrompt } from '../../../src/prompts/gate.ts';
import { buildLegPrompt } from '../../../src/prompts/leg.ts';
import { listManualChecks } from '../../../src/run/pull-request.ts';
import {
  buildWorkerPrompt,
  createFinding,
  createHandoff,
  createPromptContext,
  createText,
  endRound,
} from './pull-request-driver.ts';
import { createCharter, StateDriver } from './state-driver.ts';

const startRun = (kickoff = {}) => new StateDriver({ gate: 'opus' }).endKickoff(kickoff);
const buildReviewerPrompt = (run: StateDriver) => buildReviewPrompt(createPromptContext(run), 1, undefined);

test('asks a reviewer for verdicts only on what exists', async () => {
  expect(await buildReviewerPrompt(startRun())).toMatch(/score every key\.$/);
  const charter = createCharter([{ number: 1, text: 'Documented', command: null, goal: null }]);
  expect(await buildReviewerPrompt(startRun({ charter }))).toMatch(/verdict on each target that has no command\.$/);
});

test("shows a reviewer that a defect's command has failed again", async () => {
  const newDefects = [createFinding('critical', 'Zero is accepted', { command: 'node zero.js' })];
  const run = endRound(startRun(), 5, { newDefects }).endLeg('complete');
  run.endStep('checks', {
    type: 'checked',
    commit: run.state.head,
    results: [],
    measurements: [],
    diff: { files: 1, added: 1, removed: 0 },
    defectResults: [{ command: 'node zero.js', exitCode: 3, ms: 1, output: createText('Paid 0') }],
  });
  expect(await buildReviewerPrompt(run)).toMatch(
    /command of D1 again on this commit, and it failed with exit code 3:\nPaid 0[\s\S]*verdict on each open defect/,
  );
});

test('gives the commit convention to the kickoff and to workers, and not to reviewers', async () => {
  const run = startRun();
  const context = { ...createPromptContext(run), commitInstructions: 'Follow the convention.' };
  const [brief] = run.state.task.plan.briefs;
  expect(await buildKickoffPrompt(context, [])).toContain('Follow the convention.');
  expect(await buildLegPrompt(context, { number: 1, brief })).toContain('Follow the convention.');
  expect(await buildReviewPrompt(context, 1, undefined)).not.toContain('Follow the convention.');
});

test('lists only the major defects for an extra round', async () => {
  const newDefects = [createFinding('major', 'Rounds up'), createFinding('minor', 'A typo', { location: 'README' })];
  const prompt = await buildWorkerPrompt(endRound(startRun(), 9, { newDefects }));
  expect(prompt).toContain('Rounds up');
  expect(prompt).not.toContain('A typo');
});

test('quotes an earlier handoff without what is written for people', async () => {
  const text = createText('## Template\n~~~~\n## Progress\nRisks\n~~~~\n## Key Context\nUse cents.\n## Commit\nAdd it');
  const run = endRound(startRun(), 9, {}, { handoff: createHandoff('Done', { text }) });
  expect(await buildWorkerPrompt(run.endCi().sendNote().endKickoff())).toContain(
    ':\n## Key Context\nUse cents.\n</earlier-handoff>',
  );
});

test('tells a worker what the kickoff has answered', async () => {
  expect(await buildWorkerPrompt(startRun({ answers: ['Yes, it is thread-safe.'] }))).toMatch(
    /<already-answered-to-the-person>\n- Yes, it is thread-safe\./,
  );
});

test('an auto-fix keeps the manual checks, and marks the notes that were settled before it', async () => {
  const run = startRun().sendNote({ text: createText('Old') });
  endRound(run, 9, { checkByHand: ['Open the receipt'] }).endCi();
  run.sendCommand({ kind: 'review-comment', cause: 'changes-requested' }, { text: createText('New') });
  run.addEvent({ type: 'auto-fix-started', cause: 'changes-requested' });
  expect(await buildWorkerPrompt(run)).toContain('(Settled) maintainer: Old\n\nmaintainer: New');
  expect(await buildReviewerPrompt(run)).toContain('Open the receipt');
  expect(endRound(run, 9).state.task.gate.rounds.at(-1)).toMatchObject({ number: 2, verdict: { total: 90 } });
  expect(listManualChecks([run.state.task])).toEqual(['Open the receipt']);
});

test.each([
  { earlierRound: 'a failed round', score: 5, newDefects: [] },
  { earlierRound: 'a pass with a major defect', score: 9, newDefects: [createFinding('major', 'Rounds up')] },
])('keeps the manual check of $earlierRound, and shows it to the next reviewer', async ({ score, newDefects }) => {
  const run = endRound(startRun(), score, { newDefects, checkByHand: ['Open the receipt'] });
  expect(await buildReviewerPrompt(run)).toContain('Open the receipt');
  expect(listManualChecks([endRound(run, 9).state.task])).toEqual(['Open the receipt']);
});

test('marks a default, and gives the answer that replaces it once after a leg has covered it', async () => {
  const question = { number: 1, text: 'Round how?', options: [{ text: 'Up' }, { text: 'To even' }], fallback: 'A' };
  const run = startRun({ questions: [question] }).advanceClock(3_600_000);
  expect(await buildWorkerPrompt(run)).toContain('Round how? Up (the default)');
  run.sendCommand({ kind: 'answers', answers: [{ question: 1, option: 'B' }], agree: false });
  expect(await buildWorkerPrompt(run)).toContain('Answer: To even');
  expect((await buildWorkerPrompt(endRound(run, 5))).match(/To even/g)).toHaveLength(1);
});
