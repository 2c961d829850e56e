import { expect, test } from '@jest/globals';
import { updateTitle } from '../../../../src/github/display/pull-request.ts';
import { postThreadReplies } from '../../../../src/github/display/thread-replies.ts';
import { readGeneratedAttribute } from '../../../../src/github/repository/generated-attribute.ts';
import { formatMarker } from '../../../../src/views/markers.ts';
import { createUserActor } from '../../../harness/github/access.ts';
import { createHandoff } from '../../run/pull-request-driver.ts';
import { StateDriver } from '../../run/state-driver.ts';
import { createMemoryGitHub } from '../memory-job.ts';

function createRun() {
  const { github, newJob } = createMemoryGitHub();
  const { number } = github.requestAs('maintainer', 'POST ~/pulls', {
    title: 'Task',
    head: 'marathon/1',
    base: 'main',
  });
  const run = new StateDriver({ gate: 'opus' });
  run.addEvent({ type: 'pull-request-opened', number }).endKickoff({ title: 'Add a parser' });
  return { github, newJob, number, run };
}

test.each(['feat: add a parser', 'Task', 'Parse dates'])("keeps the user's title %s", async (title) => {
  const { github, newJob, number, run } = createRun();
  await updateTitle(newJob(), run.state);
  expect(github.threads.getIssue(number).title).toBe('Add a parser');
  github.requestAs('maintainer', `PATCH ~/pulls/${number}`, { title });
  await updateTitle(newJob(), run.state);
  expect(github.threads.getIssue(number).title).toBe(title);
});

test('keeps the title of the user whose personal access token Marathon uses', async () => {
  const { github, newJob, number, run } = createRun();
  const job = newJob({ githubToken: github.access.issue(createUserActor('maintainer')) });
  await updateTitle(job, run.state);
  expect(github.threads.getIssue(number).title).toBe('Add a parser');
  github.requestAs('maintainer', `PATCH ~/pulls/${number}`, { title: 'Task' });
  await updateTitle(job, run.state);
  expect(github.threads.getIssue(number).title).toBe('Task');
});

test('reads `linguist-generated` from nested attribute files', async () => {
  const { github, newJob } = createRun();
  const files = {
    '.gitattributes':
      '\ufeff*.gen.ts text linguist-generated\r\n# a.ts linguist-generated\r\n/dist/** -linguist-generated\r\n',
    'api/.gitattributes': '/client.ts linguist-generated=true -diff\nown.gen.ts linguist-generated=false\n',
  };
  github.git.readFile = (_, path) => files[path];
  const expected = {
    'a.ts': undefined,
    'client.ts': undefined,
    'dist/a.js': false,
    'api/a.gen.ts': true,
    'api/client.ts': true,
    'api/own.gen.ts': false,
  };
  const paths = Object.keys(expected);
  const getAttribute = await readGeneratedAttribute(newJob(), 'main', paths);
  expect(Object.fromEntries(paths.map((path) => [path, getAttribute(path)]))).toEqual(expected);
});

test.each([
  { login: 'some-app[bot]', replyCount: 0 },
  { login: 'maintainer', replyCount: 0 },
  { login: 'outsider', replyCount: 1 },
])('posts $replyCount replies in a thread with a reply marker by $login', async ({ login, replyCount }) => {
  const { github, newJob, number, run } = createRun();
  const { reviewComments } = github.threads;
  const comments = [{ path: 'pay.js', line: 2, body: 'Rename this.', diff_hunk: '@@' }];
  github.requestAs('maintainer', `POST ~/pulls/${number}/reviews`, { comments });
  const [root] = reviewComments;
  run
    .sendCommand({ kind: 'review-comment' }, { id: `diff-${root.id}` })
    .addEvent({ type: 'notes-delivered', count: 1 });
  run.endLeg('complete', {
    notes: 1,
    handoff: createHandoff('Done', { replies: { [root.id]: { text: 'Renamed.' } } }),
  });
  run.addEvent({ type: 'published', commit: run.state.head });
  const body = formatMarker('1', `thread-${root.id}`);
  reviewComments.push({ ...root, id: github.allocateId(), in_reply_to_id: root.id, user: github.getUser(login), body });
  await postThreadReplies(newJob(), run.state);
  expect(reviewComments.slice(2)).toHaveLength(replyCount);
});
