import { utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { formatThread, postPendingFiles } from '../harness/demo/manual/maintainer-files.ts';
import { type Harness, startHarness } from '../harness/harness.ts';
import { createTempDirectory } from '../harness/temp-directory.ts';

let harness: Harness;

beforeAll(async () => {
  harness = await startHarness({ files: { 'count.txt': 'one\n' } });
  harness.maintainer.openPullRequest('marathon/count', { 'count.txt': 'two\n' });
  // The maintainer's files must start no job here.
  harness.github.actions.emit = () => {};
});

afterAll(() => harness.close());

/** Posts one file, and returns the printed message. */
function postFile(name, text) {
  const directory = createTempDirectory();
  writeFileSync(join(directory, name), text);
  utimesSync(join(directory, name), 0, 0);
  const messages = [];
  postPendingFiles(harness, directory, (message) => messages.push(message));
  return messages.join('\n');
}

test('a negative line number comments on a deleted line, and a reply joins its thread', () => {
  postFile('1.review', 'count.txt:-1: Why was this deleted?');
  const { reviewComments } = harness.github.threads;
  const { id } = reviewComments[0];
  postFile('2.reply', `${id}: Restore it.`);

  expect(reviewComments).toMatchObject([
    { side: 'LEFT', line: 1, diff_hunk: expect.stringMatching(/-one$/) },
    { in_reply_to_id: id, body: 'Restore it.' },
  ]);
  expect(formatThread(harness)).toContain(`on count.txt:-1 (ID ${id})`);
});

test('a reply without the ID of a review comment is refused', () => {
  expect(postFile('1.reply', 'Restore it.')).toContain('Expected "ID: text"');
});

test('files replace the title and the description', () => {
  postFile('1.title', 'Count higher');
  postFile('2.description', 'My text');

  expect(harness.getPullRequest()).toMatchObject({ title: 'Count higher', body: 'My text' });
});

test('a file reports a failed check on the head', () => {
  postFile('1.ci-failure', 'Expected 3');

  expect(harness.github.checkRuns).toMatchObject([
    { head_sha: harness.getPullRequest().head.sha, conclusion: 'failure', output: { summary: 'Expected 3' } },
  ]);
});
