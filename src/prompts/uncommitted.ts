import type { Uncommitted } from '../run/journal/schemas.ts';
import type { State } from '../run/state.ts';
import { toSingleLine } from '../text/sanitize.ts';
import { formatBullets, wrapInTag } from './sections.ts';

const MAX_LISTED_CHANGES = 20;

const REASONS: Readonly<Record<Uncommitted['reason'], string>> = {
  ignored: 'git ignores it; if the project needs it, fix .gitignore or git add -f it',
  unreadable: 'git cannot read it',
  stash: 'left in stash',
  branch: 'committed off the work branch, on',
  worktree: 'left in the linked worktree',
  protected: 'protected',
  submodule: 'inside a submodule',
  preexisting: 'an earlier workflow step made it; do not rely on committing it',
};

/** Omits reverted changes, which a worker must not apply again. */
const listApplicable = ({ uncommitted = [] }: State): Uncommitted[] =>
  uncommitted.filter(({ reason }) => reason !== 'protected' && reason !== 'submodule');

/** Returns the most recent changes, which the leg's prompt names. */
export const listUncommittedForWorker = (state: State): Uncommitted[] =>
  listApplicable(state).slice(-MAX_LISTED_CHANGES);

export function buildUncommittedSection(state: State): string | false | undefined {
  const lines = listUncommittedForWorker(state).map(({ path, reason, source, patchFile }) =>
    toSingleLine(
      `${path}: ${REASONS[reason]}${source ? ` ${source}` : ''}${patchFile ? ` (.marathon/${patchFile})` : ''}`,
    ),
  );
  if (lines.length === 0) return undefined;
  const omittedCount = listApplicable(state).length - lines.length;
  if (omittedCount > 0) lines.push(`${omittedCount} more`);
  return wrapInTag(
    'not-committed',
    `Earlier legs made these changes, which no commit has. If the task needs one that is missing here, git apply its patch.\n${formatBullets(lines)}`,
  );
}
