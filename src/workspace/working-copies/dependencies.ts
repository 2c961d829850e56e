// Dependencies are copied, never linked, so that a write in a working copy cannot modify the main worktree.
import { existsSync, statSync, utimesSync } from 'node:fs';
import * as fs from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from 'node:path';
import pMap from 'p-map';
import { statInside } from '../../system/nofollow-fs.ts';
import { copyFileNoFollow } from './copy-file-nofollow.ts';

/** An ignored directory above these limits is treated as data or a build cache, unless it is a dependency directory. */
const COPY_LIMITS = { bytes: 512 * 2 ** 20, files: 50_000 };
export const DEPENDENCY_DIRECTORY = /^(node_modules|vendor|\.yarn|\.pnpm-store|bower_components|Pods|deps|\.bundle)$/;
const EXCLUDED_NAME = /^(\.marathon|__pycache__)$/;
/** Files into which installers write the project's absolute path. */
const FILE_WITH_PROJECT_PATH =
  /[\\/](\.bin[\\/][^\\/]+|[^\\/]+\.(pth|egg-link)|_+editable[^\\/]*\.py|direct_url\.json|pyvenv\.cfg|\.modules\.yaml|\.pnpm-workspace-state[^\\/]*)$/;
const MAX_REWRITE_BYTES = 1 << 20;
const COPY_CONCURRENCY = 16;

export interface CopyOptions {
  /** Also copies build caches and paths above `COPY_LIMITS`. */
  isComplete?: boolean;
}

export interface CopyItem {
  path: string;
  kind: 'directory' | 'link' | 'file';
  rewrite?: boolean;
}

async function collectItems(
  path: string,
  items: CopyItem[],
  limits: { maxItemCount: number; skipsCaches: boolean },
  isScriptDirectory = false,
): Promise<void> {
  if (items.length > limits.maxItemCount) return;
  const entries = await fs.readdir(path, { withFileTypes: true }).catch(() => []);
  const hasEntry = (name: string): boolean => entries.some((entry) => entry.name === name);
  const isVirtualenv = hasEntry('pyvenv.cfg');
  if (limits.skipsCaches && hasEntry('CACHEDIR.TAG') && !isVirtualenv) return;
  items.push({ path, kind: 'directory' });
  const subdirectoryScans: Array<Promise<void>> = [];
  for (const entry of entries) {
    const entryPath = join(path, entry.name);
    // A `.git` file refers to a git directory in the main worktree.
    if (EXCLUDED_NAME.test(entry.name) || (entry.name === '.git' && entry.isFile())) continue;
    if (entry.isDirectory())
      subdirectoryScans.push(
        collectItems(entryPath, items, limits, isVirtualenv && /^(bin|Scripts)$/.test(entry.name)),
      );
    else if (entry.isSymbolicLink()) items.push({ path: entryPath, kind: 'link' });
    else if (entry.isFile())
      items.push({
        path: entryPath,
        kind: 'file',
        rewrite: isScriptDirectory || FILE_WITH_PROJECT_PATH.test(entryPath),
      });
  }
  await Promise.all(subdirectoryScans);
}

async function isTooLarge(items: CopyItem[]): Promise<boolean> {
  if (items.length > COPY_LIMITS.files) return true;
  let size = 0;
  for (const { path, kind } of items) {
    if (kind === 'file') size += (await fs.lstat(path).catch(() => ({ size: 0 }))).size;
    if (size > COPY_LIMITS.bytes) return true;
  }
  return false;
}

/** Lists the entries to copy for `name`. Returns `undefined` if they exceed `COPY_LIMITS`. */
async function listItems(root: string, name: string, { isComplete }: CopyOptions): Promise<CopyItem[] | undefined> {
  const [path, stats] = [join(root, name), statInside(root, name)];
  if (!stats || EXCLUDED_NAME.test(basename(path))) return [];
  if (stats.isSymbolicLink()) return [{ path, kind: 'link' }];
  if (stats.isFile()) return isComplete || stats.size <= COPY_LIMITS.bytes ? [{ path, kind: 'file' }] : undefined;
  if (!stats.isDirectory()) return [];
  const items: CopyItem[] = [];
  const isUnlimited = isComplete || DEPENDENCY_DIRECTORY.test(basename(path)) || existsSync(join(path, 'pyvenv.cfg'));
  await collectItems(path, items, {
    maxItemCount: isUnlimited ? Infinity : COPY_LIMITS.files,
    skipsCaches: !isComplete,
  });
  return isUnlimited || !(await isTooLarge(items)) ? items : undefined;
}

