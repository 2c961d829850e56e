import { PassThrough } from 'node:stream';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { connectJsonLines } from '../../../src/agents/json-lines.ts';

function createReader() {
  const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
  const received = { messages: [] as unknown[], tooLong: [] as string[] };
  const child = { stdin, stdout, stderr, exited: new Promise<number>(() => {}), terminate: async () => {} };
  connectJsonLines('The CLI', child, {
    onMessage: (value) => received.messages.push(value),
    onOversizedLine: (ends) => received.tooLong.push(ends),
    onExit() {},
  });
  return { received, emitOutput: (chunk: Buffer | string) => stdout.emit('data', Buffer.from(chunk)) };
}

test('parses messages regardless of chunk boundaries', async () => {
  const property = fc.property(
    fc.array(fc.string({ unit: 'binary' })),
    fc.integer({ min: 1, max: 9 }),
    (texts, chunkSize) => {
      const { received, emitOutput } = createReader();
      const bytes = Buffer.from(`A warning.\n${texts.map((text) => `${JSON.stringify({ text })}\r\n`).join('')}`);
      for (let offset = 0; offset < bytes.length; offset += chunkSize)
        emitOutput(bytes.subarray(offset, offset + chunkSize));
      expect(received.messages).toEqual(texts.map((text) => ({ text })));
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('continues after a line that exceeds the maximum string length, reporting only its ends', () => {
  const { received, emitOutput } = createReader();
  const megabyte = Buffer.alloc(1 << 20, 'x');
  emitOutput('{"start":"');
  for (let count = 0; count < 600; count++) emitOutput(megabyte);
  emitOutput('","type":"result"}\n{"next":1}\n');

  expect(received.tooLong).toEqual([expect.stringMatching(/^\{"start":"x{8000,9000}","type":"result"\}$/)]);
  expect(received.messages).toEqual([{ next: 1 }]);
});
