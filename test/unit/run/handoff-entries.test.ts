import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { parseHandoffEntries } from '../../../src/run/handoff-entries.ts';
import { handoffRecordSchema } from '../../../src/run/journal/schemas.ts';

test.each([
  'Dispute D1: it prints 3',
  '- **Dispute D1:** it prints 3\n- Next item',
  '\ufeff## Key Context\r\n\r\n1. dispute d1 — it prints 3\r\n\r\nAnother paragraph.',
  '### Dispute D1\n\nit prints 3\n## Next Steps\nNone.',
  'Dispute D1: it prints 3\nInstall command: `npm ci`',
])('reads the objection in %j', (handoff) => {
  expect(parseHandoffEntries(handoff)).toEqual({ objections: { D1: 'it prints 3' } });
});

test('keeps the wrapped lines and the code block of an objection', () => {
  const evidence = 'It prints\nthree:\n\n```\n$ node a.js\n\n3\n```';
  expect(parseHandoffEntries(`Dispute D2: ${evidence}\n\nOther text.`).objections).toEqual({ D2: evidence });
});

test.each([
  '```\nDispute D1: an example\n```',
  'I did not dispute D1: it is real.',
  '> Question for the person: quoted?',
  'Question for the person: none',
  'Note 1: done except for the docs',
  'Note 1: not done',
])('finds no entry in %j', (handoff) => {
  expect(parseHandoffEntries(handoff)).toEqual({});
});

test('splits a question from its assumption', () => {
  expect(parseHandoffEntries('- Question for the person: Keep the\n  old flag? **Assuming:** yes').questions).toEqual([
    { text: 'Keep the old flag?', assumption: 'yes' },
  ]);
});

test('reads the response to each note', () => {
  expect(parseHandoffEntries('Note 1: Done.\nNote 2: not mine (lexer)\n* Note 3: followed').noteResponses).toEqual({
    1: 'done',
    2: 'not mine',
    3: 'followed',
  });
});

test('returns only entries that the journal can store', () => {
  const label = fc.constantFrom('Dispute D1:', 'Note 2:', 'Question for the person:', 'Assuming:', 'done', '\n', '```');
  const handoffs = fc.array(fc.oneof(label, fc.string())).map((parts) => parts.join(' '));
  const isStorable = (handoff: string) => handoffRecordSchema.partial().safeParse(parseHandoffEntries(handoff)).success;
  fc.assert(fc.property(handoffs, isStorable), { seed: 18 });
});
