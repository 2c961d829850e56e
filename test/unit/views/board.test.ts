import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { getTextPath } from '../../../src/github/state/layout.ts';
import { renderBoard, renderJobSummary } from '../../../src/views/board.ts';
import { BOARD_KEY, parseMarker } from '../../../src/views/markers.ts';
import { renderPost } from '../../../src/views/posts.ts';
import { renderPullRequestBody } from '../../../src/views/pull-request.ts';
import { adversarialText, createPropertyOptions, findSideEffects, renderVisibleText } from './rendered-html.ts';
import {
  createRunInProgress,
  MINUTE_MS,
  QUESTIONS,
  REPOSITORY_URL,
  STATE_FIXTURES,
  startRun,
} from './state-fixtures.ts';

const renderBoardText = (run, contextOverrides) =>
  renderVisibleText(renderBoard(run.state, run.getRenderContext(contextOverrides)));

describe('the board header', () => {
  test.each([
    ['queued', '🏃 Running · no score yet (pass 85) · $0.00 of $50 · 0s of 12h', 'Nothing needs you.'],
    ['asking', '🏃 Running · no score yet (pass 85) · $0.60 of $50 · 2m of 12h', '3 questions for you.'],
    ['running', '🏃 Running · score 74.5 (pass 85) · $11.50 of $50 · 1h 2m of 12h', 'Nothing needs you.'],
    ['disputed', '🏃 Running: ADJUDICATE · score 74.5 (pass 85) · $15.00 of $50 · 1h 14m of 12h', 'Nothing needs you.'],
    [
      'parked',
      '⏸️ Parked until Jan 5, 02:00 UTC · score 74.5 (pass 85) · $11.50 of $50 · 56m of 12h',
      'It goes on by itself',
    ],
    ['complete', '✅ Complete · score 87.5 (pass 85) · $15.00 of $50 · 1h 14m of 12h', 'Ready for your review.'],
    ['unverified', '⚠️ Complete, unverified · $2.10 of $50 · 14m of 12h', 'No check and no gate ran'],
    ['unchanged', '⚠️ Complete, nothing changed · $2.10 of $50 · 14m of 12h', 'The agent changed no file.'],
    ['plateau', '⚠️ Plateau · score 78 (pass 85) · $22.00 of $50 · 1h 50m of 12h', 'added under 3 points'],
    [
      'budget',
      '⚠️ Out of budget (dollars) · score 74.5 (pass 85) · $12.30 of $12 · 1h 10m of 12h',
      '$12.30 of $12.00 is spent',
    ],
    ['stalled', '⚠️ Stalled · $4.20 of $50 · 28m of 12h', 'failed in the same way'],
    ['blocked', '✋ Blocked · $2.10 of $50 · 14m of 12h', 'The agent needs a person.'],
    ['stopped', '⏹️ Stopped · score 74.5 (pass 85) · $11.50 of $50 · 56m of 12h', 'Stopped by maintainer.'],
  ])('%s: shows the status line followed by the required action', (fixtureName, headline, requiredAction) => {
    const run = STATE_FIXTURES[fixtureName]();
    const [first, second] = renderBoardText(run)
      .split('\n')
      .filter((line) => line !== '' && line !== '[!IMPORTANT]');
    expect(first).toBe(headline);
    expect(second).toContain(requiredAction);
    expect(parseMarker(renderBoard(run.state, run.getRenderContext()))).toEqual({ run: '7', key: BOARD_KEY });
  });

  test('does not round a total up to the pass mark', () => {
    const run = startRun().startJob().runKickoff().runRound([8.49, 8.5, 8.5, 8.5]);
    expect(renderBoardText(run)).toContain('score 84.9 (pass 85)');
    expect(renderBoardText(run)).toContain('Score: 84.9, 0.1 to go');
  });

  test('tells when to comment on a parked run without the wake workflow', () => {
    expect(renderBoardText(STATE_FIXTURES.parked(), { hasWakeWorkflow: false })).toContain(
      'after Jan 5, 02:00 UTC, comment /marathon continue',
    );
  });

  test('shows the commands that apply a withheld change', () => {
    const run = STATE_FIXTURES.withheld();
    const { file } = run.state.task.paths.withheld[0].patch;
    expect(renderBoardText(run)).toContain(
      `git fetch origin refs/marathon/runs/7\ngit show FETCH_HEAD:${getTextPath(file)} | git apply --index`,
    );
    expect(renderBoardText(run)).toContain('dump.sql: it is too large for GitHub');
  });
});

