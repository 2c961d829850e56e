import { join } from 'node:path';
import { HANDOFF_PATH } from '../run/handoff.ts';
import { statInside } from '../system/nofollow-fs.ts';
import { decodeText } from '../system/text-file.ts';
import { MARATHON_DIRECTORY, openMarathonDirectory } from '../workspace/marathon-directory.ts';

const HANDOFF_FILE_NAME = HANDOFF_PATH.slice(MARATHON_DIRECTORY.length + 1);

/** Prefix of the HTML comment with which auto mode ends a handoff. The conversation's session id follows it. */
export const SIGNATURE_PREFIX = '<!-- conversation ';

/** Returns `undefined` if the handoff is a symlink, because a cloned repository could point one at any file. */
export const readHandoffBytes = (workDir: string): Buffer | undefined =>
  openMarathonDirectory(workDir).read(HANDOFF_FILE_NAME)?.content;

export function readHandoffFile(workDir: string): { text: string; savedAt: Date } | undefined {
  const bytes = readHandoffBytes(workDir);
  const text = bytes && decodeText(bytes, join(workDir, HANDOFF_PATH));
  if (!text?.trim()) return undefined;
  return { text, savedAt: statInside(workDir, HANDOFF_PATH)?.mtime ?? new Date() };
}

export const writeHandoffFile = (workDir: string, text: string): void =>
  openMarathonDirectory(workDir).write(HANDOFF_FILE_NAME, text);

/** Moves the handoff to `.marathon/archive/`. Returns `false` if there is no handoff. */
export function archiveHandoff(workDir: string): boolean {
  const directory = openMarathonDirectory(workDir);
  const bytes = readHandoffBytes(workDir);
  if (!bytes) return false;
  directory.write(`archive/handoff-${new Date().toISOString().replaceAll(':', '-')}.md`, bytes);
  directory.remove(HANDOFF_FILE_NAME);
  return true;
}
