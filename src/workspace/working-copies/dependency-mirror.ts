// Keeps the dependencies in a checkout equal to those of a source worktree. Only directories that differ are copied.
import { createHash } from 'node:crypto';
import { lstatSync, readdirSync, readlinkSync, rmdirSync, unlinkSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import { listParentDirectories } from '../../git/trees.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import { type CopyItem, copyItems } from './dependencies.ts';
import { formatFileStatus } from './pristine-files.ts';

/** The files and symlinks to copy, by directory. A directory is `/`-separated, follows its parent, and the root is `.`. */
type ItemsByDirectory = Map<string, CopyItem[]>;

/** What was copied into each directory. `names` are joined by `/`, which takes far less memory than an array. */
export type MirrorRecord = ReadonlyMap<string, { sourceHash: string; names: string }>;

export interface MirrorPlan {
  from: string;
  to: string;
  itemsByDirectory: ItemsByDirectory;
  record: MirrorRecord;
}

function groupByDirectory(from: string, items: readonly CopyItem[]): ItemsByDirectory {
  const itemsByDirectory: ItemsByDirectory = new Map();
  for (const item of items) {
    const path = item.kind === 'directory' ? item.path : dirname(item.path);
    const directory = path.slice(from.length + 1).replaceAll(sep, '/') || '.';
    if (!itemsByDirectory.has(directory)) {
      for (const ancestor of listParentDirectories(`${directory}/`))
        itemsByDirectory.set(ancestor, itemsByDirectory.get(ancestor) ?? []);
    }
    if (item.kind !== 'directory') itemsByDirectory.get(directory)?.push(item);
  }
  return itemsByDirectory;
}

/** Returns a text that changes whenever copying `item` to the worktree `to` may give another result. */
function describeItem({ path, kind, rewrite }: CopyItem, to: string): string {
  try {
    const embedsTarget = rewrite || (kind === 'link' && !readlinkSync(path).startsWith('.'));
    return `${path}\0${formatFileStatus(lstatSync(path, { bigint: true }))}\0${embedsTarget ? to : ''}\0`;
  } catch {
    // The file was removed after it was listed.
    return '';
  }
}

/** Records the state of `items` before they are copied, so that the next plan detects a change during the copy. */
export async function planMirror(from: string, to: string, items: readonly CopyItem[]): Promise<MirrorPlan> {
  const itemsByDirectory = groupByDirectory(from, items);
  const record = new Map<string, { sourceHash: string; names: string }>();
  for (const [directory, directoryItems] of itemsByDirectory) {
    await yieldToEventLoop();
    const description = directoryItems.map((item) => describeItem(item, to)).join('');
    record.set(directory, {
      sourceHash: createHash('sha256').update(description).digest('base64'),
      names: directoryItems.map(({ path }) => basename(path)).join('/'),
    });
  }
  return { from, to, itemsByDirectory, record };
}

/** Removes the files that were copied for `previous` and that `plan` does not have in the same version. */
export async function removeOutdatedFiles({ to, record }: MirrorPlan, previous: MirrorRecord): Promise<void> {
  for (const [directory, { sourceHash, names }] of [...previous].reverse()) {
    if (record.get(directory)?.sourceHash === sourceHash || !statInside(to, directory)?.isDirectory()) continue;
    await yieldToEventLoop();
    const path = join(to, directory);
    const copiedNames = new Set(names.split('/'));
    for (const entry of readdirSync(path, { withFileTypes: true }))
      if (copiedNames.has(entry.name) && !entry.isDirectory()) unlinkSync(join(path, entry.name));
    if (directory !== '.' && readdirSync(path).length === 0) rmdirSync(path);
  }
}

/** Copies the items of `plan` that its target lacks. A tracked file or symlink at the same path takes precedence. */
export async function copyMissingFiles(
  { from, to, itemsByDirectory }: MirrorPlan,
  options: { maxMtime: Date; signal: AbortSignal },
): Promise<void> {
  const missingItems: CopyItem[] = [];
  const occupiedPaths = new Set<string>();
  for (const [directory, items] of itemsByDirectory) {
    await yieldToEventLoop();
    const isParentOccupied = occupiedPaths.has(dirname(directory));
    const stats = isParentOccupied ? undefined : lstatSync(join(to, directory), { throwIfNoEntry: false });
    if (isParentOccupied || stats?.isDirectory() === false) {
      occupiedPaths.add(directory);
      continue;
    }
    if (!stats) missingItems.push({ path: join(from, directory), kind: 'directory' });
    const presentNames = new Set(stats && readdirSync(join(to, directory)));
    for (const item of items) if (!presentNames.has(basename(item.path))) missingItems.push(item);
  }
  await copyItems(from, to, missingItems, options);
}
