import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import type { Step } from '../../../src/run/journal/schemas.ts';
import { createCharter, createReviewAnswer, StateDriver } from './state-driver.ts';

const createGatedRun = (rawSettings = {}) => new StateDriver({ check: 'test', ...rawSettings });
const [PASSING_SCORES, FAILING_SCORES] = [
  [9, 9, 9],
  [7, 7, 7],
];
const CRITICAL_DEFECT = {
  severity: 'critical',
  title: 'Drops rows',
  location: 'a.ts:3',
  reproduce: 'run it',
  reopens: null,
  newEvidence: null,
} as const;
const createRulingEvent = (point: string, overturned: boolean) => ({
  type: 'ruled',
  rulings: [{ point, overturned, score: 9, reason: 'r', evidence: 'e' }],
});

describe('rounds', () => {
  test('completes a small task in one leg and one round', () => {
    const run = createGatedRun().endKickoff().completeRound(PASSING_SCORES).endCi();
    expect(run.state).toMatchObject({ status: 'complete', stepsStarted: { kickoff: 1, leg: 1, review: 2 } });
  });

  test('a passing round after five legs does not complete unfinished work', () => {
    const run = createGatedRun().endKickoff().endLeg().endLeg().endLeg().endLeg().endLeg().endChecks();
    expect(
      run.endReview(0, createReviewAnswer(PASSING_SCORES)).endReview(1, createReviewAnswer(PASSING_SCORES))
        .runningKinds,
    ).toEqual(['leg']);
    expect(run.endLeg('complete', { changes: false }).endChecks().endCi().state.status).toBe('complete');
  });

  test('skips the review of a commit that fails a check', () => {
    expect(createGatedRun().endKickoff().endLeg('complete').endChecks('failed').runningKinds).toEqual(['leg']);
  });

  test('skips the review of an unchanged commit', () => {
    expect(createGatedRun().endKickoff().endLeg('complete', { changes: false }).endChecks().runningKinds).toEqual([
      'leg',
    ]);
    expect(
      createGatedRun().endKickoff().completeRound(FAILING_SCORES).endLeg('complete', { changes: false }).endChecks()
        .runningKinds,
    ).toEqual(['leg']);
  });

  test('skips the review while an unmet numeric target is changing', () => {
    const createMeasurements = (value: number) => [{ target: 1, met: false, value }];
    const target = { number: 1, text: 'Files left', command: 'count', goal: { compare: 'at most', value: 0 } } as const;
    const run = createGatedRun().endKickoff({ charter: createCharter([target]), measurements: createMeasurements(9) });
    expect(run.endLeg('complete').endChecks(undefined, createMeasurements(4)).runningKinds).toEqual(['leg']);
    expect(run.endLeg('complete').endChecks(undefined, createMeasurements(4)).runningKinds).toEqual([
      'review',
      'review',
    ]);
    expect(
      run.endReview(0, createReviewAnswer(PASSING_SCORES)).endReview(1, createReviewAnswer(PASSING_SCORES))
        .runningKinds,
    ).toEqual(['leg']);
  });

  test('starts a full review immediately when a delta round would pass', () => {
    const run = createGatedRun().endKickoff().completeRound(FAILING_SCORES).endLeg('complete').endChecks();
    expect(run.runningSteps).toMatchObject([{ full: false }, { full: true }]);
    expect(
      run.endReview(0, createReviewAnswer(PASSING_SCORES)).endReview(1, createReviewAnswer(PASSING_SCORES))
        .runningSteps,
    ).toMatchObject([{ reviewerIndex: 0, full: true, round: 2 }]);
    expect(run.endReview(0, createReviewAnswer(PASSING_SCORES)).runningKinds).toEqual(['ci']);
  });

  test('refreshes a carried score before disputing it', () => {
    const run = createGatedRun().endKickoff().completeRound([7, 7, 5]).completeRound([7, 7], [7, 7, 8]);
    expect(run.state.task.gate.rounds[1]?.reviews[0]?.scores[2]).toMatchObject({ score: 5, carried: true });
    expect(run.runningSteps).toMatchObject([{ kind: 'review', reviewerIndex: 0, full: true }]);
  });

  test.each([
    [true, 'ci', 90],
    [false, 'leg', 80],
  ])(
    'records the verdict of a disputed round only after the ruling (overturned: %s)',
    (overturned, expectedStepKind, total) => {
      const run = createGatedRun().endKickoff().completeRound([9, 9, 6], PASSING_SCORES);
      expect(run.state.task.gate.rounds[0]?.verdict).toBeUndefined();
      expect(run.endStep('adjudicate', createRulingEvent('Tidy', overturned)).runningKinds).toEqual([expectedStepKind]);
      expect(run.state.task.gate.rounds[0]?.verdict?.total).toBe(total);
    },
  );

  test('reopens a dismissed defect only with new evidence', () => {
    const reportDismissedDefect = (finding: object) => {
      const run = createGatedRun()
        .endKickoff()
        .endLeg('complete')
        .endChecks()
        .endReview(0, createReviewAnswer(FAILING_SCORES, { newDefects: [CRITICAL_DEFECT] }))
        .endReview(1, createReviewAnswer(FAILING_SCORES));
      run
        .endStep('adjudicate', createRulingEvent('D1', true))
        .endLeg('complete')
        .endChecks()
        .endReview(0, createReviewAnswer(FAILING_SCORES));
      return run.endReview(1, createReviewAnswer(FAILING_SCORES, { newDefects: [{ ...CRITICAL_DEFECT, ...finding }] }));
    };
    expect(reportDismissedDefect({ title: 'drops rows!', location: 'a.ts:9' }).state.task.gate.defects).toMatchObject([
      { id: 'D1', status: 'dismissed' },
    ]);
    expect(reportDismissedDefect({ title: 'Loses data', reopens: 'D1' }).state.task.gate.defects).toMatchObject([
      { status: 'dismissed' },
    ]);
    expect(reportDismissedDefect({ reopens: 'D1', newEvidence: 'a new test' }).runningKinds).toEqual(['adjudicate']);
  });

  test('resumes only the unfinished review in a new job', () => {
    const run = createGatedRun()
      .endKickoff()
      .endLeg('complete')
      .endChecks()
      .endReview(0, createReviewAnswer(PASSING_SCORES))
      .startJob();
    expect(run.runningSteps).toMatchObject([{ kind: 'review', reviewerIndex: 1 }]);
  });

  test('blocks the run after a review fails three times', () => {
    const run = createGatedRun()
      .endKickoff()
      .endLeg('complete')
      .endChecks()
      .endReview(0, createReviewAnswer(PASSING_SCORES))
      .startJob();
    for (let attempt = 0; attempt < 3; attempt++) run.endStep('review', { type: 'step-failed', error: 'killed' });
    expect(run.state.status).toBe('blocked');
  });

  test('stops the run on a plateau', () => {
    const run = createGatedRun()
      .endKickoff()
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES);
    expect(run.state.status).toBe('plateau');
  });

  test('allows three more rounds when a plateau is continued', () => {
    const run = createGatedRun()
      .endKickoff()
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES)
      .completeRound(FAILING_SCORES);
    expect(run.continueRun().completeRound(FAILING_SCORES).completeRound(FAILING_SCORES).state.status).toBe('running');
    expect(run.completeRound(FAILING_SCORES).state.status).toBe('plateau');
  });

  test('spends the reserve on a final review when no leg fits the budget', () => {
    const run = createGatedRun({ budget: '$10' }).recordUsage(1).endKickoff().recordUsage(5.3).endLeg().endChecks();
    expect(run.runningKinds).toEqual(['review', 'review']);
    expect(
      run
        .recordUsage(2)
        .endReview(0, createReviewAnswer(FAILING_SCORES))
        .endReview(1, createReviewAnswer(FAILING_SCORES)).state.stop?.cause,
    ).toBe('usd');
  });
});

