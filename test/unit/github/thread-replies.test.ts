import { expect, test } from '@jest/globals';
import { postThreadReplies } from '../../../src/github/display/thread-replies.ts';
import { createHandoff, endRound } from '../run/pull-request-driver.ts';
import { StateDriver } from '../run/state-driver.ts';
import { createMemoryGitHub } from './memory-job.ts';

/** Completes the work once for each of `replies` to one comment, and returns the bodies that the thread receives. */
async function postReplies(replies: object[]) {
  const { github, newJob } = createMemoryGitHub();
  const { number } = github.requestAs('maintainer', 'POST ~/pulls', { title: 'Pay', head: 'marathon/1', base: 'main' });
  const comments = [{ path: 'pay.js', line: 1, body: 'Use cents' }];
  github.requestAs('maintainer', `POST ~/pulls/${number}/reviews`, { comments });
  const [{ id }] = github.threads.reviewComments;
  const run = new StateDriver({ gate: 'opus' }).addEvent({ type: 'pull-request-opened', number }).endKickoff();
  run.sendCommand({ kind: 'review-comment' }, { id: `diff-${id}` }).addEvent({ type: 'notes-delivered', count: 1 });
  for (const reply of replies) {
    run.sendCommand({ kind: 'review-comment', cause: 'changes-requested' });
    run.addEvent({ type: 'auto-fix-started', cause: 'changes-requested' });
    endRound(run, 9, {}, { handoff: createHandoff('Pay', { replies: { [id]: reply } }) }).endCi();
    await postThreadReplies(newJob(), run.state);
    await postThreadReplies(newJob(), run.state);
  }
  return github.threads.reviewComments.slice(1).map(({ body }) => body);
}

const DECLINED = { outcome: 'declined', text: 'Floats suffice.' };
const DONE = { outcome: 'done', text: 'It uses cents.' };

test.each([
  { outcomes: 'declined, then done', replies: [DECLINED, DONE, DONE], expected: [DECLINED, DONE] },
  { outcomes: 'declined twice', replies: [DECLINED, { ...DECLINED, text: 'Reworded.' }], expected: [DECLINED] },
  { outcomes: 'done twice', replies: [DONE, { ...DONE, text: 'Reworded.' }], expected: [DONE] },
])('replies once for each outcome of a comment that is $outcomes', async ({ replies, expected }) => {
  expect(await postReplies(replies)).toEqual(expected.map(({ text }) => expect.stringContaining(text)));
});
