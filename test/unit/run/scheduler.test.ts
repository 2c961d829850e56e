import { describe, expect, test } from '@jest/globals';
import { JournalError, parseJournal, serializeJournal } from '../../../src/run/journal/serialization.ts';
import { foldJournal } from '../../../src/run/reducers/fold.ts';
import { planNextSteps } from '../../../src/run/scheduler/scheduler.ts';
import { StateDriver } from './state-driver.ts';

const MINUTE_MS = 60_000;
const createUngatedRun = (rawSettings = {}, access?: object) =>
  new StateDriver({ gate: 'off', check: 'test', ...rawSettings }, access);
const NO_CHANGES = { changes: false };

describe('completion', () => {
  test('completes only after a completion claim passes the checks', () => {
    const run = createUngatedRun().endLeg('complete');
    expect(run.runningKinds).toEqual(['checks']);
    expect(run.endChecks('broken').runningKinds).toEqual(['leg']);
    run.endLeg('complete').endChecks().endCi();
    expect(run.state).toMatchObject({ status: 'complete', published: run.state.head });
  });

  test('ignores a completion claim that predates the latest note', () => {
    expect(createUngatedRun().sendNote().endLeg('complete', { notes: 0 }).runningKinds).toEqual(['leg']);
    expect(createUngatedRun().endLeg('complete').sendNote().runningKinds).toEqual(['leg']);
  });

  const createCompleteRun = () =>
    createUngatedRun({ budget: '$5' }).recordUsage(2).endLeg('complete').endChecks().endCi();

  test('reopens the task for a note written before the stop', () => {
    expect(createCompleteRun().sendNote({ writtenAt: 0 }).state.task).toMatchObject({ number: 1, usage: { usd: 2 } });
  });

  test('starts a new task for a note written after the stop', () => {
    expect(createCompleteRun().sendNote().state).toMatchObject({
      status: 'running',
      task: { number: 2, usage: { usd: 0, legsUsed: 0 } },
    });
  });

  test('stays complete after a review comment', () => {
    expect(createCompleteRun().sendCommand({ kind: 'review-comment' }).state.status).toBe('complete');
  });

  test('blocks on a withheld change until continue records it as omitted', () => {
    const withheld = [{ path: '.github/workflows/ci.yml', reason: 'workflow' }];
    const run = createUngatedRun().endLeg('complete', { withheld }).endChecks().endCi();
    expect(run.state.stop).toMatchObject({ status: 'blocked', cause: 'withheld' });
    expect(run.continueRun().state).toMatchObject({ status: 'complete', task: { paths: { omitted: withheld } } });
  });

  test('accepts a CI failure after one leg only when the base has the same failure', () => {
    const createRunWithFailedCi = (failsOnBase: boolean) =>
      createUngatedRun()
        .endLeg('complete')
        .endChecks()
        .endCi('failed', [{ failsOnBase }])
        .endLeg('complete', NO_CHANGES)
        .endChecks();
    expect(createRunWithFailedCi(true).state.status).toBe('complete');
    expect(createRunWithFailedCi(false).endCi('failed', [{ failsOnBase: false }]).runningKinds).toEqual(['leg']);
  });

  test("reruns the checks after a user's push", () => {
    const run = createUngatedRun().endLeg('complete').endChecks();
    const tip = run.createCommit();
    run.addEvent({ type: 'branch-moved', tip });
    run.endStep('reconcile', { type: 'branch-reconciled', tip, position: { commit: tip }, withheld: [], cleared: [] });
    expect(run.runningKinds).toEqual(['checks']);
  });
});

