import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { UsageError } from '../../errors.ts';
import {
  getLockDirectory,
  getLockFileName,
  listLockedDirectories,
  readLockFiles,
} from '../../project-state/run-lock.ts';
import { getStateDirectory } from '../../project-state/state-directory.ts';
import { isWithinDirectory } from '../../system/paths.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import type { Invocation } from '../invocation.ts';
import { StoredRun } from './stored-run.ts';

/** Lists the runs in `stateDirectory`, latest first. */
function listRuns(stateDirectory: string): StoredRun[] {
  const runsDirectory = join(stateDirectory, 'runs');
  return (existsSync(runsDirectory) ? readdirSync(runsDirectory) : [])
    .map(Number)
    .filter(Number.isInteger)
    .sort((a, b) => b - a)
    .map((number) => new StoredRun(join(runsDirectory, String(number)), number))
    .filter((run) => run.exists());
}

/** A work directory and its stored runs in the user's state directory. */
export class ProjectStore {
  readonly path: string;
  readonly stateDirectory: string;

  constructor({ cwd, env }: Invocation, workDir: string | undefined) {
    const path = resolve(cwd, workDir || env.MARATHON_WORK_DIR || '.');
    if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
      throw new UsageError(`There is no directory ${path}. Create it, or name another with --work-dir.`);
    }
    this.path = realpathSync.native(path);
    this.stateDirectory = getStateDirectory(path, env);
  }

  get gitDir(): string {
    return join(this.stateDirectory, 'git');
  }

  /** Runs are numbered from 1. */
  getRun(number: number): StoredRun {
    return new StoredRun(join(this.stateDirectory, 'runs', String(number)), number);
  }

  findLatestRun(): StoredRun | undefined {
    return listRuns(this.stateDirectory)[0];
  }

  /** Lists the runs whose agents could write here: this directory's, and those with an overlapping repository root. */
  listOverlappingRuns(): StoredRun[] {
    const stateRoot = dirname(this.stateDirectory);
    const otherRuns = readdirSync(stateRoot)
      .map((name) => join(stateRoot, name))
      .filter((directory) => directory !== this.stateDirectory)
      .flatMap(listRuns)
      .filter((run) => {
        const root = run.readMetadata('start-files')?.root;
        return root !== undefined && this.#overlapsDirectory(root);
      });
    return [...listRuns(this.stateDirectory), ...otherRuns];
  }

  requireRun(): StoredRun {
    const run = this.findLatestRun();
    if (!run) throw new UsageError(`There has been no run in ${this.path}. Start one: marathon "your task"`);
    return run;
  }

  /**
   * Calls `callback` while holding the run lock. Each process writes its lock file and then checks for another live
   * one, so two processes can never both acquire the lock, and a stale lock file needs no prior cleanup.
   */
  async withRunLock<T>(callback: () => Promise<T>): Promise<T> {
    const lockDirectory = getLockDirectory(this.stateDirectory);
    const lockFileName = getLockFileName(process.pid);
    mkdirSync(lockDirectory, { recursive: true, mode: 0o700 });
    writeFileSync(join(lockDirectory, lockFileName), this.path);
    try {
      const otherLockFiles = readLockFiles(this.stateDirectory).filter(({ name }) => name !== lockFileName);
      const lockHolder = otherLockFiles.find(({ alive }) => alive);
      if (lockHolder) {
        throw new UsageError(
          `A run is already going in ${this.path} (process ${lockHolder.pid}).\nSee it with "marathon progress", steer it with "marathon say", or end it with "marathon stop".`,
        );
      }
      this.#rejectOverlappingRun();
      for (const { name } of otherLockFiles) rmSync(join(lockDirectory, name), { force: true });
      return await callback();
    } finally {
      rmSync(join(lockDirectory, lockFileName), { force: true });
    }
  }

  #overlapsDirectory(path: string): boolean {
    return isWithinDirectory(path, this.path) || isWithinDirectory(this.path, path);
  }

  /** Two runs would record, check and revert each other's files if one directory contained the other. */
  #rejectOverlappingRun(): void {
    const overlapping = listLockedDirectories(dirname(this.stateDirectory)).find(
      ({ path }) => path !== this.path && this.#overlapsDirectory(path),
    );
    if (!overlapping) return;
    const { path, pid } = overlapping;
    throw new UsageError(
      `A run is already going in ${path} (process ${pid}), which shares files with ${this.path}.\nWait for it, or end it with: marathon stop -d ${quoteShellArguments([path])}`,
    );
  }
}
