import { posix } from 'node:path';
import { type GitPath, listParentDirectories, toBytes } from '../../git/trees.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import { DEPENDENCY_DIRECTORY } from '../working-copies/dependencies.ts';

/** Caches whose tools detect outdated entries. Output directories such as `dist` keep the output of deleted sources. */
const CACHE_DIRECTORY = /^\.(?:[\w-]*cache|gradle|turbo|nx|dart_tool)$/;
const MARKER_FILES = ['pyvenv.cfg', 'CACHEDIR.TAG'];

/** Creates a predicate for the paths in `root` that are in a dependency or cache directory. Directories end in `/`. */
export function createReusablePathMatcher(root: string): (path: GitPath) => boolean {
  const resultByDirectory = new Map<GitPath, boolean>();
  function isReusableDirectory(directory: GitPath): boolean {
    const name = posix.basename(directory);
    const isReusable =
      resultByDirectory.get(directory) ??
      (DEPENDENCY_DIRECTORY.test(name) ||
        CACHE_DIRECTORY.test(name) ||
        MARKER_FILES.some((marker) => statInside(root, toBytes(`${directory}/${marker}`))));
    resultByDirectory.set(directory, isReusable);
    return isReusable;
  }
  return (path) => listParentDirectories(path).some(isReusableDirectory);
}
