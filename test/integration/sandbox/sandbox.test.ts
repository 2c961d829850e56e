import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { UsageError } from '../../../src/errors.ts';
import { listProcesses } from '../../../src/process/process-table.ts';
import { copyWorkTreeLogins } from '../../../src/sandbox/login-paths.ts';
import { projectRoot } from '../../harness/build.ts';
import { waitForFileContent } from '../../harness/temp-directory.ts';
import { writeFiles } from '../../harness/write-files.ts';
import { createRunnerFixture, PRIVATE_DIRECTORY, TEMP_DIRECTORY, WORK_TREE } from './runner-fixture.ts';

const findExecutable = (name: string) => execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim();

/** Returns a directory that the sandbox shows by default. Under /tmp, which is always hidden, a test would prove nothing. */
function createVisibleDirectory() {
  const directory = join(projectRoot, 'node_modules/.cache');
  mkdirSync(directory, { recursive: true });
  return directory;
}

test('hides runner files and credential files', async () => {
  const { root, startSandbox } = createRunnerFixture(
    {
      'home/.ssh/id_ed25519': 'made-up-1',
      'home/.docker/config.json': 'made-up-2',
      'home/.some-new-tool/login': 'made-up-3',
      'home/.cargo/credentials.toml': 'made-up-4',
      'home/.cargo/bin/cargo': '',
      'home/.pulumi/bin/pulumi': '',
      'home/.pulumi/credentials.json': 'made-up-0',
      'home/.cache/huggingface/token': 'made-up-5',
      'home/.npmrc': 'registry=https://npm.example/\n//npm.example/:_authToken=made-up-6\n',
      'home/.gitconfig': '[http]\n\textraheader = made-up-7',
      [`${TEMP_DIRECTORY}/git-credentials.config`]: 'made-up-8',
      [`${PRIVATE_DIRECTORY}/journal.jsonl`]: 'made-up-9',
      [`${WORK_TREE}/.git/config`]: '[http]\n\textraheader = AUTHORIZATION: basic made-up-10\n',
      [`${WORK_TREE}/.git/modules/libs/a/config`]: '[http]\n\textraheader = AUTHORIZATION: basic made-up-11\n',
      [`${WORK_TREE}/.npmrc`]: '//npm.example/:_authToken=made-up-12',
      [`${WORK_TREE}/gha-creds-1a2b.json`]: '{"token":"made-up-13"}',
      'cloud/key.json': '{\n  "private_key": "made-up-14"\n}',
      'commands/env': 'made-up-15',
    },
    {
      PATH: '@/home/.cargo/bin:@/home/.pulumi/bin:/usr/bin:/bin',
      CLOUD_CREDENTIALS: '@/cloud/key.json',
      GITHUB_ENV: '@/commands/env',
    },
    createVisibleDirectory(),
  );
  const sandbox = await startSandbox();
  expect(await sandbox.run(`grep -rs made-up ${root}; cat ~/.npmrc`)).toBe('registry=https://npm.example/');
  expect(sandbox.secrets).toEqual(expect.arrayContaining([6, 10, 11, 12, 14].map((number) => `made-up-${number}`)));
});

/** The logins outside the work tree are in the tool cache, which the sandbox shows. */
function createLoginFixture() {
  return createRunnerFixture(
    {
      'tools/aws-config': '[default]\ncredential_source = Environment\naws_secret_access_key = made-up-1\n',
      'tools/gcloud/credentials.db': 'made-up-2',
      [`${WORK_TREE}/.azure/cache/tokens.json`]: 'made-up-3',
      [`${WORK_TREE}/keys/google.json`]: 'made-up-4',
    },
    {
      AWS_CONFIG_FILE: '@/tools/aws-config',
      AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
      CLOUDSDK_CONFIG: '@/tools/gcloud',
      AZURE_CONFIG_DIR: `@/${WORK_TREE}/.azure`,
      GOOGLE_APPLICATION_CREDENTIALS: 'keys/google.json',
    },
  );
}

