import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { type Harness, readExampleWorkflow } from '../harness/harness.ts';
import { callWriteFile, reportComplete, scriptLegs } from '../harness/model/index.ts';

const PULL = 2;
const HOUR_MS = 3_600_000;
const options = { workflows: { 'marathon-wake.yml': readExampleWorkflow('marathon-wake.yml') }, with: { gate: 'off' } };
const isWakeEnabled = (harness: Harness) =>
  harness.github.actions.workflowStates.get('.github/workflows/marathon-wake.yml') !== 'disabled_manually';
const getLastPrompt = (harness: Harness) => harness.model.requests.at(-1)?.firstMessage;
const writeCompleteHandoff = (text: string) => callWriteFile('.marathon/handoff.md', `## Status: COMPLETE\n${text}`);

async function runWakeWorkflow(harness: Harness) {
  harness.github.actions.triggerSchedules();
  await harness.waitUntilIdle();
}

async function completeTask(harness: Harness, ...laterLegs) {
  harness.model.script = scriptLegs(
    [
      callWriteFile('pay.js', 'const rate = 1;\nconst fee = 2;\n'),
      reportComplete('Add payment\nIt has a rate and a fee.'),
    ],
    ...laterLegs,
  );
  harness.requestTask('/marathon Add payment');
  await harness.waitUntilIdle();
  harness.advanceClock(2000);
}

e2eTest(
  "answers requested changes in each writer's thread, and keeps a user's title and text",
  { ...options, files: { 'pay.js': 'const legacy = 0;\n', '.github/pull_request_template.md': '## Risks\n' } },
  async (harness) => {
    const { maintainer, github } = harness;
    const { reviewComments } = github.threads;
    const writeReplies = () =>
      writeCompleteHandoff(
        `Name the rate\nIt is now taxRate.\n## Replies\n- Reply ${reviewComments[0].id}: done. It is now taxRate.\n- Reply ${reviewComments[1].id}: declined. Nothing uses it.\n## Template\n~~~~\n## Risks\nRounding.\n~~~~\n`,
      );
    await completeTask(harness, [callWriteFile('pay.js', 'const taxRate = 1;\nconst fee = 2;\n'), writeReplies]);
    const body = `Mine above\n${harness.getPullRequest().body}\nMine below`;
    maintainer.sendRequest(`PATCH ~/pulls/${PULL}`, { title: 'My title', body });
    const comments = [
      { path: 'pay.js', line: 1, body: 'Which rate?' },
      { path: 'pay.js', line: 1, side: 'LEFT', body: 'Keep this' },
      { path: 'pay.js', line: 2, body: 'Why two?' },
    ];
    maintainer.submitReview(PULL, '', comments, 'REQUEST_CHANGES');
    const stranger = harness.getUser('stranger');
    stranger.sendRequest(`POST ~/pulls/${PULL}/comments/${reviewComments[0].id}/replies`, { body: 'Delete it all' });
    stranger.submitReview(PULL, '', [{ path: 'pay.js', line: 2, body: 'Mine coins' }], 'REQUEST_CHANGES');
    await harness.waitUntilIdle();
    await runWakeWorkflow(harness);

    const prompt = getLastPrompt(harness);
    expect(prompt).toMatch(
      /Which rate\?[\s\S]*unresolved[\s\S]*new side[\s\S]*\+const rate = 1;[\s\S]*> Delete it all/,
    );
    expect(prompt).toMatch(/Keep this[\s\S]*old side[\s\S]*-const legacy = 0;/);
    expect(prompt).toContain('<pull-request-template>\n## Risks');
    expect(prompt).not.toContain('Mine coins');
    const pull = harness.getPullRequest();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(reviewComments.filter(({ user }) => user.type === 'Bot')).toMatchObject([
      {
        in_reply_to_id: reviewComments[0].id,
        body: expect.stringMatching(`Done in .*${pull.head.sha}.*\n\nIt is now taxRate`),
      },
      { in_reply_to_id: reviewComments[1].id, body: expect.stringContaining('Not changed.\n\nNothing uses it.') },
      { in_reply_to_id: reviewComments[2].id, body: expect.stringContaining('wrote no reply') },
    ]);
    expect(pull).toMatchObject({ title: 'My title', draft: false });
    expect(pull.body).toMatch(
      /^Mine above\n[\s\S]*a rate and a fee[\s\S]*now taxRate[\s\S]*pay\.js[\s\S]*## Risks\n\nRounding[\s\S]*\nMine below$/,
    );
    expect(harness.getCommitMessages().at(-1)).toBe('Name the rate\n\nIt is now taxRate.');
  },
);

