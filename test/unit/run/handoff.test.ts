import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { buildRecoveryHandoff } from '../../../src/prompts/leg.ts';
import { parseHandoff } from '../../../src/run/handoff.ts';

const HANDOFF_BODY = '## Task\nPort it\n\n## Next Steps\n1. Lexer\n';

test.each([
  ['in canonical form', `## Status: COMPLETE\n${HANDOFF_BODY}`],
  ['in lower case', `## status: complete\n${HANDOFF_BODY}`],
  ['with CRLF and a byte-order mark', `\ufeff## Status: COMPLETE\n${HANDOFF_BODY}`.replaceAll('\n', '\r\n')],
  ['under a title and blank lines', `\n\n# Handoff\n\n## Status: COMPLETE\n${HANDOFF_BODY}`],
  ['in bold, with a check mark', `**Status:** ✅ Complete.\n${HANDOFF_BODY}`],
  ['in bold under a title', `# Porting notes\n**Status:** Complete\n${HANDOFF_BODY}`],
  ['in a top-level heading after another', `## Summary\nAll ported.\n## Status: COMPLETE\n${HANDOFF_BODY}`],
  ['with sections that have their own', `## Status: COMPLETE\n### old\nStatus: removed\n${HANDOFF_BODY}`],
  ['with the status on the next line', `## Status\n\nCOMPLETE\n${HANDOFF_BODY}`],
])('parses a complete handoff %s', (_, text) => {
  expect(parseHandoff(text)).toMatchObject({
    status: 'complete',
    sections: { Task: 'Port it', 'Next Steps': '1. Lexer' },
  });
});

test.each([
  ['qualified', `## Status: COMPLETE except for the tests\n${HANDOFF_BODY}`],
  ['negated', `## Status: NOT COMPLETE\n${HANDOFF_BODY}`],
  ['incomplete', `## Status: INCOMPLETE\n${HANDOFF_BODY}`],
  ['in a later section', `${HANDOFF_BODY}When done, write\n## Status: COMPLETE\n`],
  ['in a code block', `\`\`\`\n## Status: COMPLETE\n\`\`\`\n${HANDOFF_BODY}`],
  ['quoted', `> ## Status: COMPLETE\n${HANDOFF_BODY}`],
  ['that of the first part', '### lexer\n**Status:** Complete\n### parser\n**Status:** not started'],
  ['that of the only part', `### lexer\n**Status:** Complete\n${HANDOFF_BODY}`],
  ['that of a top-level part', '# lexer\n## Status: Complete\n# parser\nNot started.'],
  ['a heading within a part', '# Handoff\n## lexer\n### Status\nComplete\n## parser\nNot started.'],
  ['that of a part without a heading', '**lexer**\nStatus: Complete\n\n**parser**\nNot started.'],
  ['contradicted by another', '## lexer\n## Status: Complete\n## parser\n## Status: not started'],
  ['preceded by another status', `## Status: IN PROGRESS\n## Status: COMPLETE\n${HANDOFF_BODY}`],
])('ignores a completion status that is %s', (_, text) => {
  expect(parseHandoff(text).status).toBe('working');
});

test("keeps the statuses of a handoff's parts in its body", () => {
  const text = '### lexer\n**Status:** Blocked\n### parser\n**Status:** not started';
  expect(parseHandoff(text)).toMatchObject({ status: 'working', body: text });
});

test('parses the statement of a blocked handoff', () => {
  expect(parseHandoff(`## Status: BLOCKED: no token\nAdd NPM_TOKEN.\n${HANDOFF_BODY}`)).toMatchObject({
    status: 'blocked',
    statement: 'no token\nAdd NPM_TOKEN.',
  });
});

test('returns a body that has no status and parses to itself', async () => {
  const lineArbitrary = fc.constantFrom(
    '## Status: COMPLETE',
    '## Status',
    'COMPLETE',
    '## Status: BLOCKED',
    '## Task',
    '# Title',
    '### lexer',
    '**Status:** Complete',
    '    Status: COMPLETE',
    '```',
    'text',
    '',
  );
  await fc.assert(
    fc.property(fc.array(lineArbitrary), (lines) => {
      const { body } = parseHandoff(lines.join('\n'));
      expect(parseHandoff(body)).toMatchObject({ status: 'working', body });
    }),
    { seed: 1, numRuns: 500 },
  );
});

describe('a recovery handoff', () => {
  const buildRecovery = (previous: string) =>
    buildRecoveryHandoff({ previous, actions: ['Edit a.ts'], changes: 'M a.ts' });
  const recovered = buildRecovery(`## Status: COMPLETE\n${HANDOFF_BODY}`);

  test('replaces an earlier recovery section', () => {
    expect(buildRecovery(buildRecovery(recovered))).toBe(recovered);
  });

  test('contains the previous handoff, the last actions and the changes', () => {
    expect(recovered).toMatch(/1\. Lexer[\s\S]*Edit a\.ts[\s\S]*M a\.ts/);
  });

  test('drops the completion status', () => {
    expect(parseHandoff(recovered).status).toBe('working');
  });
});