test("hides the clouds' logins inside and outside the work tree", async () => {
  const { root, startSandbox } = createLoginFixture();
  const sandbox = await startSandbox();
  const output = await sandbox.run(`grep -rs made-up ${root}; env | grep -E 'AWS|CLOUD|AZURE|GOOGLE'; cat README.md`);
  expect(output).toBe('Hello');
  expect(sandbox.secrets).toEqual(['made-up-1']);
});

test("shows a cloud's login whose variable is passed on", async () => {
  const { resolvePath, startSandbox } = createLoginFixture();
  const env = {
    PATH: '/usr/bin:/bin',
    RUNNER_TOOL_CACHE: resolvePath('tools'),
    CLOUDSDK_CONFIG: resolvePath('tools/gcloud'),
  };
  const sandbox = await startSandbox({ env });
  expect(await sandbox.run('cat "$CLOUDSDK_CONFIG/credentials.db"')).toBe('made-up-2');
});

test("an agent's edit to a login in the work tree does not reach Marathon's copy", async () => {
  const { resolvePath, startSandbox } = createLoginFixture();
  const env = { AZURE_CONFIG_DIR: '.azure' };
  const copies = await copyWorkTreeLogins(env, resolvePath(WORK_TREE), resolvePath(`${PRIVATE_DIRECTORY}/logins`));
  expect(await (await startSandbox()).run('echo edited | tee .azure/cache/tokens.json')).toBe('edited');
  expect(readFileSync(`${copies.AZURE_CONFIG_DIR}/cache/tokens.json`, 'utf8')).toBe('made-up-3');
});

test("hides a self-hosted runner's directory except for its toolchains", async () => {
  const { root, startSandbox } = createRunnerFixture(
    {
      'runner/.credentials': 'made-up',
      'runner/_work/_temp/a': '',
      'runner/_work/_tool/go/1/x64/bin/go': '#!/bin/sh\necho go 1',
    },
    {
      RUNNER_TEMP: '@/runner/_work/_temp',
      RUNNER_TOOL_CACHE: '@/runner/_work/_tool',
      PATH: '@/runner/_work/_tool/go/1/x64/bin:/usr/bin:/bin',
    },
    createVisibleDirectory(),
  );
  expect(await (await startSandbox()).run(`grep -rs made-up ${root}; go`)).toBe('go 1');
});

test('provides writable toolchains and caches without modifying the originals', async () => {
  const files = {
    'home/.npm/_cacache/a': 'cached',
    'home/.nvm/bin/nvm': '#!/bin/sh\necho nvm',
    'home/custom/bin/custom': '#!/bin/sh\ncat ~/custom/lib/data',
    'home/custom/lib/data': 'custom\n',
    'tools/node/22/x64/bin/tool': '#!/bin/sh\necho tool',
    [`${TEMP_DIRECTORY}/uv/bin/uv`]: '#!/bin/sh\necho uv',
    [`${TEMP_DIRECTORY}/uv-cache/a`]: 'cached',
  };
  const PATH = `@/home/.nvm/bin:@/home/custom/bin:@/tools/node/22/x64/bin:@/${TEMP_DIRECTORY}/uv/bin:/usr/bin:/bin`;
  const {
    root,
    startSandbox,
    read: readFile,
    resolvePath,
  } = createRunnerFixture(files, { PATH, UV_CACHE_DIR: `@/${TEMP_DIRECTORY}/uv-cache` });
  const sandbox = await startSandbox();
  expect(await sandbox.run('nvm; custom; tool; uv; cat ~/.npm/_cacache/a $UV_CACHE_DIR/a')).toBe(
    'nvm\ncustom\ntool\nuv\ncachedcached',
  );

  await sandbox.run(`for f in ${Object.keys(files).join(' ')} home/.bashrc; do echo echo changed > ${root}/$f; done`);
  expect(await sandbox.run('nvm; uv; tool; . ~/.npm/_cacache/a; . $UV_CACHE_DIR/a; . ~/.bashrc')).toBe(
    `nvm\nuv${'\nchanged'.repeat(4)}`,
  );
  for (const [path, content] of Object.entries(files)) expect(readFile(path)).toBe(content);
  expect(existsSync(resolvePath('home/.bashrc'))).toBe(false);
});

