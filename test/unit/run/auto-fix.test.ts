import { describe, expect, test } from '@jest/globals';
import { writeReferenceFiles } from '../../../src/engine/reference-files.ts';
import { buildKickoffPrompt, buildReviewPrompt } from '../../../src/prompts/gate.ts';
import { buildLegPrompt, buildNoteMessage } from '../../../src/prompts/leg.ts';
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

const THREAD =
  'pay.js, line 2: Why cents?\n\nThat is review comment 7. The thread is unresolved. It is on the new side';

function startRun({ gate = 'opus', splits = false } = {}) {
  const run = new StateDriver({ gate });
  run.state.start.github = { url: 'https://github.com/example/project', ownPullRequest: false } as never;
  return run.endKickoff({ splits });
}

const completeRun = (review = {}, run = startRun()) =>
  endRound(run, 9, review, { handoff: createHandoff('Pay\nIt pays.') }).endCi();

const requestChanges = (run: StateDriver, text = 'Rename it') =>
  run
    .sendCommand({ kind: 'review-comment', cause: 'changes-requested' }, { text: createText(text) })
    .addEvent({ type: 'auto-fix-started', cause: 'changes-requested' });

/** Starts an auto-fix whose merge of the base conflicts in `HISTORY.md`. */
function startConflictFix(run: StateDriver) {
  run.syncsAutomatically = false;
  run.addEvent({ type: 'auto-fix-started', cause: 'conflict' });
  run.syncsAutomatically = true;
  const position = { commit: run.state.head, conflict: { files: ['HISTORY.md'], merging: run.createCommit() } };
  return run.endStep('sync', { type: 'synced', position });
}

const sendReviewComment = (run: StateDriver) =>
  run.sendCommand({ kind: 'review-comment' }, { id: 'diff-7', text: createText(THREAD) });

