import { expect, test } from '@jest/globals';
import { truncateCommandOutput } from '../../../src/agents/claude/output-hook.ts';
import { createRedactor } from '../../../src/secrets/redact.ts';

const SECRET = 'SECRET-'.repeat(6);

test('previews no part of a secret that spans the point of truncation', () => {
  const stdout = ['a'.repeat(980), SECRET, 'b'.repeat(20_000), SECRET, 'c'.repeat(1980)].join('');
  const { hookSpecificOutput } = truncateCommandOutput({ stdout }, () => '0001.txt', createRedactor([SECRET]));
  expect(hookSpecificOutput.updatedToolOutput.stdout).toMatch(/^a+\[redacted\]b+\n.*0001\.txt\]\nb+\[redacted\]c+$/);
});
