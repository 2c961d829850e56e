import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { openRepository } from '../../git/repository.ts';
import { killOrphanProcesses } from '../../process/orphans.ts';
import { createInPlaceWorkspace, type InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import type { WorkspaceOptions } from '../../workspace/options.ts';
import type { Invocation } from '../invocation.ts';
import type { ProjectStore } from '../store/project-store.ts';
import { createCommandLauncher, getProcessRecordsDirectory } from './isolation.ts';

/** Acquires the run lock, and kills the orphan processes and stores the edits that a dead run left. */
export function withProjectLock<T>(
  { env }: Invocation,
  project: ProjectStore,
  callback: (options: WorkspaceOptions) => Promise<T>,
): Promise<T> {
  return project.withRunLock(async () => {
    const recordsDirectory = getProcessRecordsDirectory(project);
    const [repository] = await Promise.all([
      openRepository({ gitDir: project.gitDir, environment: env }),
      killOrphanProcesses(recordsDirectory),
    ]);
    const options = {
      repository,
      path: project.path,
      copiesDir: join(project.stateDirectory, 'copies'),
      launcher: createCommandLauncher(env, project),
      environment: env,
    };
    const run = existsSync(options.copiesDir) && project.findLatestRun();
    if (run) await (await import('./recover-workers.ts')).recoverWorkerEdits(run, options);
    return callback(options);
  });
}

export async function withOpenWorkspace<T>(
  options: WorkspaceOptions,
  callback: (workspace: InPlaceWorkspace) => Promise<T>,
): Promise<T> {
  const workspace = await createInPlaceWorkspace(options);
  try {
    return await callback(workspace);
  } finally {
    await workspace.close();
  }
}

/** Calls `callback` with the project's workspace while holding the run lock. For commands that start no agent. */
export const withWorkspace = <T>(
  invocation: Invocation,
  project: ProjectStore,
  callback: (workspace: InPlaceWorkspace) => Promise<T>,
): Promise<T> => withProjectLock(invocation, project, (options) => withOpenWorkspace(options, callback));
