import { describe, expect, test } from '@jest/globals';
import { buildKickoffPrompt, buildPlanPrompt, buildReviewPrompt } from '../../../src/prompts/gate.ts';
import { buildNoteMessage } from '../../../src/prompts/leg.ts';
import { parseHandoffEntries } from '../../../src/run/handoff-entries.ts';
import { listManualChecks } from '../../../src/run/pull-request.ts';
import { renderBoard } from '../../../src/views/board.ts';
import { renderPullRequestBody } from '../../../src/views/pull-request.ts';
import {
  buildWorkerPrompt,
  createFinding,
  createHandoff,
  createPromptContext,
  createText,
  endRound,
  renderLatestPost,
} from './pull-request-driver.ts';
import { createReviewAnswer, StateDriver } from './state-driver.ts';

describe('a follow-up task', () => {
  function startFollowUp() {
    const question = { number: 1, text: 'Round how?', options: [{ text: 'Up' }, { text: 'To even' }], fallback: 'A' };
    const run = new StateDriver({ gate: 'opus' })
      .endKickoff({ questions: [question], repositoryNotes: 'Tests are in spec/.' })
      .sendCommand({ kind: 'answers', answers: [{ question: 1, option: 'B' }], agree: false })
      .sendNote({ text: createText('Add no dependency') })
      .addEvent({ type: 'notes-delivered', count: 1 })
      .recordUsage(2);
    const review = { newDefects: [createFinding('minor', 'Zero is accepted')], checkByHand: ['Open the receipt'] };
    return endRound(run, 10, review, { handoff: createHandoff('Payments') })
      .endCi()
      .sendNote({ text: createText('fix D1 too') });
  }

  test.each(['D1 (minor) Zero is accepted', 'Round how? To even', 'Add no dependency'])(
    'tells every role: %s',
    async (text) => {
      const run = startFollowUp();
      expect(await buildKickoffPrompt(createPromptContext(run), [])).toContain(text);
      run.endKickoff();
      expect(await buildWorkerPrompt(run)).toContain(text);
      expect(await buildReviewPrompt(createPromptContext(run), 1, undefined)).toContain(text);
    },
  );

  test.each(['Handoff of Payments', 'Tests are in spec/.'])('tells builders and no reviewer: %s', async (text) => {
    const run = startFollowUp().endKickoff();
    expect(await buildWorkerPrompt(run)).toContain(text);
    expect(await buildPlanPrompt(createPromptContext(run), 4)).toContain(text);
    expect(await buildReviewPrompt(createPromptContext(run), 1, undefined)).not.toContain(text);
  });

  test('names a defect to a worker after the gate is turned off', async () => {
    const run = startFollowUp().sendCommand({ kind: 'configure', overrides: { gate: [] } });
    expect(await buildWorkerPrompt(run)).toContain('D1 (minor) Zero is accepted');
  });

  test('keeps open defects, manual checks and the first score in the description', () => {
    const run = endRound(startFollowUp().endKickoff(), 9, { newDefects: [createFinding('minor', 'A typo')] }).endCi();
    expect(renderPullRequestBody(run.state, { now: run.now })).toMatch(
      /scored 100[\s\S]*D1 minor[\s\S]*D2 minor[\s\S]*Open the receipt/,
    );
  });

  test('shows the cost of all tasks', () => {
    const run = endRound(startFollowUp().endKickoff().recordUsage(1), 9).endCi();
    expect(renderLatestPost(run, 'stop')).toContain('$3.00 with the earlier tasks');
  });
});

