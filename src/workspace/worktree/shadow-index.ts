import { createHash } from 'node:crypto';
import { constants, existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import type { Confinement, GitOptions } from '../../git/runner.ts';
import {
  EMPTY_TREE,
  formatIndexInfo,
  type GitPath,
  joinRecords,
  listParentDirectories,
  splitRecords,
  type TreeEntries,
  toBytes,
  toGitPath,
} from '../../git/trees.ts';
import type { Launcher } from '../../process/launcher.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import { isUnderAny, LOCKFILE, MANIFEST } from '../filter/paths.ts';
import { isLinkedWorktree } from './linked-worktrees.ts';

export interface ScannedFile {
  path: GitPath;
  tracked: boolean;
}

/**
 * Marathon's private git index for one worktree. It never reads the worktree's `.git`, and never recurses into a
 * submodule, where git would apply that repository's config.
 */
export interface ShadowIndex {
  readonly root: string;
  /** A separate git directory that shares the repository's object store. */
  readonly gitDirectory: string;
  readonly indexFile: string;
  git(args: readonly string[], options?: GitOptions): Promise<Buffer>;
  /** Returns the commit that the worktree was last reset to. Persisted across processes. */
  getHead(): string | undefined;
  setHead(commit: string): void;
  /** Returns the files that differ from the index. Treats a nested repository as a plain directory, and skips linked worktrees. */
  scan(pathspecs?: readonly string[]): Promise<ScannedFile[]>;
  /** Lists ignored files and directories. Directory paths end in `/`. */
  listIgnored(): Promise<GitPath[]>;
  /** Returns `listIgnored` as of the last `scan`, unless an update of the index since then may have changed it. */
  getScannedIgnored(): GitPath[] | undefined;
  /** Renames the index file of `copy`, a shadow index of the same worktree, to this one's `indexFile`. */
  replaceWith(copy: ShadowIndex): Promise<void>;
  /** Stages `paths` from disk. */
  stagePaths(paths: readonly GitPath[]): Promise<void>;
  /** Lists the directories that the last `scan` could not open, and the files that `stagePaths` has since skipped. */
  listUnreadable(): GitPath[];
  /** Updates index entries without touching files on disk. */
  setEntries(entries: TreeEntries): Promise<void>;
  writeTree(): Promise<string>;
  /** Resets every tracked file to `tree`. Not sandboxed, so call it only before an agent has access. */
  checkOut(tree: string): Promise<void>;
  /** Updates only the files that differ between the index and `tree`. Overwrites local edits only with `force`. */
  switchTree(tree: string, options: { force: boolean }): Promise<void>;
  /** Restores `paths` from the index. */
  restore(paths: readonly GitPath[]): Promise<void>;
  /** Returns a hash of the indexed lockfiles, or of the manifests if there are no lockfiles. */
  hashLockfiles(): Promise<string>;
}

const STATUS_ARGS = [
  'status',
  '--porcelain',
  '-z',
  '--untracked-files=all',
  '--ignored=matching',
  '--no-renames',
  '--ignore-submodules=all',
];
const PLACEHOLDER = { name: '.marathon-placeholder', mode: '100644', id: 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391' };
const UNREADABLE_DIRECTORY = /(?<=^warning: could not open directory ').+(?=': Permission denied$)/gm;
const INVALID_PATH = /(?<=^Ignoring path ).+/gm;
/** Matches git errors caused by a single file, such as one being written, as opposed to disk errors. */
const SINGLE_FILE_ERROR =
  /permission denied|short read|no such file|unsupported file type|symbolic link|is a directory|invalid path|changed|must be encoded|failed to encode|BOM/i;

const parseIgnoredPaths = (statusLines: GitPath[]): GitPath[] =>
  statusLines.filter((line) => line[0] === '!').map((line) => line.slice(3));

export const getShadowIndexDirectory = ({ gitDir }: Repository, name: string): string => join(gitDir, 'places', name);

export interface ShadowIndexContext {
  repository: Repository;
  launcher: Launcher;
}

export function openShadowIndex(
  { repository, launcher }: ShadowIndexContext,
  gitDirectory: string,
  root: string,
): ShadowIndex {
  const [headFile, indexFile] = [join(gitDirectory, 'HEAD'), join(gitDirectory, 'index')];
  mkdirSync(gitDirectory, { recursive: true });
  writeFileSync(join(gitDirectory, 'commondir'), `${relative(gitDirectory, repository.gitDir)}\n`);
  if (!existsSync(headFile) || statSync(headFile).size === 0) writeFileSync(headFile, 'ref: refs/heads/unborn\n');
  rmSync(`${indexFile}.lock`, { force: true });
  let unreadablePaths: GitPath[] = [];
  let cachedTree: string | undefined;
  let cachedLockfileHash: string | undefined;
  /** Staging `writtenPaths`, the new and modified files, does not change `ignoredPaths`. */
  let lastScan: { ignoredPaths: GitPath[]; writtenPaths: Set<GitPath> } | undefined;

  const withWorktreeOptions = (options?: GitOptions): GitOptions => ({
    ...options,
    cwd: root,
    env: { GIT_DIR: gitDirectory, GIT_COMMON_DIR: repository.gitDir, GIT_WORK_TREE: root, ...options?.env },
  });
  const git: ShadowIndex['git'] = (args, options) => repository.gitBytes(args, withWorktreeOptions(options));

  /**
   * Git checks a path and then opens it. A symlink swapped in between could make it read a secret into the repository
   * or write outside the worktree. In the sandbox, git can access only what the agent can.
   */
  const getConfinement = (...writable: string[]): Confinement | undefined =>
    launcher.sandboxed ? { launcher, readable: [repository.gitDir], writable: [gitDirectory, ...writable] } : undefined;

  async function setEntries(entries: TreeEntries): Promise<void> {
    const input = formatIndexInfo(entries);
    if (input.length === 0) return;
    [cachedTree, cachedLockfileHash, lastScan] = [undefined, undefined, undefined];
    await git(['update-index', '-z', '--index-info'], { input });
  }

  async function scan(pathspecs: readonly string[] = [], expandedPaths: GitPath[] = []): Promise<ScannedFile[]> {
    const status = await repository.tryGit([...STATUS_ARGS, '--', ...pathspecs], withWorktreeOptions());
    if (status.exitCode !== 0) throw new Error(`git status failed: ${status.stderr.trim()}`);
    unreadablePaths = (status.stderr.match(UNREADABLE_DIRECTORY) ?? []).map(toGitPath);
    const lines = splitRecords(status.stdout).filter((line) => line[1] !== ' ');
    const writtenPaths = new Set(lines.filter((line) => /^.[M?]/.test(line)).map((line) => line.slice(3)));
    lastScan = pathspecs.length === 0 ? { ignoredPaths: parseIgnoredPaths(lines), writtenPaths } : undefined;
    const scannedFiles = lines
      .filter((line) => line[0] !== '!')
      .map((line) => ({ path: line.slice(3), tracked: line[1] !== '?' }))
      .filter(({ path }) => !expandedPaths.includes(path) && !(path.endsWith('/') && isLinkedWorktree(root, path)));
    // Git reports a nested repository as one directory unless the index has an entry inside it.
    const nested = scannedFiles.map(({ path }) => path).filter((path) => path.endsWith('/'));
    const placeholders = nested.map((path) => path + PLACEHOLDER.name);
    if (placeholders.length === 0) return scannedFiles;
    await setEntries(placeholders.map((path) => [path, PLACEHOLDER]));
    try {
      return await scan(pathspecs, [...expandedPaths, ...nested, ...placeholders]);
    } finally {
      await setEntries(placeholders.map((path) => [path, undefined]));
    }
  }

  /** Whether the owner may not enter `directory`. */
  function isClosed(directory: GitPath): boolean {
    const stats = statInside(root, toBytes(directory));
    return stats?.isDirectory() === true && (Number(stats.mode) & constants.S_IXUSR) === 0;
  }

  async function stagePaths(paths: readonly GitPath[]): Promise<void> {
    if (paths.length === 0) return;
    cachedTree = undefined;
    if (!paths.every((path) => lastScan?.writtenPaths.has(path))) lastScan = undefined;
    if (paths.some((path) => LOCKFILE.test(path) || MANIFEST.test(path))) cachedLockfileHash = undefined;
    const updateArgs = ['update-index', '--add', '--remove', '--replace', '-z', '--stdin'];
    const { exitCode, stderr } = await repository.tryGit(
      updateArgs,
      withWorktreeOptions({ input: joinRecords(paths), confined: getConfinement(join(repository.gitDir, 'objects')) }),
    );
    if (exitCode === 0) return void unreadablePaths.push(...(stderr.match(INVALID_PATH) ?? []).map(toGitPath));
    if (!SINGLE_FILE_ERROR.test(stderr)) throw new Error(`git could not record the work: ${stderr.trim()}`);
    const closedDirectories = new Set([...new Set(paths.flatMap(listParentDirectories))].filter(isClosed));
    if (closedDirectories.size > 0 && /permission denied/i.test(stderr)) {
      unreadablePaths.push(...[...closedDirectories].map((directory) => `${directory}/`));
      return stagePaths(paths.filter((path) => !isUnderAny(closedDirectories, path)));
    }
    const missingPaths = new Set(paths.filter((path) => statInside(root, toBytes(path))?.isDirectory() ?? true));
    await setEntries([...missingPaths].map((path) => [path, undefined]));
    const remainingPaths = paths.filter((path) => !missingPaths.has(path));
    if (missingPaths.size > 0) return stagePaths(remainingPaths);
    if (remainingPaths.length === 1) return void unreadablePaths.push(...remainingPaths);
    await stagePaths(remainingPaths.slice(0, remainingPaths.length >> 1));
    await stagePaths(remainingPaths.slice(remainingPaths.length >> 1));
  }

  async function writeTree(): Promise<string> {
    cachedTree ??= existsSync(indexFile) ? (await git(['write-tree'])).toString().trim() : EMPTY_TREE;
    return cachedTree;
  }

  async function readTree(args: string[], target: string, options?: GitOptions): Promise<void> {
    [cachedTree, cachedLockfileHash, lastScan] = [undefined, undefined, undefined];
    await git(['read-tree', '-u', ...args, target], options);
    cachedTree = target;
  }

  return {
    root,
    gitDirectory,
    indexFile,
    git,
    getHead: () => readFileSync(headFile, 'utf8').match(/^[0-9a-f]{40}/)?.[0],
    setHead: (commit) => writeFileSync(headFile, `${commit}\n`),
    scan,
    listIgnored: async () =>
      parseIgnoredPaths(splitRecords(await git(STATUS_ARGS, { env: { GIT_OPTIONAL_LOCKS: '0' } }))),
    getScannedIgnored: () => lastScan?.ignoredPaths,
    async replaceWith(copy) {
      const [tree, ignoredPaths] = [await copy.writeTree(), copy.getScannedIgnored()];
      renameSync(copy.indexFile, indexFile);
      [cachedTree, cachedLockfileHash] = [tree, undefined];
      lastScan = ignoredPaths && { ignoredPaths, writtenPaths: new Set() };
    },
    stagePaths,
    listUnreadable: () => [...new Set(unreadablePaths)],
    setEntries,
    writeTree,
    checkOut: (target) => readTree(['--reset'], target),
    async switchTree(target, { force }) {
      const from = await writeTree();
      if (from !== target) await readTree([force ? '--reset' : '-m', from], target, { confined: getConfinement() });
    },
    async restore(paths) {
      lastScan = undefined;
      if (paths.length > 0)
        await git(['checkout-index', '-f', '-u', '-z', '--stdin'], {
          input: joinRecords(paths),
          confined: getConfinement(),
        });
    },
    async hashLockfiles() {
      if (cachedLockfileHash !== undefined) return cachedLockfileHash;
      const names = ['*lock*', '*shrinkwrap*', '*go.sum', '*requirements*', '*.resolved', '*package.json'];
      const pathspecs = [...names, '*pyproject.toml', '*setup.*', '*pom.xml', '*build.gradle*'];
      const lines = splitRecords(await git(['ls-files', '-z', '--stage', '--', ...pathspecs]));
      const filterLines = (pattern: RegExp): string[] => lines.filter((line) => pattern.test(line.replace('\t', '/')));
      const hashedLines = filterLines(LOCKFILE).length > 0 ? filterLines(LOCKFILE) : filterLines(MANIFEST);
      cachedLockfileHash = createHash('sha1').update(hashedLines.join('\n')).digest('hex');
      return cachedLockfileHash;
    },
  };
}
