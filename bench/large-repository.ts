// Compares the waits on a large repository with `git clone`.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import type { Harness } from '../test/harness/harness.ts';
import {
  callShell,
  replyKickoff,
  replyPlan,
  reportComplete,
  type Script,
  scriptLeg,
  scriptRoles,
} from '../test/harness/model/index.ts';
import { gitEnvironment } from '../test/harness/server/repository.ts';
import { type BenchmarkOptions, getActionStep, TASK, withHarness, withLocalEnvironment } from './environments.ts';
import { getTimestamp, printTable, roundTo } from './statistics.ts';

/** The time of each agent's first answer. A real agent takes minutes. */
const THINKING_MS = 8000;
const TIMEOUT_MS = 1_800_000;

const runGit = async (cwd: string, args: string[], options: { input?: string; env?: object } = {}) =>
  (await execa('git', args, { ...options, cwd, env: { ...gitEnvironment, ...options.env }, extendEnv: false })).stdout;

async function measureClone(...args: string[]) {
  const directory = mkdtempSync(join(tmpdir(), 'marathon-bench-'));
  const startedAt = getTimestamp();
  await runGit(directory, ['clone', '-q', ...args, '.']);
  const ms = getTimestamp() - startedAt;
  rmSync(directory, { recursive: true });
  return ms;
}

/** Makes the HEAD of `repository` the default branch, without its workflows and submodules. Copies no object. */
async function importRepository(harness: Harness, repository: string, { hasHistory }: { hasHistory: boolean }) {
  const { path } = harness.repository;
  const objects = await runGit(repository, ['rev-parse', '--path-format=absolute', '--git-path', 'objects']);
  mkdirSync(join(path, 'objects/info'), { recursive: true });
  writeFileSync(join(path, 'objects/info/alternates'), `${objects}\n`);
  const head = await runGit(repository, ['rev-parse', 'HEAD']);
  const projectEntries = (await runGit(path, ['ls-tree', '-r', head]))
    .split('\n')
    .filter((entry) => !/^160000|\t\.github\//.test(entry));
  const input = [...projectEntries, await runGit(path, ['ls-tree', '-r', 'main', '.github'])].join('\n');
  const env = { GIT_INDEX_FILE: join(harness.directory, 'index') };
  await runGit(path, ['update-index', '--index-info'], { input, env });
  const tree = await runGit(path, ['write-tree'], { env });
  const commit = await runGit(path, [
    'commit-tree',
    '-m',
    'Add the workflows',
    ...(hasHistory ? ['-p', head] : []),
    tree,
  ]);
  harness.repository.setRef('refs/heads/main', commit);
}

/** Returns a script, and the time from the last answer before each role to that role's first request. */
function createPhaseRecorder() {
  const script = scriptRoles({
    kickoff: replyKickoff({ splits: true }),
    planner: replyPlan('one', 'two'),
    worker: scriptLeg(callShell('echo done > "part-$MARATHON_WORKER.txt"'), reportComplete()),
  });
  const waitsByRole = new Map<string, number>();
  let lastAnswerAt = Number.NaN;
  const recordingScript: Script = async (conversation) => {
    const { role, turn } = conversation;
    if (role && !waitsByRole.has(role)) waitsByRole.set(role, getTimestamp() - lastAnswerAt);
    if (turn === 1 && role !== 'reviewer') await sleep(THINKING_MS);
    lastAnswerAt = getTimestamp();
    return script(conversation);
  };
  return { script: recordingScript, waitsByRole };
}

function printPhases(host: string, waitsByRole: Map<string, number>, cloneMs: number) {
  const formatRow = (role: string) => {
    const ms = waitsByRole.get(role) ?? Number.NaN;
    return { ms: roundTo(ms), 'ratio (goal 0.5)': roundTo(ms / cloneMs, 2) };
  };
  printTable(`Wait between phases in the ${host}. A local git clone takes ${roundTo(cloneMs)} ms.`, {
    'kickoff to planner': formatRow('planner'),
    'planner to first worker': formatRow('worker'),
    'last leg to first review: commit, merge, checks': formatRow('reviewer'),
  });
}

/** Runs `benchmark` with the repository, or says that it needs one. */
const withRepository =
  (benchmark: (options: BenchmarkOptions, repository: string) => Promise<void>) =>
  async ({ repository, ...options }: BenchmarkOptions) => {
    if (!repository) return console.log('\nSkipped a benchmark that needs --repository.');
    await benchmark({ ...options, repository: undefined }, repository);
  };

export const benchmarkActionPhases = withRepository(async (options, repository) => {
  const { script, waitsByRole } = createPhaseRecorder();
  const cloneMs = await measureClone('--shared', repository);
  await withHarness(options, { model: script, with: { check: 'true' } }, async (harness) => {
    await importRepository(harness, repository, { hasHistory: false });
    harness.requestTask(`/marathon ${TASK}`);
    await harness.waitUntil(() => waitsByRole.has('reviewer'), TIMEOUT_MS);
  });
  printPhases('action', waitsByRole, cloneMs);
});

export const benchmarkCommandPhases = withRepository(async (options, repository) => {
  const { script, waitsByRole } = createPhaseRecorder();
  const cloneMs = await measureClone('--shared', repository);
  await withLocalEnvironment(options, script, async ({ sh, directory }) => {
    rmSync(directory, { recursive: true });
    await runGit(tmpdir(), ['clone', '-q', '--shared', repository, directory]);
    await sh('marathon -a Bash --check true "$TASK"');
  });
  printPhases('command', waitsByRole, cloneMs);
});

/** With `inputs` that name a check or `setup`, the first request follows that command, which waits for the history. */
const createStartBenchmark = (inputs: Record<string, string>) =>
  withRepository((options, repository) =>
    withHarness(options, { model: scriptRoles(), with: inputs }, async (harness) => {
      await importRepository(harness, repository, { hasHistory: true });
      const url = `${harness.github.webUrl}.git`.replace('//', `//x-access-token:${harness.issueToken()}@`);
      const cloneMs = await measureClone('--depth=1', url);
      harness.requestTask(`/marathon ${TASK}`);
      const request = await harness.waitUntil(() => harness.model.requests[0], TIMEOUT_MS);
      const ms = request.at - getActionStep(harness.relayJobs[0]).startedAt;
      const goalMs = 1.5 * cloneMs + 1000;
      printTable(`Start to first request with the inputs ${JSON.stringify(inputs)}, in ms`, [
        {
          Marathon: roundTo(ms),
          'git clone --depth 1': roundTo(cloneMs),
          'goal (1.5 clones + 1 s)': roundTo(goalMs),
          'ratio to the goal': roundTo(ms / goalMs, 2),
        },
      ]);
    }),
  );

export const benchmarkStart = createStartBenchmark({});
export const benchmarkStartWithCheck = createStartBenchmark({ check: 'true' });
