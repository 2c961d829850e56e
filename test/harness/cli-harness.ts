// A local test environment: an empty home, a project directory with a space in its name, and a scripted model server.

import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { test } from '@jest/globals';
import { execa, execaSync, type Options } from 'execa';
import { buildRoot, COMPILE_CACHE_ARGUMENTS, getInstalledExecutable } from './build.ts';
import { KEYS, replyText, type Script, startModelServer } from './model/index.ts';
import { writeFiles } from './write-files.ts';

export const CLI_SCRIPT_PATH = join(buildRoot, 'dist/cli/index.js');

interface CliHarnessOptions {
  model?: Script;
  files?: Record<string, string>;
  /** Initializes a git repository in the project and commits `files`. */
  git?: boolean;
  clis?: Array<'claude' | 'codex'>;
  env?: Record<string, string | undefined>;
}

/** Returns the content of every file under `directory`, keyed by relative path. */
export function readFilesRecursively(directory: string): Record<string, string> {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map((entry) => join(entry.parentPath, entry.name));
  return Object.fromEntries(
    paths.map((path) => [path.slice(directory.length + 1).replaceAll('\\', '/'), readFileSync(path, 'latin1')]),
  );
}

export async function waitUntil(predicate: () => unknown, describeCondition: () => string = () => String(predicate)) {
  for (const deadline = Date.now() + 90_000; !(await predicate()); await delay(50)) {
    if (Date.now() > deadline) throw new Error(`Timed out after 90 s waiting for: ${describeCondition()}`);
  }
}

function createSearchPath(bin: string, clis: Array<'claude' | 'codex'>): string[] {
  // On Windows an executable is resolved through npm's shim, which cannot be symlinked.
  if (process.platform === 'win32') return [dirname(getInstalledExecutable('claude')), process.env.PATH ?? ''];
  for (const name of clis) symlinkSync(realpathSync(getInstalledExecutable(name)), join(bin, name));
  symlinkSync(process.execPath, join(bin, 'node'));
  return [bin, '/usr/bin', '/bin'];
}

async function createCliHarness({
  model: script = () => replyText('Done.'),
  files = {},
  git: isRepository,
  clis = ['claude'],
  env: extraEnv,
}: CliHarnessOptions) {
  const root = realpathSync.native(mkdtempSync(join(tmpdir(), 'marathon local ')));
  const home = join(root, 'home');
  const project = join(root, 'my project');
  const bin = join(root, 'bin');
  for (const directory of [home, project, bin]) mkdirSync(directory);
  const model = await startModelServer(script);
  const { SystemRoot, ComSpec, PATHEXT, TEMP, ProgramFiles } = process.env;
  const env: Record<string, string | undefined> = {
    ...{ SystemRoot, ComSpec, PATHEXT, TEMP, ProgramFiles },
    PATH: createSearchPath(bin, clis).join(delimiter),
    HOME: home,
    USERPROFILE: home,
    LANG: 'C.UTF-8',
    ANTHROPIC_API_KEY: KEYS.anthropic,
    ANTHROPIC_BASE_URL: model.url,
    OPENAI_BASE_URL: model.openaiUrl,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    DISABLE_AUTOUPDATER: '1',
    ...extraEnv,
  };
  const childProcesses: Array<{ kill(): boolean } & Promise<unknown>> = [];
  function run(executable: string, args: string[], options: Options = {}) {
    const input = options.input === undefined ? { stdin: 'ignore' as const } : {};
    const child = execa(executable, args, {
      cwd: project,
      reject: false,
      all: true,
      extendEnv: false,
      ...input,
      ...options,
      env: { ...env, ...options.env },
    });
    childProcesses.push(child);
    return child;
  }
  const git = (...args: string[]) =>
    execaSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      cwd: project,
      env,
      extendEnv: false,
    }).stdout;
  writeFiles(project, files);
  if (isRepository) {
    git('init', '-q');
    git('add', '-A');
    git('commit', '-q', '--allow-empty', '-m', 'First');
  }

  const marathon = (args: string[], options?: Options) =>
    run(process.execPath, [...COMPILE_CACHE_ARGUMENTS, CLI_SCRIPT_PATH, ...args], options);
  const readFile = (name: string) => readFileSync(join(project, name), 'utf8');
  return {
    root,
    home,
    project,
    bin,
    env,
    model,
    run,
    git,
    marathon,
    read: readFile,
    hasFile: (name: string) => existsSync(join(project, name)),
    readSummary: () => JSON.parse(readFile('.marathon/summary.json')),
    getStatus: async () => JSON.parse(String((await marathon(['status', '--json'])).stdout)),
    async close() {
      for (const child of childProcesses) child.kill();
      await Promise.all(childProcesses);
      await model.close();
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

export type CliHarness = Awaited<ReturnType<typeof createCliHarness>>;

/** Defines a test that receives a new CLI harness. */
export function cliTest(name: string, options: CliHarnessOptions, testBody: (harness: CliHarness) => Promise<void>) {
  test(name, async () => {
    const harness = await createCliHarness(options);
    try {
      await testBody(harness);
    } finally {
      await harness.close();
    }
  });
}

/** Whether process `pid` exists and is not a zombie. */
export function isRunning(pid: number) {
  return /^[^Z]/.test(execaSync('ps', ['-o', 'stat=', '-p', String(pid)], { reject: false }).stdout.trim());
}
