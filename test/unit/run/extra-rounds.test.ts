import { describe, expect, test } from '@jest/globals';
import { buildReviewPrompt } from '../../../src/prompts/gate.ts';
import { parseJournal, serializeJournal } from '../../../src/run/journal/serialization.ts';
import { foldJournal } from '../../../src/run/reducers/fold.ts';
import { buildSummary } from '../../../src/views/summary.ts';
import {
  buildWorkerPrompt,
  createFinding,
  createHandoff,
  createPromptContext,
  endRound,
  renderLatestPost,
} from './pull-request-driver.ts';
import { StateDriver } from './state-driver.ts';

const FIXED = { openDefects: [{ id: 'D1', fixed: true, evidence: 'Tried it.' }] };

const passWithDefect = (severity = 'major', settings = {}) =>
  endRound(
    new StateDriver({ gate: 'opus', ...settings }).endKickoff(),
    9,
    { newDefects: [createFinding(severity, 'Rounds up')] },
    { handoff: createHandoff('First') },
  );

const endRevert = (run: StateDriver, defectResults: object[] = []) =>
  run.endStep('revert', { type: 'reverted', commit: run.createCommit(), defectResults });

describe('after a pass', () => {
  test('a major defect goes to a worker', async () => {
    expect(await buildWorkerPrompt(passWithDefect())).toMatch(/Fix the major defects[\s\S]*D1 \(major\) Rounds up/);
  });

  test('a minor defect gets no round', () => {
    expect(passWithDefect('minor').endCi().state.status).toBe('complete');
  });

  test('a major defect gets no round without budget', () => {
    expect(passWithDefect('major', { 'max-legs': '1' }).endCi().state.status).toBe('complete');
  });

  test('a comment that asks for no work starts no round on a complete run', () => {
    const run = passWithDefect('major', { 'max-legs': '1' }).endCi();
    run.sendCommand({ kind: 'configure', overrides: { budget: { legs: 9 } } });
    run.sendNote().endStep('kickoff', { type: 'follow-up-dismissed' });
    expect(run.state).toMatchObject({ status: 'complete', stepsStarted: { leg: 1 } });
  });

  test('the run completes once the defect is fixed', () => {
    const run = endRound(passWithDefect(), 9, FIXED).endCi();
    expect(buildSummary(run.state)).toMatchObject({ status: 'complete', rounds: 2, openDefects: 0 });
  });

  test('the run completes after two rounds that leave the defect open', () => {
    const run = endRound(endRound(passWithDefect(), 9), 9).endCi();
    expect(buildSummary(run.state)).toMatchObject({ status: 'complete', rounds: 3, openDefects: 1 });
  });

  test('a round that changes nothing is the last', () => {
    const run = passWithDefect().endLeg('complete', { changes: false }).endChecks().endCi();
    expect(buildSummary(run.state)).toMatchObject({ status: 'complete', legs: 2, rounds: 1 });
  });

  test('failed CI after the extra rounds goes to a worker, not to a revert', () => {
    const run = endRound(passWithDefect(), 9, FIXED).endCi('failed', [{ failsOnBase: false }]);
    expect(run.runningKinds).toEqual(['leg']);
  });
});

describe('extra rounds that do not pass', () => {
  const regression = createFinding('critical', 'Crashes', { location: 'cart.js:9', command: 'node cart.js' });
  const failTwice = () => endRound(endRound(passWithDefect(), 5, { ...FIXED, newDefects: [regression] }), 5);

  test('end as complete with the score, defects and summary of the tree that passed', () => {
    const { state } = endRevert(failTwice()).endChecks().endCi();
    expect(buildSummary(state)).toMatchObject({ status: 'complete', score: 90, rounds: 3 });
    expect(state.task.gate.defects).toMatchObject([
      { id: 'D1', status: 'open' },
      { id: 'D2', status: 'reverted' },
    ]);
    expect(state.task.handoff?.statement).toBe('First');
  });

  test('are named in the memo', () => {
    expect(renderLatestPost(endRevert(failTwice()).endChecks().endCi(), 'stop')).toMatch(
      /Round 1 scored 90.*were reverted/,
    );
  });

  test('read back from the journal', () => {
    const run = endRevert(failTwice()).endChecks().endCi();
    expect(foldJournal(parseJournal(serializeJournal(run.events)))).toEqual(run.state);
  });

  test('do not complete if a new critical defect is also in the tree that passed', () => {
    const run = endRevert(failTwice(), [{ command: 'node cart.js', exitCode: 1, ms: 1 }]).endChecks();
    expect(run.runningKinds).toEqual(['leg']);
  });

  test.each<[string, (run: StateDriver) => StateDriver]>([
    ['the checks fail twice', (run) => run.endLeg('complete').endChecks('a').endLeg('complete').endChecks('b')],
    ['the worker is blocked', (run) => run.endLeg('blocked')],
    ['the dollars run out', (run) => run.recordUsage(50).endLeg('working').endChecks()],
  ])('are reverted when %s', (_cause, fail) => {
    expect(endRevert(fail(passWithDefect())).endChecks().endCi().state.status).toBe('complete');
  });

  test('are reverted when the hours run out', () => {
    const run = passWithDefect('major', { budget: '1 hour' });
    while (run.runningKinds.includes('leg')) run.advanceClock(60_000);
    for (let minute = 0; minute < 10; minute++) run.advanceClock(60_000);
    expect(endRevert(run).endChecks().endCi().state.status).toBe('complete');
  });

  test('are not reverted after a note, which the tree that passed does not cover', () => {
    expect(endRound(endRound(passWithDefect().sendNote(), 5), 5).runningKinds).toEqual(['leg']);
  });

  test("are not reverted after a person's push", () => {
    const run = passWithDefect();
    const [tip, commit] = [run.createCommit(), run.createCommit()];
    run.addEvent({ type: 'branch-moved', tip }).endLeg('working');
    run.endStep('reconcile', { type: 'branch-reconciled', tip, position: { commit }, withheld: [], cleared: [] });
    expect(endRound(endRound(run, 5), 5).runningKinds).toEqual(['leg']);
  });
});

describe("a worker's objection", () => {
  const object = (run: StateDriver) =>
    run
      .endLeg('complete', { changes: false, handoff: createHandoff('First', { objections: { D1: 'It prints 2.' } }) })
      .endChecks();
  const rule = (run: StateDriver, overturned: boolean) =>
    run.endStep('adjudicate', {
      type: 'ruled',
      rulings: [{ point: 'D1', overturned, score: null, reason: 'Ran it.', evidence: 'Exit 0.' }],
    });

  test('that is proved dismisses a major defect without another review', () => {
    const run = rule(object(passWithDefect()), true).endCi();
    expect(buildSummary(run.state)).toMatchObject({ status: 'complete', rounds: 1, openDefects: 0 });
  });

  test('that is proved has a commit that the defect failed reviewed again, without the objection', async () => {
    const run = rule(object(passWithDefect('critical')), true);
    expect(run.runningSteps).toMatchObject([{ kind: 'review', round: 2 }]);
    const prompt = await buildReviewPrompt(createPromptContext(run), 2, undefined);
    expect(prompt).toContain('Dismissed: Ran it.');
    expect(prompt).not.toContain('It prints 2.');
  });

  test('that is overruled goes back to the worker with the reason', async () => {
    expect(await buildWorkerPrompt(rule(object(passWithDefect()), false))).toContain('Disputed, and upheld: Ran it.');
  });

  test('gets one ruling', () => {
    expect(object(rule(object(passWithDefect('critical')), false)).runningKinds).toEqual(['leg']);
  });
});
