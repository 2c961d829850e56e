// File access in a directory that agents can write. Symlinks under `root` are never followed, so
// access stays inside it.
import * as fs from 'node:fs';
import { join } from 'node:path';

const { O_RDONLY, O_NOFOLLOW = 0, O_NONBLOCK = 0, O_DIRECTORY = 0 } = fs.constants;
const NOT_FOUND_CODES = new Set(['ENOENT', 'ENOTDIR', 'ELOOP', 'ENXIO', 'EACCES', 'ENAMETOOLONG']);

/** A `/`-separated path. Use a `Buffer` for a name that may not be valid UTF-8. */
export type RelativePath = string | Buffer;

function splitPath(path: RelativePath): Buffer[] {
  const segments = Buffer.from(path).toString('latin1').split('/');
  const isUnsafeSegment = (segment: string): boolean =>
    segment === '' || segment === '..' || (process.platform === 'win32' && /[\\:]/.test(segment));
  if (segments.some(isUnsafeSegment)) throw new Error(`"${path}" is not a path inside the directory.`);
  return segments.map((segment) => Buffer.from(segment, 'latin1'));
}

const joinPath = (directory: string | Buffer, name: Buffer): Buffer =>
  Buffer.concat([Buffer.from(directory), Buffer.from('/'), name]);

/**
 * Calls `use` with an absolute path for `path` whose parent directories are not symlinks. On Linux it resolves through
 * an open directory descriptor, so that a running agent cannot swap in a symlink after the check.
 */
function withResolvedPath<T>(
  root: string,
  path: RelativePath,
  create: boolean,
  use: (name: Buffer) => T,
): T | undefined {
  const segments = splitPath(path);
  const descriptors: number[] = [];
  try {
    let directory: string | Buffer = root;
    for (const segment of segments.slice(0, -1)) {
      directory = joinPath(directory, segment);
      if (!fs.lstatSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
        if (!create) return undefined;
        fs.rmSync(directory, { force: true });
        fs.mkdirSync(directory, { recursive: true });
      }
      if (process.platform !== 'linux') continue;
      descriptors.push(fs.openSync(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
      directory = `/proc/self/fd/${descriptors.at(-1)}`;
    }
    return use(joinPath(directory, segments.at(-1) as Buffer));
  } catch (error) {
    if (!create && NOT_FOUND_CODES.has((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  } finally {
    for (const descriptor of descriptors) fs.closeSync(descriptor);
  }
}

export function statInside(root: string, path: RelativePath): fs.BigIntStats | undefined {
  return withResolvedPath(root, path, false, (name) => fs.lstatSync(name, { bigint: true, throwIfNoEntry: false }));
}

/** Returns a string that changes on every write to the file. */
export function getFileVersion(stats: fs.BigIntStats | undefined): string {
  return stats ? `${stats.ino}-${stats.size}-${stats.mtimeNs}` : 'absent';
}

/** Reads a regular file. If it exceeds `maxBytes`, returns its start and end without the middle. */
export function readInside(
  root: string,
  path: RelativePath,
  maxBytes = 4 << 20,
): { content: Buffer; fileVersion: string } | undefined {
  return withResolvedPath(root, path, false, (name) => {
    if (!fs.lstatSync(name, { throwIfNoEntry: false })?.isFile()) return undefined;
    const descriptor = fs.openSync(name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    try {
      const stats = fs.fstatSync(descriptor, { bigint: true });
      if (!stats.isFile()) return undefined;
      const size = Number(stats.size);
      const content = Buffer.alloc(Math.min(size, maxBytes));
      const half = content.length >> 1;
      fs.readSync(descriptor, content, 0, half, 0);
      fs.readSync(descriptor, content, half, content.length - half, size - content.length + half);
      return { content, fileVersion: getFileVersion(stats) };
    } finally {
      fs.closeSync(descriptor);
    }
  });
}

export function listInside(root: string, path: string): fs.Dirent[] {
  return withResolvedPath(root, `${path}/.`, false, (name) => fs.readdirSync(name, { withFileTypes: true })) ?? [];
}

/** Atomically replaces `path` with the file that `createFile` creates at the temporary path passed to it. */
export function replaceInside(root: string, path: RelativePath, createFile: (tempPath: Buffer) => void): void {
  withResolvedPath(root, path, true, (name) => {
    const tempPath = joinPath(
      name.subarray(0, name.lastIndexOf('/')),
      Buffer.from(`.${process.pid}-${process.hrtime.bigint()}`),
    );
    try {
      createFile(tempPath);
      if (fs.lstatSync(name, { throwIfNoEntry: false })?.isDirectory()) fs.rmSync(name, { recursive: true });
      fs.renameSync(tempPath, name);
    } catch (error) {
      fs.rmSync(tempPath, { force: true });
      throw error;
    }
  });
}

export function writeInside(root: string, path: RelativePath, content: string | Uint8Array): void {
  replaceInside(root, path, (tempPath) => fs.writeFileSync(tempPath, content, { flag: 'wx' }));
}

/** Does nothing if `from` is missing. */
export function moveInside(root: string, from: RelativePath, to: RelativePath): void {
  if (!statInside(root, from)) return;
  withResolvedPath(root, from, false, (source) =>
    replaceInside(root, to, (tempPath) => fs.renameSync(source, tempPath)),
  );
}

export function removeInside(root: string, path: RelativePath): void {
  withResolvedPath(root, path, false, (name) => {
    const stats = fs.lstatSync(name, { throwIfNoEntry: false });
    if (stats?.isDirectory()) fs.rmSync(name, { recursive: true, force: true });
    else if (stats) fs.unlinkSync(name);
  });
}

/** Creates a directory at `path`, replacing any file or symlink there. */
export function makeDirectoryInside(root: string, path: string): string {
  withResolvedPath(root, `${path}/.`, true, () => {});
  return join(root, path);
}
