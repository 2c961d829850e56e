import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { projectRoot } from '../harness/build.ts';
import { e2eTest } from '../harness/e2e-test.ts';
import {
  callShell,
  parseBriefId,
  replyKickoff,
  replyPlan,
  replyReview,
  reportComplete,
  scriptLeg,
  scriptRoles,
  scriptTurns,
} from '../harness/model/index.ts';

const temporaryDirectory = mkdtempSync(join(tmpdir(), 'marathon-postgres-'));
const runExecutable = (file: string, ...args: string[]) =>
  execFileSync(file, args, { encoding: 'utf8', stdio: 'pipe' }).trim();
let postgres: ChildProcess | undefined;
let databaseUrl = '';

async function findFreePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

beforeAll(async () => {
  // Debian does not put the PostgreSQL server on PATH, and the server refuses to run as root.
  const binDirectory = runExecutable('sh', '-c', 'ls -d /usr/lib/postgresql/*/bin | tail -1');
  const [uid, gid] =
    process.getuid() === 0 ? ['-u', '-g'].map((flag) => Number(runExecutable('id', flag, 'nobody'))) : [];
  if (uid) chownSync(temporaryDirectory, uid, gid);
  const options = { uid, gid, cwd: temporaryDirectory, env: {} };
  execFileSync(join(binDirectory, 'initdb'), ['-D', 'data', '-U', 'app', '-A', 'trust', '--no-sync'], options);
  const port = await findFreePort();
  databaseUrl = `postgres://app@127.0.0.1:${port}/postgres`;
  postgres = spawn(
    join(binDirectory, 'postgres'),
    ['-D', 'data', '-F', '-h', '127.0.0.1', '-p', port, '-k', ''],
    options,
  );
  await new Promise((resolve, reject) => {
    postgres.stderr.on('data', (chunk) => String(chunk).includes('ready to accept connections') && resolve(undefined));
    postgres.on('exit', () => reject(new Error('PostgreSQL did not start.')));
  });
});

afterAll(async () => {
  if (postgres?.kill('SIGINT')) await once(postgres, 'exit');
  rmSync(temporaryDirectory, { recursive: true, force: true });
});

const PACKAGE_NAMES = ['users', 'orders'];
const buildManifest = (name: string, extraFields = {}) =>
  JSON.stringify({ name, version: '1.0.0', private: true, ...extraFields });
const files = {
  '.gitignore': 'node_modules\n',
  'package.json': buildManifest('shop'),
  'pnpm-workspace.yaml': 'packages: [packages/*]\n',
  'packages/users/package.json': buildManifest('users'),
  'packages/users/index.js': '',
  'packages/orders/package.json': buildManifest('orders'),
  'packages/orders/index.js': '',
  'packages/app/package.json': buildManifest('app', { dependencies: { users: 'workspace:*', orders: 'workspace:*' } }),
  'packages/app/migrate.js': `const { execFileSync } = require('node:child_process');
const tables = "select string_agg(relname, ',' order by relname) from pg_class where relnamespace = pg_my_temp_schema()";
const statements = [require('users').sql, require('orders').sql, tables].filter(Boolean);
execFileSync('psql', [process.env.DATABASE_URL, '-XqAt', '-v', 'ON_ERROR_STOP=1', ...statements.flatMap((sql) => ['-c', sql])], { stdio: 'inherit' });
`,
};
const MIGRATE_COMMAND = 'pnpm --filter app exec node migrate.js';
const COMMIT_MESSAGE_PATTERN = '^(feat|fix|chore)(\\(.+\\))?: ';

runExecutable('ssh-keygen', '-q', '-t', 'ed25519', '-N', '', '-f', join(temporaryDirectory, 'key'));

