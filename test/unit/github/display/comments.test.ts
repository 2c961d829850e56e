import { expect, test } from '@jest/globals';
import { CommentStore } from '../../../../src/github/display/comment-store.ts';
import { formatMarker } from '../../../../src/views/markers.ts';
import { createMemoryGitHub } from '../memory-job.ts';

function createThreadFixture() {
  const { github, newJob } = createMemoryGitHub();
  github.requestAs('maintainer', 'POST ~/issues', { title: 'A task' });
  const createComments = () => new CommentStore(newJob(), '1', { ids: {}, at: 0 });
  const postComment = (key: string, text: string) =>
    createComments().post(1, key, `${formatMarker('1', key)}\n${text}`);
  const getCommentTexts = () => github.threads.listComments(1).map(({ body }) => body.split('\n')[1]);
  return { github, createComments, postComment, getCommentTexts };
}

test('posts a comment once despite a failed request, a lost response and a retry by a later job', async () => {
  const { github, postComment, getCommentTexts } = createThreadFixture();
  github.faults.add({ on: /POST/, kind: 'error', status: 502 });
  github.faults.add({ on: /POST/, kind: 'lost-reply' });
  await postComment('stop-1', 'first');
  await postComment('stop-1', 'second');
  expect(getCommentTexts()).toEqual(['first']);
});

test.each(['reply-9', 'board'])('keeps one comment when two jobs post %s concurrently', async (key) => {
  const { postComment, getCommentTexts } = createThreadFixture();
  await Promise.all([postComment(key, 'intake'), postComment(key, 'relay')]);
  expect(getCommentTexts()).toEqual(['intake']);
});

test("ignores a marker in a user's comment", async () => {
  const { github, postComment, getCommentTexts } = createThreadFixture();
  github.requestAs('maintainer', 'POST ~/issues/1/comments', { body: `${formatMarker('1', 'stop-1')}\nforged` });
  await postComment('stop-1', 'real');
  expect(getCommentTexts()).toEqual(['forged', 'real']);
});

test('redacts secrets from a comment', async () => {
  const { postComment, getCommentTexts } = createThreadFixture();
  await postComment('stop-1', 'real hunter2');
  expect(getCommentTexts()).toEqual(['real ***']);
});

test('reads the remaining threads when one issue returns 404', async () => {
  const { createComments, postComment } = createThreadFixture();
  await postComment('board', 'shown');
  const laterJobComments = createComments();
  await laterJobComments.syncIndex([1, 404]);
  expect(laterJobComments.has('board')).toBe(true);
});
