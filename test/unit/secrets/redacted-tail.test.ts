import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { createRedactor } from '../../../src/secrets/redact.ts';
import { createRedactedTail } from '../../../src/secrets/redacted-tail.ts';
import { createPropertyOptions } from '../views/rendered-html.ts';

const SECRET = 'MADE_UP_VALUE_'.padEnd(40, 'X');

function readTail(chunks: string[]) {
  const tail = createRedactedTail(100, createRedactor([SECRET]));
  for (const chunk of chunks) tail.append(chunk);
  return tail.read();
}

test('leaves no part of a secret at any truncation point or chunk boundary', async () => {
  await fc.assert(
    fc.property(fc.constantFrom(1, 9000), fc.nat(140), fc.nat(40), (repeatCount, paddingLength, splitIndex) => {
      const suffix = `${'.'.repeat(paddingLength)}end`;
      const { text } = readTail([
        SECRET.repeat(repeatCount),
        SECRET.slice(0, splitIndex),
        SECRET.slice(splitIndex),
        suffix,
      ]);
      expect(text).not.toMatch(/[A-Z]/);
      expect(text).toMatch(/end$/);
    }),
    createPropertyOptions(100),
  );
});

test.each([
  ['color codes', `MA\u001b[31m${SECRET.slice(2)}\u001b[0m`],
  ['the NUL bytes of UTF-16', Buffer.from(SECRET, 'utf16le').toString()],
])('redacts a secret that is interrupted by %s', (_, output) => {
  expect(readTail([output]).text).toBe('[redacted]');
});

test('counts the dropped characters', () => {
  expect(readTail(Array(50).fill('a'.repeat(10_000)))).toEqual({ text: 'a'.repeat(100), droppedLength: 499_900 });
});