describe('a plan of several briefs', () => {
  const createBrief = (id: string, dependsOn: string[] = []) => ({
    id,
    goal: id,
    files: [],
    howToCheck: '',
    dependsOn,
  });
  const startPlan = (briefs = [createBrief('lexer'), createBrief('parser')]) =>
    new StateDriver({ gate: 'opus' })
      .endKickoff({ splits: true })
      .endStep('plan', { type: 'planned', briefs, approach: '' });

  function finishBrief(run: StateDriver, id: string, handoffFields: object = {}, leg: object = {}) {
    const step = run.runningSteps.find((running) => running.kind === 'leg' && running.brief === id);
    const merge = { onto: run.state.head, position: { commit: run.createCommit() }, results: [], failedChecks: [] };
    return run
      .endLeg('complete', { step, handoff: createHandoff(`The ${id}`, handoffFields), ...leg })
      .endStep('merge', { type: 'merged', ...merge });
  }

  test('gives a brief the handoffs of its dependencies only', async () => {
    const run = startPlan([createBrief('lexer'), createBrief('docs'), createBrief('parser', ['lexer'])]);
    finishBrief(finishBrief(run, 'docs'), 'lexer');
    const prompt = await buildWorkerPrompt(run, 'parser');
    expect(prompt).toContain('Handoff of The lexer');
    expect(prompt).not.toContain('Handoff of The docs');
  });

  test('gives the briefs of a new round the handoffs of the last', async () => {
    const run = finishBrief(finishBrief(startPlan(), 'lexer'), 'parser')
      .endChecks()
      .endReview(0, createReviewAnswer([5, 5, 5]))
      .endStep('plan', { type: 'planned', briefs: [createBrief('lexer'), createBrief('tests')], approach: '' });
    expect(await buildWorkerPrompt(run, 'lexer')).toMatch(/Handoff of The lexer[\s\S]*Handoff of The parser/);
  });

  test('shows no finished worker on the board while another works', () => {
    const run = finishBrief(startPlan(), 'lexer', { progress: 'Done.' });
    expect(renderBoard(run.state, { now: run.now })).not.toContain('says:');
    run.endLeg('working', { handoff: createHandoff('', { status: 'working', progress: 'Half of it parses.' }) });
    expect(renderBoard(run.state, { now: run.now })).toContain('**The worker on parser says:** Half of it parses.');
  });

  test('tells a worker how to respond to a note that is not its own', async () => {
    const message = await buildNoteMessage(createPromptContext(startPlan().sendNote()), 0, 1);
    expect(message).toMatch(/not mine[\s\S]*\(Note 1\) maintainer: message/);
    expect(message).not.toContain('Follow it');
  });

  test.each([
    { lexer: 'not mine', parser: 'done', next: 'checks' },
    { lexer: undefined, parser: 'done', next: 'checks' },
    { lexer: 'followed', parser: 'not mine', next: 'checks' },
    { lexer: 'not mine', parser: 'not mine', next: 'leg' },
    { lexer: undefined, parser: 'followed', next: 'leg' },
  ])('goes on to $next after the responses $lexer and $parser', ({ lexer, parser, next }) => {
    const run = startPlan().sendNote();
    finishBrief(run, 'lexer', lexer ? { noteResponses: { 1: lexer } } : {}, { notes: lexer ? 1 : 0 });
    finishBrief(run, 'parser', { noteResponses: { 1: parser } });
    expect(run.runningKinds).toEqual([next]);
  });

  test('ignores a response to a note that the worker has not received', () => {
    const run = finishBrief(startPlan(), 'lexer', { noteResponses: { 1: 'done' } }).sendNote();
    expect(finishBrief(run, 'parser').runningKinds).toEqual(['leg']);
  });

  test("describes the briefs with the last worker's overall summary and reading order", async () => {
    const run = startPlan().sendNote();
    expect(await buildWorkerPrompt(run, 'lexer')).not.toContain('## Overall Summary');
    finishBrief(finishBrief(run, 'lexer', { readingOrder: '- a.js: old role' }), 'parser');
    expect(await buildWorkerPrompt(run)).toContain('## Overall Summary');
    const handoff = createHandoff('The note', { overallSummary: 'It parses.', readingOrder: '- a.js: new role' });
    endRound(run, 9, {}, { handoff }).endCi();
    const changedFiles = [{ path: 'a.js', status: 'added', added: 1, removed: 0 }];
    const description = renderPullRequestBody(run.state, { now: run.now, changedFiles });
    expect(description).toMatch(/What changed\n\nIt parses\.[\s\S]*new role/);
    expect(description).not.toContain('The lexer');
  });

  test("opens the summaries of concurrent briefs with a reviewer's summary of the whole", () => {
    const run = finishBrief(finishBrief(startPlan(), 'lexer'), 'parser').endChecks();
    run.endStep('review', { type: 'reviewed', answer: createReviewAnswer([9, 9, 9]), summary: 'It parses.' }).endCi();
    expect(renderPullRequestBody(run.state, { now: run.now })).toMatch(
      /What changed\n\nIt parses\.[\s\S]*The lexer[\s\S]*The parser/,
    );
  });

  test('gives a follow-up the handoff that superseded the briefs, and only names theirs', async () => {
    const run = finishBrief(finishBrief(startPlan().sendNote(), 'lexer'), 'parser');
    endRound(run, 9, {}, { handoff: createHandoff('The note') }).endCi();
    const prompt = await buildWorkerPrompt(run.sendNote().endKickoff());
    expect(prompt).toMatch(/Handoff of The note[\s\S]*Handoff-of-The-lexer\.md/);
    expect(prompt).not.toContain('Handoff of The lexer');
  });

  test('keeps every summary whole after a leg for a note', () => {
    const statement = `The lexer\n${'It reads tokens. '.repeat(60)}Rotate the key.`;
    const run = finishBrief(finishBrief(startPlan().sendNote(), 'lexer', { statement }), 'parser');
    endRound(run, 9, {}, { handoff: createHandoff('The note') }).endCi();
    expect(renderPullRequestBody(run.state, { now: run.now })).toMatch(
      /Rotate the key[\s\S]*The parser[\s\S]*The note/,
    );
  });
});