e2eTest(
  'completes a parallel gated run on a pnpm workspace with PostgreSQL under commit message and signature rules',
  {
    files,
    secrets: { SIGNING_KEY: readFileSync(join(temporaryDirectory, 'key'), 'utf8') },
    with: { setup: 'pnpm install --offline', check: MIGRATE_COMMAND, 'signing-key': '${{ secrets.SIGNING_KEY }}' },
    edit(job) {
      job.env = { DATABASE_URL: databaseUrl };
      // Copy pnpm to the tool cache, as a setup action does: the sandbox may hide `projectRoot`.
      const run = `install -D '${projectRoot}node_modules/.bin/pnpm' "$RUNNER_TOOL_CACHE/bin/pnpm"; echo "$RUNNER_TOOL_CACHE/bin" >> "$GITHUB_PATH"`;
      job.steps.unshift({ if: 'inputs.run', run });
    },
  },
  async (harness) => {
    harness.maintainer.rewriteBranch('main', (clone) => {
      const env = { PATH: process.env.PATH, HOME: harness.directory };
      const pnpm = join(projectRoot, 'node_modules/.bin/pnpm');
      execFileSync(pnpm, ['install', '--offline', '--lockfile-only'], { cwd: clone.directory, env });
      clone.commit('chore: lock', {});
    });
    harness.github.rules.push(
      {
        branches: /^marathon/,
        type: 'commit_message_pattern',
        parameters: { operator: 'regex', pattern: COMMIT_MESSAGE_PATTERN },
      },
      { branches: /^marathon/, type: 'required_signatures' },
    );
    const countWorkers = () => new Set(harness.model.requests.map(parseBriefId).filter(Boolean)).size;
    harness.model.script = scriptRoles({
      kickoff: replyKickoff({ splits: true }),
      planner: replyPlan(...PACKAGE_NAMES),
      worker(conversation) {
        const packageName = parseBriefId(conversation);
        const buildCommand = `echo 'exports.sql = "create temp table ${packageName} (id int)";' > packages/${packageName}/index.js`;
        const waitForBothWorkers = () => harness.waitUntil(() => countWorkers() === 2);
        const buildAction = callShell(
          `${buildCommand} && git commit -qam 'Add the ${packageName} table' && echo "saw $(${MIGRATE_COMMAND})." && echo ${packageName} > ${packageName}.md`,
        );
        return scriptLeg(() => waitForBothWorkers().then(() => buildAction), reportComplete())(conversation);
      },
      reviewer: scriptTurns(callShell(`echo "saw $(${MIGRATE_COMMAND})."`), replyReview()),
    });
    harness.requestTask('/marathon Add the tables');
    await harness.waitUntilIdle();

    expect(harness.outputs).toMatchObject({ status: 'complete', legs: '2', score: '90' });
    const getMigrationOutputs = (role: string) =>
      harness.model.requests
        .filter((request) => request.role === role && request.turn === 2)
        .map((request) => /saw (\S*)\./.exec(request.toolResults)?.[1]);
    expect(getMigrationOutputs('worker').sort()).toEqual(['orders', 'users']);
    expect(getMigrationOutputs('reviewer')).toEqual(['orders,users', 'orders,users']);
    expect(harness.runGit('diff', '--name-only', 'main', 'marathon/1').split('\n')).toEqual([
      'orders.md',
      'packages/orders/index.js',
      'packages/users/index.js',
      'users.md',
    ]);
    expect(harness.getCommitSubjects()).toEqual(
      expect.arrayContaining(PACKAGE_NAMES.map((packageName) => `feat: add the ${packageName} table`)),
    );
    expect(harness.getPullRequest().title).toMatch(new RegExp(COMMIT_MESSAGE_PATTERN));
    const allowedSignersPath = join(harness.directory, 'signers');
    writeFileSync(allowedSignersPath, `* ${readFileSync(join(temporaryDirectory, 'key.pub'))}`);
    const commits = harness.runGit('rev-list', 'main..marathon/1').split('\n');
    expect(commits).toHaveLength(5);
    expect(() =>
      harness.runGit('-c', `gpg.ssh.allowedSignersFile=${allowedSignersPath}`, 'verify-commit', ...commits),
    ).not.toThrow();
  },
);
