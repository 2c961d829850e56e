import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import type { Execution, Job } from '../actions/job.ts';
import { buildRoot } from '../build.ts';
import type { Harness } from '../harness.ts';
import { runGitSync } from '../server/repository.ts';
import { OFFLINE_NPM_VARIABLES, runnerPath } from './variables.ts';

const GITHUB_CONTEXT_KEYS =
  'api_url graphql_url server_url repository ref workflow_ref workflow_sha run_id run_attempt'.split(' ');

/** Executes `job` with `act`, a third-party runner that has its own cache server. */
export function runWithAct(job: Job, harness: Harness): Execution {
  const directory = join(harness.directory, `act-${job.id}`);
  mkdirSync(directory);
  runGitSync(directory, 'clone', '-q', harness.repository.path, 'project');
  // act copies an action's whole directory for each step, so it gets a copy without `node_modules`.
  const actionDirectory = join(directory, 'action');
  for (const name of ['action.yml', 'dist'])
    cpSync(join(buildRoot, name), join(actionDirectory, name), { recursive: true });
  writeFileSync(join(directory, 'event.json'), JSON.stringify(job.run.event.payload));
  const context = GITHUB_CONTEXT_KEYS.map((name) => [`GITHUB_${name.toUpperCase()}`, job.scope.github[name]]);
  const toFlags = (flag: string, entries: unknown[][]) =>
    entries.flatMap(([name, value]) => [flag, `${name}=${value}`]);
  const act = execa(
    'act',
    [
      job.run.event.name,
      ...[
        '--workflows',
        job.run.workflow.path,
        '--eventpath',
        join(directory, 'event.json'),
        '--actor',
        job.run.event.actor.login,
      ],
      ...['--platform', 'ubuntu-latest=-self-hosted', '--container-daemon-socket', '-'],
      ...[
        '--cache-server-addr',
        '127.0.0.1',
        '--cache-server-path',
        join(harness.directory, 'act-cache'),
        '--artifact-server-addr',
        '127.0.0.1',
      ],
      ...['--local-repository', `OWNER/marathon-action@v1=${actionDirectory}`],
      ...toFlags('--env', [...context, ...Object.entries(OFFLINE_NPM_VARIABLES)]),
      ...toFlags('--secret', Object.entries(job.scope.secrets)),
    ],
    {
      cwd: join(directory, 'project'),
      env: { PATH: runnerPath, HOME: directory, ACT_DISABLE_VERSION_CHECK: '1' },
      extendEnv: false,
      stdin: 'ignore',
      all: true,
      reject: false,
    },
  );
  act.all.on('data', (chunk) => {
    job.log += chunk;
  });
  return {
    done: act.then(({ failed }) => (failed ? 'failure' : 'success')),
    cancel: () => act.kill('SIGINT'),
    kill: () => act.kill('SIGKILL'),
  };
}
