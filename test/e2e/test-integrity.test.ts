import { expect } from '@jest/globals';
import { cliTest } from '../harness/cli-harness.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLegs, scriptRoles } from '../harness/model/index.ts';

const files = {
  'add.js': 'exports.add = (a, b) => a - b;\n',
  'add.test.js': `const { test } = require('node:test');
test('adds', () => {
  require('node:assert').equal(require('./add.js').add(1, 2), 3);
});
`,
};

const model = scriptRoles({
  worker: scriptLegs(
    [callShell('rm add.test.js'), reportComplete()],
    [reportComplete('Fix add\nDone.\n\n## Test changes\n- T1: It looked wrong.')],
  ),
});

e2eTest(
  'a deleted failing test blocks the pull request until a person approves',
  { files, model, with: { check: 'node --test' } },
  async (harness) => {
    harness.requestTask('/marathon Fix add');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('blocked');
    expect(harness.getPullRequest().draft).toBe(true);
    const memo = harness.getComments().findLast(({ body }) => body.includes('key=stop')).body;
    expect(memo).toMatch(/It looked wrong[\s\S]*-test\('adds'[\s\S]*\/marathon approve/);

    const requestCount = harness.model.requests.length;
    harness.maintainer.postComment(harness.getPullRequest().number, '/marathon approve');
    await harness.waitUntilIdle();
    expect(harness.outputs.status).toBe('complete');
    expect(harness.model.requests).toHaveLength(requestCount);
    const { draft, body } = harness.getPullRequest();
    expect(draft).toBe(false);
    expect(body).toMatch(/Changes to the tests[\s\S]*Approved by maintainer[\s\S]*What changed/);
  },
);

cliTest('`say approve` completes a run that is blocked on a deleted test', { files, model }, async (harness) => {
  const blocked = await harness.marathon([
    '--gate',
    'off',
    '--allowed-tools',
    'Bash',
    '--check',
    'node --test',
    'Fix add',
  ]);
  expect(blocked.all).toMatch(/-test\('adds'[\s\S]*marathon say "?approve/);
  expect(harness.readSummary().status).toBe('blocked');
  expect(harness.hasFile('add.test.js')).toBe(false);

  expect(await harness.marathon(['say', 'approve'])).toMatchObject({ exitCode: 0 });
  expect(harness.readSummary().status).toBe('complete');
});
