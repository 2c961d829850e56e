import { expect } from '@jest/globals';
import { cliTest } from '../harness/cli-harness.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  buildFinding,
  callShell,
  callWriteFile,
  replyKickoff,
  replyPlan,
  replyReview,
  replyRuling,
  reportComplete,
  scriptLegs,
  scriptRoles,
  scriptRounds,
} from '../harness/model/index.ts';

const kickoff = replyKickoff({ title: 'Add payments', approach: 'Write one file.', files: ['pay.txt'] });

const modelWithFailedFixes = scriptRoles({
  kickoff,
  worker: scriptLegs(
    [callWriteFile('pay.txt', 'passing\n'), reportComplete('Add payments\nDone.')],
    [callShell('echo broken > pay.txt; echo new > extra.txt'), reportComplete('Break it\nDone.')],
    [callShell('echo worse > pay.txt'), reportComplete('Break it more\nDone.')],
  ),
  reviewer: scriptRounds(replyReview(9, { newDefects: [buildFinding('Rounds up')] }), replyReview(5)),
});

e2eTest(
  'an approved plan whose extra rounds fail completes with the tree that passed',
  { model: modelWithFailedFixes, with: { gate: 'opus' } },
  async (harness) => {
    harness.requestTask('/marathon Add payments. Plan first.');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '0' });
    expect(harness.getComments().at(-1).body).toMatch(/Write one file[\s\S]*pay\.txt[\s\S]*\/marathon approve/);

    harness.maintainer.postComment(harness.getPullRequest().number, '/marathon looks good');
    await harness.waitUntilIdle();
    expect(harness.getComments().at(-1).body).toContain('The plan still waits');
    expect(harness.getPullRequest().body).toMatch(/The plan waits for approval/);
    expect(harness.getPullRequest().body).not.toContain('How it was checked');

    harness.maintainer.postComment(harness.getPullRequest().number, '/marathon approve');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '3', score: '90' });
    expect(harness.getPullRequest()).toMatchObject({
      draft: false,
      title: 'Add payments',
      body: expect.stringMatching(/were reverted[\s\S]*D1 major/),
    });
    expect(harness.readFile('pay.txt')).toBe('passing\n');
    expect(harness.getComments().filter(({ body }) => body.includes('The plan still waits'))).toHaveLength(1);
    expect(harness.getCommitSubjects()[0]).toBe('Start work on #1: Add payments');
  },
);

cliTest(
  'failed extra rounds return the directory to the tree that passed',
  { model: modelWithFailedFixes },
  async (harness) => {
    expect(await harness.marathon(['--gate', 'opus', '--allowed-tools', 'Bash', 'Add payments'])).toMatchObject({
      exitCode: 0,
    });
    expect(harness.readSummary()).toMatchObject({ status: 'complete', legs: 3, score: 90, openDefects: 1 });
    expect(harness.read('pay.txt')).toBe('passing\n');
    expect(harness.hasFile('extra.txt')).toBe(false);
  },
);

cliTest(
  '`--approve-plan` waits for `say approve`, also after a revision',
  { model: scriptRoles({ planner: replyPlan({ id: 'all', files: ['done.txt'] }) }) },
  async (harness) => {
    const blocked = await harness.marathon(['--gate', 'off', '--approve-plan', 'Add payments']);
    expect(blocked).toMatchObject({
      exitCode: 3,
      all: expect.stringMatching(/done\.txt[\s\S]*marathon say "?approve/),
    });

    harness.model.script = scriptRoles({ planner: replyPlan({ id: 'all', files: ['other.txt'] }) });
    expect(await harness.marathon(['say', 'Use another file'])).toMatchObject({
      exitCode: 3,
      all: expect.stringContaining('other.txt'),
    });
    expect(harness.hasFile('all.txt')).toBe(false);

    expect((await harness.marathon(['say', 'looks good'])).all).toContain('still waits for: marathon say "approve"');
    expect(await harness.marathon(['say', 'approve'])).toMatchObject({ exitCode: 0 });
    expect(harness.hasFile('all.txt')).toBe(true);
  },
);

cliTest(
  'a worker disputes a defect and asks a question in its handoff',
  {
    model: scriptRoles({
      worker: scriptLegs(
        [callWriteFile('pay.txt', 'even\n'), reportComplete()],
        [
          reportComplete(
            'Add payments\nDone.\n\nDispute D1: pay.txt says even.\nQuestion for the person: Log it? Assuming: no',
          ),
        ],
      ),
      reviewer: replyReview(9, { newDefects: [buildFinding('Rounds up')] }),
      adjudicator: replyRuling({ side: 'kinder', command: 'grep -q even pay.txt' }),
    }),
  },
  async (harness) => {
    const { all } = await harness.marathon(['--gate', 'opus', '--allowed-tools', 'Bash', 'Add payments']);
    expect(all).toMatch(/A worker asks[\s\S]*Log it\?/);
    expect(harness.readSummary()).toMatchObject({ status: 'complete', rounds: 1, openDefects: 0 });
    expect(harness.read('.marathon/DECISIONS.md')).toMatch(/D1, disputed by a worker.*dismissed/);
  },
);
