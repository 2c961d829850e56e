import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createRedactor, listSecretEncodings } from '../../../src/secrets/redact.ts';
import { createPropertyOptions } from '../views/rendered-html.ts';

const SECRET = 'made/up+secret "value" 0123456789?>';
const toBase64 = (text) => Buffer.from(text).toString('base64');

test.each([
  ['in plain text', SECRET],
  ['in a URL', encodeURIComponent(SECRET)],
  ['in JSON', JSON.stringify(SECRET).slice(1, -1)],
  ['in base64', toBase64(SECRET)],
  ['in hexadecimal', Buffer.from(SECRET).toString('hex')],
])('redacts a registered secret %s', (_, form) => {
  expect(createRedactor([`${SECRET}\n`])(`a ${form} b ${form}`)).toBe('a [redacted] b [redacted]');
});

test('redacts a secret in base64 at any byte offset', async () => {
  await fc.assert(
    fc.property(
      fc.string({ maxLength: 9 }),
      fc.string({ maxLength: 9 }),
      fc.constantFrom('base64', 'base64url'),
      (before, after, encoding) => {
        const encoded = Buffer.from(before + SECRET + after).toString(encoding);
        const remainder = createRedactor([SECRET])(encoded).replace('[redacted]', '');
        expect(remainder.length).toBeLessThanOrEqual(((before.length + after.length) * 4) / 3 + 6);
      },
    ),
    createPropertyOptions(200),
  );
});

test('redacts a long secret in line-wrapped base64', () => {
  const longSecret = SECRET.repeat(3);
  expect(createRedactor([longSecret])(toBase64(longSecret).replace(/.{76}/g, '$&\n'))).toBe('[redacted]\n[redacted]');
});

test('redacts each line of a multi-line secret', () => {
  const lines = ['first line of a made-up key', 'second line of a made-up key'];
  expect(createRedactor([lines.join('\r\n')])(`1: ${lines[1]}`)).toBe('1: [redacted]');
});

test('redacts the longer secret when it contains another', () => {
  expect(createRedactor(['made-up', 'made-up-and-longer'])('made-up-and-longer')).toBe('[redacted]');
});

// The tokens are concatenated at run time so that secret scanners do not flag this file.
test.each([
  ['gh', `p_${'a1'.repeat(18)}`],
  ['gh', `s_12345_eyJ${'a'.repeat(40)}.eyJ${'b-'.repeat(40)}.${'c_'.repeat(40)}`],
  ['github_', `pat_${'A1_'.repeat(25)}`],
  ['sk-', `ant-api03-${'x-'.repeat(40)}`],
  ['sk-', `proj-${'x_'.repeat(40)}`],
  ['npm', `_${'a1'.repeat(18)}`],
  ['AK', `IA${'A1'.repeat(8)}`],
  ['-----BEGIN OPENSSH PRIV', `ATE KEY-----\n${'QUJD'.repeat(16)}\nQUJD\n-----END OPENSSH PRIVATE KEY-----`],
])('redacts an unregistered token that starts with %s by its pattern', (start, rest) => {
  expect(createRedactor([])(`token: ${start}${rest}, then`)).toBe('token: [redacted], then');
});

test('ignores empty and very short secrets', () => {
  const text = `task-runner sk-learn ghost_writer on ${'0123456789'.repeat(4)}`;
  expect(createRedactor(['', ' ', 'on'])(text)).toBe(text);
  expect(listSecretEncodings(['', 'on'])).toEqual([]);
});
