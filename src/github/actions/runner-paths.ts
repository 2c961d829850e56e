import { join } from 'node:path';
import type { Environment } from '../../process/launcher.ts';

export interface RunnerPaths {
  workTree: string;
  /** Marathon's private files for this job. Hidden from agents, and removed by the post step. */
  privateDirectory: string;
  gitDir: string;
  copiesDir: string;
  /** Identical in every job, since the path is part of a cache entry's version. */
  cacheDirectory: string;
  /** The agent CLI installations. A self-hosted runner preserves them between jobs. */
  executablesDirectory: string;
}

export function getRunnerPaths(environment: Environment): RunnerPaths {
  const { RUNNER_TEMP: tempDirectory = '', GITHUB_RUN_ID: run, GITHUB_RUN_ATTEMPT: attempt = '1' } = environment;
  const privateDirectory = join(tempDirectory, `marathon-${run}-${attempt}`);
  return {
    workTree: environment.GITHUB_WORKSPACE ?? '',
    privateDirectory,
    gitDir: join(privateDirectory, 'git'),
    copiesDir: join(privateDirectory, 'copies'),
    cacheDirectory: join(tempDirectory, 'marathon-cache'),
    executablesDirectory: join(environment.RUNNER_TOOL_CACHE || tempDirectory, 'marathon'),
  };
}
