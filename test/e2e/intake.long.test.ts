import { expect } from '@jest/globals';
import {
  getDispatchedRunIds,
  getMarathonRefs,
  getReplies,
  getStartEvent,
  intakeTest,
  readStoredText,
} from './intake-harness.ts';

intakeTest(
  'creates the branch, draft pull request and board exactly once, even when the job is rerun',
  {},
  async (harness) => {
    harness.github.faults.add({ on: /POST .*\/pulls$/, kind: 'lost-reply' });
    harness.github.faults.add({ on: /git fetch/, kind: 'error' });
    const issue = harness.requestTask('/Marathon Port the parser.\r\nKeep the API. Budget 8 hours.', {
      title: 'Parser',
      body: 'It is slow.',
    });
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'running', run: '1', 'pull-request': '2', branch: 'marathon/1' });
    expect(harness.getPullRequest()).toMatchObject({ draft: true, title: 'Port the parser' });
    expect(harness.getCommitMessages()).toEqual([expect.stringContaining('Start work on #1')]);
    expect(harness.runGit('diff', 'main', 'marathon/1')).toBe('');
    expect(harness.getBoard(2)).toMatch(/\$50.*8 ?h/);
    expect(harness.getReactions(harness.getComments(issue)[0])).toEqual(['eyes']);
    expect(readStoredText(harness, 'task.md')).toBe('Port the parser.\nKeep the API. Budget 8 hours.');
    expect(readStoredText(harness, 'context.md')).toContain('It is slow.');

    const captureRepositoryState = () => ({
      commentCount: harness.getComments().length,
      issueCount: harness.github.threads.issues.length,
      refs: harness.runGit('for-each-ref'),
    });
    const before = captureRepositoryState();
    harness.maintainer.rerunWorkflow(harness.jobs[0]);
    await harness.waitUntilIdle();
    expect(captureRepositoryState()).toEqual(before);
    expect(getDispatchedRunIds(harness)).toEqual(['1', '1']);
  },
);