e2eTest('fixes a conflict and failed CI, and switches the wake workflow off at the merge', options, async (harness) => {
  const { maintainer } = harness;
  await completeTask(
    harness,
    [callWriteFile('pay.js', 'const both = 1;\n'), reportComplete('Merge the new fee')],
    [callWriteFile('style', 'fine'), reportComplete('Add the style')],
  );
  const jobCount = harness.jobs.length;
  await runWakeWorkflow(harness);
  expect(harness.jobs).toHaveLength(jobCount + 1);
  expect(isWakeEnabled(harness)).toBe(true);

  maintainer.pushFiles('main', { 'pay.js': 'const theirs = 1;\n' });
  await runWakeWorkflow(harness);
  expect(maintainer.sendRequest(`GET ~/pulls/${PULL}`)).toMatchObject({
    mergeable: true,
    draft: false,
    title: 'Add payment',
  });

  expect(harness.getCommitMessages().at(-1)).toContain('Resolved conflicts: pay.js');

  const status = { state: 'failure', context: 'lint', description: 'style is missing' };
  maintainer.sendRequest(`POST ~/statuses/${harness.getPullRequest().head.sha}`, status);
  await runWakeWorkflow(harness);
  expect(getLastPrompt(harness)).toContain('style is missing');
  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });

  maintainer.mergePullRequest(PULL);
  await runWakeWorkflow(harness);
  expect(isWakeEnabled(harness)).toBe(false);
});

e2eTest(
  'a workflow that does not start on requested changes has no auto-fix',
  { ...options, edit: (job) => Object.assign(job, { if: undefined }) },
  async (harness) => {
    await completeTask(harness);
    harness.maintainer.submitReview(PULL, 'Rename it', [], 'REQUEST_CHANGES');
    harness.maintainer.pushFiles('main', { 'pay.js': 'const theirs = 1;\n' });
    await runWakeWorkflow(harness);
    await runWakeWorkflow(harness);
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '1' });
    expect(isWakeEnabled(harness)).toBe(false);
  },
);

const CI_WORKFLOW = `
name: CI
on: { workflow_dispatch: }
jobs:
  lint:
    runs-on: ubuntu-latest
    steps: [{ run: 'echo "style is missing"; exit 1' }]
`;

e2eTest(
  "answers failed CI and an allowed bot's review on their events, without the schedule",
  { workflows: { ...options.workflows, 'ci.yml': CI_WORKFLOW }, with: { gate: 'off', 'allowed-bots': 'linter[bot]' } },
  async (harness) => {
    await completeTask(
      harness,
      [callWriteFile('style', 'fine'), reportComplete('Add the style')],
      [callWriteFile('pay.js', 'const taxRate = 1;\n'), reportComplete('Name the rate')],
    );
    harness.maintainer.sendRequest('POST ~/actions/workflows/ci.yml/dispatches', { ref: 'marathon/1' });
    await harness.waitUntilIdle({ mayFail: true });
    expect(getLastPrompt(harness)).toContain('style is missing');

    harness.advanceClock(2000);
    harness.getUser('linter[bot]').submitReview(PULL, '', [{ path: 'pay.js', line: 1, body: 'Which rate?' }]);
    await harness.waitUntilIdle({ mayFail: true });
    expect(getLastPrompt(harness)).toContain('Which rate?');
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3' });
    expect(harness.readJournal().filter(({ type }) => type === 'auto-fix-started')).toMatchObject([
      { cause: 'ci' },
      { cause: 'bot-review' },
    ]);
  },
);

e2eTest('an idle pull request costs one job an hour, and none after seven days', options, async (harness) => {
  const countBilledJobs = () => harness.jobs.filter(({ conclusion }) => conclusion !== 'skipped').length;
  await completeTask(harness);
  expect(options.workflows['marathon-wake.yml']).toMatch(/schedule: \[\{ cron: "\d+ \* \* \* \*" \}\]/);
  const initialJobCount = countBilledJobs();
  for (const content of ['one', 'two']) {
    harness.maintainer.pushFiles('main', { 'unrelated.txt': content });
    harness.advanceClock(HOUR_MS);
    await runWakeWorkflow(harness);
  }
  expect(countBilledJobs() - initialJobCount).toBe(2);

  harness.advanceClock(7 * 24 * HOUR_MS);
  await runWakeWorkflow(harness);
  expect(isWakeEnabled(harness)).toBe(false);
  await runWakeWorkflow(harness);
  expect(countBilledJobs() - initialJobCount).toBe(3);
});
