import type { AgentPolicy } from '../../engine/ports.ts';
import type { Environment } from '../../process/launcher.ts';
import { runCommand, SANDBOX_ERROR } from '../../process/run-command.ts';
import { sumTaskUsage } from '../../run/pull-request.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import type { ProjectStore } from '../store/project-store.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { createCommandLauncher } from './isolation.ts';

/** Whether an agent of any run, or the author of a run's first handoff, may have written to the directory. */
function mayContainAgentCode(project: ProjectStore): boolean {
  try {
    return project.listOverlappingRuns().some((run) => {
      const state = foldJournal(run.readEvents());
      return state.legs.length > 0 || state.task.handoff !== undefined || sumTaskUsage(state, 'usd') > 0;
    });
  } catch {
    // An unreadable run does not show that no agent ran.
    return true;
  }
}

const SANDBOX_ADVICE =
  'which has no Docker, no sudo and little of your home directory. To run without it: marathon continue --sandbox off';

/**
 * Creates the function that reports a failed command which needs more than the sandbox. It repeats the command outside,
 * without the `pass-env` variables. In a directory that may contain an agent's code, it examines only the output.
 */
export function createSandboxConflictFinder(
  env: Environment,
  project: ProjectStore,
  run: StoredRun,
): NonNullable<AgentPolicy['findSandboxConflict']> {
  const launcher = createCommandLauncher(env, project);
  return async (failedChecks, options) => {
    const isRepeatable = failedChecks.length > 0 && !mayContainAgentCode(project);
    for (const { command, output } of failedChecks) {
      const stop = { status: 'blocked', cause: 'host', output: output?.excerpt } as const;
      if (isRepeatable) {
        const { exitCode } = await runCommand(launcher, { command, cwd: project.path }, options);
        if (exitCode === 0)
          return { ...stop, detail: `"${command}" passes only outside the sandbox, ${SANDBOX_ADVICE}` };
        continue;
      }
      // The output may mislead, so each command stops the run once.
      const reportedCommands = run.readMetadata('sandbox-conflicts') ?? [];
      if (!output || reportedCommands.includes(command)) continue;
      if (!SANDBOX_ERROR.test(String(await run.texts.read(output.file)))) continue;
      run.writeMetadata('sandbox-conflicts', [...reportedCommands, command]);
      return { ...stop, detail: `"${command}" seems to fail because of the sandbox, ${SANDBOX_ADVICE}` };
    }
    return undefined;
  };
}
