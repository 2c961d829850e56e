import { expect, test } from '@jest/globals';
import { findDeclaration, findExplanation } from '../../../../src/gate/test-integrity/explanations.ts';

test.each([
  '## Test changes\n- T1: The rate rose.\n- T2: Other.',
  '\ufeff## test changes\r\n\r\n* **t1** – The rate\r\n  rose.\r\n',
  '## Test changes\n### T1\nThe rate rose.\n### T10\nOther.',
  '## Test changes\nThe rate rose.\n## Next Steps\nNone.',
  '## Key Context\nT1: The rate rose.',
  '## Task\nSettle T1.\n## Test changes\n- T1: The rate rose.',
])('reads the explanation in %j', (handoff) => {
  expect(findExplanation(handoff, 'T1')).toBe('The rate rose.');
});

test.each(['## Progress\nDone.', '## Test changes\n- T2: Other.', '## Test changes\n- T1:'])(
  'finds no explanation in %j',
  (handoff) => expect(findExplanation(handoff, 'T1')).toBeUndefined(),
);

test.each([
  { paths: ['test/a.js'], expected: 'The rate rose.' },
  { paths: ['test/a.js', 'test/b.js'], expected: 'The rate rose. The fee fell.' },
  { paths: ['test/a.js', 'test/c.js'], expected: undefined },
  { paths: ['a.js'], expected: undefined },
])('finds the declaration $expected for $paths', ({ paths, expected }) => {
  const handoffs = [
    '## Progress\n- test/c.js: Edited.\n## Test changes\n- test/a.js: The rate rose.',
    '## test changes\r\n* `test/b.js` – The fee fell.\r\n',
  ];
  expect(findDeclaration(handoffs, paths)).toBe(expected);
});
