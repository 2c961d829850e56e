import { dirname } from 'node:path';
import { isWithinDirectory, listAncestorDirectories } from '../system/paths.ts';

export interface Mount {
  /** `hidden` is an empty tmpfs that lasts for one launch. `masked` makes a file or socket impossible to open. */
  kind: 'hidden' | 'masked' | 'readable' | 'writable';
  path: string;
  /** Source path of the bind mount. Defaults to `path`. */
  from?: string;
}

export const createMounts = (kind: Mount['kind'], paths: string[]): Mount[] => paths.map((path) => ({ kind, path }));

const getDepth = ({ path }: Mount): number => path.split('/').length;

/** Returns the deepest mount that contains `path`. Of two mounts at the same path, the later one takes precedence. */
export function findCoveringMount(mounts: readonly Mount[], path: string): Mount | undefined {
  return mounts
    .filter((mount) => isWithinDirectory(mount.path, path))
    .sort((a, b) => getDepth(a) - getDepth(b))
    .at(-1);
}

/** Whether the host's file at `path` is visible in the sandbox. */
export function isHostPathVisible(mounts: readonly Mount[], path: string): boolean {
  const { kind = 'readable', from } = findCoveringMount(mounts, path) ?? {};
  return from === undefined && (kind === 'readable' || kind === 'writable');
}

/**
 * A mount point cannot be renamed, but its ancestors can, and a symlink that replaces one would redirect the next
 * launch's mounts. Returns the directories between `path` and a writable mount above it, which must be
 * mount points too.
 */
export function findRenamableDirectories(mounts: readonly Mount[], path: string): string[] {
  const parentMount = findCoveringMount(mounts, dirname(path));
  if (parentMount?.kind !== 'writable') return [];
  return listAncestorDirectories(path).filter(
    (directory) => directory !== parentMount.path && isWithinDirectory(parentMount.path, directory),
  );
}

function createPinMounts(mounts: readonly Mount[], { path }: Mount): Mount[] {
  const renamable = findRenamableDirectories(mounts, path);
  if (isHostPathVisible(mounts, dirname(path)))
    return renamable.map((directory) => ({ kind: 'writable', path: directory }));
  // An earlier launch could write to this directory, so it must not be the source of a bind mount.
  return renamable.slice(-1).map((directory) => ({ kind: 'hidden', path: directory }));
}

function toBubblewrapArguments({ kind, path, from = path }: Mount): string[] {
  if (kind === 'hidden') return ['--tmpfs', path];
  if (kind === 'masked') return ['--ro-bind', '/dev/null', path];
  return [kind === 'readable' ? '--ro-bind' : '--bind', from, path];
}

/** Builds bubblewrap arguments that mount the host's root read-only and `mounts` on top of it. */
export function buildMountArguments(mounts: readonly Mount[]): string[] {
  const pins = mounts.flatMap((mount) => createPinMounts(mounts, mount));
  const byPath = new Map([...pins, ...mounts].map((mount) => [mount.path, mount]));
  const ordered = [...byPath.values()].sort((a, b) => getDepth(a) - getDepth(b));
  // Root can write `/proc/sys` without capabilities, and one setting there names an executable that the kernel runs.
  const sysctlArguments = process.getuid?.() === 0 ? ['--ro-bind', '/proc/sys', '/proc/sys'] : [];
  return [
    '--ro-bind',
    '/',
    '/',
    '--dev',
    '/dev',
    '--proc',
    '/proc',
    ...sysctlArguments,
    ...ordered.flatMap(toBubblewrapArguments),
  ];
}
