// Edge cases: commands, pushes and invalid model output that arrive in unexpected run states.
import { describe, expect, test } from '@jest/globals';
import { kickoffAnswerSchema, validateKickoff } from '../../../src/gate/kickoff.ts';
import { evaluateTarget } from '../../../src/gate/targets.ts';
import { validatePlan } from '../../../src/run/plan.ts';
import { getChecks, isUnverified } from '../../../src/run/selectors.ts';
import { renderBoard } from '../../../src/views/board.ts';
import { createCharter, createReviewAnswer, StateDriver } from './state-driver.ts';

const MINUTE_MS = 60_000;
const [PASSING_SCORES, FAILING_SCORES] = [Array(3).fill(9), Array(3).fill(7)];
const createGatedRun = (rawSettings = {}) => new StateDriver({ check: 'test', ...rawSettings });
const createUngatedRun = () => createGatedRun({ gate: 'off' });
const NO_CHANGES = { changes: false };
const createBrief = (id: string) => ({ id, goal: id, files: [], howToCheck: '', dependsOn: [] });
const createPlannedRun = (rawSettings = {}) =>
  createGatedRun(rawSettings)
    .endKickoff({ splits: true })
    .endStep('plan', { type: 'planned', briefs: [createBrief('a'), createBrief('b')] });
const endMerge = (run: StateDriver, overrides = {}) =>
  run.endStep('merge', {
    type: 'merged',
    onto: run.state.head,
    position: { commit: run.createCommit() },
    results: [],
    failedChecks: [],
    ...overrides,
  });
const selectLeg = (run: StateDriver, id: string) => ({
  step: run.runningSteps.find((runningStep) => runningStep.kind === 'leg' && runningStep.brief === id),
});

describe('parallel work', () => {
  test('resolves a deferred conflict in a working copy after the head has moved', () => {
    const run = endMerge(createPlannedRun().endLeg('complete'));
    const tip = run.createCommit();
    run.addEvent({ type: 'branch-moved', tip });
    run.addEvent({ type: 'model-unavailable', model: 'sonnet', outage: { kind: 'limit', detail: 'limit' } });
    const position = { commit: tip, unfinished: run.createCommit(), conflict: { files: ['x'] } };
    run.endStep('reconcile', { type: 'branch-reconciled', tip, position, withheld: [], cleared: [] });
    endMerge(run.endLeg('complete')).advanceClock(61 * MINUTE_MS);
    expect(run.runningSteps).toMatchObject([{ kind: 'leg', worker: 1 }]);
  });

  test('combines the statements of all workers under the task title', () => {
    const run = endMerge(endMerge(createPlannedRun().endLeg('complete')).endLeg('complete'));
    expect(run.state.task.handoff?.statement).toBe('Task\n- Statement\n- Statement');
  });

  test('merges unfinished briefs before a budget stop so that they can resume', () => {
    const run = createPlannedRun({ 'max-legs': '2' }).endLeg().endLeg();
    endMerge(endMerge(run))
      .endChecks()
      .endReview(0, createReviewAnswer(FAILING_SCORES))
      .endReview(1, createReviewAnswer(FAILING_SCORES));
    expect(run.state).toMatchObject({ stop: { cause: 'legs' }, published: run.state.head });
    expect(run.continueRun({ legs: 5 }).runningSteps).toMatchObject([{ brief: 'a' }, { brief: 'b' }]);
  });

  test("merges a blocked worker's commits before the stop unless they fail a check", () => {
    const run = createPlannedRun().endLeg('blocked').endLeg('blocked');
    const { head } = endMerge(run).state;
    endMerge(run, { failedChecks: [{ command: 'test', exitCode: 1, ms: 1 }] });
    expect(run.state).toMatchObject({ stop: { cause: 'agent' }, published: head });
  });

  test('repeats a merge that failed beside a leg once no leg is running', () => {
    const run = createPlannedRun();
    const failedChecks = [{ command: 'test', exitCode: 1, ms: 1 }];
    endMerge(run.endLeg('complete', selectLeg(run, 'a')), { failedChecks, isRetryDue: true });
    expect(run.runningSteps).toMatchObject([{ kind: 'leg', brief: 'b' }]);
    expect(run.endLeg('complete').runningSteps).toMatchObject([{ kind: 'merge', brief: 'a' }]);
    expect(endMerge(endMerge(run)).state.task.plan.briefs).toMatchObject([{ status: 'done' }, { status: 'done' }]);
  });

  test('stalls after five identical merge failures once the other legs have ended', () => {
    const run = createPlannedRun();
    const failedChecks = [{ command: 'test', exitCode: 1, ms: 1, fingerprint: 'same' }];
    for (let leg = 0; leg < 6; leg++) endMerge(run.endLeg('complete', selectLeg(run, 'a')), { failedChecks });
    expect(run.runningSteps).toMatchObject([{ brief: 'b' }]);
    expect(endMerge(run.endLeg('complete')).state.stop?.cause).toBe('same-failure');
    expect(run.continueRun().runningSteps).toMatchObject([{ brief: 'a' }]);
  });
});