describe('questions', () => {
  const options = [{ text: 'One' }, { text: 'Two' }];
  const questions = [
    { number: 1, text: 'Publish?', options, fallback: null },
    { number: 2, text: 'Which?', options, fallback: 'A' },
  ];

  test('applies default answers after ten minutes', () => {
    const run = createGatedRun().endKickoff({ questions });
    expect(run.advanceClock(599_000).runningKinds).toEqual([]);
    expect(run.advanceClock(1000).runningKinds).toEqual(['leg']);
  });

  test('blocks a finished run until a question without a default is answered', () => {
    const run = createGatedRun().endKickoff({ questions }).advanceClock(600_000);
    expect(run.completeRound(PASSING_SCORES).endCi().state.stop).toMatchObject({
      status: 'blocked',
      cause: 'questions',
    });
    expect(
      run.sendCommand({ kind: 'answers', answers: [{ question: 1, option: 'B' }], agree: false }).runningKinds,
    ).toEqual(['leg']);
  });

  function answerThenAgree() {
    return createGatedRun()
      .endKickoff({ questions: [questions[1], { ...questions[1], number: 3 }] })
      .sendCommand({ kind: 'answers', answers: [{ question: 2, option: 'B' }], agree: false })
      .sendCommand({ kind: 'answers', answers: [], agree: true });
  }

  test('agree does not overwrite an earlier answer', () => {
    const run = answerThenAgree();
    expect(run.state.task.guidance).toMatchObject({
      questions: [{ answer: { text: 'Two' } }, { answer: { text: 'One' } }],
      notes: [],
    });
  });

  test('converts a late answer to a note', () => {
    const run = answerThenAgree();
    run.sendCommand({ kind: 'answers', answers: [{ question: 3, text: 'Three' }], agree: false });
    expect(run.state.task.guidance.notes).toMatchObject([{ answers: [{ question: 'Which?', answer: 'Three' }] }]);
  });
});

