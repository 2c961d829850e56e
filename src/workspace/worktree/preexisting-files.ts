import { createHash } from 'node:crypto';
import { type GitPath, toBytes, toGitPath, toText } from '../../git/trees.ts';
import { listInside, readInside, statInside } from '../../system/nofollow-fs.ts';
import { findNodeModulesDirectory, isUnderAny } from '../filter/paths.ts';

/**
 * Files that were in the worktree before Marathon started and are not part of the project. They may hold credentials.
 */
export interface PreexistingFiles {
  has(path: GitPath): boolean;
  /** Whether the blob `objectId` has the same content as a preexisting file. */
  hasContent(objectId: string): boolean;
}

export const NO_PREEXISTING_FILES: PreexistingFiles = { has: () => false, hasContent: () => false };

const MAX_LISTED_PATHS = 5000;
const MAX_HASHED_FILES = 500;
const MIN_HASHED_BYTES = 16n;
const MAX_HASHED_BYTES = 1 << 20;

export function computeBlobId(root: string, path: GitPath): string | undefined {
  const content = readInside(root, toBytes(path), MAX_HASHED_BYTES)?.content;
  return content && createHash('sha1').update(`blob ${content.length}\0`).update(content).digest('hex');
}

/** A path ending in `/` is an ignored directory. It may be very large, so its files match if created by `timestamp`. */
export function createPreexistingMatcher(
  root: string,
  paths: readonly GitPath[],
  timestamp: number,
): PreexistingFiles['has'] {
  const files = new Set(paths);
  const directories = new Set(paths.filter((path) => path.endsWith('/')).map((path) => path.slice(0, -1)));
  return (path) =>
    files.has(path) ||
    (isUnderAny(directories, path) && (statInside(root, toBytes(path))?.birthtimeMs ?? 0) <= timestamp);
}

/** Adds directory contents breadth-first, up to `MAX_LISTED_PATHS`: birth time alone misses files that git rewrites. */
function expandDirectories(root: string, initialPaths: readonly GitPath[]): GitPath[] {
  const paths = [...initialPaths];
  for (const path of paths) {
    if (paths.length > initialPaths.length + MAX_LISTED_PATHS) break;
    if (!path.endsWith('/') || findNodeModulesDirectory(path)) continue;
    for (const entry of listInside(root, toText(path).slice(0, -1))) {
      paths.push(`${path}${toGitPath(entry.name)}${entry.isDirectory() ? '/' : ''}`);
    }
  }
  return paths;
}

export function createPreexistingFiles(
  root: string,
  scannedPaths: readonly GitPath[],
  timestamp: number,
): PreexistingFiles {
  const paths = expandDirectories(root, scannedPaths);
  const blobIds = new Set(
    scannedPaths
      .filter((path) => !path.endsWith('/') && !findNodeModulesDirectory(path))
      .sort((a, b) => a.split('/').length - b.split('/').length)
      .slice(0, MAX_HASHED_FILES)
      .filter((path) => (statInside(root, toBytes(path))?.size ?? 0n) >= MIN_HASHED_BYTES)
      .map((path) => computeBlobId(root, path)),
  );
  return { has: createPreexistingMatcher(root, paths, timestamp), hasContent: (objectId) => blobIds.has(objectId) };
}