describe('an answered review thread', () => {
  function answerThread() {
    const handoff = createHandoff('Pay', { replies: { 7: { text: 'Floats round badly.' } } });
    const run = sendReviewComment(startRun()).addEvent({ type: 'notes-delivered', count: 1 });
    return endRound(run, 9, {}, { handoff }).endCi();
  }

  test('is shown with its reply in a later fix, which is asked for no replies', async () => {
    const prompt = await buildWorkerPrompt(startConflictFix(answerThread()));
    expect(prompt).toMatch(/\(Settled\) maintainer: pay\.js[\s\S]*Floats round badly/);
    expect(prompt).not.toMatch(/unresolved|## Replies/);
  });

  test('is settled for a follow-up, whose reviewers do not see the reply', async () => {
    const context = createPromptContext(answerThread().sendNote());
    expect(await buildKickoffPrompt(context, [])).toMatch(/\(Settled\) maintainer: pay\.js[\s\S]*Floats round badly/);
    const reviewerPrompt = await buildReviewPrompt(context, 1, undefined);
    expect(reviewerPrompt).toContain('Why cents?');
    expect(reviewerPrompt).not.toContain('Floats round badly');
  });
});

test('tells a running worker how to reply to a review comment', async () => {
  expect(await buildNoteMessage(createPromptContext(sendReviewComment(startRun())), 0, 1)).toContain('## Replies');
});

test('describes a fixed defect that a note mentions', async () => {
  const run = requestChanges(completeRun({ newDefects: [createFinding('minor', 'A typo')] }), 'Fix d1 too');
  endRound(run, 9, { openDefects: [{ id: 'D1', fixed: true, evidence: 'Gone.' }] }).endCi();
  expect(await buildWorkerPrompt(startConflictFix(run))).toContain('D1 (fixed) A typo');
});

test('does not ask a fix for a conflict to fix minor defects', async () => {
  const run = startConflictFix(completeRun({ newDefects: [createFinding('minor', 'A typo')] }));
  const prompt = await buildWorkerPrompt(run);
  expect(prompt).toMatch(/only-if-asked>\n- D1 \(minor\) A typo/);
  expect(prompt).not.toContain('<to-fix>');
});

test('gives a later worker the template as last filled in', async () => {
  const handoff = createHandoff('Pay', { template: '## Risks\nRounding.' });
  const run = endRound(startRun(), 9, {}, { handoff }).endCi().sendNote().endKickoff();
  const options = { number: 2, brief: run.state.task.plan.briefs[0], template: '## Risks' };
  expect(await buildLegPrompt(createPromptContext(run), options)).toContain('## Risks\nRounding.');
});

test("the memo of a fix has that fix's summary", () => {
  const handoff = createHandoff('Rename\nIt is now taxRate.');
  const memo = renderLatestPost(endRound(requestChanges(completeRun()), 9, {}, { handoff }).endCi(), 'stop');
  expect(memo).toMatch(/After requested changes\*\*\n\nIt is now taxRate/);
  expect(memo).not.toContain('It pays');
});

test.each([
  { hasNote: false, title: 'After a conflict with the base**' },
  { hasNote: true, title: 'After a conflict with the base, and further comments**' },
])('describes a conflict under $title, with its files', ({ hasNote, title }) => {
  const run = startConflictFix(completeRun());
  if (hasNote) run.sendNote();
  endRound(run, 9, {}, { handoff: createHandoff('Merge\nBoth entries stay.') }).endCi();
  expect(renderPullRequestBody(run.state, { now: run.now })).toContain(
    `${title}\n\nMerging the base conflicted in \`HISTORY.md\`.\n\nBoth entries stay.`,
  );
});

test('lists only its own briefs under a fix that was planned across workers', () => {
  function finishBriefs(run: StateDriver, ids: string[], handoffFields = {}) {
    const briefs = ids.map((id) => ({ id, goal: id, files: [], howToCheck: '', dependsOn: [] }));
    run.endStep('plan', { type: 'planned', briefs, approach: '', notes: run.state.task.guidance.notes.length });
    for (const id of ids) {
      const merge = { onto: run.state.head, position: { commit: run.createCommit() }, results: [], failedChecks: [] };
      run.endLeg('complete', { handoff: createHandoff(`The ${id}`, handoffFields) });
      run.endStep('merge', { type: 'merged', ...merge });
    }
    return run.endChecks().endReview(0, createReviewAnswer([9, 9, 9]));
  }
  const run = finishBriefs(startRun({ splits: true }), ['lexer', 'parser'], { overallSummary: 'It parses.' }).endCi();
  finishBriefs(endRound(requestChanges(run), 5), ['tests', 'docs']).endCi();
  const description = renderPullRequestBody(run.state, { now: run.now });
  expect(description).toMatch(/It parses[\s\S]*After requested changes[\s\S]*The tests[\s\S]*The docs/);
  expect(description).not.toContain('The lexer');
});

test('both reviews of a fix are full ones at once', () => {
  const run = startRun({ gate: 'opus, sonnet' }).completeRound([9, 9, 9]).endCi();
  expect(requestChanges(run).endLeg('complete').endChecks().runningSteps).toMatchObject([
    { kind: 'review', round: 2, full: true },
    { kind: 'review', round: 2, full: true },
  ]);
});

test.each([
  { newDefects: [], next: 'ci' },
  { newDefects: [createFinding('major', 'Loses the fee', { location: 'fee.js:1' })], next: 'leg' },
])('after the extra rounds are spent, a fix with the defects $newDefects goes on to $next', ({ newDefects, next }) => {
  const run = endRound(startRun(), 9, { newDefects: [createFinding('major', 'Rounds up')] });
  endRound(endRound(run, 9), 9).endCi();
  expect(run.state.status).toBe('complete');
  expect(endRound(requestChanges(run), 9, { newDefects }).runningKinds).toEqual([next]);
});

test.each([
  { breaking: 'None.', expected: 'Rates are in cents.' },
  { breaking: 'Rates and fees are in cents.', expected: 'Rates and fees are in cents.' },
  { breaking: 'Withdrawn.', expected: undefined },
])('warns of $expected after a fix says that $breaking breaks', ({ breaking, expected }) => {
  const run = endRound(startRun(), 9, {}, { handoff: createHandoff('Pay', { breaking: 'Rates are in cents.' }) });
  endRound(requestChanges(run.endCi()), 9, {}, { handoff: createHandoff('Rename', { breaking }) }).endCi();
  const description = renderPullRequestBody(run.state, { now: run.now });
  expect(/Breaking changes\*\*[>\s]*(.*)/.exec(description)?.[1]).toBe(expected);
});

test('gives a worker the errors and the end of a long CI output, and all of it as a file', async () => {
  const output = { file: 'ci/1.log', excerpt: `Installing\nError: no changelog\n${'Cleaning up\n'.repeat(5000)}` };
  const run = endRound(startRun(), 9).endCi('failed', [{ failsOnBase: false, output }]);
  const prompt = await buildWorkerPrompt(run);
  expect(prompt).toContain('The full output is in .marathon/ci/1.log.');
  expect(prompt).toContain('Error: no changelog');
  expect(prompt).not.toContain('Installing');
  const files = new Map();
  const directory = { writeFile: (name, text) => files.set(name, text) };
  await writeReferenceFiles(createPromptContext(run), directory, run.state.task.plan.briefs[0]);
  expect(files.get('ci/1.log')).toBe(output.excerpt);
});

test('shows a reviewer the CI failure that the work fixes', async () => {
  const output = { file: 'ci/1.log', excerpt: 'Error: no changelog' };
  const run = endRound(startRun(), 9).endCi('failed', [{ failsOnBase: false, output }]);
  const prompt = await buildReviewPrompt(createPromptContext(run), 2, undefined);
  expect(prompt).toContain('failed on an earlier commit. Check that the cause is fixed.\nError: no changelog');
});

test('tells a reviewer why the work was reopened, and which files conflicted', async () => {
  const prompt = await buildReviewPrompt(createPromptContext(startConflictFix(completeRun())), 2, undefined);
  expect(prompt).toMatch(/reopened for a conflict with the base\..*both sides in HISTORY\.md/);
});
