import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import { callShell, reportComplete, scriptLegs } from '../harness/model/index.ts';

const WORKFLOW_PATH = '.github/workflows/ci.yml';
const buildWorkflow = (name: string, command = 'true') =>
  `name: ${name}\non: workflow_dispatch\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: "${command}"\n`;
const options = { files: { 'list.txt': 'start\n', [WORKFLOW_PATH]: buildWorkflow('CI') }, with: { gate: 'off' } };
const keepBothSides = () => callShell(`sed -i '/^[<=>|]/d' list.txt ${WORKFLOW_PATH}`);

/** Returns a model action that first runs `change`, as a user who acts during the leg. */
const afterChange = (change: () => unknown, action: unknown) => () => {
  change();
  return action;
};

e2eTest('merges the base again when it changes a workflow during the first merge', options, async (harness) => {
  const pushToMain = (files) => () => harness.maintainer.pushFiles('main', files);
  const firstPush = pushToMain({ 'list.txt': 'start\ntheirs\n', [WORKFLOW_PATH]: buildWorkflow('First') });
  harness.model.script = scriptLegs(
    [afterChange(firstPush, callShell('echo ours >> list.txt')), reportComplete()],
    [afterChange(pushToMain({ [WORKFLOW_PATH]: buildWorkflow('Second') }), keepBothSides()), reportComplete()],
  );
  harness.requestTask('/marathon Extend the list');
  await harness.waitUntilIdle();

  expect(harness.readJournal().filter(({ type }) => type === 'push-rejected')).toHaveLength(1);
  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
  expect(harness.runGit('rev-parse', 'marathon/1^2')).toBe(harness.github.getBranchHead('main'));
  expect(harness.readFile(WORKFLOW_PATH)).toBe(buildWorkflow('Second'));
  expect(harness.readFile('list.txt')).toBe('start\nours\ntheirs\n');
});

for (const [relation, baseWorkflow, legs] of [
  ['merges cleanly with', buildWorkflow('CI', 'make'), '2'],
  ['conflicts with', buildWorkflow('Theirs'), '1'],
]) {
  e2eTest(`asks a user to merge when their workflow edit ${relation} the base's`, options, async (harness) => {
    const pullRequest = harness.maintainer.openPullRequest('feature', { [WORKFLOW_PATH]: buildWorkflow('Mine') });
    harness.maintainer.pushFiles('main', { 'list.txt': 'start\ntheirs\n', [WORKFLOW_PATH]: baseWorkflow });
    harness.model.script = scriptLegs(
      [callShell('echo ours >> list.txt'), reportComplete()],
      [keepBothSides(), reportComplete()],
    );
    harness.maintainer.postComment(pullRequest, '/marathon Extend the list');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'blocked', legs });
    expect(harness.getBoard()).toContain('Merge the base branch yourself');
    expect(harness.readFile(WORKFLOW_PATH)).toBe(buildWorkflow('Mine'));
    expect(harness.readFile('list.txt')).toBe('start\nours\n');

    const mergedFiles = { 'list.txt': 'start\nours\ntheirs\n', [WORKFLOW_PATH]: buildWorkflow('Mine', 'make') };
    harness.maintainer.rewriteBranch('feature', (clone) => {
      clone.git('merge', '--no-commit', '--strategy=ours', 'origin/main');
      clone.commit('Merge main', mergedFiles);
    });
    harness.maintainer.postComment(pullRequest, '/marathon continue');
    await harness.waitUntilIdle();
    expect(harness.outputs).toMatchObject({ status: 'complete', legs });
    expect(harness.readFile(WORKFLOW_PATH)).toBe(mergedFiles[WORKFLOW_PATH]);
  });
}

e2eTest('resolves a conflict with the new base of a retargeted pull request', options, async (harness) => {
  harness.github.git.setRef('refs/heads/release', harness.github.getBranchHead('main'));
  const releaseTip = harness.maintainer.pushFiles('release', { 'list.txt': 'start\ntheirs\n' });
  const retarget = () => harness.maintainer.sendRequest('PATCH ~/pulls/2', { base: 'release' });
  harness.model.script = scriptLegs(
    [afterChange(retarget, callShell('echo ours >> list.txt')), reportComplete()],
    [keepBothSides(), reportComplete()],
  );
  harness.requestTask('/marathon Extend the list');
  await harness.waitUntilIdle();

  expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
  expect(harness.runGit('rev-parse', 'marathon/1^2')).toBe(releaseTip);
});
