import { expect, test } from '@jest/globals';
import { readSettings } from '../../../src/settings/read-settings.ts';

test('the error for a long invalid value quotes no part of the word at which it is truncated', () => {
  const value = `${'word '.repeat(12)}made-up-secret-7f3a9c1e5b0123456789`;
  expect(() => readSettings('action', ({ name }) => (name === 'max-legs' ? value : undefined), {})).toThrow(
    `max-legs cannot be "${'word '.repeat(12)}…".`,
  );
});
