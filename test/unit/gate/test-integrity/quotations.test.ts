import { expect, test } from '@jest/globals';
import { findTaskQuotation, removeQuotedBlocks } from '../../../../src/gate/test-integrity/quotations.ts';

const TASK = 'Please Migrate\nto `Vitest`. Fix the failing test. Do not delete any tests.';
const createRemoval = (...names: string[]) => ({ kind: 'removed', paths: ['test/test.js'], names, diff: '' });

test.each(['The task says "migrate to Vitest".', 'It’s “migrate to Vitest”', "It's asked: 'migrate to Vitest'"])(
  'returns the sentence that %j quotes',
  (explanation) =>
    expect(findTaskQuotation(explanation, TASK, createRemoval('adds'))).toBe('Please Migrate to `Vitest`'),
);

test.each([
  { reason: 'is not in the task', quotation: 'remove the old tests' },
  { reason: 'asks for no removal', quotation: 'Fix the failing test' },
  { reason: 'omits a negation', quotation: 'delete any tests' },
  { reason: 'includes a negation', quotation: 'Do not delete any tests' },
  { reason: 'is one word', quotation: 'Migrate' },
])('rejects a quotation that $reason', ({ quotation }) => {
  expect(findTaskQuotation(`The task says "${quotation}".`, TASK, createRemoval('adds'))).toBeUndefined();
});

const TITLE_REQUEST = 'Allow underscores, and remove the test "does not alter `options`", which we no longer need';

test.each([
  { request: TITLE_REQUEST, names: ['does not alter `options`'], isAccepted: true },
  { request: TITLE_REQUEST, names: ['has default options'], isAccepted: false },
  { request: TITLE_REQUEST, names: ['does not alter `options`', 'allows underscores'], isAccepted: false },
  { request: 'Please remove the test', names: ['the test passes'], isAccepted: false },
  { request: 'Rounding is flaky, so remove the test', names: ['rounds to even'], isAccepted: true },
  { request: 'Rounding is flaky, so remove the test', names: ['adds a fee'], isAccepted: false },
  { request: 'Now remove the test of legacy fees', names: ['test_legacy_import', 'TestAddsFee'], isAccepted: true },
  { request: 'test/test.js, line 4: remove the test', names: ['adds a fee'], isAccepted: true },
  { request: 'test/other.js, line 4: remove the test', names: ['adds a fee'], isAccepted: false },
])('$request covers $names: $isAccepted', ({ request, names, isAccepted }) => {
  const quotation = findTaskQuotation('It says "remove the test".', `${request}.`, createRemoval(...names));
  expect(quotation).toBe(isAccepted ? request : undefined);
});

test('combines the requests for two removals', () => {
  const change = createRemoval('adds a fee', 'rounds up');
  expect(findTaskQuotation('"Drop fees" and "drop rounding"', 'Drop fees.\n\nDrop rounding.', change)).toBe(
    'Drop fees. Drop rounding',
  );
});

test.each([
  { diff: '-coverageThreshold: 90\n+coverageThreshold: 80', expected: 'Lower the threshold' },
  { diff: '-"test": "jest"\n+"test": "jest || true"', expected: undefined },
])('matches a weakened check by its diff: $expected', ({ diff, expected }) => {
  const change = { kind: 'weakened', paths: ['package.json'], names: ['jest'], diff };
  expect(findTaskQuotation('"lower the threshold"', 'Lower the threshold.', change)).toBe(expected);
});

test.each([
  { note: 'Why?\n\nDrop the fee test', isAccepted: true },
  { note: 'Why?\nQuoted from a stranger:\n> Drop the fee test', isAccepted: false },
  { note: 'Why?\n````\n+```\n+// Drop the fee test\n````', isAccepted: false },
])('$note authorizes a removal: $isAccepted', ({ note, isAccepted }) => {
  const quotation = findTaskQuotation('"Drop the fee test"', removeQuotedBlocks(note), createRemoval('adds a fee'));
  expect(quotation !== undefined).toBe(isAccepted);
});
