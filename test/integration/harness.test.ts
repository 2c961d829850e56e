import { createSign } from 'node:crypto';
import { existsSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from '@jest/globals';
import { execa } from 'execa';
import { projectRoot } from '../harness/build.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { gitEnvironment } from '../harness/server/repository.ts';
import { writeFiles } from '../harness/write-files.ts';

const createApiClient =
  (harness, token = harness.issueToken()) =>
  async (request, body?, headers = {}) => {
    const [method, path] = request.split(' ');
    const response = await fetch(harness.github.apiUrl + path.replace('~', '/repos/example/project'), {
      method,
      body: body && JSON.stringify(body),
      headers: { authorization: `Bearer ${token}`, ...headers },
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: /^[[{]/.test(text) ? JSON.parse(text) : text };
  };

const createWorkflows = (steps, job = {}) => ({
  'marathon.yml': JSON.stringify({
    on: { workflow_dispatch: { inputs: { name: {} } }, issue_comment: null },
    permissions: { contents: 'read', issues: 'write', actions: 'write' },
    jobs: { only: { 'runs-on': 'ubuntu-latest', steps, ...job } },
  }),
});

describe('the fake GitHub', () => {
  e2eTest(
    "returns responses that match GitHub's OpenAPI description",
    { workflows: createWorkflows([{ run: 'echo hello' }]) },
    async (harness) => {
      const api = createApiClient(harness);
      const issue = harness.maintainer.openIssue('Title', 'Body');
      const pull = harness.maintainer.openPullRequest('fix', { 'a.txt': 'a' });
      const review = harness.maintainer.submitReview(pull, 'Look', [{ path: 'a.txt', line: 1, body: 'Here' }]);
      const comment = harness.maintainer.postComment(issue, 'Hello');
      harness.maintainer.addLabel(issue, 'bug');
      harness.maintainer.sendRequest('POST ~/check-runs', {
        name: 'ci',
        head_sha: harness.getPullRequest().head.sha,
        conclusion: 'failure',
      });
      harness.maintainer.sendRequest(`POST ~/statuses/${harness.getPullRequest().head.sha}`, { state: 'success' });
      harness.github.rules.push({ branches: /^fix$/, type: 'required_signatures' });
      await harness.waitUntilIdle();
      const [job] = harness.jobs;
      const paths = `collaborators/maintainer/permission contents/README.md contents/.github git/matching-refs/heads/ git/ref/heads/fix
      branches/fix rules/branches/fix commits compare/main...fix issues issues/1 issues/2 issues/1/events issues/comments
      issues/1/comments issues/comments/${comment.id} issues/comments/${comment.id}/reactions pulls pulls/2 pulls/2/reviews
      pulls/2/comments pulls/2/reviews/${review.id}/comments commits/fix/check-runs commits/main/check-runs commits/fix/status
      actions/workflows actions/workflows/marathon.yml/runs actions/runs/${job.run.id} actions/runs/${job.run.id}/jobs
      actions/jobs/${job.id} check-runs/${job.id}/annotations`;
      expect((await api(`POST ~/issues/comments/${comment.id}/reactions`, { content: 'eyes' })).status).toBe(201);
      for (const path of ['', ...paths.split(/\s+/).map((part) => `/${part}`)]) {
        const { status } = await api(`GET ~${path}`);
        expect({ path, status }).toEqual({ path, status: 200 });
      }
      expect((await api(`GET ~/actions/jobs/${job.id}/logs`)).body).toMatch(/Z hello\n/);
      expect(harness.server.problems).toEqual([]);
    },
  );

  e2eTest('expires an installation token after one hour', {}, async (harness) => {
    const inputs = harness.installApp();
    const unsigned = [{ alg: 'RS256' }, { iss: inputs['app-id'], exp: Date.now() / 1000 + 60 }]
      .map((segment) => Buffer.from(JSON.stringify(segment)).toString('base64url'))
      .join('.');
    const signature = createSign('RSA-SHA256')
      .update(unsigned)
      .sign(harness.github.secrets.APP_PRIVATE_KEY, 'base64url');
    const app = createApiClient(harness, `${unsigned}.${signature}`);
    const { id } = (await app('GET ~/installation')).body;
    const installation = createApiClient(
      harness,
      (await app(`POST /app/installations/${id}/access_tokens`)).body.token,
    );
    expect((await installation('GET ~')).status).toBe(200);
    harness.advanceClock(3_600_000);
    expect((await installation('GET ~')).status).toBe(401);
    expect(harness.server.problems).toEqual([]);
  });

  e2eTest('reports a request that violates the OpenAPI description', {}, async (harness) => {
    await createApiClient(harness)('POST ~/issues', { titel: 'Typo' });
    expect(harness.server.problems.splice(0)).toEqual([expect.stringContaining("required property 'title'")]);
  });

  e2eTest('applies a request whose response is lost', {}, async (harness) => {
    const api = createApiClient(harness);
    const issue = harness.maintainer.openIssue('Title');
    harness.github.faults.add({ on: /POST .*comments/, kind: 'lost-reply' });
    await expect(api('POST ~/issues/1/comments', { body: 'One' })).rejects.toThrow();
    await api('POST ~/issues/1/comments', { body: 'Two' });
    expect(harness.getComments(issue).map(({ body }) => body)).toEqual(['One', 'Two']);
    expect(harness.github.api.countedCallCount).toBe(2);
  });

  e2eTest('rejects a comment longer than 65,536 characters', {}, async (harness) => {
    const issue = harness.maintainer.openIssue('Title');
    expect((await createApiClient(harness)('POST ~/issues/1/comments', { body: 'x'.repeat(65_537) })).status).toBe(422);
    expect(harness.getComments(issue)).toEqual([]);
    expect(harness.github.api.countedCallCount).toBe(1);
  });

  e2eTest(
    "starts no job for a job token's comment",
    { workflows: createWorkflows([{ run: 'true' }]) },
    async (harness) => {
      harness.maintainer.openIssue('Title');
      expect((await createApiClient(harness)('POST ~/issues/1/comments', { body: 'One' })).status).toBe(201);
      expect(harness.jobs).toHaveLength(0);
    },
  );

  e2eTest('links to the next page of a list', {}, async (harness) => {
    const api = createApiClient(harness);
    harness.maintainer.openIssue('Title');
    for (const body of ['One', 'Two']) await api('POST ~/issues/1/comments', { body });
    const firstPage = await api('GET ~/issues/1/comments?per_page=1');
    expect(firstPage.headers.get('link')).toContain('page=2>; rel="next"');
  });

  e2eTest('does not count a 304 response against the rate limit', {}, async (harness) => {
    const api = createApiClient(harness);
    harness.maintainer.openIssue('Title');
    const { headers } = await api('GET ~/issues/1/comments');
    const revalidated = await api('GET ~/issues/1/comments', undefined, { 'if-none-match': headers.get('etag') });
    expect(revalidated.status).toBe(304);
    expect(harness.github.api.countedCallCount).toBe(1);
  });

  e2eTest('atomically rejects the pushes that GitHub rejects', {}, async (harness) => {
    const cwd = mkdtempSync(join(harness.directory, 'clone'));
    const git = (...args) =>
      execa('git', args, { cwd, env: gitEnvironment, extendEnv: false, all: true, reject: false, stdin: 'ignore' });
    const buildRemoteUrl = (token) => harness.github.webUrl.replace('//', `//x-access-token:${token}@`);
    expect((await git('clone', buildRemoteUrl('wrong'), '.')).all).toContain('Authentication failed');
    await git('clone', '--filter=blob:none', buildRemoteUrl(harness.issueToken()), '.');
    const push = async (files, branch = 'work') => {
      await git('reset', '--hard', 'origin/main');
      writeFiles(cwd, files);
      await git('add', '-A');
      await git('commit', '-m', 'Change');
      return (
        await git(
          'push',
          '--atomic',
          '--porcelain',
          'origin',
          'origin/main:refs/marathon/runs/1',
          `HEAD:refs/heads/${branch}`,
        )
      ).all;
    };
    harness.github.settings.maxFileBytes = 1000;
    harness.github.rules.push({
      branches: /^strict$/,
      type: 'commit_message_pattern',
      parameters: { pattern: '^feat' },
    });

    expect(await push({ '.github/workflows/ci.yml': 'on: push' })).toContain(
      '[remote rejected] (refusing to allow a GitHub App',
    );
    expect(await push({ 'a big.bin': 'x'.repeat(1001) })).toContain('File a big.bin is');
    expect(await push({ key: `\n${harness.issueToken()}` })).toContain('path: key:2');
    expect(await push({ a: 'a' }, 'strict')).toContain('must match a given regex');
    expect([...harness.repository.listRefs().keys()]).toEqual(['refs/heads/main']);
    await push({ a: 'a' });
    expect(harness.readFile('a', 'work')).toBe('a');
    expect(harness.server.git.pushes.at(-1)).toMatchObject({ accepted: true });
  });
});

describe('the runner', () => {
  const actionFiles = {
    'local/action.yml':
      'inputs: { id: { default: "${{ job.check_run_id }}" } }\nruns: { using: node24, main: main.mjs, post: post.mjs }',
    'local/main.mjs': `import * as cache from '${projectRoot}/node_modules/@actions/cache/lib/cache.js';
      import * as core from '${projectRoot}/node_modules/@actions/core/lib/core.js';
      core.setOutput('restored', await cache.restoreCache([process.cwd() + '/local'], 'none', ['job-']));
      core.saveState('id', core.getInput('id'));
      await cache.saveCache([process.cwd() + '/local'], 'job-' + core.getInput('id'));`,
    'local/post.mjs': 'console.log("post of", process.env.STATE_id)',
  };

  const localActionOptions = {
    files: actionFiles,
    workflows: createWorkflows([{ uses: 'actions/checkout@v7' }, { uses: './local' }], { concurrency: 'one' }),
  };

  e2eTest('keeps only the newest waiting job of a concurrency group', localActionOptions, async (harness) => {
    for (const name of 'abc') harness.maintainer.dispatchWorkflow({ name });
    await harness.waitUntilIdle();
    expect(harness.jobs.map((job) => job.conclusion)).toEqual(['success', 'cancelled', 'success']);
  });

  e2eTest('restores the cache that the previous job saved', localActionOptions, async (harness) => {
    for (const name of 'ab') harness.maintainer.dispatchWorkflow({ name });
    await harness.waitUntilIdle();
    const [firstJob, secondJob] = harness.jobs;
    expect(secondJob.outputs.restored).toBe(`job-${firstJob.id}`);
  });

  e2eTest("passes an action's saved state to its post step", localActionOptions, async (harness) => {
    harness.maintainer.dispatchWorkflow({ name: 'a' });
    await harness.waitUntilIdle();
    const [job] = harness.jobs;
    expect(job.log).toContain(`post of ${job.id}`);
  });

  e2eTest(
    'revokes the token of a completed job',
    { workflows: createWorkflows([{ run: 'true' }]) },
    async (harness) => {
      harness.maintainer.dispatchWorkflow({ name: 'a' });
      await harness.waitUntilIdle();
      const [job] = harness.jobs;
      expect((await createApiClient(harness, job.token)('GET ~')).status).toBe(401);
    },
  );

  const script = `echo "::stop-commands::pause"; echo "::error::quoted"; echo "::pause::"; echo "\${{ secrets.ANTHROPIC_API_KEY }}"
    setsid env -i sleep 600 >&- 2>&- & echo "child $!"; exec sleep 600`;
  const sleepingJobOptions = {
    workflows: createWorkflows([{ run: script }, { if: 'always()', run: 'echo after' }], {
      'timeout-minutes': '${{ fromJSON(inputs.name) }}',
    }),
  };

  async function startSleepingJob(harness) {
    harness.maintainer.dispatchWorkflow({ name: '9' });
    return harness.waitUntil(() => harness.jobs.find((job) => job.log.includes('\nchild')));
  }

  e2eTest("limits a job's token to the workflow's permissions", sleepingJobOptions, async (harness) => {
    const job = await startSleepingJob(harness);
    expect((await createApiClient(harness, job.token)('GET ~/commits/main/status')).status).toBe(403);
  });

  e2eTest('masks a secret that a step prints after stop-commands ends', sleepingJobOptions, async (harness) => {
    const job = await startSleepingJob(harness);
    expect(job.log).toContain('\n::error::quoted\n***\n');
  });

  e2eTest('leaves no process or later step of a killed job running', sleepingJobOptions, async (harness) => {
    const job = await startSleepingJob(harness);
    harness.killJob(job);
    await harness.waitUntilIdle();
    expect(job).toMatchObject({ conclusion: 'failure', interruption: 'killed' });
    expect(job.log).not.toContain('after');
    const childPid = /\nchild (\d+)/.exec(job.log)[1];
    expect(existsSync(`/proc/${childPid}/cwd`)).toBe(false);
  });

  e2eTest('runs the always() step of a cancelled job', sleepingJobOptions, async (harness) => {
    const job = await startSleepingJob(harness);
    harness.maintainer.cancelRun(job);
    await harness.waitUntilIdle();
    expect(job.log).toContain('\nafter');
    expect(job).toMatchObject({ conclusion: 'cancelled', interruption: 'cancelled' });
  });

  e2eTest('cancels a job that exceeds timeout-minutes', sleepingJobOptions, async (harness) => {
    harness.maintainer.dispatchWorkflow({ name: '0.001' });
    await harness.waitUntilIdle();
    expect(harness.jobs).toMatchObject([{ conclusion: 'cancelled', interruption: 'timed out' }]);
  });
});