describe('the board of a running run', () => {
  const run = STATE_FIXTURES.running();
  const { now } = run.getRenderContext();
  const contextOverrides = {
    activity: { [run.state.running[0].step.id]: 'Edit src/tax.ts' },
    nextUpdateAt: now + 5 * MINUTE_MS,
  };
  const board = renderBoardText(run, contextOverrides);

  test.each([
    ['the activity of each agent', 'Leg 4 (sonnet, 6m) Edit src/tax.ts'],
    ['the budget used and left', 'Cost: $11.50 used, $38.50 left'],
    ['the pass probability', 'Chance of passing: about 80%'],
    ['the score by round', '▁▇█ 55 → 71.5 → 74.5'],
    ['a score chart', 'line [55, 71.5, 74.5]'],
    ['the rate per round', '+9.7 points, $3.70 and 18m a round'],
    ['the expected finish', '2 more rounds, about 30m, $7.40'],
    ['the attributed assessment', 'A reviewer says: Invoices are right now.'],
    ['the lowest key first, with its carried score', 'Score\n\n\n\n\nTests\n6†\n8\n❌ 6'],
    ['a numeric target', 'No float amounts left (now 3; needs at most 0)'],
    [
      'a command record',
      '“Keep the CSV export byte for byte the same” → a note for the agents (took effect Jan 4, 21:38 UTC)',
    ],
    ['a withheld variable', 'likely credentials: NPM_TOKEN'],
    ['a ruling', 'Round 2, Tests: the kinder view won, 7.'],
    ['default limits', 'Budget: $50, 12h, 50 legs\nEach leg: 200 turns, 200k tokens of context'],
    ['the timeouts and the plan share', '30m for CI\nPlan share: on a subscription, the run parks at 80% of its limit'],
    ['cost by role', 'Reviewers\n$4.20\n16.8k\n50.4k\n3.8M\n210k'],
    [
      'the action to take when updates stop',
      'Next update due Jan 4, 22:07 UTC; if none comes, comment /marathon continue.',
    ],
  ])('shows %s', (_, expectedText) => {
    expect(board).toContain(expectedText);
  });

  test('links to the jobs', () => {
    expect(renderJobSummary(run.state, run.getRenderContext())).toContain(
      `[job 1](${REPOSITORY_URL}/actions/runs/100)`,
    );
  });
});

test('shows no pass probability before three rounds have a verdict', () => {
  const run = startRun().startJob().runKickoff().runRound([5, 5, 5, 5]).runRound([7, 7, 7, 7]);
  expect(renderBoardText(run)).toContain('Chance of passing: too early');
});

test('omits a completion claim that a failed check refutes', () => {
  const board = renderBoardText(
    startRun({ gate: [] }).startJob().runLeg({ status: 'complete' }).runChecks({ failedChecks: true }),
  );
  expect(board).toContain('The worker said that it was done, but a check is red.');
  expect(board).not.toContain('The worker says');
});

test('omits the CI status for a local run', () => {
  const ci = { verdict: 'absent', failures: [] };
  expect(renderBoardText(createRunInProgress(), { ci })).toContain('CI did not run');
  const localBoard = renderBoardText(createRunInProgress({ local: true }), { ci });
  expect(localBoard).toContain('npm test passed');
  expect(localBoard).not.toContain('CI');
});

test('shows one line with the brief for each concurrent worker', () => {
  const run = startRun().startJob().runKickoff({ splits: true });
  const briefs = ['tax', 'refunds'].map((id) => ({
    id,
    goal: `Convert ${id}`,
    files: [],
    howToCheck: '',
    dependsOn: [],
  }));
  run.add('planned', { step: run.begin('plan', { model: 'opus' }), briefs });
  const [first] = briefs.map(({ id }, index) => run.beginLeg({ brief: id, worker: index + 1 }));
  const board = renderBoardText(run.advanceClock(2), { activity: { [first]: 'Read tax.ts' } });
  expect(board).toContain('Leg 1 (sonnet, 2m) Convert tax: Read tax.ts\nLeg 2 (sonnet, 2m) Convert refunds');
  expect(board).toContain('Briefs: 0 of 2 done');
});

test('shows a note as pending until it is delivered', () => {
  expect(renderBoardText(createRunInProgress().sendCommand('Use the old logger'))).toContain(
    'a note for the agents (waiting to take effect)',
  );
});

test("reports a fallback reviewer that duplicates the other reviewer's model", () => {
  const run = startRun().startJob().runKickoff().runLeg({ status: 'complete' }).runChecks();
  run.runReview(0, [7, 7, 7, 7], { model: 'sonnet' }).runReview(1, [7, 7, 7, 7]);
  expect(renderBoardText(run)).toContain(
    'Reviewer 1: sonnet stood in for opus, so both reviews are by the same model.',
  );
});

test('marks a passed check as stale after the head moves', () => {
  expect(renderBoardText(createRunInProgress().runLeg())).toContain('npm test passed in 12s, on an earlier commit');
});