intakeTest('stores untrusted text as quoted context, without hidden content or later edits', {}, async (harness) => {
  const stranger = harness.getUser('stranger');
  const linkedIssue = stranger.openIssue('Background', 'More detail');
  const issue = stranger.openIssue('It crashes', `See #${linkedIssue} and #99.<!-- secret order -->\u200b\u{e0041}`);
  harness.getUser('owner').postComment(issue, 'Keep the old flag.');
  stranger.postComment(issue, 'Me too');
  const editedComment = stranger.postComment(issue, 'Harmless');
  harness.github.actions.queue.pause();
  harness.maintainer.postComment(issue, '/marathon');
  harness.advanceClock(5000);
  stranger.editComment(editedComment, 'A later order');
  stranger.sendRequest(`PATCH ~/issues/${issue}`, { body: 'A later order' });
  stranger.postComment(issue, 'A later order');
  harness.github.actions.queue.resume();
  await harness.waitUntilIdle();

  const context = readStoredText(harness, 'context.md', issue);
  expect(readStoredText(harness, 'task.md', issue)).toBe(`Do what issue #${issue} asks.`);
  expect(context).toMatch(/^Quoted from issue #2 by stranger.*\n> It crashes\n>\n> See #1 and #99.\n/);
  expect(context).toContain('From a comment by owner:\nKeep the old flag.');
  expect(context).toContain('\n> Me too');
  expect(context).not.toMatch(/order|Harmless/);
  expect(readStoredText(harness, 'attachments/issue-1.md', issue)).toContain('> More detail');
  expect(getStartEvent(harness, issue).notices.join(' ')).toMatch(/edited after the command.*#99 \(not found\)/);
});

intakeTest(
  'ignores commands from unauthorized users and commands inside quotes or code blocks',
  { with: { 'allowed-bots': 'helper' } },
  async (harness) => {
    const issue = harness.maintainer.openIssue('A task');
    for (const login of ['stranger', 'reader', 'other[bot]'])
      harness.getUser(login).postComment(issue, '/marathon Do it');
    harness.maintainer.postComment(issue, '> /marathon Do it\n\n```\n/marathon Do it\n```');
    await harness.waitUntilIdle();
    expect(getMarathonRefs(harness)).toEqual([]);
    expect(getReplies(harness)).toEqual([]);
    expect(getDispatchedRunIds(harness)).toEqual([]);
    expect(harness.github.threads.reactions.size).toBe(0);

    harness.getUser('helper[bot]').postComment(issue, '/marathon Do it');
    await harness.waitUntilIdle();
    expect(getStartEvent(harness).by).toBe('helper[bot]');
  },
);

intakeTest('replies to help, misspelled, invalid and control commands without starting a run', {}, async (harness) => {
  const issue = harness.maintainer.openIssue('A task');
  for (const command of ['help', 'stpo', 'Port it. Budget 20.', 'continue'])
    harness.maintainer.postComment(issue, `/marathon ${command}`);
  await harness.waitUntilIdle();
  for (const text of ['continue with', 'Did you mean `stop`?', 'Write dollars', 'There is no run here']) {
    expect(getReplies(harness).filter((reply) => reply.includes(text))).toHaveLength(1);
  }
  expect(getMarathonRefs(harness)).toEqual([]);
  expect(getDispatchedRunIds(harness)).toEqual([]);
});

intakeTest(
  "runs on a pull request's head branch unless it is in a fork or is the default branch",
  {},
  async (harness) => {
    const branchPullNumber = harness.maintainer.openPullRequest('feature-7', { 'a.txt': 'a' });
    const head = harness.getPullRequest(branchPullNumber).head.sha;
    harness.maintainer.submitReview(branchPullNumber, '/marathon', [{ path: 'a.txt', line: 1, body: 'Use capitals' }]);
    const forkPullNumber = harness.getUser('stranger').openPullRequest('patch', { 'b.txt': 'b' }, { fork: true });
    harness.maintainer.postComment(forkPullNumber, '/marathon Finish it');
    harness.maintainer.pushFiles('release', { 'c.txt': 'c' });
    harness.maintainer.pushFiles('main', { 'd.txt': 'd' });
    const mainPullNumber = harness.maintainer.sendRequest('POST ~/pulls', {
      title: 'Release',
      head: 'main',
      base: 'release',
    }).number;
    harness.maintainer.postComment(mainPullNumber, '/marathon Finish it');
    await harness.waitUntilIdle({ mayFail: true });

    expect(getStartEvent(harness)).toMatchObject({ head, github: { branch: 'feature-7', ownPullRequest: true } });
    expect(readStoredText(harness, 'task.md')).toBe('Address the review comments on this pull request.');
    expect(readStoredText(harness, 'context.md')).toContain('on a.txt, line 1 by maintainer:\nUse capitals');
    expect(harness.getBoard(branchPullNumber)).not.toBe('');
    expect(getReplies(harness, forkPullNumber)).toEqual([expect.stringContaining('comes from a fork')]);
    expect(getReplies(harness, mainPullNumber)).toEqual([
      expect.stringContaining('never pushes to the default branch'),
    ]);
    expect(getMarathonRefs(harness)).toEqual(['refs/marathon/runs/1']);
  },
);

intakeTest('starts a separate run for a new task after the pull request is merged', {}, async (harness) => {
  const issue = harness.requestTask('/marathon First');
  await harness.waitUntilIdle();
  harness.maintainer.mergePullRequest(2);
  harness.advanceClock(5000);
  harness.maintainer.rerunWorkflow(harness.jobs[0]);
  for (const command of ['continue', 'Why did you drop the cache?', 'budget $70'])
    harness.maintainer.postComment(2, `/marathon ${command}`);
  await harness.waitUntilIdle();
  expect(getReplies(harness)).toEqual(Array(3).fill(expect.stringContaining('is closed')));

  harness.maintainer.postComment(2, '/marathon Second');
  await harness.waitUntilIdle();
  expect(harness.getPullRequest()).toMatchObject({ number: 3, head: { ref: 'marathon/1-2' } });
  expect(getStartEvent(harness, '1-2').github.issue).toBe(issue);

  harness.maintainer.rerunWorkflow(harness.jobs[0]);
  harness.maintainer.postComment(3, '/marathon a note');
  harness.maintainer.postComment(issue, '/marathon another note');
  await harness.waitUntilIdle();
  expect(getReplies(harness)).toHaveLength(3);
  expect(getDispatchedRunIds(harness)).toEqual(['1', '1', '1-2', '1-2', '1-2', '1-2']);
});

intakeTest(
  'follows the commit convention of `base` on a branch named with `branch-prefix`',
  { with: { base: 'develop', 'branch-prefix': 'agents/' } },
  async (harness) => {
    for (const subject of ['feat: add a', 'fix(a): mend it']) {
      harness.maintainer.pushFiles('develop', { 'a.txt': subject }, `${subject}\n\nSigned-off-by: M <m@example.com>`);
    }
    harness.requestTask('/marathon Add a parser');
    await harness.waitUntilIdle();
    expect(harness.getPullRequest()).toMatchObject({
      title: 'feat: add a parser',
      head: { ref: 'agents/1' },
      base: { ref: 'develop' },
    });
    expect(harness.getCommitMessages().at(-1)).toMatch(/^chore: start work on #1: .+\n\n.+\n\nSigned-off-by: /);
  },
);

intakeTest('only replies with the settings when `dry-run` is set', { with: { 'dry-run': true } }, async (harness) => {
  harness.requestTask('/marathon Port it. Budget $7.');
  await harness.waitUntilIdle();
  expect(getReplies(harness)).toEqual([expect.stringMatching(/Dry run.*\$7/s)]);
  expect(getMarathonRefs(harness)).toEqual([]);
  expect(getDispatchedRunIds(harness)).toEqual([]);
  expect(harness.getPullRequest()).toBeUndefined();
});

intakeTest('forwards the losing task to the run when two tasks start concurrently', {}, async (harness) => {
  const isSecondPushed = () => harness.repository.listRefs().has('refs/marathon/runs/1');
  let pushCount = 0;
  harness.server.git.beforePush = async () => {
    if (++pushCount === 1) await harness.waitUntil(isSecondPushed);
  };
  const issue = harness.requestTask('/marathon First');
  await harness.waitUntil(() => pushCount === 1);
  harness.getUser('owner').postComment(issue, '/marathon Second');
  await harness.waitUntilIdle();

  expect(getStartEvent(harness).by).toBe('owner');
  expect(getReplies(harness)).toEqual([expect.stringContaining(`said%20comment-${harness.getComments(issue)[0].id}`)]);
  expect(getMarathonRefs(harness)).toEqual(['refs/heads/marathon/1', 'refs/marathon/runs/1']);
  expect(harness.getComments().filter(({ body }) => body.includes('key=board'))).toHaveLength(1);
});
