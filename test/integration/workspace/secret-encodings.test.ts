import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { createRedactor } from '../../../src/secrets/redact.ts';
import {
  COMMAND_LIMITS,
  COMMIT_OPTIONS,
  createManagedFixture,
  SECRET,
  TOKEN,
} from '../../harness/workspace-fixture.ts';

const toUtf16 = (text: string) => Buffer.from(`\uFEFF${text}\r\n`, 'utf16le');

test('withholds a UTF-16 file with a secret or a token, in either byte order', async () => {
  const { directory, path } = await (await createManagedFixture()).startJob();
  writeFileSync(join(path, 'big-endian.txt'), toUtf16(`key=${TOKEN}`).swap16());
  writeFileSync(join(path, 'clean.txt'), toUtf16('key=none'));
  writeFileSync(join(path, 'little-endian.txt'), toUtf16(SECRET));
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({
    withheld: [{ path: 'big-endian.txt' }, { path: 'little-endian.txt' }],
    diff: { files: 1 },
  });
});

test('commits a change to a UTF-16 file that already contained the token', async () => {
  const { startJob } = await createManagedFixture({ 'old.txt': Buffer.from(`${TOKEN}\n`, 'utf16le').toString() });
  const { directory, runAsAgent } = await startJob();
  runAsAgent('echo more >> old.txt');
  expect(await directory.commit(COMMIT_OPTIONS)).toMatchObject({ withheld: [], diff: { files: 1 } });
});

test("redacts a token that lies across the truncation point of a check's output", async () => {
  const { directory } = await (await createManagedFixture()).startJob();
  const command = `printf ${TOKEN}; printf %${12_002 - TOKEN.length}s end`;
  const { output } = await directory.run(command, { ...COMMAND_LIMITS, redact: createRedactor([]) });
  expect(output).toMatch(/^\[redacted\] +end$/);
});
