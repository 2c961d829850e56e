import { realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Job } from '../actions/job.ts';
import { projectRoot } from '../build.ts';
import { getCacheMode, getRuntimeToken } from '../server/cache.ts';
import type { JobEnvironment } from './job-environment.ts';

/** GitHub's runner has no newer Node for actions. */
export const node24 = realpathSync(join(projectRoot, 'node_modules/node24/bin/node'));

// Excludes `node_modules` directories, so that a job finds an agent CLI only at its configured path.
export const runnerPath = [
  dirname(node24),
  ...(process.env.PATH ?? '').split(delimiter).filter((directory) => !directory.includes('node_modules')),
].join(delimiter);

export const OFFLINE_NPM_VARIABLES = {
  npm_config_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

/** Returns the variables that a runner sets for every step. */
export function getRunnerVariables(job: Job, jobEnvironment: JobEnvironment): Record<string, string> {
  const { event, token, ...context } = job.scope.github;
  return {
    ...Object.fromEntries(Object.entries(context).map(([name, value]) => [`GITHUB_${name.toUpperCase()}`, value])),
    CI: 'true',
    GITHUB_ACTIONS: 'true',
    GITHUB_EVENT_PATH: join(jobEnvironment.temp, '_github_workflow/event.json'),
    HOME: jobEnvironment.home,
    LANG: 'C.UTF-8',
    PATH: runnerPath,
    RUNNER_ARCH: 'X64',
    RUNNER_ENVIRONMENT: [job.definition['runs-on']].flat().includes('self-hosted') ? 'self-hosted' : 'github-hosted',
    RUNNER_NAME: `GitHub Actions ${job.id}`,
    RUNNER_OS: 'Linux',
    RUNNER_TEMP: jobEnvironment.temp,
    RUNNER_TOOL_CACHE: join(jobEnvironment.directory, 'tools'),
    RUNNER_TRACKING_ID: `github_${job.id}`,
    RUNNER_WORKSPACE: dirname(jobEnvironment.workspace),
    // Not set by GitHub: these isolate the job from the host's temporary directory and keep npm offline.
    TMPDIR: join(jobEnvironment.directory, 'tmp'),
    ...OFFLINE_NPM_VARIABLES,
  };
}

/** Returns the variables that a JavaScript action receives and a `run:` step does not. */
export const getActionVariables = (job: Job) => ({
  ACTIONS_CACHE_MODE: getCacheMode(job),
  ACTIONS_CACHE_SERVICE_V2: 'true',
  ACTIONS_RESULTS_URL: `${job.scope.github.api_url}/`,
  ACTIONS_RUNTIME_TOKEN: getRuntimeToken(job),
});
