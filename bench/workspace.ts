// Compares workspace operations between legs and before a review with plain `git status` and `git commit`.
// Usage: node bench/workspace.ts [files…]

import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openRepository } from '../src/git/repository.ts';
import { createUnsandboxedLauncher } from '../src/process/unsandboxed-launcher.ts';
import { createInPlaceWorkspace } from '../src/workspace/in-place/in-place-workspace.ts';
import { createManagedWorkspace } from '../src/workspace/managed/managed-workspace.ts';
import { MAIN_WORKTREE } from '../src/workspace/workspace.ts';
import { computeMedian } from './statistics.ts';

const FILE_COUNTS = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [100, 100_000];
const ROUNDS = 15;
const LEG = { message: 'A leg', protect: [], pending: [] };

const tempDirectory = mkdtempSync(join(tmpdir(), 'marathon-bench-'));
const environment = { PATH: process.env.PATH, HOME: tempDirectory };
writeFileSync(join(tempDirectory, '.gitconfig'), '[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n');
const git = (cwd: string, args: string[], input?: string): string =>
  execFileSync('git', args, { cwd, env: environment, input, encoding: 'utf8', maxBuffer: 2 ** 28 }).trim();
const getFilePath = (index: number): string => `src/${Math.floor(index / 100)}/${index}.txt`;

function createProject(path: string, fileCount: number): void {
  mkdirSync(path, { recursive: true });
  git(path, ['init', '-q', '-b', 'main']);
  const formatFileCommand = (name: string, text: string): string =>
    `M 644 inline ${name}\ndata ${text.length}\n${text}\n`;
  const sources = Array.from({ length: fileCount }, (_, index) =>
    formatFileCommand(getFilePath(index), `file ${index}\n`),
  );
  const header = 'commit refs/heads/main\ncommitter Bench <bench@example.com> 0 +0000\ndata 0\n';
  git(path, ['fast-import', '--quiet'], header + formatFileCommand('.gitignore', 'node_modules\n') + sources.join(''));
  git(path, ['reset', '-q', '--hard']);
  for (let index = 0; index < Math.max(fileCount / 5, 200); index++) {
    mkdirSync(join(path, 'node_modules', getFilePath(index), '..'), { recursive: true });
    writeFileSync(join(path, 'node_modules', getFilePath(index)), 'x'.repeat(4000));
  }
}

async function measureWorkspace(host: 'GitHub' | 'in place', fileCount: number): Promise<Record<string, number>> {
  const directory = mkdtempSync(join(tempDirectory, 'case-'));
  const [path, baselinePath] = [join(directory, 'project'), join(directory, 'bare')];
  createProject(path, fileCount);
  createProject(baselinePath, fileCount);
  // Avoids racy git: git re-reads every file whose mtime is not older than the index.
  await sleep(1100);
  for (const project of [path, baselinePath]) git(project, ['status', '-s']);
  const times = new Map<string, number[]>();
  async function recordDuration<T>(name: string, operation: () => T | Promise<T>): Promise<T> {
    const startedAt = performance.now();
    const result = await operation();
    times.set(name, [...(times.get(name) ?? []), performance.now() - startedAt]);
    return result;
  }

  const repository = await openRepository({ gitDir: join(directory, 'git'), environment });
  const isPublishing = host === 'GitHub';
  if (isPublishing) await repository.git(['fetch', '-q', path, 'main:main']);
  const launcher = createUnsandboxedLauncher({ env: environment });
  const options = { repository, path, environment, launcher, copiesDir: join(directory, 'copies') };
  const publishing = { branch: 'work', getSecrets: () => ['made-up-secret'], canPushWorkflows: () => false };
  const workspace = isPublishing
    ? createManagedWorkspace({ ...options, publishing })
    : await createInPlaceWorkspace(options);
  let position = { commit: isPublishing ? git(path, ['rev-parse', 'HEAD']) : '' };
  const worktree = await recordDuration('first enter', async () => {
    if ('recordBaseline' in workspace) position = { commit: await workspace.recordBaseline() };
    return workspace.enter(MAIN_WORKTREE, position);
  });

  const editFiles = (project: string): void => {
    for (const index of [1, 2, 3]) appendFileSync(join(project, getFilePath(index)), 'more\n');
  };
  for (let round = 0; round < ROUNDS; round++) {
    editFiles(baselinePath);
    await recordDuration('git status', () => git(baselinePath, ['status', '-s']));
    await recordDuration('git add and commit', () => [
      git(baselinePath, ['add', '-A']),
      git(baselinePath, ['commit', '-qm', 'A leg']),
    ]);
    editFiles(path);
    await recordDuration('snapshot', worktree.snapshot);
    editFiles(path);
    ({ position } = await recordDuration('commit', () => worktree.commit(LEG)));
    await recordDuration('enter', () => workspace.enter(MAIN_WORKTREE, position));
    ({ position } = await recordDuration('commit, no change', () => worktree.commit(LEG)));
    if (!isPublishing) continue;
    editFiles(path);
    git(path, ['commit', '-qam', 'By the agent']);
    ({ position } = await recordDuration("commit, with an agent's", () => worktree.commit(LEG)));
  }
  await recordDuration('git clone and cp', () => {
    git(directory, ['clone', '-q', '--shared', baselinePath, 'clone']);
    execFileSync('cp', ['-a', join(baselinePath, 'node_modules'), join(directory, 'clone')]);
  });
  await recordDuration('copy', () => workspace.enter('worker-1', position));
  rmSync(directory, { recursive: true });
  return Object.fromEntries([...times].map(([name, values]) => [name, Math.round(computeMedian(values) * 10) / 10]));
}

try {
  const table: Record<string, Record<string, number>> = {};
  for (const fileCount of FILE_COUNTS) {
    for (const host of ['GitHub', 'in place'] as const) {
      for (const [name, ms] of Object.entries(await measureWorkspace(host, fileCount))) {
        table[name] = { ...table[name], [`${host}, ${fileCount} files`]: ms };
      }
    }
  }
  console.log('Median milliseconds. A copy has the files, and a node_modules a fifth their number.');
  console.table(table);
} finally {
  rmSync(tempDirectory, { recursive: true, force: true });
}
