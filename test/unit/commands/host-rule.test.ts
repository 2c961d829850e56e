import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { matchesHostRule, parseHostRule } from '../../../src/commands/host-rule.ts';
import { networkSchema } from '../../../src/settings/value-schemas.ts';

test.each([
  ['Example.COM.', 'example.com'],
  ['https://user:password@example.com:443/path?query', 'example.com'],
  ['*.example.com:8443', '*.example.com:8443'],
  ['bücher.example', 'xn--bcher-kva.example'],
  ['0x7f.1:5432', '127.0.0.1:5432'],
  ['[0:0::1]:5432', '[::1]:5432'],
])('parses %s as %s', (text, rule) => {
  expect(parseHostRule(text)).toBe(rule);
});

test.each(['', '*', 'a.*.com', 'a..com', 'a.com:0', 'a.com:70000', '10.0.0.0/8', 'a b', 'a\0.com'])(
  'rejects the rule %j',
  (text) => {
    expect(parseHostRule(text)).toBeUndefined();
  },
);

test('matches a wildcard only at a label boundary', async () => {
  await fc.assert(
    fc.property(fc.domain(), fc.stringMatching(/^[a-z]{1,8}$/), (domain, label) => {
      expect(matchesHostRule(`*.${domain}`, `${label}.${domain}`, 443)).toBe(true);
      expect(matchesHostRule(`*.${domain}`, `${label}${domain}`, 443)).toBe(false);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test('parses the `network` setting with comments, list markers and CRLF', () => {
  expect(networkSchema.parse('# Hosts\r\n- A.com # fonts\r\n\r\nb.com, c.com:81')).toEqual([
    'a.com',
    'b.com',
    'c.com:81',
  ]);
  expect(networkSchema.parse(' Open\n')).toBe('open');
});

test.each(['off', 'open\na.com'])('rejects the ambiguous `network` value %j', (value) => {
  expect(() => networkSchema.parse(value)).toThrow(/Write.*open/);
});
