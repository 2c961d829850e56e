// What a run's start commit lacks: the files that git ignores, and file modes.
import { constants, copyFileSync, mkdirSync, readlinkSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { listParentDirectories } from '../../git/trees.ts';
import { getFileVersion, readInside, replaceInside, statInside } from '../../system/nofollow-fs.ts';
import { applyFileModes, readFileModes } from '../../workspace/in-place/file-modes.ts';
import type { DirectoryListing } from '../../workspace/in-place/in-place-workspace.ts';
import type { StartFiles, StoredRun } from './stored-run.ts';

/** The size up to which the ignored files of one run are copied, smallest first. */
const MAX_RECORDED_BYTES = 1 << 30;

export interface ChangedIgnoredFile {
  path: string;
  isDeleted: boolean;
}

const getRecordedPath = (run: StoredRun, path: string): string => join(run.path, 'ignored', path);
const readFileVersion = (root: string, path: string): string =>
  getFileVersion(statInside(root, path.replace(/\/$/, '')));

const readStartFiles = (run: StoredRun): StartFiles | undefined => run.readMetadata('start-files');

/** Returns false if the file is unreadable or the disk is full. A file system that can clone files needs no space. */
function tryCopyFile(source: string, target: string): boolean {
  try {
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    copyFileSync(source, target, constants.COPYFILE_FICLONE);
    return true;
  } catch {
    return false;
  }
}

export function recordStartFiles(run: StoredRun, { root, files, ignoredPaths }: DirectoryListing): StartFiles {
  const paths = [...files, ...ignoredPaths.filter((path) => !path.endsWith('/'))];
  const modes = readFileModes(root, new Set([...paths, ...paths.flatMap(listParentDirectories)]));
  const startFiles: StartFiles = { root, ignored: [], unrecorded: [], modes };
  const entries = ignoredPaths.map((path) => ({ path, stats: statInside(root, path.replace(/\/$/, '')) }));
  let totalBytes = 0;
  for (const { path, stats } of entries.sort((a, b) => Number(a.stats?.size ?? 0) - Number(b.stats?.size ?? 0))) {
    if (!stats) continue;
    const entry = { path, fileVersion: getFileVersion(stats) };
    totalBytes += Number(stats.size);
    if (stats.isSymbolicLink()) {
      startFiles.ignored.push({ ...entry, linkTarget: readlinkSync(join(root, path)) });
      continue;
    }
    const isCopied =
      stats.isFile() && totalBytes <= MAX_RECORDED_BYTES && tryCopyFile(join(root, path), getRecordedPath(run, path));
    startFiles[isCopied ? 'ignored' : 'unrecorded'].push(entry);
  }
  run.writeMetadata('start-files', startFiles);
  return startFiles;
}

function hasRecordedContent(
  run: StoredRun,
  root: string,
  { path, linkTarget }: StartFiles['ignored'][number],
): boolean {
  const stats = statInside(root, path);
  if (linkTarget !== undefined)
    return stats?.isSymbolicLink() === true && readlinkSync(join(root, path)) === linkTarget;
  if (!stats?.isFile() || Number(stats.size) !== statSync(getRecordedPath(run, path)).size) return false;
  const recorded = readInside(getRecordedPath(run, '.'), path, MAX_RECORDED_BYTES)?.content;
  return recorded !== undefined && readInside(root, path, MAX_RECORDED_BYTES)?.content.equals(recorded) === true;
}

function selectChangedEntries(run: StoredRun, { ignored }: StartFiles, root: string): StartFiles['ignored'] {
  return ignored.filter(
    (entry) => readFileVersion(root, entry.path) !== entry.fileVersion && !hasRecordedContent(run, root, entry),
  );
}

/** Lists the recorded ignored files that differ from their copies. */
export function listChangedIgnoredFiles(run: StoredRun): ChangedIgnoredFile[] {
  const startFiles = readStartFiles(run);
  if (!startFiles) return [];
  const { root } = startFiles;
  return selectChangedEntries(run, startFiles, root).map(({ path }) => ({ path, isDeleted: !statInside(root, path) }));
}

/** Lists the files and directories whose mode is recorded. */
export const listModePaths = (run: StoredRun): string[] => Object.keys(readStartFiles(run)?.modes ?? {});

/** Lists the ignored paths that have changed and have no copy. */
export function listChangedUnrecordedPaths(run: StoredRun): string[] {
  const { root = '', unrecorded = [] } = readStartFiles(run) ?? {};
  return unrecorded
    .filter(({ path, fileVersion }) => readFileVersion(root, path) !== fileVersion)
    .map(({ path }) => path);
}

/** Writes the recorded ignored files that `targetRoot` lacks or has changed, and applies the recorded modes. */
export function restoreStartFiles(
  run: StoredRun,
  targetRoot: string,
  isSelected = (_path: string): boolean => true,
): void {
  const startFiles = readStartFiles(run);
  if (!startFiles) return;
  const modes = Object.entries(startFiles.modes).filter(([path]) => isSelected(path));
  for (const { path, linkTarget } of selectChangedEntries(run, startFiles, targetRoot)) {
    if (!isSelected(path)) continue;
    replaceInside(targetRoot, path, (temporaryPath) => {
      if (linkTarget !== undefined) return symlinkSync(linkTarget, temporaryPath);
      copyFileSync(getRecordedPath(run, path), temporaryPath, constants.COPYFILE_FICLONE);
    });
  }
  applyFileModes(targetRoot, Object.fromEntries(modes));
}
