// A killed process leaves its workers' copies on disk, with edits that are newer than any snapshot.
import { existsSync, rmSync } from 'node:fs';
import { join, relative, sep } from 'node:path';
import type { Position } from '../../run/journal/schemas.ts';
import { replaceFile } from '../../system/replace-file.ts';
import { readTextIfExists } from '../../system/text-file.ts';
import { openMarathonDirectory } from '../marathon-directory.ts';
import type { WorkspaceOptions } from '../options.ts';
import { createGeneratedFiles } from '../worktree/generated-files.ts';
import { NO_PREEXISTING_FILES } from '../worktree/preexisting-files.ts';
import { createUnfinishedPosition, getConflicts, resolvePosition } from '../worktree/resolved-position.ts';
import { openShadowIndex } from '../worktree/shadow-index.ts';
import type { Worktree } from '../worktree/worktree.ts';
import { stageDirectory } from './in-place-worktree.ts';

interface CopyRecord {
  root: string;
  gitDirectory: string;
  /** The commit that the copy's files are based on. */
  commit: string;
  /** The agent's working directory, relative to `root`. */
  subdirectory?: string;
}

const getRecordPath = (copiesDir: string, worktreeName: string): string => join(copiesDir, `${worktreeName}.json`);

/** Calls `enter` and records its copy. A copy has no record while its files are between two commits. */
export async function enterRecordedCopy(
  { copiesDir }: WorkspaceOptions,
  worktreeName: string,
  { commit }: Position,
  enter: () => Promise<Worktree>,
): Promise<Worktree> {
  const recordPath = getRecordPath(copiesDir, worktreeName);
  rmSync(recordPath, { force: true });
  const copy = await enter();
  const { root, gitDirectory } = copy.shadowIndex;
  const subdirectory = relative(root, copy.path).replaceAll(sep, '/');
  replaceFile(recordPath, JSON.stringify({ root, gitDirectory, commit, subdirectory } satisfies CopyRecord));
  return copy;
}

function findCopyRecord(
  { copiesDir }: WorkspaceOptions,
  worktreeName: string,
  position: Position,
): CopyRecord | undefined {
  const text = readTextIfExists(getRecordPath(copiesDir, worktreeName));
  const record: CopyRecord | undefined = text ? JSON.parse(text) : undefined;
  return record?.commit === position.commit && existsSync(record.root) ? record : undefined;
}

/** Returns the handoff in the copy `worktreeName`, or an empty string if there is none. */
export function readOrphanedHandoff(options: WorkspaceOptions, worktreeName: string, position: Position): string {
  const record = findCopyRecord(options, worktreeName, position);
  const file = record && openMarathonDirectory(record.root, record.subdirectory).read('handoff.md');
  return new TextDecoder().decode(file?.content);
}

/** Returns `position` with the files of the copy `worktreeName`, or `undefined` if it has no newer ones. */
export async function snapshotOrphanedCopy(
  options: WorkspaceOptions,
  worktreeName: string,
  position: Position,
): Promise<Position | undefined> {
  const record = findCopyRecord(options, worktreeName, position);
  if (!record) return undefined;
  const resolvedPosition = await resolvePosition(options.repository, position);
  const tree = await stageDirectory({
    shadowIndex: openShadowIndex(options, record.gitDirectory, record.root),
    generatedFiles: createGeneratedFiles(record.root, NO_PREEXISTING_FILES),
  });
  if (tree === resolvedPosition.tree) return undefined;
  const conflicts = getConflicts(resolvedPosition);
  return (await createUnfinishedPosition(options.repository, { ...resolvedPosition, tree }, conflicts)).position;
}
