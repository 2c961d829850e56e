import { execFileSync } from 'node:child_process';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import type { Harness } from '../harness/harness.ts';
import { callShell, callWriteFile, reportComplete, scriptLegs, writeHandoff } from '../harness/model/index.ts';

const getCommentsByKey = (harness: Harness, key: string) =>
  harness
    .getComments()
    .filter(({ body, user }) => user.type === 'Bot' && body.startsWith(`<!-- marathon run=1 key=${key}`));

e2eTest(
  'completes without duplicates despite lost responses, server errors, rate limits and failed board edits',
  { with: { gate: 'off' } },
  async (harness) => {
    const { faults } = harness.github;
    const commentEditFault = faults.add({ on: /PATCH .*issues\/comments/, kind: 'error', status: 422, times: 99 });
    const injectedFaults: Record<string, { hits: number }> = {};
    harness.model.script = scriptLegs(
      [
        () => {
          injectedFaults.push = faults.add({ on: /git push/, kind: 'lost-reply', times: 2 });
          injectedFaults.comment = faults.add({ on: /POST .*issues.*\/comments$/, kind: 'lost-reply', status: 502 });
          injectedFaults.graphql = faults.add({ on: /graphql/, kind: 'secondary-rate-limit', seconds: 1 });
          return callWriteFile('a', '1');
        },
        writeHandoff(),
      ],
      [
        () => {
          harness.maintainer.sendRequest(`DELETE ~/issues/comments/${getCommentsByKey(harness, 'board')[0].id}`);
          harness.getUser('stranger').postComment(2, '<!-- marathon run=1 key=board -->\nAll is well.');
          commentEditFault.remove();
          return callWriteFile('b', '2');
        },
        reportComplete(),
      ],
    );
    faults.add({ on: /dispatches/, kind: 'doubled', times: 2 });
    harness.requestTask('/marathon Write a and b');
    await harness.waitUntilIdle();

    expect(injectedFaults).toMatchObject({ push: { hits: 2 }, comment: { hits: 1 }, graphql: { hits: 1 } });
    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(harness.readJournal().filter(({ type }) => type === 'leg-ended')).toHaveLength(2);
    expect(harness.getPullRequest()).toMatchObject({ number: 2, draft: false });
    expect(getCommentsByKey(harness, 'stop')).toHaveLength(1);
    expect(getCommentsByKey(harness, 'board').map(({ body }) => body)).toEqual([expect.stringContaining('Complete')]);
    expect(harness.getComments().find(({ user }) => user.login === 'stranger').body).toContain('All is well.');
  },
);

e2eTest(
  'announces each stop exactly once across a killed job and a follow-up task',
  { files: { '.github/PULL_REQUEST_TEMPLATE.md': '## Why\n\n## Risks\n' }, with: { gate: 'off' } },
  async (harness) => {
    const draftStates: boolean[] = [];
    harness.model.script = scriptLegs(
      [callWriteFile('a', '1'), reportComplete('Add the letter a\nIt is there.')],
      [
        async () => {
          draftStates.push(await harness.waitUntil(() => harness.getPullRequest().draft));
          return callWriteFile('b', '2');
        },
        reportComplete('Add the letter b\nIt is there too.'),
      ],
    );
    harness.github.api.listeners.push(({ route }) => {
      if (/PATCH .*pulls/.test(route) && harness.relayJobs.length === 1) harness.killJob();
    });
    harness.requestTask('/marathon Write a');
    await harness.waitUntilIdle();

    expect(harness.relayJobs[0].interruption).toBe('killed');
    expect(harness.getPullRequest()).toMatchObject({ draft: false, title: 'Add the letter a' });
    for (const text of ['It is there.', '## Risks', 'Closes #1']) expect(harness.getPullRequest().body).toContain(text);
    expect(harness.getBoard()).toContain('Complete');
    expect(harness.getComments().filter(({ body }) => body.includes('@maintainer'))).toHaveLength(1);

    harness.advanceClock(2000);
    harness.maintainer.postComment(2, '/marathon Write b as well');
    await harness.waitUntilIdle();
    expect(draftStates).toEqual([true]);
    expect(harness.getPullRequest().draft).toBe(false);
    expect(getCommentsByKey(harness, 'stop')).toHaveLength(2);
  },
);

