import { inflateRawSync } from 'node:zlib';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLeg } from '../harness/model/index.ts';

const TOKEN = `ghp_${'a1B2'.repeat(9)}`;

/** Returns the first file of a zip archive, which follows a header of 30 bytes, its name and its extra field. */
const readFirstFile = (archive: Buffer) =>
  inflateRawSync(archive.subarray(30 + archive.readUInt16LE(26) + archive.readUInt16LE(28))).toString();

async function runTask(harness) {
  harness.model.script = scriptLeg(callShell(`echo printed ${TOKEN}; echo a > a.txt`), reportComplete());
  harness.requestTask('/marathon Write the file');
  await harness.waitUntilIdle();
  expect(harness.outputs.status).toBe('complete');
}

e2eTest("a private repository's job uploads its redacted transcript", { with: { gate: 'off' } }, async (harness) => {
  await runTask(harness);
  expect(harness.server.artifacts.entries).toMatchObject([{ name: 'marathon-transcript-1', finalized: true }]);
  const transcript = readFirstFile(harness.server.artifacts.entries[0].archive);
  expect(transcript).toContain('printed');
  expect(transcript).not.toContain(TOKEN);
});

e2eTest("a public repository's job uploads no transcript", { with: { gate: 'off' } }, async (harness) => {
  harness.github.settings.private = false;
  await runTask(harness);
  expect(harness.server.artifacts.entries).toEqual([]);
});
