// Returns a directory to a recorded state without reading file contents. A process cannot set a file's ctime, so every
// write, `chmod`, link and rename shows.
import { createHash } from 'node:crypto';
import { type BigIntStats, lstatSync, mkdirSync, readdirSync, renameSync, rmdirSync, unlinkSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { type GitPath, toBytes, toGitPath } from '../../git/trees.ts';

interface DirectoryState {
  /** The directory's own inode and mode. */
  identity: string;
  /** A hash of the name and status of each entry that is not a directory. */
  filesHash: string;
}

/** The state of each directory, by its path below the root. The root is `''`, and other paths start with `/`. */
export type DirectoryStates = ReadonlyMap<GitPath, DirectoryState>;

export const formatFileStatus = ({ ino, size, ctimeNs }: BigIntStats): string => `${ino} ${size} ${ctimeNs}`;

const toAbsolutePath = (root: string, path: GitPath): Buffer => toBytes(toGitPath(root) + path);

function readIdentity(root: string, directory: GitPath): string {
  const { ino, mode } = lstatSync(toAbsolutePath(root, directory), { bigint: true });
  return `${ino} ${mode}`;
}

async function readDirectory(
  root: string,
  directory: GitPath,
): Promise<{ files: GitPath[]; subdirectories: GitPath[]; filesHash: string }> {
  await yieldToEventLoop();
  const [files, subdirectories]: [GitPath[], GitPath[]] = [[], []];
  for (const entry of readdirSync(toAbsolutePath(root, directory), { withFileTypes: true, encoding: 'latin1' }))
    (entry.isDirectory() ? subdirectories : files).push(`${directory}/${entry.name}`);
  const lines = files.map(
    (path) => `${path}\0${formatFileStatus(lstatSync(toAbsolutePath(root, path), { bigint: true }))}\0`,
  );
  return { files, subdirectories, filesHash: createHash('sha256').update(lines.join('')).digest('base64') };
}

export async function readDirectoryStates(root: string): Promise<DirectoryStates> {
  const states = new Map<GitPath, DirectoryState>();
  const queue = [''];
  for (const directory of queue) {
    const { subdirectories, filesHash } = await readDirectory(root, directory);
    states.set(directory, { identity: readIdentity(root, directory), filesHash });
    for (const subdirectory of subdirectories) queue.push(subdirectory);
  }
  return states;
}

/**
 * Replaces `directory` with a new one that has only its subdirectories. A process that outlived its launch, such as a
 * container with a bind mount, follows a rename of its working directory, but cannot write to a removed one.
 */
async function replaceDirectory(root: string, directory: GitPath): Promise<void> {
  const oldPath = `${root}.old`;
  renameSync(toAbsolutePath(root, directory), oldPath);
  mkdirSync(toAbsolutePath(root, directory));
  for (const path of (await readDirectory(oldPath, '')).subdirectories)
    renameSync(toAbsolutePath(oldPath, path), toAbsolutePath(root, directory + path));
  await rm(oldPath, { recursive: true });
}

/**
 * Removes from `root` every directory that `states` lacks, and all files of a directory in which one differs from
 * `states`. Replaces `root` and `workingDirectory`, a path like those of `states`. Rejects if something cannot be removed.
 */
export async function removeChangedFiles(
  root: string,
  states: DirectoryStates,
  workingDirectory: GitPath,
): Promise<void> {
  const isRecorded = (directory: GitPath): boolean => states.get(directory)?.identity === readIdentity(root, directory);

  /** Returns whether `directory` is empty afterwards. */
  async function cleanDirectory(directory: GitPath): Promise<boolean> {
    if (directory === '' || directory === workingDirectory) await replaceDirectory(root, directory);
    const { files, subdirectories, filesHash } = await readDirectory(root, directory);
    const isChanged = filesHash !== states.get(directory)?.filesHash;
    if (isChanged) for (const path of files) unlinkSync(toAbsolutePath(root, path));
    let isEmpty = isChanged || files.length === 0;
    for (const subdirectory of subdirectories) {
      if (!isRecorded(subdirectory)) await rm(toAbsolutePath(root, subdirectory), { recursive: true });
      else if (await cleanDirectory(subdirectory)) rmdirSync(toAbsolutePath(root, subdirectory));
      else isEmpty = false;
    }
    return isEmpty;
  }

  if (!isRecorded('')) throw new Error(`The directory ${root} was replaced, or its mode was changed.`);
  await cleanDirectory('');
}