describe('user commands', () => {
  test('restores a dropped check when a command sets it again', () => {
    const options = [{ text: 'Keep' }, { text: 'Leave out', dropsCheck: 'test' }];
    const questions = [1, 2].map((number) => ({ number, text: '?', options, fallback: 'A' }));
    const run = createGatedRun().endKickoff({ questions });
    run.sendCommand({ kind: 'answers', answers: [{ question: 1, option: 'B' }], agree: false });
    run.sendCommand({ kind: 'configure', overrides: { check: ['test'] } }).advanceClock(11 * MINUTE_MS);
    expect(getChecks(run.state)).toEqual(['test']);
  });

  test('keeps running reviews when the reviewers are changed', () => {
    const run = createGatedRun().endKickoff().endLeg('complete').endChecks();
    const before = run.runningSteps;
    expect(run.sendCommand({ kind: 'configure', overrides: { gate: ['sonnet', 'opus'] } }).runningSteps).toEqual(
      before,
    );
  });

  test('a follow-up inherits the check and protect overrides but not the budget override', () => {
    const run = createUngatedRun().sendCommand({
      kind: 'configure',
      overrides: { check: ['more'], protect: ['t/**'], budget: { usd: 7 } },
    });
    const { settings } = run.endLeg('complete').endChecks().endCi().startJob().sendNote().state;
    expect(settings).toMatchObject({ check: ['more'], protect: ['t/**'], budget: { usd: 50 } });
  });

  test('applies a check set after completion only to the follow-up task', () => {
    const run = new StateDriver({ gate: 'off' }).endLeg('complete').endChecks().endCi();
    run.sendCommand({ kind: 'configure', overrides: { check: ['test'] } });
    expect(isUnverified(run.state)).toBe(true);
    expect(getChecks(run.sendNote().state)).toEqual(['test']);
  });

  test('delivers a pending note before a plateau stop', () => {
    const plateauRun = createGatedRun()
      .endKickoff()
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .endLeg()
      .endLeg()
      .endLeg()
      .endLeg()
      .endLeg()
      .endChecks();
    expect(
      plateauRun
        .sendNote()
        .endReview(0, createReviewAnswer(FAILING_SCORES))
        .endReview(1, createReviewAnswer(FAILING_SCORES)).runningKinds,
    ).toEqual(['leg']);
    expect(plateauRun.completeRound(FAILING_SCORES).state.status).toBe('plateau');
  });

  test('delivers a pending note before a stall', () => {
    const failingRun = createUngatedRun();
    for (let leg = 0; leg < 5; leg++) failingRun.endLeg('complete').endChecks('same');
    expect(failingRun.endLeg().endLeg().endLeg().endLeg().endLeg().sendNote().endChecks('same').runningKinds).toEqual([
      'leg',
    ]);
  });

  test('does not stall on review comments that need no change', () => {
    const run = createUngatedRun().endLeg('complete');
    for (let count = 0; count < 4; count++) run.sendCommand({ kind: 'review-comment' }).endLeg('complete', NO_CHANGES);
    expect(run.endChecks().endCi().state.status).toBe('complete');
  });

  test('does not complete while a question is unanswered', () => {
    const run = createUngatedRun().endLeg('complete').endChecks().sendCommand({ kind: 'question' }).endCi();
    expect(run.state.status).toBe('running');
    run.endStep('answer', { type: 'answered', answer: { file: 'a.md', excerpt: '' }, isRequest: false });
    expect(run.state.status).toBe('complete');
  });

  test('starts a follow-up task when a question after completion is classified as a request', () => {
    const run = createUngatedRun().endLeg('complete').endChecks().endCi().sendCommand({ kind: 'question' });
    run.endStep('answer', { type: 'answered', answer: { file: 'a.md', excerpt: '' }, isRequest: true });
    expect(run.state.task.number).toBe(2);
    expect(run.runningKinds).toEqual(['leg']);
  });

  test('applies a budget set after completion to the next follow-up only', () => {
    const completeTask = (run: StateDriver) => run.endLeg('complete').endChecks().endCi();
    const run = completeTask(createUngatedRun()).sendCommand({ kind: 'configure', overrides: { budget: { usd: 3 } } });
    expect(run.sendCommand({ kind: 'message', overrides: {} }).state.settings.budget.usd).toBe(3);
    expect(completeTask(run).sendCommand({ kind: 'message', overrides: {} }).state.settings.budget.usd).toBe(50);
  });
});

