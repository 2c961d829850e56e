import { stripVTControlCharacters } from 'node:util';
import { expect, test } from '@jest/globals';
import stringWidth from 'string-width';
import {
  renderStatusLine,
  renderTerminalBoard,
  renderTerminalPost,
  renderTerminalQuestion,
  renderTerminalSettings,
  renderTerminalUsage,
} from '../../../src/views/terminal.ts';
import { MINUTE_MS, QUESTIONS, START, STATE_FIXTURES, startRun } from './state-fixtures.ts';

const PIPE = { columns: Infinity, color: false };
const createLocalRun = (fixtureName) => STATE_FIXTURES[fixtureName]({ local: true });

test.each([
  [24, 8],
  [60, 20],
  [120, 40],
])('the live board fits %d columns and %d rows in every status', (columns, rows) => {
  for (const fixtureName of Object.keys(STATE_FIXTURES)) {
    const run = createLocalRun(fixtureName);
    const lines = renderTerminalBoard(run.state, run.getRenderContext(), { columns, rows, color: true }).split('\n');
    expect(lines.length).toBeLessThan(rows);
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(columns);
  }
});

test('the live board shows progress bars', () => {
  const run = createLocalRun('running');
  const board = renderTerminalBoard(run.state, run.getRenderContext({ now: run.getRenderContext().now + MINUTE_MS }), {
    columns: 100,
    color: true,
  });
  expect(stripVTControlCharacters(board)).toContain('█████░░░░░░░░░░░░░░░ Cost: $11.50 used, $38.50 left');
});

test('the live board advances the elapsed time between events', () => {
  const run = createLocalRun('running');
  const board = renderTerminalBoard(run.state, run.getRenderContext({ now: run.getRenderContext().now + MINUTE_MS }), {
    columns: 100,
    color: true,
  });
  expect(board).toContain('1h 3m of 12h');
});

test('the live board shows a countdown for a parked run', () => {
  const run = createLocalRun('parked');
  expect(renderTerminalBoard(run.state, { now: START + 300 * MINUTE_MS - 3_725_000 }, PIPE)).toContain(
    'It goes on by itself in 1:02:05.',
  );
});

test('the status line is one line of plain text', () => {
  const run = createLocalRun('unverified');
  expect(renderStatusLine(run.state, run.getRenderContext())).toBe(
    '! Complete, unverified · $2.10 of $50 · 14m of 12h',
  );
});

test('the memo shows shell commands instead of comment commands', () => {
  const run = createLocalRun('budget');
  const memo = renderTerminalPost(run.state, run.findPost('stop'), run.getRenderContext(), PIPE);
  expect(memo).toContain('\n  marathon say "continue with 5 USD more"\n');
  expect(memo).toContain('marathon restore <new directory>');
  expect(memo).not.toMatch(/\/marathon|@maintainer/);
});

test('the live board shows the flag that allows a denied tool', () => {
  const run = startRun({ local: true, gate: [] })
    .startJob()
    .runLeg({ denied: ['Bash(make:*)', 'WebFetch'] });
  expect(renderTerminalBoard(run.state, run.getRenderContext(), PIPE)).toContain(
    "--allowed-tools 'Bash(make:*),WebFetch'",
  );
});

test('the usage report has token and cost tables by role and by model', () => {
  expect(renderTerminalUsage(createLocalRun('running').state, { columns: 80, color: false })).toBe(
    [
      'Role           Cost     In    Out  Cache read  Cache write',
      'Planning      $0.60   2.4k   7.2k        540k          30k',
      'Workers       $6.30  25.2k  75.6k        5.7M         315k',
      'Reviewers     $4.20  16.8k  50.4k        3.8M         210k',
      'Adjudicator   $0.40   1.6k   4.8k        360k          20k',
      'Total        $11.50    46k   138k       10.3M         575k',
      '',
      'Model             Cost     In    Out  Cache read  Cache write',
      'claude-sonnet-5  $8.40  33.6k   101k        7.6M         420k',
      'claude-opus-5-5  $3.10  12.4k  37.2k        2.8M         155k',
      '',
      'Claude spend per active hour: $11.13.',
    ].join('\n'),
  );
});

test('the usage report keeps every value in a narrow terminal', () => {
  expect(
    renderTerminalUsage(createLocalRun('running').state, { columns: 40, color: false }).replace(/\s+/g, ' '),
  ).toContain('Workers: Cost $6.30, In 25.2k, Out 75.6k, Cache read 5.7M, Cache write 315k');
});

test('a question shows its options and its default', () => {
  expect(renderTerminalQuestion(QUESTIONS[0], PIPE)).toBe(
    'Question 1. How should half a cent be rounded?\n• 1A Half up, as today (default)\n• 1B Half to even',
  );
});

test('the settings list names unlimited values', () => {
  const { settings } = startRun({ access: { anthropic: 'subscription' } }).state;
  expect(renderTerminalSettings(settings, PIPE)).toContain('Budget: unlimited dollars, 12h, 50 legs');
});

test.each(['budget', 'unverified'])('the verdict of the %s run is on the last screen of 80x24', (fixtureName) => {
  const run = createLocalRun(fixtureName);
  const screen = { columns: 80, rows: 24, color: false };
  const memo = renderTerminalPost(run.state, run.findPost('stop'), run.getRenderContext(), screen);
  expect(memo.split('\n').slice(-20).join('\n')).toMatch(/^! (?:Out of budget|Complete)/m);
});

test('a stop for denied tools keeps their asterisks, and continues with the flag', () => {
  const run = createLocalRun('budget');
  const detail = 'Without these tools: Bash(node:*), Bash(git mv:*).';
  Object.assign(run.state, { status: 'blocked', stop: { status: 'blocked', cause: 'denied', detail } });
  run.state.task.deniedTools = ['Bash(node:*)', 'Bash(git mv:*)'];
  const memo = renderTerminalPost(run.state, run.findPost('stop'), run.getRenderContext(), PIPE);
  expect(memo).toContain(detail);
  expect(memo).toContain("marathon continue --allowed-tools 'Bash(node:*),Bash(git mv:*)'");
});
