// The contract of `Remote`, run against real git and against the simulation's in-memory implementation.
import { join } from 'node:path';
import { afterEach, describe, expect, test } from '@jest/globals';
import { openRepository } from '../../../../src/git/repository.ts';
import { createStaticCredential } from '../../../../src/github/api/tokens.ts';
import { createGitRemote } from '../../../../src/github/state/git-remote.ts';
import { parseRejectedPaths } from '../../../../src/github/state/push-errors.ts';
import { startHarness } from '../../../harness/harness.ts';
import { SimulationEnvironment } from '../../../simulation/environment.ts';
import { MemoryClone } from '../../../simulation/git.ts';
import { createMemoryRemote } from '../../../simulation/remote.ts';

const MAIN = 'refs/heads/main';
const BRANCH = 'refs/heads/work';
const STATE_REF = 'refs/marathon/runs/1';
const WORKFLOW_PATH = '.github/workflows/ci.yml';

/** Each `openRemote` call returns a new clone of the same repository. `pushToMain` pushes as a user. */
async function startRealServer() {
  const harness = await startHarness();
  return {
    async openRemote() {
      const gitDir = join(harness.directory, `job-${harness.github.allocateId()}`);
      const repository = await openRepository({ gitDir, environment: { PATH: process.env.PATH } });
      return createGitRemote(repository, harness.github.webUrl, createStaticCredential(harness.issueToken()));
    },
    pushToMain: (files) => harness.maintainer.pushFiles('main', files),
    close: () => harness.close(),
  };
}

async function startSimulatedServer() {
  const simulation = new SimulationEnvironment(0, { faults: new Set(), hasCi: false });
  const { git, github } = simulation;
  return {
    openRemote: async () => createMemoryRemote(simulation, {}, { sleep: async () => {} }, new MemoryClone(git)),
    pushToMain(files) {
      const tip = github.getBranchHead('main');
      simulation.setBranch('main', git.commit([tip], new Map([...git.getTree(tip), ...Object.entries(files)])));
    },
    close() {},
  };
}

const commitFiles = (remote, parent, files) => remote.commitFiles(parent, new Map(Object.entries(files)), 'Change');
const createRef = (remote, ref, commit) => remote.push([{ ref, commit, expected: undefined }]);
const buildWorkflow = (name) => `name: ${name}\non: fork\njobs: { a: { runs-on: x, steps: [{ run: "true" }] } }\n`;

async function readTexts(remote, commit, paths) {
  return Object.fromEntries([...(await remote.readFiles(commit, paths))].map(([path, bytes]) => [path, String(bytes)]));
}

describe.each([
  ['real', startRealServer],
  ['simulated', startSimulatedServer],
])('the %s Remote', (_, startServer) => {
  let server: Awaited<ReturnType<typeof startServer>>;
  afterEach(() => server.close());

  async function connect() {
    server = await startServer();
    const remote = await server.openRemote();
    return { remote, main: await remote.fetch(MAIN, 'history') };
  }

  test('reports a missing ref without rejecting', async () => {
    const { remote } = await connect();
    expect(await remote.fetch(STATE_REF, 'tip')).toBeUndefined();
    expect(await remote.fetchAll('refs/marathon/')).toEqual(new Map());
  });

  test('makes pushed files readable in another clone', async () => {
    const { remote } = await connect();
    const commit = await commitFiles(remote, undefined, { 'a/1': 'é', 'a/2': '', ab: 'other' });
    expect(await createRef(remote, STATE_REF, commit)).toBeUndefined();
    const otherRemote = await server.openRemote();
    expect(await otherRemote.fetchAll('refs/marathon/')).toEqual(new Map([[STATE_REF, commit]]));
    expect(await readTexts(otherRemote, commit, ['a', 'missing'])).toEqual({ 'a/1': 'é', 'a/2': '' });
  });

  test('applies the removal of a directory before later changes', async () => {
    const { remote } = await connect();
    const parent = await commitFiles(remote, undefined, { 'a/1': 'old', ab: 'kept' });
    const commit = await commitFiles(remote, parent, { a: undefined, 'a/2': 'new' });
    expect(await readTexts(remote, commit, ['a', 'ab'])).toEqual({ 'a/2': 'new', ab: 'kept' });
  });

  test('updates no ref if one expected value is stale', async () => {
    const { remote, main } = await connect();
    const commit = await remote.createEmptyCommit(main, 'Start');
    await createRef(remote, BRANCH, main);
    const updates = [STATE_REF, BRANCH].map((ref) => ({ ref, commit, expected: undefined }));
    expect(await remote.push(updates)).toContain('stale info');
    expect(await remote.fetch(STATE_REF, 'tip')).toBeUndefined();
    expect(await remote.fetch(BRANCH, 'history')).toBe(main);
  });

  test('deletes a ref', async () => {
    const { remote, main } = await connect();
    await createRef(remote, STATE_REF, main);
    expect(await remote.push([{ ref: STATE_REF, commit: undefined, expected: main }])).toBeUndefined();
    expect(await remote.fetch(STATE_REF, 'tip')).toBeUndefined();
  });

  test('orders commits by ancestry', async () => {
    const { remote, main } = await connect();
    const child = await remote.createEmptyCommit(main, 'Start');
    expect(await remote.isAncestor(main, child)).toBe(true);
    expect(await remote.isAncestor(child, child)).toBe(true);
    expect(await remote.isAncestor(child, main)).toBe(false);
  });

  test('fetches a commit by id only if it was pushed', async () => {
    const { remote, main } = await connect();
    const otherRemote = await server.openRemote();
    expect(await otherRemote.fetchCommit(main)).toBe(true);
    expect(await otherRemote.fetchCommit(await remote.createEmptyCommit(main, 'Local'))).toBe(false);
  });

  test('restores an unpushed commit from a bundle', async () => {
    const { remote, main } = await connect();
    const commit = await commitFiles(remote, main, { a: '1' });
    const otherRemote = await server.openRemote();
    expect(await otherRemote.unbundle(await remote.createBundle([commit], main))).toBe(true);
    expect(await readTexts(otherRemote, commit, ['a'])).toEqual({ a: '1' });
  });

  test('reports a bundle whose prerequisite is not on the server', async () => {
    const { remote, main } = await connect();
    const unpushed = await commitFiles(remote, main, { a: '1' });
    const bundle = await remote.createBundle([await commitFiles(remote, unpushed, { a: '2' })], unpushed);
    expect(await (await server.openRemote()).unbundle(bundle)).toBe(false);
  });

  test("accepts a workflow file only with another branch's current content", async () => {
    const { remote, main } = await connect();
    await createRef(remote, BRANCH, main);
    const pushBranch = (commit) => remote.push([{ ref: BRANCH, commit, expected: main }]);
    server.pushToMain({ [WORKFLOW_PATH]: buildWorkflow('first') });
    const outdatedTip = await remote.fetch(MAIN, 'history');
    server.pushToMain({ [WORKFLOW_PATH]: buildWorkflow('second') });
    expect(parseRejectedPaths(await pushBranch(outdatedTip))).toEqual([{ path: WORKFLOW_PATH, reason: 'workflow' }]);
    expect(await pushBranch(await remote.fetch(MAIN, 'history'))).toBeUndefined();
  });
});