describe('stalls', () => {
  test('stalls after three legs without changes', () => {
    const run = createUngatedRun()
      .endLeg('working', NO_CHANGES)
      .endLeg('working', NO_CHANGES)
      .endLeg('working', NO_CHANGES);
    expect(run.state.stop).toMatchObject({ status: 'stalled', cause: 'no-change' });
  });

  test('resets the count of legs without changes on continue', () => {
    const run = createUngatedRun()
      .endLeg('working', NO_CHANGES)
      .endLeg('working', NO_CHANGES)
      .endLeg('working', NO_CHANGES);
    expect(run.continueRun().endLeg('working', NO_CHANGES).state.status).toBe('running');
  });

  test.each(['deadline', 'leg-budget', 'stopped'])('does not count a leg that ended with reason %s', (ending) => {
    const run = createUngatedRun()
      .endLeg('working', NO_CHANGES)
      .endLeg('working', NO_CHANGES)
      .endLeg('working', { ...NO_CHANGES, ending });
    expect(run.state.status).toBe('running');
  });

  test('stalls only when the same check failure repeats for five legs', () => {
    const [sameFailureRun, changingFailureRun] = [createUngatedRun(), createUngatedRun()];
    for (let leg = 0; leg < 6; leg++) {
      sameFailureRun.endLeg('complete').endChecks('same');
      changingFailureRun.endLeg('complete').endChecks(`failure ${leg}`);
    }
    expect(sameFailureRun.state.stop?.cause).toBe('same-failure');
    expect(changingFailureRun.state.status).toBe('running');
  });

  test('blocks with the tool name after three legs with only denied calls', () => {
    const run = createUngatedRun();
    for (let leg = 0; leg < 3; leg++) run.endLeg('working', { ...NO_CHANGES, denied: ['Bash(make:*)'] });
    expect(run.state.stop).toMatchObject({ cause: 'denied', detail: expect.stringContaining('Bash(make:*)') });
  });

  test('blocks the run on a blocked handoff until a note arrives', () => {
    const run = createUngatedRun().endLeg('blocked');
    expect(run.state.stop).toMatchObject({ status: 'blocked', detail: 'Statement' });
    expect(run.sendNote().runningKinds).toEqual(['leg']);
  });
});

describe('the budget', () => {
  test('starts no leg when the remaining budget would not cover its handoff', () => {
    const run = createUngatedRun({ budget: '$5' }).recordUsage(4, 1).endLeg().endChecks();
    expect(run.state.stop).toMatchObject({ status: 'budget', cause: 'usd' });
  });

  test('resumes from a budget stop only with an increase', () => {
    const run = createUngatedRun({ budget: '$5' }).recordUsage(4, 1).endLeg().endChecks();
    expect(run.continueRun().state.status).toBe('budget');
    expect(run.continueRun({ usd: 20 }).state).toMatchObject({ status: 'running', settings: { budget: { usd: 25 } } });
    expect(run.state.posts.at(-1)).toMatchObject({
      parts: [{ settingsChange: { budget: { usd: 25, hours: 12, legs: 50 } } }],
    });
  });

  test('stops at the leg limit', () => {
    expect(createUngatedRun({ 'max-legs': '2' }).endLeg().endLeg().endChecks().state.stop?.cause).toBe('legs');
  });

  test('stops at the time limit', () => {
    expect(createUngatedRun({ budget: '4 min' }).advanceClock(4 * MINUTE_MS).state.stop?.cause).toBe('hours');
  });

  test('applies the settings of a later job except the budget and the checks', () => {
    const run = createUngatedRun({ budget: '$5' });
    const { settings } = run.startJob({
      settings: createUngatedRun({ budget: '$99', check: 'true', 'max-turns': '7' }).state.settings,
    }).state;
    expect(settings).toMatchObject({ budget: { usd: 5 }, check: ['test'], maxTurns: 7 });
  });

  test('estimates the unrecorded spend of a crashed job up to its end time', () => {
    const run = createUngatedRun()
      .advanceClock(2 * MINUTE_MS)
      .recordUsage(4);
    const previousEndedAt = run.now + MINUTE_MS;
    run.now += 60 * MINUTE_MS;
    expect(run.startJob({ previousEndedAt }).state.task.usage).toMatchObject({
      usd: 6,
      estimatedUsd: 2,
      activeMs: 3 * MINUTE_MS,
    });
  });
});