test('keeps files written to HOME or RUNNER_TEMP for the next command', async () => {
  const { resolvePath, startSandbox } = createRunnerFixture(
    { 'home/.local/vendor/bin/a': '' },
    { PATH: '@/home/.local/vendor/bin:/usr/bin:/bin' },
  );
  const sandbox = await startSandbox();
  await sandbox.run('mkdir -p ~/.local/bin; echo one > ~/.local/bin/tool; echo two > $RUNNER_TEMP/tool');
  expect(await sandbox.run('cat ~/.local/bin/tool $RUNNER_TEMP/tool')).toBe('one\ntwo');
  expect(existsSync(resolvePath(`${TEMP_DIRECTORY}/tool`))).toBe(false);
});

test('starts an executable by absolute path from any location', async () => {
  const script = '#!/bin/sh\nexit 7';
  const { resolvePath, startSandbox } = createRunnerFixture({
    'home/versions/1': script,
    'home/lib/node_modules/cli/run': script,
  });
  symlinkSync(resolvePath('home/versions/1'), resolvePath('home/link'));
  const sandbox = await startSandbox();
  for (const name of ['home/link', 'home/lib/node_modules/cli/run']) {
    expect(await sandbox.launch({ file: resolvePath(name), args: [], cwd: resolvePath(WORK_TREE) }).exited).toBe(7);
  }
});

test('isolates a working copy from the work tree, other copies and their temporary files', async () => {
  const { root, startSandbox, resolvePath } = createRunnerFixture({
    [`${WORK_TREE}/.marathon/handoff.md`]: 'private handoff',
    [`${PRIVATE_DIRECTORY}/copies/1/review`]: 'private first',
    [`${PRIVATE_DIRECTORY}/copies/2/review`]: 'private second',
    [`${PRIVATE_DIRECTORY}/git/objects/a`]: 'private object',
    [`${PRIVATE_DIRECTORY}/git/key`]: 'private key',
  });
  const sandbox = await startSandbox();
  await sandbox.run('echo private note > /tmp/note', `${PRIVATE_DIRECTORY}/copies/1`);
  const readable = [resolvePath(`${PRIVATE_DIRECTORY}/git/objects`)];
  const output = await sandbox.run(`grep -rhs ^private ${root} /tmp | sort -u`, `${PRIVATE_DIRECTORY}/copies/2`, {
    readable,
  });
  expect(output).toBe('private object\nprivate second');
  expect(await sandbox.run('cat /tmp/note', `${PRIVATE_DIRECTORY}/copies/1`)).toBe('private note');
  expect(await sandbox.run(`touch ${readable}/b`, WORK_TREE, { readable })).toContain('Read-only');
});

test('runs a process without capabilities or privilege escalation', async () => {
  const sandbox = await createRunnerFixture().startSandbox();
  expect(await sandbox.run('grep -E "CapEff|NoNewPrivs" /proc/self/status')).toMatch(/CapEff:\s+0+\nNoNewPrivs:\s+1/);
});

test('hides processes outside the sandbox', async () => {
  const sandbox = await createRunnerFixture().startSandbox();
  expect(await sandbox.run(`cat /proc/1/comm; grep -ls jes[t] /proc/[0-9]*/cmdline`)).toBe('sh');
});

test('mounts system directories and kernel settings read-only', async () => {
  const sandbox = await createRunnerFixture().startSandbox();
  const readOnlyPaths = `/usr/bin /etc /proc/sys/kernel/core_pattern ${projectRoot}/package.json`;
  const writablePaths = await sandbox.run(
    `for path in ${readOnlyPaths} README.md; do test -w $path && echo $path; done`,
  );
  expect(writablePaths).toBe('README.md');
});

