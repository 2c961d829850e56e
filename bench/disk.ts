// Measures the disk space of ten workers' directories in TMPDIR, which should be on an otherwise idle file system.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { openRepository } from '../src/git/repository.ts';
import { createUnsandboxedLauncher } from '../src/process/unsandboxed-launcher.ts';
import { createInPlaceWorkspace } from '../src/workspace/in-place/in-place-workspace.ts';
import { MAIN_WORKTREE } from '../src/workspace/workspace.ts';
import { printTable, roundTo } from './statistics.ts';

const WORKER_COUNT = 10;
const PACKAGE_COUNT = 500;
const FILES_PER_PACKAGE = 20;
const FILE_BYTES = 100_000;
const DEPENDENCY_BYTES = PACKAGE_COUNT * FILES_PER_PACKAGE * FILE_BYTES;

function measureFreeBytes(directory: string) {
  execFileSync('sync', ['-f', directory]);
  const { bavail, bsize } = statfsSync(directory);
  return bavail * bsize;
}

function createProject(path: string) {
  for (let packageIndex = 0; packageIndex < PACKAGE_COUNT; packageIndex++) {
    const directory = join(path, 'node_modules', `package-${packageIndex}`);
    mkdirSync(directory, { recursive: true });
    for (let index = 0; index < FILES_PER_PACKAGE; index++)
      writeFileSync(join(directory, `${index}.js`), randomBytes(FILE_BYTES));
  }
  writeFileSync(join(path, 'index.js'), '');
}

/** Both hosts make workers' directories with the same code, so one is measured. */
export async function benchmarkDisk() {
  const directory = mkdtempSync(join(tmpdir(), 'marathon-bench-'));
  try {
    const initialFreeBytes = measureFreeBytes(directory);
    const [path, copiesDir] = [join(directory, 'project'), join(directory, 'copies')];
    createProject(path);
    const environment = { PATH: process.env.PATH, HOME: directory };
    const repository = await openRepository({ gitDir: join(directory, 'git'), environment });
    const launcher = createUnsandboxedLauncher({ env: environment });
    const workspace = await createInPlaceWorkspace({ repository, path, copiesDir, launcher, environment });
    const position = { commit: await workspace.recordBaseline() };
    await workspace.enter(MAIN_WORKTREE, position);
    for (let worker = 1; worker <= WORKER_COUNT; worker++) await workspace.enter(`worker-${worker}`, position);
    const usedBytes = initialFreeBytes - measureFreeBytes(directory);
    printTable(`Disk for the project and ${WORKER_COUNT} workers, with 1 GB of dependencies, in ${tmpdir()}`, [
      {
        GB: roundTo(usedBytes / 1e9, 2),
        'ratio (goal 2 with copy-on-write)': roundTo(usedBytes / DEPENDENCY_BYTES, 2),
      },
    ]);
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