test('allows one leg to remove a withheld secret before blocking the run', () => {
  const withheld = [{ path: '.env', reason: 'secret' }];
  const run = createUngatedRun().endLeg('complete', { withheld });
  expect(run.runningKinds).toEqual(['leg']);
  expect(run.endLeg('complete', { withheld }).endChecks().endCi().state.stop?.cause).toBe('withheld');
});

test('completes in the same job when the gate passes near the deadline', () => {
  const run = createGatedRun().endKickoff();
  run
    .startJob({ deadline: run.now + 4 * MINUTE_MS })
    .endLeg('complete')
    .endChecks()
    .endReview(0, createReviewAnswer(PASSING_SCORES));
  expect(
    run
      .advanceClock(3.5 * MINUTE_MS)
      .endReview(1, createReviewAnswer(PASSING_SCORES))
      .endCi().state.status,
  ).toBe('complete');
});

test("reopened briefs reference no commit that a user's push replaced", () => {
  const run = createUngatedRun().endLeg('complete');
  const [replaced, tip] = [run.state.head, run.createCommit()];
  run.addEvent({ type: 'branch-moved', tip });
  run.endStep('reconcile', {
    type: 'branch-reconciled',
    tip,
    position: { commit: run.createCommit() },
    withheld: [],
    cleared: [],
  });
  run
    .addEvent({
      type: 'model-unavailable',
      model: run.state.legs[0]?.model ?? '',
      outage: { kind: 'limit', detail: '' },
    })
    .sendNote();
  expect(run.state.task.plan.briefs).toMatchObject([{ status: 'open' }]);
  expect(JSON.stringify(run.state.task.plan.briefs)).not.toContain(replaced);
});

test('does not count short jobs that only wait for CI as crashes', () => {
  const run = createUngatedRun().endLeg('complete').endChecks();
  for (let job = 0; job < 4; job++)
    run
      .startJob({ deadline: run.now + MINUTE_MS })
      .advanceClock(MINUTE_MS)
      .addEvent({ type: 'job-ended' });
  expect(run.startJob().endCi('passed').state.status).toBe('complete');
});

describe('invalid model output', () => {
  const createKickoffOutput = (keys: object[]) => ({
    title: 'Title',
    keys: createCharter().keys.map((key, index) => ({ ...key, ...keys[index] })),
    targets: [],
    checks: [],
    redOutsideTask: [],
    limit: { usd: null, hours: null },
    hasTask: true,
    answers: [],
    questions: [],
    splits: false,
  });

  test('rejects a charter with duplicate key names', () => {
    expect(validateKickoff(kickoffAnswerSchema.parse(createKickoffOutput([{ name: 'tested ' }])))).toMatch(/same name/);
  });

  test('rejects a charter with an out-of-range weight', () => {
    expect(kickoffAnswerSchema.safeParse(createKickoffOutput([{ weight: 1e308 }])).success).toBe(false);
  });

  test('rejects the reserved brief id "task" in a plan with several briefs', () => {
    expect(validatePlan({ briefs: [createBrief('a'), createBrief('task')] })).toMatch(/"task"/);
    expect(validatePlan({ briefs: [createBrief('task')] })).toBeUndefined();
  });

  test('discards a measurement that overflows a number', () => {
    const target = { number: 1, text: '', command: 'count', goal: { compare: 'at least', value: 1 } } as const;
    expect(evaluateTarget(target, { exitCode: 0, lastLine: '9'.repeat(400) })).toMatchObject({
      met: false,
      value: null,
    });
  });
});

test.each([
  [true, 'running', ['opus']],
  [undefined, 'parked', []],
])('a usage limit with ofOneModel=%s leaves the run %s', (isModelSpecific, status, models) => {
  const run = createGatedRun({ gate: 'off', workers: 'claude' });
  run.addEvent({ type: 'model-unavailable', model: 'sonnet', outage: { kind: 'limit', isModelSpecific, detail: '' } });
  run.endStep('leg', { type: 'step-aborted' });
  expect(run.state.status).toBe(status);
  expect(run.runningSteps.map(({ model }) => model)).toEqual(models);
});

test('the board forecasts no more rounds while CI runs after a passing round', () => {
  const run = createGatedRun()
    .endKickoff()
    .endLeg('complete')
    .endChecks()
    .endReview(0, createReviewAnswer(PASSING_SCORES))
    .endReview(1, createReviewAnswer(PASSING_SCORES));
  expect(run.runningKinds).toEqual(['ci']);
  const board = renderBoard(run.state, { now: run.now });
  expect(board).toContain('The reviewers have passed this commit.');
  expect(board).not.toMatch(/Chance of passing|more round/);
});
