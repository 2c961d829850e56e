import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { FALLBACK_CHARTER } from '../../../../src/gate/charter.ts';
import { formatForwardingKey } from '../../../../src/github/inbox/command-event.ts';
import { createInbox } from '../../../../src/github/inbox/inbox.ts';
import { applyEvent, foldJournal } from '../../../../src/run/reducers/fold.ts';
import { resolveRunSettings } from '../../../../src/settings/run-settings.ts';
import { renderNotice, renderPost } from '../../../../src/views/posts.ts';
import { createMemoryGitHub } from '../memory-job.ts';

const BOT = 'github-actions[bot]';
const [ISSUE, PULL] = [1, 2];

function createInboxFixture(settings = {}) {
  const { github, clock, newJob } = createMemoryGitHub();
  const postComment = (by: string, body: string, threadNumber = PULL) =>
    github.requestAs(by, `POST ~/issues/${threadNumber}/comments`, { body });
  github.requestAs('maintainer', 'POST ~/issues', { title: 'A task' });
  const earlierComment = postComment('maintainer', '/marathon stop', ISSUE);
  const startComment = postComment('maintainer', '/marathon Do it', ISSUE);
  github.requestAs('maintainer', 'POST ~/pulls', { title: 'Do it', head: 'marathon/1', base: 'main' });
  const at = clock.now();
  const run = {
    url: github.webUrl,
    issue: ISSUE,
    branch: 'marathon/1',
    base: 'main',
    ownPullRequest: false,
    since: at,
  };
  const state = foldJournal([
    {
      ...{ type: 'started', at, format: 1, run: '1', title: 'Do it', by: 'maintainer', head: 'a'.repeat(40) },
      ...{ task: { file: 'task.md', excerpt: 'Do it' }, attachments: [], notices: [], overrides: {} },
      ...{ command: `comment-${startComment.id}`, settings: resolveRunSettings({}, { anthropic: 'key' }), github: run },
    },
    { type: 'pull-request-opened', at, number: PULL },
  ]);
  const texts = new Map();
  const newInbox = () => createInbox(newJob(settings), { write: (file, text) => void texts.set(file, text) });
  const inbox = newInbox();
  /** Polls the inbox, applies its events to `state`, and returns a one-line summary of each. */
  async function pollAndApply(poll = inbox) {
    const hostEvents = await poll(state);
    for (const item of hostEvents) applyEvent(state, { ...item, at: clock.now() });
    return hostEvents.map((item) =>
      item.type === 'command-received'
        ? `${item.by} ${item.command.kind}: ${texts.get(item.text.file)}`
        : item.stop.detail,
    );
  }
  const editComment = (by: string, { id }, body: string) =>
    github.requestAs(by, `PATCH ~/issues/comments/${id}`, { body });
  function askQuestions() {
    const capabilities = {
      access: { anthropic: 'key' },
      capacity: 1,
      attended: true,
      tools: [],
      withheldVariables: [],
      notices: [],
    };
    const questions = [1, 2].map((number) => ({
      number,
      text: 'Which?',
      options: [{ text: 'a' }, { text: 'b' }],
      fallback: 'A',
    }));
    const kickoffResult = {
      charter: FALLBACK_CHARTER,
      answers: [],
      questions,
      splits: false,
      baseline: [],
      measurements: [],
      notices: [],
    };
    for (const event of [
      { type: 'job-started', job: { id: '1' }, deadline: null, settings: state.settings, capabilities },
      { type: 'step-started', step: { id: 'k', kind: 'kickoff', model: 'opus' } },
      { type: 'kicked-off', step: 'k', ...kickoffResult },
    ]) {
      applyEvent(state, { ...event, at: clock.now() });
    }
    return postComment(BOT, renderPost(state, state.posts.at(-1), { now: clock.now() }));
  }
  return {
    github,
    clock,
    state,
    postComment,
    editComment,
    pollAndApply,
    inbox,
    newInbox,
    earlierComment,
    askQuestions,
  };
}

