import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { requireExecutable } from '../process/find-executable.ts';
import type { Environment } from '../process/launcher.ts';
import { type CommitStyle, formatCommitMessage, type Identity } from './commit-message.ts';
import { buildGitEnvironment } from './environment.ts';
import { createGitRunner, type GitRunner } from './runner.ts';

export interface RepositoryOptions {
  /** Must be outside the worktree and hidden from agents. Created if missing. */
  gitDir: string;
  /** The process environment. Only `PATH` and the proxy and certificate variables are passed to git. */
  environment: Environment;
  identity?: Identity | undefined;
  style?: CommitStyle | undefined;
  /** An SSH private key without a passphrase. */
  signingKey?: string | undefined;
}

export interface NewCommit {
  tree: string;
  parents: readonly string[];
  message: string;
  /** Author date in git's raw format. Defaults to the current time. */
  authoredAt?: string | undefined;
  /** For a commit that is never on a branch: it is not signed and its message is not formatted. */
  internal?: boolean;
}

/** Marathon's own bare repository. It reads no user, system or work-tree config, and runs no hook. */
export interface Repository extends GitRunner {
  readonly gitDir: string;
  /** The absolute path of git. */
  readonly executable: string;
  readonly identity: Identity;
  readonly style: CommitStyle;
  /** Makes a commit with the run's identity, style and signature. Its message closes no issue and mentions nobody. */
  commit(commit: NewCommit): Promise<string>;
  /** Writes the regular files of `commit` under `paths` to `directory`, skipping symlinks. Returns their paths. */
  exportPaths(commit: string, paths: readonly string[], directory: string): Promise<string[]>;
  /** Returns a unique path for a temporary file or directory, which the caller must remove. */
  createTempPath(): string;
}

const MIN_GIT_VERSION = { major: 2, minor: 34 };
const DEFAULT_IDENTITY = { name: 'Marathon', email: 'marathon@localhost' };

/** Replaces the user's global git config. */
const GLOBAL_CONFIG = `[core]
hooksPath = /dev/null
fsmonitor =
quotePath = false
longPaths = true
safecrlf = false
splitIndex = false
untrackedCache = false
looseCompression = 1
[gc]
auto = 0
[maintenance]
auto = false
[fetch]
recurseSubmodules = false
[checkout]
workers = 0
[http]
lowSpeedLimit = 1
lowSpeedTime = 120
`;

export async function openRepository(options: RepositoryOptions): Promise<Repository> {
  const { environment, identity = DEFAULT_IDENTITY, style = {} } = options;
  const gitDir = resolve(options.gitDir);
  const tempDirectory = join(gitDir, 'scratch');
  mkdirSync(tempDirectory, { recursive: true, mode: 0o700 });
  writeFileSync(join(gitDir, '.gitconfig'), GLOBAL_CONFIG);
  const executable = requireExecutable('git', environment);
  const runner = createGitRunner(executable, gitDir, {
    ...buildGitEnvironment(environment, gitDir),
    GIT_AUTHOR_NAME: identity.name,
    GIT_AUTHOR_EMAIL: identity.email,
    GIT_COMMITTER_NAME: identity.name,
    GIT_COMMITTER_EMAIL: identity.email,
  });
  if (!existsSync(join(gitDir, 'objects'))) {
    await Promise.all([requireVersion(runner), runner.git(['init', '--quiet', '--bare', '--template='])]);
  }
  const signing = options.signingKey ? configureSigning(options.signingKey, gitDir, environment) : undefined;
  const createTempPath = (): string => join(tempDirectory, randomUUID());

  return {
    ...runner,
    gitDir,
    executable,
    identity,
    style,
    createTempPath,
    commit({ tree, parents, message, authoredAt, internal }) {
      const signArgs = signing && !internal ? ['-S'] : [];
      const parentArgs = parents.flatMap((id) => ['-p', id]);
      return runner.git(['commit-tree', ...signArgs, ...parentArgs, tree], {
        input: internal ? message : formatCommitMessage(message, identity, style),
        env: { GIT_AUTHOR_DATE: authoredAt },
        config: signing,
      });
    },
    async exportPaths(commit, paths, directory) {
      const listing = await runner.git(['ls-tree', '-r', '-z', commit, '--', ...paths]);
      const files = listing.split('\0').filter((line) => line.startsWith('100'));
      if (files.length === 0) return [];
      mkdirSync(directory, { recursive: true });
      const env = { GIT_INDEX_FILE: createTempPath(), GIT_WORK_TREE: resolve(directory) };
      try {
        await runner.git(['update-index', '-z', '--index-info'], { env, input: `${files.join('\0')}\0` });
        await runner.git(['checkout-index', '--all', '--force'], { env, cwd: directory });
      } finally {
        rmSync(env.GIT_INDEX_FILE, { force: true });
      }
      return files.map((line) => line.slice(line.indexOf('\t') + 1));
    },
  };
}

async function requireVersion(runner: GitRunner): Promise<void> {
  const version = await runner.git(['version']);
  const [major = 0, minor = 0] = version.match(/\d+/g)?.map(Number) ?? [];
  if (major > MIN_GIT_VERSION.major || (major === MIN_GIT_VERSION.major && minor >= MIN_GIT_VERSION.minor)) return;
  throw new Error(
    `Marathon needs git ${MIN_GIT_VERSION.major}.${MIN_GIT_VERSION.minor} or later, and found ${version}.`,
  );
}

function configureSigning(key: string, gitDir: string, environment: Environment): Record<string, string> {
  // Stored outside `gitDir`, which is sometimes mounted in the sandbox.
  const file = `${gitDir}.signing-key`;
  // OpenSSH rejects a key with CRLF or without a trailing newline, and a pasted secret often has both defects.
  writeFileSync(file, `${key.trim().replace(/\s*\n\s*/g, '\n')}\n`, { mode: 0o600 });
  return {
    'gpg.format': 'ssh',
    'gpg.ssh.program': requireExecutable('ssh-keygen', environment),
    'user.signingKey': file,
  };
}
