import { existsSync, mkdirSync, readdirSync, rmSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { UsageError } from '../../errors.ts';
import { openRepository } from '../../git/repository.ts';
import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { withWorkspace } from '../job/with-workspace.ts';
import { restoreStartFiles } from '../store/start-files.ts';
import type { CommandRequest } from './command-request.ts';

/** Writes the files of a run's start commit to `outputDirectory`, which must be empty so that nothing is overwritten. */
export async function runRestoreCommand(
  { invocation, project }: CommandRequest,
  outputDirectory: string,
  runNumber?: string,
): Promise<number> {
  const latestRun = project.requireRun();
  const run = runNumber === undefined ? latestRun : project.getRun(Number(runNumber));
  if (!run.exists())
    throw new UsageError(`There is no run ${runNumber} here. They are numbered from 1 to ${latestRun.number}.`);
  const target = resolve(invocation.cwd, outputDirectory);
  if (existsSync(target) && (!statSync(target).isDirectory() || readdirSync(target).length > 0)) {
    throw new UsageError(`${target} is not empty. Name a new directory, such as ../before.`);
  }

  const { head } = foldJournal(run.readEvents().slice(0, 1)).start;
  const repository = await openRepository({ gitDir: project.gitDir, environment: invocation.env });
  const env = { GIT_INDEX_FILE: repository.createTempPath(), GIT_WORK_TREE: target };
  mkdirSync(target, { recursive: true });
  try {
    await repository.git(['read-tree', '-u', '--reset', head], { env, cwd: target });
  } finally {
    rmSync(env.GIT_INDEX_FILE, { force: true });
  }
  restoreStartFiles(run, target);
  printLines(
    invocation,
    `${target} has the files as they were at the start of run ${run.number}, less dependencies and build output.`,
  );
  if (getLockHolderPid(project.stateDirectory)) return EXIT_CODES.ok;
  const undoCommand = await withWorkspace(invocation, project, (workspace) => workspace.getRestoreCommand(head));
  printLines(invocation, '', 'To undo the run in place instead, dropping every change since its start:', undoCommand);
  return EXIT_CODES.ok;
}
