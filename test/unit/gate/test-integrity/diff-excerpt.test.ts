import { expect, test } from '@jest/globals';
import { formatDiffExcerpt } from '../../../../src/gate/test-integrity/report.ts';

test("puts a changed line before a long addition, below its file's header", () => {
  const header = '--- a/test.js\n+++ b/test.js\n';
  const addition = `@@ -1,0 +1,200 @@\n${'+added line\n'.repeat(200)}`;
  const change = '@@ -9 +209 @@\n-expect(1)\n+expect(2)\n';
  expect(formatDiffExcerpt(header + addition + change, []).split('@@ -1,0')[0]).toBe(header + change);
});