describe('parallel briefs', () => {
  const createBrief = (id: string, ...dependsOn: string[]) => ({ id, goal: id, files: [], howToCheck: '', dependsOn });
  const createPlannedRun = (rawSettings = {}) =>
    createGatedRun(rawSettings)
      .endKickoff({ splits: true })
      .endStep('plan', {
        type: 'planned',
        briefs: [createBrief('a'), createBrief('b'), createBrief('c', 'a'), createBrief('d')],
      });
  const endMerge = (run: StateDriver, overrides = {}) =>
    run.endStep('merge', {
      type: 'merged',
      onto: run.state.head,
      position: { commit: run.createCommit() },
      results: [],
      failedChecks: [],
      ...overrides,
    });

  test('starts a brief on the idle worker once its dependencies are merged', () => {
    const run = createPlannedRun();
    expect(run.runningSteps).toMatchObject([
      { brief: 'a', worker: 1 },
      { brief: 'b', worker: 2 },
      { brief: 'd', worker: 3 },
    ]);
    expect(endMerge(run.endLeg('complete')).runningSteps.at(-1)).toMatchObject({ brief: 'c', worker: 1 });
  });

  test('returns a conflict to its worker without moving the head', () => {
    const run = createPlannedRun().endLeg('complete');
    const { head } = run.state;
    endMerge(run, { position: { commit: head, unfinished: run.createCommit(), conflict: { files: ['x'] } } });
    expect(run.runningSteps.at(-1)).toMatchObject({ kind: 'leg', brief: 'a', worker: 1 });
    expect(run.state.head).toBe(head);
  });

  test('runs a leg on the whole task before the review when a note follows the plan', () => {
    const run = createPlannedRun().sendNote();
    for (let mergedCount = 0; mergedCount < 4; mergedCount++) endMerge(run.endLeg('complete'));
    expect(run.runningSteps).toMatchObject([{ kind: 'leg', brief: 'task', worker: 0 }]);
    expect(run.endLeg('complete', { changes: false }).runningKinds).toEqual(['checks']);
  });

  test('starts fewer workers when the budget is low', () => {
    const run = createGatedRun({ budget: '$14' }).endKickoff({ splits: true }).recordUsage(1, 1);
    expect(
      run.endStep('plan', { type: 'planned', briefs: ['a', 'b', 'c', 'd'].map((id) => createBrief(id)) }).runningKinds,
    ).toEqual(['leg', 'leg']);
  });
});

test.each([
  ['opus+sonnet', 2],
  ['opus', 1],
])(
  'with the gate %s, no event order completes without %i full reviews of the final commit',
  async (gate, reviewerCount) => {
    let completedCount = 0;
    const selectScores = (randomValue: number) => {
      if (randomValue < 3) return [9, 9, 6];
      if (randomValue < 5) return [8, 8, 8];
      return PASSING_SCORES;
    };
    const runActions = (actions: Array<[number, number]>) => {
      const run = createGatedRun({ gate }).endKickoff();
      const reviewed = new Map<string, Set<number>>();
      const finishStep = (step: Step, randomValue: number) => {
        const { head } = run.state;
        if (step.kind === 'leg')
          run.endLeg(randomValue < 8 ? 'complete' : 'working', { overrides: randomValue % 4 > 0 });
        else if (step.kind === 'checks') run.endChecks(randomValue === 0 ? 'failed' : undefined);
        else if (step.kind === 'ci') run.endCi();
        else if (step.kind === 'adjudicate') run.endStep(step, createRulingEvent('Tidy', randomValue < 7));
        else if (step.kind === 'reconcile') {
          const tip = run.state.movedTo;
          run.endStep(step, { type: 'branch-reconciled', tip, position: { commit: tip }, withheld: [], cleared: [] });
        } else if (step.kind === 'review' && randomValue > 0) {
          if (step.full) reviewed.set(head, (reviewed.get(head) ?? new Set<number>()).add(step.reviewerIndex));
          const scoreCount = step.full ? 3 : randomValue % 4;
          run.endReview(step.reviewerIndex, createReviewAnswer(selectScores(randomValue).slice(0, scoreCount)));
        } else run.endStep(step, { type: 'step-failed', error: 'killed' });
      };
      for (const [kind, randomValue] of actions) {
        const step = run.runningSteps[randomValue % run.runningSteps.length];
        if (kind === 0) run.startJob();
        else if (kind === 1) run.sendNote();
        else if (kind === 2) run.addEvent({ type: 'branch-moved', tip: run.createCommit() });
        else if (kind === 3) run.sendCommand({ kind: 'configure', overrides: { passMark: 78 + randomValue } });
        else if (step) finishStep(step, randomValue);
        else run.continueRun();
        if (run.state.status !== 'complete') continue;
        completedCount++;
        expect(reviewed.get(run.state.head)?.size).toBe(reviewerCount);
        return;
      }
    };
    await fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(24), fc.nat(9)), { minLength: 60, maxLength: 80 }), runActions),
      {
        seed: 5,
        numRuns: 300,
        unbiased: true,
      },
    );
    expect(completedCount).toBeGreaterThan(100);
  },
);
