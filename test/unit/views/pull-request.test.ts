import { describe, expect, test } from '@jest/globals';
import { formatPullRequestTitle, renderPullRequestBody } from '../../../src/views/pull-request.ts';
import { buildActionOutputs } from '../../../src/views/summary.ts';
import { findSideEffects, renderVisibleText } from './rendered-html.ts';
import { STATE_FIXTURES, startRun } from './state-fixtures.ts';

const renderBody = (run, template) => renderPullRequestBody(run.state, run.getRenderContext({ template }));
const createCompleteRun = (statement) =>
  startRun({ gate: [] }).startJob().runLeg({ status: 'complete', statement }).runChecks().stopRun('complete', 'done');

test.each([
  ['Use cents\n\nMore.', 'Use cents'],
  ['## Title: Use cents.\nMore.', 'Use cents'],
  ['**Use cents**', 'Use cents'],
  ['Decode &#39; like &#12', 'Decode &#39; like &#\u200b12'],
  ['Fixes #12 for @victim', 'Fixes\u200b #\u200b12 for @\u200bvictim'],
  [`A summary with no title, ${'and more '.repeat(20)}`, 'Store money as integer cents'],
  ['', 'Store money as integer cents'],
])('the statement %j gives the title %j', (statement, title) => {
  expect(formatPullRequestTitle(createCompleteRun(statement).state)).toBe(title);
});

test('the description contains the summary followed by the verification', () => {
  const body = renderBody(STATE_FIXTURES.complete());
  expect(renderVisibleText(body)).toMatch(
    /^What changed\nAmounts are now a Money value[\s\S]*How it was checked[\s\S]*✅ Round 4 scored 87.5[\s\S]*npm test passed/,
  );
});

test('the description closes only the issue of the run', () => {
  const body = renderBody(STATE_FIXTURES.complete());
  expect(new Set(findSideEffects(body).closes)).toEqual(new Set(['Closes #7']));
});

test('the description contains the entire summary when it has no title line', () => {
  expect(renderVisibleText(renderBody(createCompleteRun('Amounts are cents now, everywhere.')))).toContain(
    'What changed\nAmounts are cents now, everywhere.',
  );
});

test.each([
  ['running', 'In progress.'],
  ['stalled', 'This work is not finished'],
  ['unverified', 'Unverified: no check and no gate ran.'],
])('the description states that the work is %s', (fixtureName, expectedText) => {
  expect(renderVisibleText(renderBody(STATE_FIXTURES[fixtureName]()))).toContain(expectedText);
});

test('a follow-up extends the description without changing the title', () => {
  const run = createCompleteRun('Use cents\n\nFirst part.').sendCommand('Also convert the reports');
  run
    .runLeg({ status: 'complete', statement: 'Convert reports\n\nSecond part.' })
    .runChecks()
    .stopRun('complete', 'done');
  expect(formatPullRequestTitle(run.state)).toBe('Use cents');
  expect(renderVisibleText(renderBody(run))).toContain(
    'First part.\nFollow-up: Also convert the reports\nSecond part.',
  );
});

describe('a template', () => {
  const TEMPLATE = [
    '<!-- For example:\nFixes #\n-->',
    '## Type of change\n\n- [x] Bug fix',
    '## Description\n\nFixes # (issue)',
    '## How has this change been tested?',
    '## Checklist\n\n- [ ] I tested it on a device',
  ].join('\n\n');

  test('is filled under its own headings with every checkbox unchecked', () => {
    const body = renderBody(STATE_FIXTURES.complete(), TEMPLATE);
    expect(renderVisibleText(body)).toMatch(
      /^Type of change\s+Bug fix\s+Description\nAmounts are[\s\S]*Closes #7\nHow has this change been tested\?[\s\S]*✅ Round 4[\s\S]*Checklist/,
    );
    expect(body).not.toMatch(/\[x\]|What changed/);
    expect(body.match(/Closes #7/g)).toHaveLength(1);
  });

  test('gives the same description with CRLF and a byte-order mark', () => {
    const run = STATE_FIXTURES.complete();
    expect(renderBody(run, `\ufeff${TEMPLATE.replaceAll('\n', '\r\n')}`)).toBe(renderBody(run, TEMPLATE));
  });

  test('is filled under bold lines that act as headings', () => {
    expect(
      renderVisibleText(renderBody(STATE_FIXTURES.complete(), '**What this PR does**:\n\n**Related issues**')),
    ).toMatch(/What this PR does:\nAmounts[\s\S]*Related issues\nCloses #7/);
  });

  test('is appended to the description when it has no matching heading', () => {
    expect(renderVisibleText(renderBody(STATE_FIXTURES.complete(), '- [ ] I signed the agreement'))).toMatch(
      /^What changed[\s\S]*Closes #7\s+I signed the agreement$/,
    );
  });
});

test('the action outputs describe a complete run', () => {
  expect(buildActionOutputs(STATE_FIXTURES.complete().state)).toEqual({
    status: 'complete',
    run: '7',
    'pull-request': '8',
    branch: 'marathon/7',
    legs: '4',
    'cost-usd': '15.00',
    score: '87.5',
  });
});

test('the score output is empty before the first round', () => {
  expect(buildActionOutputs(STATE_FIXTURES.queued().state).score).toBe('');
});
