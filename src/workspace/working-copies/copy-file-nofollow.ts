import { closeSync, constants, fstatSync, openSync, readlinkSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';

const { O_RDONLY, O_NOFOLLOW, O_NONBLOCK, COPYFILE_FICLONE, COPYFILE_EXCL } = constants;
const COPY_FLAGS = COPYFILE_FICLONE | COPYFILE_EXCL;

/** Copies `path` to `target`. On Linux, a concurrent symlink swap cannot make it read a file outside `root`. */
export async function copyFileNoFollow(root: string, path: string, target: string): Promise<void> {
  if (process.platform !== 'linux') return copyFile(path, target, COPY_FLAGS);
  const descriptor = openSync(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  try {
    const descriptorPath = `/proc/self/fd/${descriptor}`;
    if (fstatSync(descriptor).isFile() && readlinkSync(descriptorPath).startsWith(`${root}/`))
      await copyFile(descriptorPath, target, COPY_FLAGS);
  } finally {
    closeSync(descriptor);
  }
}