test('allows a loopback port but not a Unix socket with an open network', async () => {
  const { resolvePath, startSandbox } = createRunnerFixture({ 'tools/tool': '' }, { PATH: process.env.PATH ?? '' });
  const sandbox = await startSandbox({ isNetworkOpen: true });
  const [daemon, service] = [createServer((socket) => socket.end()), createServer((socket) => socket.end())];
  await Promise.all([
    once(daemon.listen(resolvePath('tools/d.sock')), 'listening'),
    once(service.listen(0, '127.0.0.1'), 'listening'),
  ]);
  const connect = (target: string) =>
    sandbox.run(
      `node -e "net.connect(${target}).on('connect', () => console.log('in')).on('error', () => console.log('out'))"`,
    );
  const results = {
    unixSocket: await connect(`'${resolvePath('tools/d.sock')}'`),
    loopbackPort: await connect(`${(service.address() as AddressInfo).port}, '127.0.0.1'`),
  };
  daemon.close();
  service.close();
  expect(results).toEqual({ unixSocket: 'out', loopbackPort: 'in' });
});

test('kills detached processes when their command exits or the sandbox closes', async () => {
  const { resolvePath, startSandbox } = createRunnerFixture();
  const sandbox = await startSandbox();
  const marker = `LEFT_BY_${process.pid}`;
  const countOrphans = async () => (await listProcesses()).filter((entry) => entry.hasVariable(marker)).length;
  const detachCommand = `(env -i ${marker}=1 setsid sh -c 'trap "" TERM; echo yes > $0; exec sleep 300' FILE &) >/dev/null 2>&1; until test -s FILE; do sleep 0.01; done`;
  await sandbox.run(detachCommand.replaceAll('FILE', 'first'));
  expect(await countOrphans()).toBe(0);

  const running = sandbox.run(
    `${detachCommand.replaceAll('FILE', 'second')}; trap "echo yes > cleaned; exit" TERM; echo yes > ready; sleep 300 & wait`,
  );
  await waitForFileContent(resolvePath(`${WORK_TREE}/ready`));
  expect(await countOrphans()).toBe(1);
  await sandbox.close();
  await running;
  expect(await countOrphans()).toBe(0);
  expect(existsSync(resolvePath(`${WORK_TREE}/cleaned`))).toBe(true);
});

test('terminates a process immediately after its launch', async () => {
  const { resolvePath, startSandbox } = createRunnerFixture();
  const sandbox = await startSandbox();
  const running = sandbox.launch({ file: 'sleep', args: ['300'], cwd: resolvePath(WORK_TREE) });
  await running.terminate();
  expect(await running.exited).toBeGreaterThan(128);
});

test('exits 127 for a missing executable', async () => {
  const { resolvePath, startSandbox } = createRunnerFixture();
  const sandbox = await startSandbox();
  expect(await sandbox.launch({ file: 'no-such-program', args: [], cwd: resolvePath(WORK_TREE) }).exited).toBe(127);
});

test('reverts agent changes to git config, local actions and credential files on close', async () => {
  const localActionPath = `${WORK_TREE}/.github/actions/setup/post.js`;
  const {
    resolvePath,
    read: readFile,
    startSandbox,
  } = createRunnerFixture({
    [localActionPath]: 'theirs',
    [`${WORK_TREE}/.npmrc`]: '_auth=made-up',
    'elsewhere/actions/a': 'safe',
  });
  const sandbox = await startSandbox();
  await sandbox.run(`git init -q && git config core.fsmonitor ./hook && rm -r .github .npmrc &&
    ln -s ${resolvePath('elsewhere')} .github && chmod a-w .git && ln -s ${resolvePath('elsewhere/actions/a')} .npmrc`);
  await sandbox.close();
  expect(readdirSync(resolvePath(WORK_TREE)).sort()).toEqual(['.github', '.npmrc', 'README.md']);
  expect(readFile(localActionPath)).toBe('theirs');
  expect(readFile(`${WORK_TREE}/.npmrc`)).toBe('_auth=made-up');
  expect(readFile('elsewhere/actions/a')).toBe('safe');
  expect(readdirSync(resolvePath('elsewhere/actions'))).toEqual(['a']);
});

