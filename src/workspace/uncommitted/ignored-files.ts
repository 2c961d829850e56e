import { type GitPath, toBytes, toGitPath, toText } from '../../git/trees.ts';
import { getFileVersion, listInside, statInside } from '../../system/nofollow-fs.ts';
import { isBuildOutput } from '../filter/build-output.ts';
import { isMarathonPath } from '../filter/paths.ts';
import { isLinkedWorktree } from '../worktree/linked-worktrees.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

/** An ignored directory with more files is tracked as a single path that ends in `/`. */
const MAX_FILES_PER_DIRECTORY = 500;
/** Files that mark their directory as a virtualenv or a cache. */
const TOOL_MARKER_FILES = new Set(['pyvenv.cfg', 'CACHEDIR.TAG']);

export interface IgnoredFile {
  path: GitPath;
  /** Changes on every write. */
  fileVersion: string;
  /** False if the path existed when tracking started. */
  isNew: boolean;
}

/** Attributes the ignored files of one worktree to agents or to commands. */
export interface IgnoredFileTracker {
  /** Runs a setup or check command, and records the ignored files that it writes as build output. */
  recordCommand<T>(run: () => Promise<T>): Promise<T>;
  /**
   * Lists the ignored files written since tracking started, other than dependencies and build output.
   * `ignoredPaths`, if given, replaces a new scan.
   */
  listAgentFiles(ignoredPaths?: GitPath[]): Promise<IgnoredFile[]>;
}

/** Returns the files at or under `start`, or only `start` if there are more than `maxFileCount`. */
function expandPath(root: string, start: GitPath, maxFileCount: number): GitPath[] {
  const [queue, files]: [GitPath[], GitPath[]] = [[start], []];
  for (const path of queue) {
    if (files.length > maxFileCount) return [start];
    if (isMarathonPath(path) || isBuildOutput(root, path)) continue;
    if (!path.endsWith('/')) {
      files.push(path);
      continue;
    }
    const entries = listInside(root, toText(path).slice(0, -1)).filter(({ name }) => name !== '.git');
    if (entries.some(({ name }) => TOOL_MARKER_FILES.has(name)) || isLinkedWorktree(root, path)) continue;
    for (const entry of entries) {
      if (entry.isDirectory()) queue.push(`${path}${toGitPath(entry.name)}/`);
      else if (entry.isFile() || entry.isSymbolicLink()) queue.push(`${path}${toGitPath(entry.name)}`);
    }
  }
  return files;
}

/** Lists ignored files other than dependencies and build output. A directory with over `maxFileCount` is one path. */
export async function listIgnoredFiles({ root, listIgnored }: ShadowIndex, maxFileCount: number): Promise<GitPath[]> {
  const ignoredPaths = await listIgnored();
  // A virtualenv or cache that contains its own `.gitignore` is listed entry by entry.
  const isInToolDirectory = (path: GitPath): boolean =>
    TOOL_MARKER_FILES.values().some((name) => statInside(root, toBytes(path.replace(/[^/]+\/?$/, name))));
  return ignoredPaths
    .filter((path) => !isInToolDirectory(path))
    .flatMap((path) => expandPath(root, path, maxFileCount));
}

async function readVersions(shadowIndex: ShadowIndex): Promise<Map<GitPath, string>> {
  const { root } = shadowIndex;
  const paths = await listIgnoredFiles(shadowIndex, MAX_FILES_PER_DIRECTORY);
  return new Map(paths.map((path) => [path, getFileVersion(statInside(root, toBytes(path.replace(/\/$/, ''))))]));
}

/** `commandOutputs` is shared by all worktrees: what a command writes in one is build output in every other. */
export async function trackIgnoredFiles(
  shadowIndex: ShadowIndex,
  commandOutputs: Set<GitPath>,
): Promise<IgnoredFileTracker> {
  const initialVersions = await readVersions(shadowIndex);
  return {
    async recordCommand(run) {
      const versionsBefore = await readVersions(shadowIndex);
      try {
        return await run();
      } finally {
        for (const [path, fileVersion] of await readVersions(shadowIndex)) {
          if (versionsBefore.get(path) !== fileVersion) commandOutputs.add(path);
        }
      }
    },
    async listAgentFiles(ignoredPaths) {
      const listIgnored = async (): Promise<GitPath[]> => ignoredPaths ?? shadowIndex.listIgnored();
      return [...(await readVersions({ ...shadowIndex, listIgnored }))]
        .filter(([path, fileVersion]) => !commandOutputs.has(path) && initialVersions.get(path) !== fileVersion)
        .map(([path, fileVersion]) => ({ path, fileVersion, isNew: !initialVersions.has(path) }));
    },
  };
}
