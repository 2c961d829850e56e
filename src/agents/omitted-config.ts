// Describes, for the board, the parts of the repository's agent configuration that agents on a runner do not receive.
import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { listInside } from '../system/nofollow-fs.ts';
import { truncateEnd } from '../text/truncate.ts';
import { CONFIG_PATHS } from './project-config.ts';

const MAX_DEPTH = 4;

/** Returns one notice that names `items` and `reason`, or none if `items` is empty. */
export function formatOmission(source: string, items: string[], reason: string): string[] {
  return items.length > 0 ? [`Left out of ${source}: ${truncateEnd(items.join(', '), 200)}, because ${reason}.`] : [];
}

function listSymlinks(root: string, directory: string, depth: number): string[] {
  return listInside(root, directory).flatMap((entry) => {
    const path = `${directory}/${entry.name}`;
    if (entry.isSymbolicLink()) return [path];
    return entry.isDirectory() && depth < MAX_DEPTH ? listSymlinks(root, path, depth + 1) : [];
  });
}

/** Returns a notice for the symlinks among the configuration files in `workTree`. */
export function listOmittedSymlinks(workTree: string): string[] {
  // CLAUDE.md is often a link to AGENTS.md or the reverse, and agents receive whichever is the file.
  const symlinks = CONFIG_PATHS.filter((path) => !path.endsWith('.md')).flatMap((path) => {
    const stats = lstatSync(join(workTree, path), { throwIfNoEntry: false });
    if (stats?.isSymbolicLink()) return [path];
    return stats?.isDirectory() ? listSymlinks(workTree, path, 1) : [];
  });
  return formatOmission(
    'the agent configuration',
    symlinks,
    'a symbolic link could lead to files that agents can change',
  );
}
