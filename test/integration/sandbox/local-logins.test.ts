import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { execaSync } from 'execa';
import { listHiddenLogins } from '../../../src/local/job/hidden-logins.ts';
import { runCommand } from '../../../src/process/run-command.ts';
import { createLocalSandbox } from '../../../src/sandbox/local-sandbox.ts';
import { testIfAvailable } from '../../harness/conditional-test.ts';
import { COMMAND_LIMITS, createTempDirectory } from '../../harness/temp-directory.ts';

const PATH = '/usr/bin:/bin';

function createProject(gitignore: string) {
  const root = createTempDirectory({
    'home/.claude/settings.json': '{}',
    'app/.gitignore': gitignore,
    'app/README.md': 'Hello',
    'app/aws-config': '[default]\n',
    'app/gha-creds-1a2b.json': 'made-up-1',
    'app/config/gcloud/credentials.db': 'made-up-2',
  });
  const [workTree, home] = [join(root, 'app'), join(root, 'home')];
  const env = {
    PATH,
    HOME: home,
    AWS_CONFIG_FILE: join(workTree, 'aws-config'),
    CLOUDSDK_CONFIG: join(workTree, 'config/gcloud'),
  };
  for (const args of [['init'], ['add', 'aws-config']])
    execaSync('git', args, { cwd: workTree, env, extendEnv: false });
  return { root, workTree, home, env };
}

testIfAvailable('bwrap --unshare-user --unshare-net --dev-bind / / true')(
  "the command's sandbox hides ignored logins in the project and in a worker's copy",
  async () => {
    const project = createProject('gha-creds-*.json\ngcloud/\n');
    const { root, workTree, home, env } = project;
    const copyDirectory = join(root, 'copy');
    cpSync(workTree, copyDirectory, { recursive: true });
    const sandbox = await createLocalSandbox({
      ...{ workTree, home, jobEnv: env, env: { PATH, HOME: home }, trustedPath: PATH, isNetworkOpen: false },
      bubblewrap: execaSync('which', ['bwrap']).stdout,
      privateDirectory: join(root, 'state/sandbox'),
      hiddenDirectories: [],
      loginPaths: await listHiddenLogins(project),
    });
    try {
      for (const cwd of [workTree, copyDirectory]) {
        const { output } = await runCommand(
          sandbox,
          { command: 'grep -rs made-up .; cat README.md', cwd },
          COMMAND_LIMITS,
        );
        expect(output).toBe('Hello');
      }
    } finally {
      await sandbox.close();
    }
    expect(readFileSync(join(workTree, 'gha-creds-1a2b.json'), 'utf8')).toBe('made-up-1');
  },
);

test('a login that a snapshot would contain is rejected with the fix', async () => {
  await expect(listHiddenLogins(createProject('gcloud/\n'))).rejects.toThrow(
    /^gha-creds-1a2b.json holds a cloud's login.*add it to .gitignore/,
  );
});

test('a tracked file and a login in `pass-env` are not hidden', async () => {
  const project = createProject('gha-creds-*.json\n');
  expect(await listHiddenLogins({ ...project, passEnv: ['CLOUDSDK_CONFIG'] })).toEqual([
    join(project.workTree, 'gha-creds-1a2b.json'),
  ]);
});

test('a tracked login is rejected if Marathon logs in to a cloud', async () => {
  const project = createProject('gha-creds-*.json\ngcloud/\n');
  await expect(listHiddenLogins({ ...project, usesCloudLogin: true })).rejects.toThrow(/^aws-config holds/);
});
