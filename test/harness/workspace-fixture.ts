import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach } from '@jest/globals';
import { openRepository } from '../../src/git/repository.ts';
import { createUnsandboxedLauncher } from '../../src/process/unsandboxed-launcher.ts';
import { createInPlaceWorkspace } from '../../src/workspace/in-place/in-place-workspace.ts';
import { createManagedWorkspace } from '../../src/workspace/managed/managed-workspace.ts';
import { MAIN_WORKTREE } from '../../src/workspace/workspace.ts';
import { writeFiles } from './write-files.ts';

export const SECRET = 'made-up-secret-7f3a9c1e5b';
export const TOKEN = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`;
export const COMMAND_LIMITS = { signal: new AbortController().signal, timeoutMs: 120_000 };

const temporaryDirectories: string[] = [];
afterEach(() => {
  for (const directory of temporaryDirectories.splice(0)) rmSync(directory, { recursive: true, force: true });
});

function createTemporaryDirectory() {
  const directory = realpathSync(mkdtempSync(join(tmpdir(), 'marathon workspace ')));
  temporaryDirectories.push(directory);
  return directory;
}

export function readOptionalFile(directory: string, name: string) {
  return existsSync(join(directory, name)) ? readFileSync(join(directory, name), 'utf8') : undefined;
}

/** Creates a temporary root with its own HOME, and a shell that inherits only PATH from the real environment. */
export function createShellFixture() {
  const rootDirectory = createTemporaryDirectory();
  const environment: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    HOME: join(rootDirectory, 'home'),
    GIT_CEILING_DIRECTORIES: rootDirectory,
  };
  writeFiles(rootDirectory, {
    'home/.gitconfig':
      '[user]\nname = Person\nemail = person@example.com\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n',
  });
  const runShell = (cwd: string, script: string) =>
    execFileSync('bash', ['-ec', script], { cwd, env: environment, encoding: 'utf8', stdio: 'pipe' }).trim();
  return { rootDirectory, environment, runShell };
}

function createRepositoryInspector(repository) {
  return {
    listFiles: async (commit: string) =>
      (await repository.git(['ls-tree', '-r', '-z', '--name-only', commit])).split('\0').filter(Boolean),
    showFile: (commit: string, path: string) => repository.git(['show', `${commit}:${path}`]),
    listSubjects: async (from: string, to: string) =>
      (await repository.git(['log', '--reverse', '--first-parent', '--format=%s', `${from}..${to}`]))
        .split('\n')
        .filter(Boolean),
    /** Returns every message, file name and byte that pushing `commit` would send. */
    getFullLog: (commit: string) => repository.git(['log', '--patch', '--text', '-m', commit]),
  };
}

export const COMMIT_OPTIONS = { message: 'Leg 1', protect: [], pending: [] };

/** Creates an origin repository from `files`. `startJob` creates and enters a workspace as an Actions job does. */
export async function createManagedFixture(files: Record<string, string> = { 'a.txt': 'one\n' }, setupScript = '') {
  const { rootDirectory, environment, runShell } = createShellFixture();
  const origin = join(rootDirectory, 'origin');
  writeFiles(origin, files);
  runShell(origin, `git init -q; ${setupScript}\n git add -A; git commit -qm Start`);
  const startCommit = runShell(origin, 'git rev-parse HEAD');
  const repository = await openRepository({ gitDir: join(rootDirectory, 'git'), environment });
  const fetchBranch = async (branch = 'main') => {
    await repository.git(['fetch', '-q', origin, `+${branch}:refs/fetched/${branch}`]);
    return repository.git(['rev-parse', `refs/fetched/${branch}`]);
  };
  await fetchBranch();
  let jobCount = 0;

  async function startJob({
    before = '',
    position = { commit: startCommit },
    base = startCommit,
    launcher = createUnsandboxedLauncher({ env: environment }),
    ...publishing
  } = {}) {
    const path = join(rootDirectory, `job-${++jobCount}`, 'project');
    mkdirSync(path, { recursive: true });
    if (before) runShell(path, before.replaceAll('$ORIGIN', `"file://${origin}"`));
    const workspace = createManagedWorkspace({
      repository,
      path,
      copiesDir: join(rootDirectory, `job-${jobCount}`, 'copies'),
      launcher,
      environment,
      publishing: {
        branch: 'marathon/1',
        base: { name: 'main', commit: base },
        getSecrets: () => [SECRET],
        canPushWorkflows: () => false,
        ...publishing,
      },
    });
    const unsupportedReason = await workspace.checkSubmodules(position.commit, []);
    const directory = await workspace.enter(MAIN_WORKTREE, position);
    return {
      workspace,
      directory,
      path,
      unsupportedReason,
      runAsAgent: (script: string) => runShell(directory.path, script),
    };
  }

  /** Commits the changes that `script` makes to `branch` of the origin, as a user, and fetches the commit. */
  async function pushCommit(script: string, branch = 'main') {
    runShell(
      origin,
      `git checkout -q ${branch} 2>/dev/null || git checkout -qb ${branch}\n${script}\ngit add -A; git commit -qm Theirs`,
    );
    return fetchBranch(branch);
  }

  return {
    rootDirectory,
    environment,
    runShell,
    origin,
    startCommit,
    repository,
    startJob,
    pushCommit,
    ...createRepositoryInspector(repository),
  };
}

/** Creates a user's project directory from `files`. Each `openWorkspace` or `startRun` simulates one CLI invocation. */
export function createInPlaceFixture(files: Record<string, string>, setupScript = '') {
  const { rootDirectory, environment, runShell } = createShellFixture();
  const path = join(rootDirectory, 'my project');
  mkdirSync(path);
  writeFiles(path, files);
  runShell(path, setupScript);

  async function openWorkspace(subdirectory = '') {
    const repository = await openRepository({ gitDir: join(rootDirectory, 'state/git'), environment });
    const workspace = await createInPlaceWorkspace({
      repository,
      path: join(path, subdirectory),
      copiesDir: join(rootDirectory, 'state/copies'),
      launcher: createUnsandboxedLauncher({ env: environment }),
      environment,
    });
    return { workspace, repository, ...createRepositoryInspector(repository) };
  }

  async function startRun(subdirectory = '') {
    const opened = await openWorkspace(subdirectory);
    const startCommit = await opened.workspace.recordBaseline();
    const restoreCommand = await opened.workspace.getRestoreCommand(startCommit);
    return {
      ...opened,
      startCommit,
      restoreCommand,
      directory: await opened.workspace.enter(MAIN_WORKTREE, { commit: startCommit }),
    };
  }

  return {
    rootDirectory,
    path,
    environment,
    runShell,
    openWorkspace,
    startRun,
    runAsUser: (script: string) => runShell(path, script),
  };
}
