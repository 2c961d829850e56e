import { describe, expect, test } from '@jest/globals';
import type { AgentBehavior } from '../../simulation/agents.ts';
import type { MemoryDirectory } from '../../simulation/workspace.ts';
import { createReviewAnswer } from '../run/state-driver.ts';
import { KICKOFF_ANSWER, runTestJob } from './engine-harness.ts';

/** A worker that calls `edit`, and then claims completion with `handoffText` below the status. */
function createWorker(directory: MemoryDirectory, edit: () => unknown, handoffText = ''): AgentBehavior {
  const turns = [
    { execute: edit },
    { execute: () => directory.writeFile('handoff.md', `## Status: COMPLETE\n${handoffText}`) },
  ];
  return () => turns.shift() ?? { text: 'Done.' };
}

const writeLegFile = (directory: MemoryDirectory, leg: number) =>
  createWorker(directory, () => directory.files.set(`leg-${leg}`, 'x'));
const settings = { check: 'check' };

test('tells the worker of an ignored file that the check needs', async () => {
  const { state, told } = await runTestJob({
    settings,
    getExitCode: (_, files) => Number(!files.has('lib/total.js')),
    agent: (directory, leg) =>
      createWorker(directory, () => (leg === 1 ? directory.ignoredFiles : directory.files).set('lib/total.js', 'x')),
  });
  expect(told[1]).toMatch(/<only-on-your-side>.*- lib\/total\.js/s);
  expect(state).toMatchObject({ status: 'complete', legs: { length: 2 } });
});

test("stores the install command of a worker's handoff, and shows it to the next worker", async () => {
  const { state, told } = await runTestJob({
    settings,
    getExitCode: (_, files) => Number(!files.has('leg-2')),
    agent: (directory, leg) =>
      createWorker(
        directory,
        () => directory.files.set(`leg-${leg}`, 'x'),
        leg === 1 ? 'Install command: `npm ci`' : '',
      ),
  });
  expect(told[0]).toContain('with nothing installed');
  expect(told[1]).toContain('after `npm ci`');
  expect(state).toMatchObject({ status: 'complete', installCommand: 'npm ci' });
});

describe('a base that has moved', () => {
  const runWithBase = (getExitCode, getBaseFiles = (_: number): Record<string, string> => ({ api: '1' })) =>
    runTestJob({ settings, getExitCode: (_, files) => Number(getExitCode(files)), getBaseFiles, agent: writeLegFile });

  test('is not merged if the checks pass on the merge', async () => {
    const { state, files } = await runWithBase(() => false);
    expect(state.task.verification.confirmation?.outcome).toBe('merge-passed');
    expect([state.status, ...files.keys()]).toEqual(['complete', 'leg-1']);
  });

  test('is merged and goes to a worker if only the merge fails', async () => {
    const { state, files, told } = await runWithBase(
      (tree) => tree.has('api') && tree.has('leg-1') && !tree.has('leg-2'),
    );
    expect(told[1]).toMatch(/<red-check>.*until Marathon merged the base branch/s);
    expect([state.status, ...[...files.keys()].sort()]).toEqual(['complete', 'api', 'leg-1', 'leg-2']);
  });

  test('costs no leg if the base broke the check by itself', async () => {
    const { state } = await runWithBase((tree) => tree.has('api'));
    expect(state).toMatchObject({ status: 'complete', legs: { length: 1 } });
    expect(state.task.verification.confirmation?.outcome).toBe('base-failed');
  });

  test('is shown to a worker once if the check failed on the base before it moved', async () => {
    const { state, told } = await runWithBase((tree) => tree.has('api') || !tree.has('leg-1'));
    expect(told[1]).toContain('also fails by itself');
    expect(state).toMatchObject({ status: 'complete', legs: { length: 2 } });
  });

  test('blocks the run after it has broken the work four times', async () => {
    const { state } = await runTestJob({
      settings,
      getBaseFiles: (fetchCount) => ({ api: String(fetchCount) }),
      getExitCode: (_, files) =>
        Number(files.has('api') && files.has('call') && files.get('call') !== files.get('api')),
      agent: (directory) =>
        createWorker(directory, () => directory.files.set('call', directory.files.get('api') ?? '0')),
    });
    expect(state).toMatchObject({ stop: { status: 'blocked', cause: 'unsettled' }, legs: { length: 4 } });
  });

  test('blocks the run after it has conflicted with six claims in a row', async () => {
    const { state } = await runTestJob({
      getBaseFiles: (fetchCount) => ({ shared: String(fetchCount) }),
      agent: (directory, leg) => createWorker(directory, () => directory.files.set('shared', `leg ${leg}`)),
    });
    expect(state).toMatchObject({ stop: { status: 'blocked', cause: 'unsettled' }, legs: { length: 6 } });
  });
});

