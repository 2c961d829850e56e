import { test } from '@jest/globals';
import { type Harness, type HarnessOptions, startHarness } from './harness.ts';

/** Defines a test with its own harness. On failure, prints the job logs and comments. */
export function e2eTest(
  name: string,
  options: HarnessOptions,
  testBody: (harness: Harness) => unknown,
  timeoutMs?: number,
) {
  test(
    name,
    async () => {
      const harness = await startHarness(options);
      try {
        await testBody(harness);
        await harness.waitUntil(() => true);
      } catch (error) {
        process.stderr.write(`\n${name}\n\n${harness.formatReport()}\n`);
        throw error;
      } finally {
        await harness.close();
      }
    },
    timeoutMs,
  );
}
