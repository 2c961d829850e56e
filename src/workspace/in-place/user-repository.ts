// Read-only queries of the user's own git repository.

import { appendFileSync, createReadStream, existsSync, rmSync } from 'node:fs';
import { readFile, realpath } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import { createGitRunner, type GitResult } from '../../git/runner.ts';
import { type GitPath, splitRecords } from '../../git/trees.ts';
import type { Environment } from '../../process/launcher.ts';

export interface UserRepository {
  /**
   * The repository root, whose ignore rules, dependencies and settings a subdirectory uses; else the directory itself.
   */
  root: string;
  /** The directory with the repository's objects and refs. */
  gitDirectory: string | undefined;
  /** The working directory relative to `root`. */
  subdirectory: string;
  /** The user's global ignore rules, followed by the repository's `info/exclude`. */
  excludes: string;
  readBranch(): Promise<string | undefined>;
  /** Lists tracked files that match an ignore rule. */
  listTrackedIgnoredFiles(): Promise<GitPath[]>;
  /** Imports the tree of HEAD into Marathon's repository as one pack, which is much faster than storing each file. */
  importHeadTree(): Promise<void>;
}

export async function inspectUserRepository(
  repository: Repository,
  inputPath: string,
  environment: Environment,
): Promise<UserRepository> {
  const path = await realpath(inputPath);
  const userEnvironment = { ...environment, GIT_DIR: undefined, GIT_WORK_TREE: undefined, GIT_INDEX_FILE: undefined };
  const { tryGit } = createGitRunner(repository.executable, path, userEnvironment);
  const queryGit = (args: string[], cwd = path): Promise<GitResult> =>
    tryGit(['-c', 'core.fsmonitor=', ...args], { cwd });
  const toLines = ({ exitCode, stdout }: GitResult): string[] => (exitCode === 0 ? stdout.toString().split('\n') : []);

  const [[topLevel, prefix = '', privateFile = '', commonDirectory = ''], [globalFile], ignored] = await Promise.all([
    queryGit(['rev-parse', '--show-toplevel', '--show-prefix', '--git-path', 'info/exclude', '--git-common-dir']).then(
      toLines,
    ),
    queryGit(['config', '--path', 'core.excludesFile']).then(toLines),
    queryGit(['check-ignore', '--quiet', '.']).then(({ exitCode }) => exitCode === 0),
  ]);
  const home = environment.HOME ?? environment.USERPROFILE ?? '';
  const subdirectory = prefix.replace(/\/$/, '');
  // A dotfiles repository in the home directory, or one that ignores the directory, is not the project's repository.
  const isProjectRepository =
    topLevel && (subdirectory === '' || (!ignored && resolve(topLevel) !== (await realpath(home).catch(() => home))));
  const root = isProjectRepository ? resolve(topLevel) : path;
  const files = [
    globalFile || join(environment.XDG_CONFIG_HOME || join(home, '.config'), 'git/ignore'),
    ...(isProjectRepository ? [privateFile] : []),
  ];
  const texts = await Promise.all(files.map((file) => readFile(resolve(path, file)).catch(() => undefined)));
  return {
    root,
    gitDirectory: isProjectRepository ? resolve(path, commonDirectory) : undefined,
    subdirectory: isProjectRepository ? subdirectory : '',
    excludes: texts.map((text) => new TextDecoder().decode(text)).join('\n'),
    readBranch: async () =>
      isProjectRepository ? toLines(await queryGit(['symbolic-ref', '--quiet', '--short', 'HEAD']))[0] : undefined,
    async importHeadTree() {
      if (!isProjectRepository) return;
      const file = repository.createTempPath();
      // A partial clone must not fetch missing objects. They are stored from the files on disk later.
      const packArgs = ['pack-objects', '--revs', '--stdout', '--quiet', '--window=0', '--missing=allow-any'];
      await tryGit(['-c', 'core.fsmonitor=', ...packArgs], {
        input: 'HEAD^{tree}\n',
        onOutput: (chunk) => appendFileSync(file, chunk),
      });
      if (existsSync(file)) await repository.tryGit(['index-pack', '--stdin'], { input: createReadStream(file) });
      rmSync(file, { force: true });
    },
    async listTrackedIgnoredFiles() {
      if (!topLevel) return [];
      const listArgs = ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard', '--exclude=node_modules/'];
      return splitRecords((await queryGit(listArgs, root)).stdout);
    },
  };
}

function quoteShellArgument(argument: string): string {
  if (/^[\w/.=:@-]+$/.test(argument)) return argument;
  return process.platform === 'win32' ? `"${argument}"` : `'${argument.replaceAll("'", "'\\''")}'`;
}

/** Builds a shell command that restores all files to `commit` and removes added files that are in the shadow index. */
export function buildRestoreCommand(
  shadowIndexDirectory: string,
  { root, subdirectory }: UserRepository,
  commit: string,
): string {
  const locationArgs = ['-C', join(root, subdirectory), '--git-dir', shadowIndexDirectory, '--work-tree', root];
  return ['git', ...locationArgs, 'restore', `--source=${commit.slice(0, 12)}`, '.'].map(quoteShellArgument).join(' ');
}
