import { expect, test } from '@jest/globals';
import { migrateFormat1 } from '../../../src/run/journal/migrations/format-1.ts';

test.each([
  { type: 'push-refused', field: 'paths' },
  { type: 'leg-ended', field: 'withheld' },
])('renames the reason `refused` in $type', ({ type, field }) => {
  expect(migrateFormat1([{ type, [field]: [{ path: 'lib', reason: 'refused' }] }])).toMatchObject([
    { [field]: [{ path: 'lib', reason: 'rejected' }] },
  ]);
});