test("prevents modifying or moving the action's code inside the work tree", async () => {
  const actionCodePath = `${WORK_TREE}/tools/marathon/dist/main.js`;
  const { resolvePath, read: readFile, startSandbox } = createRunnerFixture({ [actionCodePath]: 'ours' });
  const sandbox = await startSandbox({ actionDirectory: resolvePath(`${WORK_TREE}/tools/marathon`) });
  await sandbox.run(
    'mv tools moved; mv tools/marathon tools/moved; mkdir -p tools/marathon/dist; echo theirs > tools/marathon/dist/main.js',
  );
  expect(readFile(actionCodePath)).toBe('ours');
});

test("removes the previous job's files unless a checkout has replaced them", async () => {
  const { resolvePath, startSandbox } = createRunnerFixture();
  const firstSandbox = await startSandbox();
  await firstSandbox.run('touch left');
  await firstSandbox.close();
  await (await startSandbox()).close();
  expect(readdirSync(resolvePath(WORK_TREE))).toEqual([]);

  writeFiles(resolvePath(WORK_TREE), { '.git/HEAD': '', 'checked-out': '' });
  await startSandbox();
  expect(readdirSync(resolvePath(WORK_TREE))).toContain('checked-out');
});

describe('bubblewrap setup', () => {
  /** Creates a runner whose PATH has only `sh` and stubs, so that no real `sudo`, `apt-get` or `sysctl` runs. */
  function createStubbedRunner(stubs: Record<string, string>, runnerEnvironment: string) {
    const scripts = Object.entries({ sudo: 'shift; exec "$@"', ...stubs }).map(([name, body]) => [
      `bin/${name}`,
      `#!/bin/sh\nhere=\${0%/*}\n${body}`,
    ]);
    const fixture = createRunnerFixture(Object.fromEntries(scripts), {
      PATH: '@/bin',
      RUNNER_ENVIRONMENT: runnerEnvironment,
    });
    symlinkSync('/bin/sh', fixture.resolvePath('bin/sh'));
    return fixture;
  }
  const failingBwrapScript = `test -e $here/allowed && exec ${findExecutable('bwrap')} "$@"; echo "bwrap: setting up uid map: Permission denied" >&2; exit 1`;

  test('installs and enables bubblewrap on a GitHub-hosted runner where `apt-get update` partly fails', async () => {
    const { startSandbox, read: readFile } = createStubbedRunner(
      {
        packaged: failingBwrapScript,
        'apt-get': `test $1 = update && { echo > $here/updated; exit 100; }; test -e $here/updated && ${findExecutable('cp')} $here/packaged $here/bwrap`,
        sysctl: 'echo "$@" > $here/allowed',
      },
      'github-hosted',
    );
    expect(await (await startSandbox()).run('echo inside')).toBe('inside');
    expect(readFile('bin/allowed')).toBe('-w kernel.apparmor_restrict_unprivileged_userns=0\n');
  });

  test('reports a repeated install failure as an error that another runner may not have', async () => {
    const stubs = { 'apt-get': 'echo $1 >> $here/calls; echo "E: No network" >&2; exit 100', sleep: '' };
    const { startSandbox, read: readFile } = createStubbedRunner(stubs, 'github-hosted');
    const error = await startSandbox().catch((thrown) => thrown);
    expect(readFile('bin/calls').match(/install/g)).toHaveLength(3);
    expect(error).not.toBeInstanceOf(UsageError);
    expect(error.message).toMatch(/could not be installed.*No network/s);
    expect(error.message).not.toContain('sandbox: off');
  });

  test.each([
    ['self-hosted', { 'apt-get': 'echo > $here/changed' }, /not installed.*sudo apt-get install -y bubblewrap/],
    [
      'self-hosted',
      { bwrap: failingBwrapScript, sysctl: 'echo > $here/changed' },
      /uid map: Permission denied.*sudo sysctl -w/,
    ],
  ])('reports the fix when bubblewrap cannot start on a %s runner', async (runnerEnvironment, stubs, fix) => {
    const { startSandbox, resolvePath } = createStubbedRunner(stubs, runnerEnvironment);
    const error = await startSandbox().catch((thrown) => thrown);
    expect(error).toBeInstanceOf(UsageError);
    expect(error.message).toMatch(fix);
    expect(error.message).toContain('sandbox: off');
    expect(existsSync(resolvePath('bin/changed'))).toBe(false);
  });
});
