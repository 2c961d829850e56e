import { type GitPath, toBytes } from '../../git/trees.ts';
import { getFileVersion, statInside } from '../../system/nofollow-fs.ts';
import { isBuildOutput } from '../filter/build-output.ts';
import { findVirtualenvs, isMarathonPath, isUnderAny } from '../filter/paths.ts';
import { computeBlobId, type PreexistingFiles } from './preexisting-files.ts';
import type { ScannedFile } from './shadow-index.ts';

/** Tracks the files in one worktree that are not an agent's work. */
export interface GeneratedFiles {
  /** Records files written by a setup or check command. */
  add(scannedFiles: readonly ScannedFile[]): void;
  /**
   * Returns the scanned files that are an agent's work. `committed` holds the paths that the agent committed itself.
   */
  selectAgentWork(scannedFiles: readonly ScannedFile[], committed?: ReadonlySet<GitPath>): ScannedFile[];
  /** Records the virtualenv directories among `added`. */
  registerVirtualenvs(added: readonly GitPath[]): void;
  /** Whether `path` is never committed, even if an agent commits it. A `tracked` file is never a dependency. */
  isExcluded(path: GitPath, tracked: boolean): boolean;
  /** Whether `path` is not an agent's work. A `tracked` file is never classified as a dependency. */
  has(path: GitPath, tracked: boolean): boolean;
  /** Lists preexisting files that an agent has edited. The edits cannot be separated from the original content. */
  listEditedPreexisting(): GitPath[];
  /** Lists the files that a working copy needs in addition to the commit and the ignored files. */
  listFilesToCopy(): ScannedFile[];
}

export function createGeneratedFiles(root: string, preexistingFiles: PreexistingFiles): GeneratedFiles {
  const records = new Map<GitPath, { tracked: boolean; fileVersion: string; content: string | undefined }>();
  const virtualenvs = new Set<GitPath>();
  let presentPaths = new Set<GitPath>();
  const readFileVersion = (path: GitPath): string => getFileVersion(statInside(root, toBytes(path)));

  const isDependency = (path: GitPath): boolean => isUnderAny(virtualenvs, path);

  /** Every build or test run rewrites such a file, whether an agent or Marathon starts it. */
  const isOutput = (path: GitPath): boolean => /\.(log|tmp)$|^out\//.test(path) || isBuildOutput(root, path);
  const isExcluded = (path: GitPath, tracked: boolean): boolean =>
    isMarathonPath(path) || (!tracked && isDependency(path)) || preexistingFiles.has(path);
  const has = (path: GitPath, tracked: boolean): boolean => records.has(path) || isExcluded(path, tracked);

  function registerVirtualenvs(added: readonly GitPath[]): void {
    for (const directory of findVirtualenvs(added)) virtualenvs.add(directory);
  }
  const getUntrackedPaths = (scannedFiles: readonly ScannedFile[]): GitPath[] =>
    scannedFiles.filter((file) => !file.tracked).map(({ path }) => path);

  /** Compares content too, because `git stash` and `git checkout` rewrite a file without changing it. */
  function wasEdited(path: GitPath): boolean {
    const before = records.get(path);
    if (!before || before.fileVersion === readFileVersion(path)) return false;
    return (before.tracked || !isOutput(path)) && before.content !== computeBlobId(root, path);
  }

  return {
    has,
    isExcluded,
    registerVirtualenvs,
    add(scannedFiles) {
      registerVirtualenvs(getUntrackedPaths(scannedFiles));
      for (const { path, tracked } of scannedFiles) {
        if (
          isMarathonPath(path) ||
          (!tracked && isDependency(path)) ||
          records.get(path)?.fileVersion === readFileVersion(path)
        )
          continue;
        const content = !tracked && isOutput(path) ? undefined : computeBlobId(root, path);
        records.set(path, { tracked, fileVersion: readFileVersion(path), content });
      }
    },
    selectAgentWork(scannedFiles, committed = new Set()) {
      registerVirtualenvs(getUntrackedPaths(scannedFiles));
      presentPaths = new Set(scannedFiles.map(({ path }) => path));
      for (const path of records.keys()) {
        if (preexistingFiles.has(path)) continue;
        if (!presentPaths.has(path) || committed.has(path) || wasEdited(path)) records.delete(path);
      }
      return scannedFiles.filter(({ path, tracked }) => !has(path, tracked));
    },
    listEditedPreexisting: () =>
      [...records.keys()].filter((path) => presentPaths.has(path) && preexistingFiles.has(path) && wasEdited(path)),
    listFilesToCopy: () => [
      ...[...records].map(([path, { tracked }]) => ({ path, tracked })),
      ...[...virtualenvs].map((path) => ({ path, tracked: false })),
    ],
  };
}
