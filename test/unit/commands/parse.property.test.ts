import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { commandSchema } from '../../../src/commands/command.ts';
import { extractCommand } from '../../../src/commands/extract-command.ts';
import { parseCommand } from '../../../src/commands/parse.ts';

const TOKENS = [
  ...['stop', 'continue', 'with', 'more', 'budget', 'agree', 'gate', 'workers', 'to', 'Opus', 'mode', 'fast', 'legs'],
  ...['check:', 'protect:', 'pass mark', 'drop target', '$20', '0', '8h', '2B', '1:', '99999999999999999999', 'parser'],
  ...['/marathon', '\n', '\n\n', ',', '.', '?', '`', '```', '>', '<!--', '-->', '*'],
];
const commandTextArbitrary = fc.array(fc.constantFrom(...TOKENS), { maxLength: 8 }).map((tokens) => tokens.join(' '));
const PROPERTY_OPTIONS = { seed: 6, numRuns: 1500 };

test('parses any text to a command that matches the journal schema', async () => {
  await fc.assert(
    fc.property(
      fc.oneof(commandTextArbitrary, fc.string({ unit: 'binary' })),
      (text) => commandSchema.safeParse(parseCommand(text)).success,
    ),
    PROPERTY_OPTIONS,
  );
});

test('ignores CRLF line endings and a byte-order mark', async () => {
  await fc.assert(
    fc.property(commandTextArbitrary, (text) => {
      const body = `/marathon ${text}`;
      expect(extractCommand(`\ufeff${body.replaceAll('\n', '\r\n')}`)).toEqual(extractCommand(body));
    }),
    PROPERTY_OPTIONS,
  );
});

test('ignores commands in block quotes and code fences', async () => {
  await fc.assert(
    fc.property(commandTextArbitrary, (text) => {
      const body = `/marathon stop\n${text}\n/marathon stop`;
      return [body.replace(/^/gm, '> '), `~~~\n${body}\n~~~`].every((wrapped) => !extractCommand(wrapped).addressed);
    }),
    PROPERTY_OPTIONS,
  );
});

test('parses a comment of the maximum size for any repeated token', () => {
  for (const token of [...TOKENS, ' ', '1a ', 'On 1 ', '{', '. ', 'please ']) {
    const { text } = extractCommand(`/marathon Port it. Budget 8h.\n\nx ${token.repeat(65_000 / token.length)}`);
    expect(parseCommand(text)).toMatchObject({ kind: 'message', overrides: { budget: { hours: 8 } } });
  }
});