test('delivers and acknowledges each command from the pull request and the issue once, in order', async () => {
  const { github, state, postComment, pollAndApply, inbox } = createInboxFixture();
  const first = postComment(
    'maintainer',
    'The cache is wrong.\n/marathon drop it, the password is hunter2<!-- hidden -->',
  );
  postComment('owner', '/marathon progress', ISSUE);
  postComment('maintainer', 'An ordinary comment');
  postComment('maintainer', '/Marathon stop');
  expect(await inbox(state)).toHaveLength(3);
  expect(await pollAndApply()).toEqual([
    'maintainer message: The cache is wrong.\n\ndrop it, the password is ***',
    'owner progress: progress',
    'maintainer stop: stop',
  ]);
  expect(await pollAndApply()).toEqual([]);
  expect(github.threads.reactions.get(`issues/comments/${first.id}`)).toHaveLength(1);
});

test('ignores comments from unauthorized authors and comments with forged markers', async () => {
  const { github, postComment, pollAndApply } = createInboxFixture({ allowedBots: ['Renovate'] });
  for (const by of ['stranger', 'reader', 'other[bot]', BOT]) postComment(by, '/marathon stop');
  postComment('stranger', renderNotice('1', formatForwardingKey('dispatch-9', 'owner'), 'Go on'));
  postComment('maintainer', `${renderNotice('1', 'reply-1', 'Say:')}\n\n/marathon stop`);
  github.requestAs('stranger', `POST ~/pulls/${PULL}/reviews`, {
    body: '/marathon stop',
    comments: [{ path: 'a', line: 1, body: 'No' }],
  });
  expect(await pollAndApply()).toEqual([]);
  expect(github.threads.reactions.size).toBe(0);
  postComment('renovate[bot]', '/marathon help');
  expect(await pollAndApply()).toEqual(['renovate[bot] help: help']);
});

test("checks the author's permission again for each comment", async () => {
  const { github, postComment, pollAndApply } = createInboxFixture();
  postComment('maintainer', '/marathon help');
  expect(await pollAndApply()).toHaveLength(1);
  github.roles.maintainer = 'triage';
  postComment('maintainer', '/marathon stop');
  expect(await pollAndApply()).toEqual([]);
});

test('ignores edits to applied commands and to comments that predate the run', async () => {
  const { clock, postComment, editComment, pollAndApply, earlierComment, newInbox } = createInboxFixture();
  const applied = postComment('maintainer', '/marathon continue with $5 more');
  await pollAndApply();
  clock.advanceClock(5000);
  editComment('maintainer', applied, '/marathon continue with $6 more');
  editComment('maintainer', earlierComment, '/marathon stop!');
  expect(await pollAndApply()).toEqual([]);
  expect(await pollAndApply(newInbox())).toEqual([]);
});

test('delivers the dispatches and comments that an intake job recorded', async () => {
  const { postComment, pollAndApply, earlierComment } = createInboxFixture();
  postComment(
    BOT,
    renderNotice('1', formatForwardingKey(`comment-${earlierComment.id}`, 'maintainer'), 'A comment goes to this run.'),
  );
  postComment(BOT, renderNotice('1', formatForwardingKey('dispatch-9', 'owner'), 'Go on'));
  expect((await pollAndApply()).sort()).toEqual(['maintainer stop: stop', 'owner continue: continue']);
  expect(await pollAndApply()).toEqual([]);
});

test('delivers review comments with their file and line, except approvals', async () => {
  const { github, pollAndApply } = createInboxFixture();
  const submitReview = (body: string, event: string, comments = []) =>
    github.requestAs('owner', `POST ~/pulls/${PULL}/reviews`, { body, event, comments });
  submitReview('Looks good', 'APPROVE');
  submitReview('Too slow', 'REQUEST_CHANGES');
  submitReview('/marathon', 'COMMENT', [{ path: 'src/a.ts', line: 3, body: 'Rename this' }]);
  expect(await pollAndApply()).toEqual([
    expect.stringMatching(/^owner review-comment: src\/a.ts, line 3: Rename this\n\nThat is review comment \d+\./),
    'owner review-comment: Too slow',
    'owner message: Address the review comments on this pull request.',
  ]);
});

test('accepts an answer without the prefix only while its question is open', async () => {
  const { postComment, pollAndApply, askQuestions, clock } = createInboxFixture();
  postComment('maintainer', 'agree');
  clock.advanceClock(5000);
  askQuestions();
  for (const body of ['I agree that it is hard', '7B', '2b']) postComment('maintainer', body);
  postComment('stranger', '1B');
  expect(await pollAndApply()).toEqual(['maintainer answers: 2b']);
  postComment('owner', 'Agree.\n\nSent from my iPhone');
  expect(await pollAndApply()).toEqual(['owner answers: Agree.']);
  postComment('owner', '1B');
  expect(await pollAndApply()).toEqual([]);
});

