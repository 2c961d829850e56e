import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { buildCommitMessage } from '../../../src/engine/commit-message.ts';

const DIFFSTAT = ' src/pay.js (new) | 2 ++\n README.md | 1 +\n 2 files changed, 3 insertions(+)';
const buildMessage = (handoff?: string, previousHandoff?: string, isMerge = false) =>
  buildCommitMessage({ handoff, previousHandoff, isMerge, describeChanges: async () => DIFFSTAT });

test.each([
  '## Progress\nSome\n## Commit\nRound tax once\n\nIt was rounded twice.',
  '## commit:\r\n```\r\nSubject: Round tax once.\r\n\r\nIt was rounded twice.\r\n```\r\n',
  '## Status: COMPLETE\nRound tax once\nIt was rounded twice.\n## Task\nTax',
])("uses the worker's subject and body in %j", async (handoff) => {
  expect(await buildMessage(handoff)).toBe('Round tax once\n\nIt was rounded twice.');
});

test('names the files and the new progress if the Commit section is that of the previous leg', async () => {
  const previousHandoff = '## Progress\n- Parser\n## Commit\nAdd a parser';
  expect(await buildMessage(previousHandoff.replace('- Parser', '- Parser\n- Payment'), previousHandoff)).toBe(
    'Update pay.js and README.md\n\n- Payment',
  );
});

test('describes a merge that the worker did not describe', async () => {
  expect(await buildMessage(undefined, undefined, true)).toMatch(/^Merge the base branch.*\n\n[\s\S]*src\/pay\.js/);
});

test('a subject is whole or is replaced, and always has a body', async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.stringMatching(/^[a-z]{4,12}$/), { minLength: 1, maxLength: 30, size: 'max' }),
      async (words) => {
        const text = words.join(' ');
        const message = await buildMessage(`## Commit\n${text}`);
        const [subject, body] = message.split('\n\n');
        expect([text, 'Update pay.js and README.md']).toContain(subject);
        expect(message).toContain(text);
        expect(body).toMatch(/\w/);
      },
    ),
    { seed: 18, numRuns: 50 },
  );
});