describe('an in-place directory', () => {
  /** Calls `edit` at the end of each run of the check, which fails while the file `broken` exists. */
  async function runInPlace(edit: (files: Map<string, string>, runCount: number) => unknown) {
    let runCount = 0;
    const result = await runTestJob({
      settings,
      inPlace: true,
      getExitCode(_, files, workspace) {
        edit(workspace.directories.get('main')?.files as Map<string, string>, ++runCount);
        return Number(files.has('broken'));
      },
      agent: (directory, leg) => createWorker(directory, () => directory.files.set(`leg-${leg}`, 'x').delete('broken')),
    });
    return { ...result, runCount };
  }

  test('is checked once if nothing changes it', async () => {
    expect(await runInPlace(() => {})).toMatchObject({ runCount: 1, state: { status: 'complete' } });
  });

  test('returns to a worker if an edit during the last check breaks it', async () => {
    const { state } = await runInPlace((files, runCount) => runCount === 1 && files.set('broken', 'x'));
    expect(state).toMatchObject({ status: 'complete', legs: { length: 2 } });
  });

  test('completes with a harmless edit made during the last check', async () => {
    const { state, files, runCount } = await runInPlace((tree, count) => count === 1 && tree.set('edit', 'x'));
    expect({ status: state.status, runCount, edit: files.get('edit') }).toEqual({
      status: 'complete',
      runCount: 2,
      edit: 'x',
    });
  });

  test('completes although the check rewrites a file in every run', async () => {
    // The fourth run is in a copy, so it does not write to the directory.
    const result = await runInPlace((files, runCount) => runCount !== 4 && files.set('timestamp', String(runCount)));
    expect(result).toMatchObject({ runCount: 4, state: { status: 'complete' } });
  });

  test('blocks the run if other files keep changing', async () => {
    const { state } = await runInPlace((files, runCount) => files.set(`edit-${runCount}`, 'x'));
    expect(state.stop).toMatchObject({ status: 'blocked', cause: 'unsettled' });
  });
});

describe("a defect's command", () => {
  /** The reviewer raises a critical defect in round 1 and reports it fixed afterwards. `reproduce` passes from leg 3. */
  function runWithDefect(command: string, commandIsObsolete = false) {
    let legCount = 0;
    const finding = { severity: 'critical', title: 'Wrong', location: 'a:1', reproduce: 'Run it', command };
    return runTestJob({
      settings: { gate: 'opus' },
      getExitCode: (text, files) => (text === 'missing' ? 127 : Number(text === 'reproduce' && !files.has('leg-3'))),
      agent(directory, _, { role }) {
        if (role === 'worker') return writeLegFile(directory, ++legCount);
        const findings =
          legCount === 1
            ? { newDefects: [{ ...finding, reopens: null, newEvidence: null }] }
            : { openDefects: [{ id: 'D1', fixed: true, commandIsObsolete, evidence: 'Read it' }] };
        const output = role === 'planner' ? KICKOFF_ANSWER : createReviewAnswer([9, 9, 9], findings);
        return () => ({ text: '', output });
      },
    });
  }

  test('keeps the defect open until it passes, whatever the reviewer says', async () => {
    const { state, told } = await runWithDefect('reproduce');
    expect(state).toMatchObject({ status: 'complete', legs: { length: 3 } });
    expect(state.task.gate.defects).toMatchObject([{ status: 'fixed', command: 'reproduce', commandPasses: true }]);
    expect(told[3]).toMatch(/stays open until this command passes.*`reproduce`/);
  });

  test.each([
    ['it passes on the reviewed commit', 'true', false],
    ['it cannot run', 'missing', false],
    ['the reviewers find it obsolete', 'reproduce', true],
  ])('is dropped if %s', async (_, command, isObsolete) => {
    const { state } = await runWithDefect(command, isObsolete);
    expect(state).toMatchObject({ status: 'complete', legs: { length: 2 } });
    expect(state.task.gate.defects[0]).toEqual(expect.not.objectContaining({ command }));
    expect(state.task.gate.defects[0]?.status).toBe('fixed');
  });
});

test('a file that the user edits during every run of the checks is checked in its final state', async () => {
  let editCount = 0;
  const { state, files, told } = await runTestJob({
    settings,
    inPlace: true,
    getExitCode(_, tree, workspace) {
      const exitCode = Number(tree.get('draft') === '3' && !tree.has('leg-2'));
      if (editCount < 3) workspace.directories.get('main').files.set('draft', String(++editCount));
      return exitCode;
    },
    agent: writeLegFile,
  });
  expect(told[1]).toContain('<red-check>');
  expect([state.status, files.get('draft')]).toEqual(['complete', '3']);
});

test('a check whose output alternates stalls the run, and one whose coverage rises does not', async () => {
  const runWithCoverage = (getPercent: (legCount: number) => number) =>
    runTestJob({
      settings,
      runCommand(_, tree) {
        const percent = getPercent(tree.size);
        return { exitCode: Number(percent < 80), output: `Coverage is ${percent}%, below 80%` };
      },
      agent: writeLegFile,
    });
  const rising = await runWithCoverage((legCount) => 40.5 + 4 * legCount);
  expect(rising.state).toMatchObject({ status: 'complete', legs: { length: 10 } });
  const alternating = await runWithCoverage((legCount) => 44.5 + 4 * (legCount % 2));
  expect(alternating.state).toMatchObject({ status: 'stalled', stop: { cause: 'same-failure' } });
});
