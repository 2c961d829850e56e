import { execFileSync } from 'node:child_process';
import { expect } from '@jest/globals';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  callWriteFile,
  reportComplete,
  scriptLeg,
  scriptLegs,
  writeHandoff,
} from '../harness/model/index.ts';

const BRANCH = 'marathon/1';
const WORKFLOW_PATH = '.github/workflows/ci.yml';
const CI_WORKFLOW = 'on: workflow_dispatch\njobs: { test: { runs-on: ubuntu-latest, steps: [{ run: "true" }] } }\n';
const KEEP_BOTH_SIDES_COMMAND = "sed -i '/^[<=>|]/d' list.txt";

const createCommitAction = (script: string, subject: string) =>
  callShell(`${script} && git add -A && git commit -qm '${subject}'`);
const getPrompts = (harness) =>
  harness.model.requests.filter(({ turn }) => turn === 1).map(({ firstMessage }) => firstMessage);

/** Whether Marathon has recorded a user's push that it can reconcile only after the running leg. */
function isReconcilePending(harness) {
  const branchMoveCount = harness.readJournal().filter(({ type }) => type === 'branch-moved').length;
  const reconcileCount = harness.runningJob.log.match(/\[Fixing the branch\] Done/g)?.length ?? 0;
  return branchMoveCount > reconcileCount;
}

/**
 * Builds a model script that runs each of `stages` as one leg, once the file named by `after` is on the branch.
 * Timing decides whether reconciliation precedes the next leg, so a leg that starts too early only hands off.
 * A leg whose prompt reports a conflict keeps both sides.
 */
function buildStagedScript(
  harness,
  ...stages: Array<{ after?: string; userAction?: () => unknown; actions: unknown[] }>
) {
  const scripts = new Map();
  async function selectLegScript({ firstMessage }) {
    if (firstMessage.includes('conflict markers')) return scriptLeg(callShell(KEEP_BOTH_SIDES_COMMAND), writeHandoff());
    const isStageReady = () => !stages[0].after || harness.listFiles().includes(stages[0].after);
    await harness.waitUntil(() => isStageReady() || isReconcilePending(harness));
    if (!isStageReady()) return scriptLeg(writeHandoff());
    const { userAction, actions } = stages.length > 1 ? stages.shift() : stages[0];
    userAction?.();
    return scriptLeg(...actions);
  }
  return async (conversation) => {
    if (!scripts.has(conversation.leg)) scripts.set(conversation.leg, selectLegScript(conversation));
    return (await scripts.get(conversation.leg))(conversation);
  };
}

/** Runs `script`, which holds commands that Marathon suggested, in a fresh clone. */
function runInClone(harness, script: string) {
  const env = { PATH: process.env.PATH, HOME: harness.directory };
  const fullScript = `git clone -q --no-local remote.git theirs; cd theirs; ${script}`;
  return execFileSync('sh', ['-ec', fullScript], { cwd: harness.directory, env, encoding: 'utf8', stdio: 'pipe' });
}

e2eTest(
  "replays its commits onto a user's push, rebase and conflicting force-push",
  { files: { 'list.txt': 'start\n' }, with: { gate: 'off', check: 'test -f four && ! grep "^<" list.txt' } },
  async (harness) => {
    let userCommit = '';
    const pushCommit = () => harness.maintainer.pushFiles(BRANCH, { pushed: '1' }, 'Push');
    const rebaseBranch = () => {
      harness.maintainer.pushFiles('main', { base: '1' });
      harness.maintainer.rewriteBranch(BRANCH, (clone) => clone.git('rebase', 'origin/main'));
    };
    const forcePush = () => {
      userCommit = harness.maintainer.rewriteBranch(BRANCH, (clone) => {
        clone.git('reset', '--hard', 'HEAD~');
        clone.commit('Replace three', { 'list.txt': 'start\ntheirs\n' });
      });
    };
    harness.model.script = buildStagedScript(
      harness,
      { actions: [createCommitAction('touch one', 'One'), writeHandoff()] },
      { after: 'one', userAction: pushCommit, actions: [createCommitAction('touch two', 'Two'), writeHandoff()] },
      { after: 'two', userAction: rebaseBranch, actions: [createCommitAction('touch three', 'Three'), writeHandoff()] },
      {
        after: 'three',
        userAction: forcePush,
        actions: [createCommitAction('touch four && echo ours >> list.txt', 'Four'), writeHandoff()],
      },
      { after: 'four', actions: [reportComplete()] },
    );
    harness.requestTask('/marathon Count');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.getCommitSubjects().slice(-5)).toEqual(['One', 'Push', 'Two', 'Replace three', 'Four']);
    expect(harness.runGit('rev-parse', `${BRANCH}~`)).toBe(userCommit);
    expect(harness.listFiles()).toEqual(expect.arrayContaining(['base', 'pushed', 'four']));
    expect(harness.listFiles()).not.toContain('three');
    expect(harness.readFile('list.txt')).toBe('start\ntheirs\nours\n');
    expect(getPrompts(harness).filter((text) => /conflict markers in list\.txt/.test(text))).toHaveLength(1);
    expect(harness.runGit('log', '-p', BRANCH)).not.toContain('<<<<<<<');
  },
);