describe('unavailable models', () => {
  test('parks the run until a usage limit resets without charging legs or time', () => {
    const run = createUngatedRun();
    const until = run.now + 180 * MINUTE_MS;
    expect(run.failModel('limit', until).state).toMatchObject({ status: 'parked', parked: { until } });
    expect(run.advanceClock(180 * MINUTE_MS).state).toMatchObject({
      status: 'running',
      task: { usage: { legsUsed: 0, activeMs: 0 } },
    });
    expect(run.runningSteps).toMatchObject([{ kind: 'leg', leg: 1 }]);
  });

  test('blocks the run after eight days without a successful request', () => {
    const run = createUngatedRun();
    while (run.state.status === 'running') {
      const { parked } = run.failModel('outage').state;
      if (parked) run.advanceClock(parked.until - run.now);
    }
    expect(run.state.stop?.cause).toBe('outage');
    expect(run.now).toBe(1_000_000 + 8 * 24 * 60 * MINUTE_MS);
  });

  test('blocks the run after one retry of a rejected key with fresh secrets', () => {
    const run = createUngatedRun().failModel('auth');
    expect(run.events.filter(({ type }) => type === 'parked')).toMatchObject([{ fresh: true }]);
    expect(run.failModel('auth').state.stop).toMatchObject({ status: 'blocked', cause: 'access' });
  });

  test('selects the first available worker model in the configured order', () => {
    const run = createUngatedRun({ workers: 'codex' }, { anthropic: 'key', openai: 'key' });
    expect(run.failModel('crash').runningSteps).toMatchObject([{ model: 'gpt-6.3-astra' }]);
    expect(run.failModel('credit').runningSteps).toMatchObject([{ model: 'sonnet' }]);
    expect(run.endLeg('working', NO_CHANGES).runningSteps).toMatchObject([{ model: 'sonnet' }]);
    expect(run.advanceClock(31 * MINUTE_MS).endLeg().runningSteps).toMatchObject([{ model: 'gpt-6.2-sol' }]);
  });
});

describe('jobs', () => {
  test('blocks the run with log links after three consecutive jobs finish no step', () => {
    const run = createUngatedRun().endLeg().startJob().startJob().startJob();
    expect(run.state.status).toBe('running');
    expect(run.startJob().state.stop).toMatchObject({ cause: 'crashes', links: ['log', 'log', 'log'] });
    expect(run.continueRun().runningKinds).toEqual(['leg']);
  });

  test('starts exactly one step in a job that is past its deadline', () => {
    const run = createUngatedRun().endLeg();
    expect(run.startJob({ deadline: run.now - 1 }).runningKinds).toEqual(['leg']);
    run.now += 900;
    expect(planNextSteps(run.endLeg().state, run.now)).toMatchObject({ steps: [], isJobDone: true });
  });

  test('applies a duplicate command once', () => {
    const run = createUngatedRun().sendNote({ id: 'same' }).startJob().sendNote({ id: 'same' });
    expect(run.state.task.guidance.notes).toHaveLength(1);
  });
});

describe('the journal', () => {
  const run = createUngatedRun()
    .sendNote()
    .endLeg('complete')
    .endChecks('failed')
    .startJob()
    .endLeg('complete')
    .endChecks()
    .endCi();
  const text = serializeJournal(run.events);

  test('folds to the same state after serialization', () => {
    expect(foldJournal(parseJournal(text))).toEqual(run.state);
  });

  test.each([
    ['written in a newer format', text.replace('"format":2', '"format":3'), /newer Marathon/],
    ['truncated', text.slice(0, -20), /damaged at line \d+/],
    ['missing its start event', text.slice(text.indexOf('\n') + 1), /damaged at line 1/],
    ['empty', '', /damaged at line 1/],
    ['a text path escapes its directory', text.replace('text.md', '../text.md'), /damaged at line 1/],
  ])('is rejected when %s', (_, damaged, message) => {
    expect(() => parseJournal(damaged)).toThrow(JournalError);
    expect(() => parseJournal(damaged)).toThrow(message);
  });
});