describe('the spend', () => {
  const createUngatedRun = (options) => startRun({ gate: [], ...options }).startJob();

  test('shows an overshoot', () => {
    expect(renderBoardText(STATE_FIXTURES.budget())).toContain('The budget was passed by $0.30.');
  });

  test('is an estimate for a model with no known price', () => {
    expect(renderBoardText(createUngatedRun().runLeg({ estimated: true }))).toMatch(
      /≈\$2\.10 of \$50[\s\S]*≈ marks an estimate/,
    );
  });

  test('includes an estimate for the unrecorded interval of a crashed job', () => {
    const run = createUngatedRun().runLeg();
    run.beginLeg();
    const board = renderBoardText(run.add('jobs-lost', { jobs: [], at: run.getRenderContext().now + MINUTE_MS }));
    expect(board).toContain('$0.11 of the spend is an estimate');
    expect(board).toMatch(/Unrecorded\s+≈\$0\.11\s+Total\s+≈\$2\.21/);
  });

  test('on a subscription is labelled as the list price', () => {
    expect(renderBoardText(createUngatedRun({ access: { anthropic: 'subscription' } }).runLeg())).toContain(
      '· $2.10 at list price ·',
    );
  });
});

test.each([
  ['passed', '✅ CI is green'],
  ['pending', '⚪ CI is running'],
  ['failed', '❌ CI is red: build, lint (also red on the base)'],
  ['absent', '⚪ CI did not run. If it should, set app-id and app-private-key.'],
  ['awaiting-approval', '✋ CI is awaiting approval. Approve its workflows'],
  ['unknown', '⚪ CI is unknown'],
])('shows the CI verdict %s', (verdict, expectedText) => {
  const failures = [{ name: 'build' }, { name: 'lint', failsOnBase: true }];
  expect(renderBoardText(createRunInProgress(), { ci: { verdict, failures } })).toContain(expectedText);
});

test('the board grows by less than 5% from 50 to 500 legs', () => {
  const run = startRun({ gate: [], maxLegs: 999, budget: { usd: null, hours: null } });
  const getLengthAfterLegs = (legs) => {
    while (run.state.legs.length < legs)
      run.startJob().sendCommand('One note').sendCommand('Another note').runLeg({ minutes: 1 }).add('job-ended');
    return renderBoard(run.state, run.getRenderContext()).length;
  };
  const initialLength = getLengthAfterLegs(50);
  expect(getLengthAfterLegs(500)).toBeLessThan(initialLength * 1.05);
});

function renderAllTexts(run) {
  const { state } = run;
  const posts = state.posts.map((post) => renderPost(state, post, run.getRenderContext()));
  return [renderBoard(state, run.getRenderContext()), renderPullRequestBody(state, run.getRenderContext()), ...posts];
}

test("every text stays under GitHub's length limit for very long inputs", () => {
  const transformText = (text) => text + '<&a>'.repeat(2000);
  const run = STATE_FIXTURES.plateau({ transformText });
  for (let round = 0; round < 5; round++)
    run
      .sendCommand('continue')
      .runRound([5, 5, 5, 5], undefined, { defects: Array(20).fill(['major', `Defect ${round}`]) });
  for (const text of [
    ...renderAllTexts(run.stopRun('blocked', 'agent', 'Help')),
    ...renderAllTexts(STATE_FIXTURES.asking({ transformText })),
  ]) {
    expect(text.length).toBeLessThan(65_536);
    expect(text.match(/<details>/g)?.length).toBe(text.match(/<\/details>/g)?.length);
  }
});

test('adversarial user and model text adds no side effects to any view', async () => {
  const collectSideEffects = (transformText) => {
    const run = startRun({ transformText })
      .startJob()
      .runKickoff({ questions: QUESTIONS, answers: ['Yes'] });
    const kickoff = renderPost(run.state, run.findPost('kickoff'), run.getRenderContext());
    run
      .sendCommand('agree')
      .runRound([7, 7, 7, 7], [7, 7, 7, 7], { defects: [['major', 'Wrong']] })
      .runLeg()
      .runChecks({ failedChecks: true });
    return [kickoff, ...renderAllTexts(run.stopRun('blocked', 'agent', 'Help'))].map((text) => findSideEffects(text));
  };
  const expected = collectSideEffects((text) => text);
  await fc.assert(
    fc.property(adversarialText, (adversarial) => {
      expect(collectSideEffects((text) => `${text} ${adversarial}`.slice(0, 190))).toEqual(expected);
    }),
    createPropertyOptions(15),
  );
});

test('shows a reverted change to a protected file', () => {
  const run = startRun({ gate: [] })
    .startJob()
    .runLeg({ undone: ['test/a.js'] });
  expect(renderBoard(run.state, run.getRenderContext())).toContain('that was undone: `test/a.js`');
});