e2eTest(
  'merges a conflicting base, including its workflow and protected changes, before completing',
  {
    files: { 'list.txt': 'start\n', 'rules/a': '1' },
    with: { gate: 'off', check: '! grep "^<" list.txt', protect: 'rules/' },
  },
  async (harness) => {
    let base = '';
    const moveBaseAndEdit = () => {
      base = harness.maintainer.pushFiles('main', {
        'list.txt': 'start\ntheirs\n',
        'rules/a': '2',
        [WORKFLOW_PATH]: CI_WORKFLOW,
      });
      return callShell('echo ours >> list.txt');
    };
    harness.model.script = scriptLegs(
      [moveBaseAndEdit, reportComplete()],
      [callShell(KEEP_BOTH_SIDES_COMMAND), reportComplete()],
    );
    harness.requestTask('/marathon Extend the list');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2' });
    expect(harness.runGit('rev-parse', `${BRANCH}^2`)).toBe(base);
    expect(harness.runGit('diff', '--name-only', 'main', BRANCH)).toBe('list.txt');
    expect(harness.readFile('list.txt')).toBe('start\nours\ntheirs\n');
  },
);

e2eTest(
  'pushes all changes except a workflow file, an oversized file and a protected path',
  {
    files: { [WORKFLOW_PATH]: CI_WORKFLOW, 'test/a.txt': 'strict\n' },
    with: {
      gate: 'off',
      protect: 'test/**',
      check: `test -f fine -a ! -f huge.bin && ! grep Renamed ${WORKFLOW_PATH}`,
    },
    model: scriptLegs(
      [
        createCommitAction(
          `echo 'name: Renamed' >> ${WORKFLOW_PATH} && echo lax > test/a.txt && touch fine`,
          'All at once',
        ),
        callShell('truncate -s 101M huge.bin'),
        reportComplete(),
      ],
      [callShell('cp test/a.txt seen'), reportComplete()],
    ),
  },
  async (harness) => {
    harness.requestTask('/marathon Rename CI');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'blocked', legs: '2' });
    expect(harness.getCommitSubjects()).toContain('All at once');
    expect(harness.runGit('log', '--format=', '--name-only', `main..${BRANCH}`)).toBe('seen\nfine');
    expect(harness.readFile('seen')).toBe('strict\n');
    for (const path of ['test/a.txt', 'huge.bin', WORKFLOW_PATH]) expect(getPrompts(harness)[1]).toContain(path);
    expect(harness.getBoard()).toContain('huge.bin');
    const [commands] = /git fetch [^`]+git apply[^`]+/.exec(harness.getBoard()) ?? [];
    expect(
      runInClone(harness, `git checkout -q ${BRANCH}; ${commands.replace(/^>/gm, '')}\ncat ${WORKFLOW_PATH}`),
    ).toBe(`${CI_WORKFLOW}name: Renamed\n`);
  },
);

e2eTest(
  'completes without the secret in history once the agent fixes a file that GitHub rejected',
  { with: { gate: 'off' } },
  async (harness) => {
    harness.github.settings.secretPattern = 'house_[0-9a-f]{20}';
    const secret = 'house_0123456789abcdef0123';
    const writeSecretCommand = 'printf "port=80\\nkey=house_%s\\n" 0123456789abcdef0123 > config && touch fine';
    const waitForRejectedPush = () =>
      harness
        .waitUntil(() => harness.server.git.pushes.some(({ accepted }) => !accepted))
        .then(() => callShell('true'));
    const removeSecretLeg = scriptLeg(callShell('sed -i /key/d config'), reportComplete());
    const runLaterLeg = (conversation) => {
      const script = conversation.firstMessage.includes('config was not saved')
        ? removeSecretLeg
        : scriptLeg(waitForRejectedPush, writeHandoff());
      return script(conversation);
    };
    harness.model.script = scriptLegs(
      [createCommitAction(writeSecretCommand, 'Configure'), writeHandoff()],
      runLaterLeg,
    );
    harness.requestTask('/marathon Configure it');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('complete');
    expect(harness.readFile('config')).toBe('port=80\n');
    expect(harness.runGit('log', '-p', BRANCH)).not.toContain(secret);
  },
);

e2eTest(
  'stops with a command to fetch the unpushed work when the pull request is merged mid-run',
  { with: { gate: 'off' } },
  async (harness) => {
    let mergedCommit = '';
    const mergePullRequest = () => {
      mergedCommit = harness.getPullRequest().head.sha;
      harness.github.threads.getPullRequest(harness.getPullRequest().number).draft = false;
      harness.maintainer.mergePullRequest(harness.getPullRequest().number);
      harness.maintainer.deleteBranch(BRANCH);
    };
    harness.model.script = buildStagedScript(
      harness,
      { actions: [callWriteFile('early', '1'), writeHandoff()] },
      { after: 'early', userAction: mergePullRequest, actions: [callWriteFile('late', 'kept'), writeHandoff()] },
      { actions: [callWriteFile('late', 'kept'), writeHandoff()] },
    );
    harness.requestTask('/marathon Write two files');
    await harness.waitUntilIdle();

    expect(harness.outputs.status).toBe('stopped');
    expect(harness.github.getBranchHead(BRANCH)).toBeUndefined();
    harness.runGit('update-ref', `refs/pull/${harness.getPullRequest().number}/head`, mergedCommit);
    const [commands] = /git fetch origin [^`]+/.exec(harness.getComments().at(-1).body) ?? [];
    expect(runInClone(harness, `${commands} && git show marathon-unpushed-1:late`)).toBe('kept');
  },
);
