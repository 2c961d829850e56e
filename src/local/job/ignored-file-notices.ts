import { sanitizeForTerminal } from '../../text/sanitize.ts';
import { listChangedIgnoredFiles, listChangedUnrecordedPaths } from '../store/start-files.ts';
import type { StartFiles, StoredRun } from '../store/stored-run.ts';

const MAX_NAMED_PATHS = 10;

function formatPaths(paths: string[]): string {
  const omittedCount = paths.length - MAX_NAMED_PATHS;
  const names = sanitizeForTerminal(paths.slice(0, MAX_NAMED_PATHS).join(', '));
  return omittedCount > 0 ? `${names} and ${omittedCount} more` : names;
}

export function formatUnrecordedNotices({ unrecorded }: StartFiles): string[] {
  if (unrecorded.length === 0) return [];
  const paths = formatPaths(unrecorded.map(({ path }) => path));
  return [`Ignored by git and too large or unreadable, so Marathon cannot restore them: ${paths}.`];
}

export function formatChangedIgnoredNotices(run: StoredRun): string[] {
  const changes = listChangedIgnoredFiles(run).map(({ path, isDeleted }) => (isDeleted ? `${path} (deleted)` : path));
  const lostPaths = listChangedUnrecordedPaths(run);
  return [
    changes.length > 0 &&
      `Ignored files changed: ${formatPaths(changes)}. "marathon restore ../before" has the originals.`,
    lostPaths.length > 0 && `Ignored files changed, of which there is no copy: ${formatPaths(lostPaths)}.`,
  ].filter((notice) => notice !== false);
}