test('accepts checked options only after a user with write access confirms them', async () => {
  const { state, editComment, pollAndApply, askQuestions, clock } = createInboxFixture();
  const kickoff = askQuestions();
  const checkOption = (by: string, label: string) =>
    editComment(by, kickoff, kickoff.body.replace(`[ ] **${label}**`, `[x] **${label}**`));
  checkOption('maintainer', '2B');
  expect(await pollAndApply()).toEqual([]);
  checkOption('other[bot]', 'Confirm');
  expect(await pollAndApply()).toEqual([]);
  clock.advanceClock(5000);
  checkOption('maintainer', 'Confirm');
  expect(await pollAndApply()).toEqual(['maintainer answers: 2B, agree']);
  expect(state.task.guidance.questions).toMatchObject([
    { number: 1, answer: { option: 'A' } },
    { number: 2, answer: { option: 'B' } },
  ]);
});

test('delivers only a stop once the pull request is merged', async () => {
  const { github, postComment, pollAndApply } = createInboxFixture();
  github.requestAs('maintainer', `PUT ~/pulls/${PULL}/merge`);
  postComment('maintainer', '/marathon Another task', ISSUE);
  expect(await pollAndApply()).toEqual([expect.stringMatching(/^The pull request was merged\.\n.*git fetch origin/s)]);
});

test('an idle poll sends four conditional requests regardless of the comment count', async () => {
  const { github, clock, postComment, pollAndApply } = createInboxFixture();
  async function measureIdlePoll() {
    for (let poll = 0; poll < 3; poll += 1) await pollAndApply();
    const [sent, counted] = [github.api.calls.length, github.api.countedCallCount];
    clock.advanceClock(10_000);
    await pollAndApply();
    return { sent: github.api.calls.length - sent, counted: github.api.countedCallCount - counted };
  }
  expect(await measureIdlePoll()).toEqual({ sent: 4, counted: 0 });
  for (let count = 0; count < 1000; count += 1) postComment('stranger', '/marathon stop');
  postComment('maintainer', '/marathon help');
  expect(await pollAndApply()).toEqual(['maintainer help: help']);
  clock.advanceClock(120_000);
  expect(await measureIdlePoll()).toEqual({ sent: 4, counted: 0 });
});

test('applies each command once and in order for any interleaving of comments, faults and job ends', async () => {
  const actionArbitrary = fc.constantFrom(
    'issue',
    'pull',
    'chatter',
    'poll',
    'poll and die',
    'job ends',
    'fault',
    'second',
    'hour',
  );
  await fc.assert(
    fc.property(fc.array(actionArbitrary, { maxLength: 40, size: 'max' }), fc.nat(5), async (actions, faultAfter) => {
      const { github, clock, state, postComment, pollAndApply, newInbox } = createInboxFixture();
      const written: string[] = [];
      const applied: string[] = [];
      let inbox = newInbox();
      for (const action of actions) {
        if (action === 'issue' || action === 'pull') {
          postComment('maintainer', `/marathon note ${written.length}`, action === 'issue' ? ISSUE : PULL);
          written.push(`maintainer message: note ${written.length}`);
        }
        if (action === 'chatter') for (let count = 0; count < 25; count += 1) postComment('stranger', 'Me too');
        if (action === 'poll') applied.push(...(await pollAndApply(inbox).catch(() => [])));
        if (action === 'poll and die') await inbox(state).catch(() => []);
        if (action === 'poll and die' || action === 'job ends') inbox = newInbox();
        if (action === 'fault') github.faults.add({ on: /GET/, kind: 'error', after: faultAfter });
        if (action === 'second' || action === 'hour') clock.advanceClock(action === 'hour' ? 3_600_000 : 1000);
      }
      for (let poll = 0; poll < 12; poll += 1) applied.push(...(await pollAndApply(inbox).catch(() => [])));
      expect(applied).toEqual(written);
    }),
    { seed: 6, numRuns: 60 },
  );
});