/** Replaces the directory path `from` with `to` in `text`, including where it is the prefix of a longer path. */
export function replacePathPrefix(text: string, from: string, to: string): string {
  return text.replace(new RegExp(`${RegExp.escape(from)}(?![\\w.-])`, 'g'), () => to);
}

/** Lists the entries at and below `paths` in `root`. `isComplete` is false if a path exceeds `COPY_LIMITS`. */
export async function listCopyItems(
  root: string,
  paths: readonly string[],
  options: CopyOptions,
): Promise<{ items: CopyItem[]; isComplete: boolean }> {
  const uniquePaths = [...new Set(paths.map((path) => path.replace(/\/$/, '')))];
  const listed = await Promise.all(uniquePaths.map((name) => listItems(root, name, options)));
  return { items: listed.flatMap((pathItems) => pathItems ?? []), isComplete: !listed.includes(undefined) };
}

export async function copyDependencies(
  from: string,
  to: string,
  paths: readonly string[],
  options: CopyOptions,
): Promise<void> {
  await copyItems(from, to, (await listCopyItems(from, paths, options)).items);
}

/**
 * Copies `items` from the directory `from` to the directory `to`, and rewrites embedded references to `from`. No copy
 * gets a later mtime than `maxMtime`.
 */
export async function copyItems(
  from: string,
  to: string,
  items: readonly CopyItem[],
  { maxMtime, signal }: { maxMtime?: Date; signal?: AbortSignal } = {},
): Promise<void> {
  const getTargetPath = (path: string): string => join(to, relative(from, path));
  const isInside = (path: string): boolean => path === from || path.startsWith(from + sep);

  async function copyLink(path: string): Promise<void> {
    const linkTarget = await fs.readlink(path);
    const resolvedTarget = resolve(dirname(path), linkTarget);
    const targetInCopy = isAbsolute(linkTarget) ? getTargetPath(resolvedTarget) : linkTarget;
    await fs.symlink(isInside(resolvedTarget) ? targetInCopy : resolvedTarget, getTargetPath(path), 'junction');
  }

  async function rewritePaths(target: string): Promise<void> {
    if ((await fs.stat(target)).size > MAX_REWRITE_BYTES) return;
    const content = await fs.readFile(target);
    if (content.includes(from) && !content.includes(0))
      await fs.writeFile(target, replacePathPrefix(content.toString(), from, to));
  }

  async function copyFile({ path, rewrite }: CopyItem): Promise<void> {
    signal?.throwIfAborted();
    const target = getTargetPath(path);
    await copyFileNoFollow(from, path, target);
    if (rewrite) await rewritePaths(target);
    if (maxMtime && statSync(target).mtime > maxMtime) utimesSync(target, maxMtime, maxMtime);
  }

  const directories = new Set(items.map(({ path, kind }) => (kind === 'directory' ? path : dirname(path))));
  await runInParallel(
    [...directories],
    async (path) => void (await fs.mkdir(getTargetPath(path), { recursive: true })),
  );
  // Create symlinks last, so that no file is written through one.
  await runInParallel(
    items.filter(({ kind }) => kind === 'file'),
    copyFile,
  );
  await runInParallel(
    items.filter(({ kind }) => kind === 'link'),
    ({ path }) => copyLink(path),
  );
}

/** Ignores the errors that concurrent changes to the main worktree cause, such as a file deleted after listing. */
async function runInParallel<T>(items: T[], processItem: (item: T) => Promise<void>): Promise<void> {
  const ignoreRaceError = (error: NodeJS.ErrnoException): void => {
    if (!['ENOENT', 'EEXIST', 'EACCES', 'ELOOP', 'ENOTDIR'].includes(error.code ?? '')) throw error;
  };
  await pMap(items, (item) => processItem(item).catch(ignoreRaceError), { concurrency: COPY_CONCURRENCY });
}