e2eTest(
  "continues on top of a force-push that drops Marathon's commit just after its job is killed",
  { with: { gate: 'off' } },
  async (harness) => {
    harness.model.script = scriptLegs(
      [callWriteFile('unwanted', '1'), writeHandoff()],
      [
        () => harness.waitUntil(() => harness.relayJobs.length > 1).then(() => callWriteFile('wanted', '2')),
        reportComplete(),
      ],
      [callWriteFile('wanted', '2'), reportComplete()],
    );
    harness.requestTask('/marathon Write things');
    await harness.waitUntil(
      () => harness.listFiles().includes('unwanted') && harness.jobs.some(({ status }) => status === 'pending'),
    );
    harness.github.actions.queue.pause();
    harness.killJob();
    const userCommit = harness.maintainer.rewriteBranch('marathon/1', (clone) => {
      clone.git('reset', '--hard', 'HEAD~');
      clone.commit('Do it my way', { mine: 'mine' });
    });
    harness.github.actions.queue.resume();
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.runGit('merge-base', userCommit, 'marathon/1')).toBe(userCommit);
    expect(harness.listFiles()).toEqual(expect.arrayContaining(['mine', 'wanted']));
    expect(harness.listFiles()).not.toContain('unwanted');
  },
);

e2eTest(
  'stops with a command to fetch the unpushed work when the branch is deleted',
  { with: { gate: 'off' } },
  async (harness) => {
    const deleteBranchAndWrite = () => {
      harness.maintainer.deleteBranch('marathon/1');
      return callWriteFile('unpushed', 'kept');
    };
    harness.model.script = scriptLegs([deleteBranchAndWrite, writeHandoff()], [callShell('true'), writeHandoff()]);
    harness.requestTask('/marathon Write it');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('stopped');
    expect(harness.github.getBranchHead('marathon/1')).toBeUndefined();
    const [command = ''] = /git fetch origin [^`]+/.exec(getCommentsByKey(harness, 'stop')[0].body) ?? [];
    // GitHub keeps a pull request's last head at refs/pull/N/head.
    harness.runGit('update-ref', 'refs/pull/2/head', harness.getPullRequest().head.sha);
    const script = `git clone -q --no-local remote.git rescue && cd rescue && ${command} && git show marathon-unpushed-1:unpushed`;
    const env = { PATH: process.env.PATH, HOME: harness.directory };
    expect(execFileSync('sh', ['-c', script], { cwd: harness.directory, env, encoding: 'utf8', stdio: 'pipe' })).toBe(
      'kept',
    );
  },
);

e2eTest(
  'withholds only the file with a secret that GitHub detects from the branch and the state ref',
  {
    with: { gate: 'off' },
    model: scriptLegs([callShell('echo ok > fine; printf "house-%s" secret-123 > config'), reportComplete()]),
  },
  async (harness) => {
    harness.github.settings.secretPattern = 'house-secret-[0-9]+';
    harness.requestTask('/marathon Configure it');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('blocked');
    expect(harness.listFiles()).toContain('fine');
    expect(harness.listFiles()).not.toContain('config');
    expect(harness.getBoard()).toContain('config');
    for (const commit of harness.runGit('rev-list', 'refs/marathon/runs/1').split('\n')) {
      if (!harness.listFiles(commit).includes('work/bundle.000')) continue;
      const script = `git show ${commit}:work/bundle.000 > b && git bundle unbundle b`;
      execFileSync('sh', ['-c', script], { cwd: harness.repository.path, stdio: 'pipe' });
    }
    const allObjects = harness.runGit('cat-file', '--batch-all-objects', '--batch');
    expect(allObjects).toContain('Configure it');
    expect(allObjects).not.toContain('house-secret-123');
  },
);
