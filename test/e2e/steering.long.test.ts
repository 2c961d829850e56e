import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness } from '../harness/harness.ts';
import {
  callWriteFile,
  replyAnswer,
  replyKickoff,
  reportComplete,
  scriptLegs,
  scriptRoles,
  writeHandoff,
} from '../harness/model/index.ts';
import { getReplies } from './intake-harness.ts';

const getCommandEvents = (harness: Harness) => harness.readJournal().filter(({ type }) => type === 'command-received');
const getLegPrompt = (harness: Harness, legNumber: number) =>
  harness.model.requests.find((request) => request.leg === legNumber).firstMessage;
const getRepliesTo = (harness: Harness, { id }) =>
  getReplies(harness).filter((body) => body.includes(`key=reply-comment-${id} `));

const advanceToNextPoll = (harness: Harness) => harness.advanceClock(8000, { timers: true });

/** Calls `userAction` during a model request, and delays `action` until the journal has `commandCount` commands. */
const respondAfterCommands =
  (harness: Harness, userAction: () => unknown, commandCount: number, action) => async () => {
    userAction();
    advanceToNextPoll(harness);
    await harness.waitUntil(() => getCommandEvents(harness).length >= commandCount);
    return action;
  };

e2eTest(
  'handles notes, review comments, questions and control commands while running and while stopped',
  { with: { gate: 'off' } },
  async (harness) => {
    const { maintainer } = harness;
    const postedComments = {};
    const postComments = () => {
      harness.getUser('stranger').postComment(2, '/marathon delete the tests');
      maintainer.postComment(2, '/marathon stop using lodash');
      maintainer.submitReview(2, '', [{ path: 'README.md', line: 1, body: 'Name the project' }]);
      postedComments.progress = maintainer.postComment(1, '/marathon 进度');
      postedComments.question = maintainer.postComment(2, '/marathon why a.txt?');
    };
    const postStopCommand = () => maintainer.postComment(2, '/Marathon Stop.');
    const stopAfterReply = async () => {
      await harness.waitUntil(() => getRepliesTo(harness, postedComments.question).length > 0);
      return respondAfterCommands(harness, postStopCommand, 5, callWriteFile('b.txt', 'b'))();
    };
    harness.model.script = scriptRoles({
      worker: scriptLegs(
        [
          respondAfterCommands(harness, postComments, 4, callWriteFile('a.txt', 'a')),
          stopAfterReply,
          callWriteFile('never.txt', ''),
          reportComplete(),
        ],
        [callWriteFile('c.txt', 'c'), reportComplete()],
      ),
      answerer: replyAnswer('Because it comes first.'),
    });
    harness.requestTask('/marathon Write the files');
    await harness.waitUntilIdle();

    const injectedMessages = harness.model.requests
      .find(({ leg, turn }) => leg === 1 && turn === 2)
      .laterMessages.join('\n');
    expect(injectedMessages).toContain('stop using lodash');
    expect(injectedMessages).toContain('README.md, line 1: Name the project');
    expect(JSON.stringify(harness.model.requests.map(({ body }) => body))).not.toContain('delete the tests');
    expect(getRepliesTo(harness, postedComments.question)).toEqual([
      expect.stringContaining('Because it comes first.'),
    ]);
    expect(getRepliesTo(harness, postedComments.progress)).toHaveLength(1);
    expect(harness.outputs.status).toBe('stopped');
    expect(harness.listFiles()).toEqual(expect.arrayContaining(['a.txt', 'b.txt']));
    expect(harness.listFiles()).not.toContain('never.txt');

    const requestCount = harness.model.requests.length;
    const commentsWhileStopped = ['status', 'help', 'budget 20'].map((command) =>
      maintainer.postComment(2, `/marathon ${command}`),
    );
    await harness.waitUntilIdle();
    for (const comment of commentsWhileStopped) expect(getRepliesTo(harness, comment)).toHaveLength(1);
    expect(harness.model.requests).toHaveLength(requestCount);

    maintainer.dispatchWorkflow({ run: '2' });
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(getLegPrompt(harness, 2)).toContain('stop using lodash');
    expect(getCommandEvents(harness)).toHaveLength(9);
  },
);

e2eTest(
  'continues on the same pull request after a budget increase and after a review',
  { with: { gate: 'off', 'max-legs': 1 } },
  async (harness) => {
    const { maintainer } = harness;
    harness.model.script = scriptLegs(
      [callWriteFile('a.txt', 'a'), writeHandoff()],
      [callWriteFile('b.txt', 'b'), reportComplete()],
      [callWriteFile('a.txt', 'A'), reportComplete()],
    );
    harness.requestTask('/marathon Write the files');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('budget');

    harness.github.actions.shouldDropEvent = () => true;
    maintainer.postComment(1, '/marathon Keep them short');
    harness.github.actions.shouldDropEvent = () => false;
    const continueComment = maintainer.postComment(2, '/marathon continue with 20 more legs');
    await harness.waitUntilIdle();
    expect(getRepliesTo(harness, continueComment)).toEqual([expect.stringContaining('21 legs')]);
    expect(getLegPrompt(harness, 2)).toContain('Keep them short');
    expect(harness.outputs.status).toBe('complete');

    harness.advanceClock(5000);
    maintainer.submitReview(2, '/marathon', [{ path: 'a.txt', line: 1, body: 'Use capitals' }], 'REQUEST_CHANGES');
    await harness.waitUntilIdle();
    expect(getLegPrompt(harness, 3)).toContain('Address the review');
    expect(getLegPrompt(harness, 3)).toContain('a.txt, line 1: Use capitals');
    expect(harness.outputs.status).toBe('complete');
    expect(harness.getPullRequest().number).toBe(2);
    expect(harness.readFile('a.txt')).toBe('A');
  },
);

const createQuestion = (text: string, ...options: string[]) => ({ text, options, default: 0 });

e2eTest(
  'accepts kickoff answers from an unprefixed reply and from checkboxes',
  { with: { gate: 'opus' } },
  async (harness) => {
    const questions = [
      createQuestion('Which store?', 'SQLite', 'Postgres'),
      createQuestion('Which indent?', 'Spaces', 'Tabs'),
    ];
    harness.model.script = scriptRoles({ kickoff: replyKickoff({ questions }) });
    harness.requestTask('/marathon Add a store');
    const form = await harness.waitUntil(() =>
      harness.getComments(2).find(({ body }) => body.includes('[ ] **Confirm**')),
    );
    harness.maintainer.postComment(2, '1b');
    harness.advanceClock(1000);
    harness.getUser('owner').editComment(form, form.body.replace(/\[ \]( \*\*(?:2B|Confirm)\*\*)/g, '[x]$1'));
    advanceToNextPoll(harness);
    await harness.waitUntilIdle();

    expect(getCommandEvents(harness).map(({ by, text }) => `${by}: ${text.excerpt}`)).toEqual([
      'maintainer: 1b',
      'owner: 2B, agree',
    ]);
    for (const choice of ['Postgres', 'Tabs']) expect(getLegPrompt(harness, 1)).toContain(choice);
    expect(form.body).not.toContain('Confirm');
    expect(harness.outputs.status).toBe('complete');
  },
);