describe("a worker's question", () => {
  const handoff = createHandoff('Half', {
    status: 'working',
    questions: [{ text: 'Keep the flag?', assumption: 'Keep it' }],
  });
  const askQuestion = () => new StateDriver({ gate: 'opus' }).endKickoff().endLeg('working', { handoff });

  test('is posted once, while the work goes on', () => {
    const run = askQuestion().endLeg('working', { handoff });
    expect(run.runningKinds).toEqual(['leg']);
    expect(run.state.posts.filter(({ kind }) => kind === 'question')).toHaveLength(1);
    expect(renderLatestPost(run, 'question')).toMatch(/Keep the flag\?[\s\S]*Keep it[\s\S]*1: <your answer>/);
  });

  test('does not hold back complete, whose memo lists the assumption', () => {
    const run = endRound(askQuestion(), 9).endCi();
    expect(run.state.status).toBe('complete');
    expect(renderLatestPost(run, 'stop')).toMatch(/Still open[\s\S]*Keep the flag\?/);
  });

  test('is open in the description, and no decision', () => {
    const run = endRound(askQuestion(), 9).endCi();
    const description = renderPullRequestBody(run.state, { now: run.now });
    expect(description).toMatch(/Still open[\s\S]*Question 1.*Keep the flag\? A worker assumed: Keep it/);
    expect(description).not.toContain('Decisions');
  });

  test('gives way to a review that overrules the assumption', async () => {
    const run = askQuestion().sendNote({ text: createText('Remove the flag') });
    expect(await buildWorkerPrompt(run)).toMatch(/\(1\.1\) Keep the flag\?[\s\S]*"Overruled <number>/);
    const entries = parseHandoffEntries('- **Overruled 1.1:** It is removed');
    endRound(run, 9, {}, { handoff: createHandoff('Done', entries) }).endCi();
    const description = renderPullRequestBody(run.state, { now: run.now });
    for (const text of [description, await buildWorkerPrompt(run.sendNote().endKickoff())]) {
      expect(text).toMatch(/Keep the flag\?.*It is removed/);
      expect(text).not.toContain('Keep it');
    }
  });

  test.each([
    { hasLaterNote: false, revision: undefined },
    { hasLaterNote: true, revision: 'Kept' },
  ])("has the revision $revision of a user's answer if hasLaterNote is $hasLaterNote", ({ hasLaterNote, revision }) => {
    const run = askQuestion().sendCommand({
      kind: 'answers',
      answers: [{ question: 1, text: 'Drop it' }],
      agree: false,
    });
    if (hasLaterNote) run.sendNote();
    run.endLeg('working', { handoff: createHandoff('', { status: 'working', revisions: { 1.1: 'Kept' } }) });
    expect(run.state.task.guidance.questions[0].answer.revision).toBe(revision);
  });

  test('keeps its number in a follow-up', () => {
    const question = { number: 1, text: 'Which?', options: [{ text: 'This' }], fallback: 'A' };
    const run = endRound(askQuestion(), 9)
      .endCi()
      .sendNote()
      .endKickoff({ questions: [question] });
    expect(run.state.task.guidance.questions).toMatchObject([
      { number: 1, text: 'Keep the flag?' },
      { number: 2, text: 'Which?' },
    ]);
  });

  test('reaches reviewers only once it is answered', async () => {
    const run = askQuestion();
    const buildPrompt = () => buildReviewPrompt(createPromptContext(run), 1, undefined);
    expect(await buildPrompt()).not.toContain('Keep the flag?');
    run.sendCommand({ kind: 'answers', answers: [{ question: 1, text: 'Drop it' }], agree: false });
    expect(await buildPrompt()).toContain('Keep the flag? Drop it');
  });
});

test('lists a manual check once if a longer one has all of its words', () => {
  const checkByHand = ['Try the preflight in Chrome.', 'Check the preflight in a real Chrome.', 'Try it in Safari.'];
  const run = endRound(new StateDriver({ gate: 'opus' }).endKickoff(), 9, { checkByHand });
  expect(listManualChecks([run.state.task])).toEqual(checkByHand.slice(1));
});
