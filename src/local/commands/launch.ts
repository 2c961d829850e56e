import { realpathSync } from 'node:fs';
import { getHomeDirectory } from '../../system/home-directory.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import { inspectUserRepository } from '../../workspace/in-place/user-repository.ts';
import type { WorkspaceOptions } from '../../workspace/options.ts';
import { printLines } from '../invocation.ts';
import { type Isolation, openUnsandboxedIsolation } from '../job/isolation.ts';
import type { JobPlan } from '../job/plan.ts';
import { withOpenWorkspace, withProjectLock, withWorkspace } from '../job/with-workspace.ts';
import type { StoredRun } from '../store/stored-run.ts';
import type { CommandRequest } from './command-request.ts';

/** Starts the sandbox unless it is turned off. Where none can start, says so and goes on without one. */
async function openIsolation(
  { invocation, project }: CommandRequest,
  plan: JobPlan,
  { repository }: WorkspaceOptions,
): Promise<Isolation> {
  const { env } = invocation;
  if (plan.inputSettings.sandbox === false) return openUnsandboxedIsolation(env, project, plan);
  const [{ root }, { openSandboxedIsolation }] = await Promise.all([
    inspectUserRepository(repository, project.path, env),
    import('../job/sandboxed-isolation.ts'),
  ]);
  const isolation = await openSandboxedIsolation({
    env,
    project,
    plan,
    root,
    home: realpathSync(getHomeDirectory(env)),
  });
  if (!('reason' in isolation)) return isolation;
  printLines(
    invocation,
    `There is no sandbox: ${isolation.reason}. Agents keep their CLI's own permissions, and checks run with your rights.`,
  );
  return openUnsandboxedIsolation(env, project, plan);
}

/** Acquires the run lock, calls `prepare` to create or find the run, and runs it in this process or a detached one. */
export async function launchJob(
  request: CommandRequest,
  plan: JobPlan,
  prepare: (workspace: InPlaceWorkspace) => Promise<StoredRun>,
): Promise<number> {
  const { invocation, project, detachRole } = request;
  if (detachRole !== 'child' && plan.notices.length > 0) printLines(invocation, ...plan.notices);
  if (detachRole === 'parent') {
    const run = await withWorkspace(invocation, project, prepare);
    return (await import('./detach.ts')).spawnDetachedRun(request, run);
  }
  return withProjectLock(invocation, project, async (options) => {
    await using resources = new AsyncDisposableStack();
    const isolation = resources.adopt(await openIsolation(request, plan, options), ({ close }) => close());
    return await withOpenWorkspace({ ...options, launcher: isolation.launcher }, async (workspace) => {
      // Imports the engine concurrently with `prepare`, in which git scans the work directory.
      const [run, { runLocalJob }] = await Promise.all([prepare(workspace), import('../job/job.ts')]);
      return runLocalJob({
        invocation,
        project,
        repository: options.repository,
        workspace,
        isolation,
        run,
        plan,
        detached: detachRole === 'child',
      });
    });
  });
}
