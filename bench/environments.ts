// Benchmark environments for the two hosts, each with the real bundle, the real CLIs and a scripted model.
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { getInstalledExecutable } from '../test/harness/build.ts';
import { type Harness, type HarnessOptions, startHarness } from '../test/harness/harness.ts';
import { KEYS, type Script, startModelServer } from '../test/harness/model/index.ts';

export interface BenchmarkOptions {
  rounds: number;
  /** The shell command of each peer tool, by name. */
  peers: Record<string, string>;
  /** Path of a git repository whose HEAD is used as the project. */
  repository: string | undefined;
  /** The directory of the build to measure. */
  buildRoot: string;
  /** The directory of a second build, which `legs` and `cost` measure in the same run. */
  baseline: string | undefined;
  cost: {
    /** The directory of the traces that give the sizes of tool results. */
    traces: string | undefined;
    legCount: number;
    /** Selects the set-ups to run. Empty selects all. */
    setupNames: string[];
    readsEverything: boolean;
    /** More flags for the `marathon` command. */
    flags: string;
  };
}

export const TASK = 'Add a line to log.txt in each leg.';
const RUN_TIMEOUT_MS = 3_600_000;

const extractRepository = (repository: string, cwd: string) =>
  execa('git', ['-C', repository, 'archive', 'HEAD'], { buffer: false }).pipe('tar', ['-x', '--exclude=.github'], {
    cwd,
  });

export async function withHarness<T>(
  { repository, buildRoot }: BenchmarkOptions,
  options: HarnessOptions,
  callback: (harness: Harness) => Promise<T>,
) {
  const harness = await startHarness({ ...options, actionDirectory: buildRoot });
  const directory = mkdtempSync(join(harness.directory, 'project-'));
  try {
    if (repository) {
      await extractRepository(repository, directory);
      harness.maintainer.rewriteBranch('main', ({ git }) => {
        git('--work-tree', directory, 'add', '--ignore-removal', '-f', '.');
        git('commit', '-q', '-m', 'Add the project');
      });
    }
    return await callback(harness);
  } finally {
    await harness.close();
  }
}

export async function waitForStatus(harness: Harness, expectedStatus = 'complete') {
  await harness.waitUntilIdle({ timeoutMs: RUN_TIMEOUT_MS });
  if (harness.outputs.status !== expectedStatus)
    throw new Error(`Expected status ${expectedStatus}, got ${harness.outputs.status}.\n${harness.formatReport()}`);
}

/** Returns the step of `job` that runs the Marathon action. */
export const getActionStep = (job: Harness['jobs'][number] | undefined) =>
  job?.steps[0] as { startedAt: number; completedAt: number };

/** Calls `callback` with a repository, an empty home directory, and `claude` and `marathon` available in a shell. */
export async function withLocalEnvironment<T>(
  { repository, buildRoot }: BenchmarkOptions,
  script: Script,
  callback: (environment: {
    model: Awaited<ReturnType<typeof startModelServer>>;
    sh(command: string, signal?: AbortSignal): Promise<unknown>;
    directory: string;
  }) => Promise<T>,
) {
  const root = mkdtempSync(join(tmpdir(), 'marathon-bench-'));
  const [home, bin, cwd] = [join(root, 'home'), join(root, 'bin'), join(root, 'project')];
  for (const directory of [home, bin, cwd]) mkdirSync(directory);
  for (const name of ['claude', 'node'] as const) symlinkSync(getInstalledExecutable(name), join(bin, name));
  const model = await startModelServer(script);
  const env = {
    ...{
      PATH: `${bin}:/usr/bin:/bin`,
      HOME: home,
      LANG: 'C.UTF-8',
      TASK,
      MARATHON: join(buildRoot, 'dist/cli/index.js'),
    },
    ...{ ANTHROPIC_API_KEY: KEYS.anthropic, ANTHROPIC_BASE_URL: model.url },
    ...{ CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1', DISABLE_AUTOUPDATER: '1' },
  };
  async function sh(command: string, signal?: AbortSignal) {
    const script = `marathon() { node "$MARATHON" "$@"; }\n${command}`;
    const child = execa('bash', ['-c', script], {
      cwd,
      env,
      extendEnv: false,
      detached: true,
      stdin: 'ignore',
      reject: false,
      all: true,
    });
    signal?.addEventListener(
      'abort',
      () => child.nodeChildProcess.exitCode === null && process.kill(-(child.pid as number), 'SIGKILL'),
    );
    const { failed, all } = await child;
    if (failed && !signal?.aborted) throw new Error(`${command} failed:\n${all}`);
  }
  try {
    if (repository) await extractRepository(repository, cwd);
    await sh(`git config --global user.name Bench && git config --global user.email bench@example.com
      git init -q -b main && echo start > log.txt && git add -A && git commit -qm Start`);
    return await callback({ model, sh, directory: cwd });
  } finally {
    await model.close();
    rmSync(root, { recursive: true, force: true, maxRetries: 5 });
  }
}
