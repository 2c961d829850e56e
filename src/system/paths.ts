import { realpathSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';

/** Whether `path` equals `directory` or is inside it. */
export const isWithinDirectory = (directory: string, path: string): boolean =>
  path === directory || path.startsWith(directory.endsWith(sep) ? directory : directory + sep);

/** Resolves the symlinks in `path`. Returns `undefined` if it does not exist. */
export function resolveRealPath(path: string | undefined): string | undefined {
  try {
    return path ? realpathSync.native(path) : undefined;
  } catch {
    return undefined;
  }
}

export const resolveRealPaths = (paths: ReadonlyArray<string | undefined>): string[] =>
  paths.flatMap((path) => resolveRealPath(path) ?? []);

/** Lists the ancestors of `path`, nearest first, excluding the file system root. */
export function listAncestorDirectories(path: string): string[] {
  const parent = dirname(resolve(path));
  return parent === dirname(parent) ? [] : [parent, ...listAncestorDirectories(parent)];
}

/** Whether a tool that accepts globs would take `path` for one. */
export const hasGlobCharacters = (path: string): boolean => /[*?[\]]/.test(path);
