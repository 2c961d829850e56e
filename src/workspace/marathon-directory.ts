import { listInside, readInside, removeInside, writeInside } from '../system/nofollow-fs.ts';

export const MARATHON_DIRECTORY = '.marathon';

/** File access to one `.marathon/` directory. Names are relative to it and `/`-separated. Never follows symlinks. */
export interface MarathonDirectory {
  /**
   * Returns `undefined` unless `name` is a regular file. `fileVersion` changes on every write. Omits the middle above 4
   * MiB.
   */
  read(name: string): { content: Buffer; fileVersion: string } | undefined;
  /** Writes atomically. Creates the directory, with a `.gitignore` that ignores all of its contents. */
  write(name: string, content: string | Uint8Array): void;
  remove(name: string): void;
  clear(): void;
  /** Lists all regular files recursively. */
  list(): string[];
}

const IGNORE_ALL = '*\n';

/** Pass as `subdirectory` the part of the path below `directory` that agents could replace with a symlink. */
export function openMarathonDirectory(directory: string, subdirectory = ''): MarathonDirectory {
  const toRelativePath = (name: string): string => `${subdirectory && `${subdirectory}/`}${MARATHON_DIRECTORY}/${name}`;
  const list = (prefix: string): string[] =>
    listInside(directory, toRelativePath(`${prefix}.`)).flatMap((entry) => {
      if (entry.isDirectory()) return list(`${prefix}${entry.name}/`);
      return entry.isFile() ? [prefix + entry.name] : [];
    });

  return {
    read: (name) => readInside(directory, toRelativePath(name)),
    write(name, content) {
      const ignoreFile = toRelativePath('.gitignore');
      if (readInside(directory, ignoreFile)?.content.toString() !== IGNORE_ALL) {
        writeInside(directory, ignoreFile, IGNORE_ALL);
      }
      writeInside(directory, toRelativePath(name), content);
    },
    remove: (name) => removeInside(directory, toRelativePath(name)),
    clear() {
      removeInside(directory, toRelativePath('').slice(0, -1));
      writeInside(directory, toRelativePath('.gitignore'), IGNORE_ALL);
    },
    list: () => list(''),
  };
}
