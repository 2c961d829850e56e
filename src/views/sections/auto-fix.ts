import { countUnrequestedFixes, MAX_UNREQUESTED_FIXES } from '../../run/auto-fix.ts';
import { getExhaustedLimit } from '../../run/budget.ts';
import type { AutoFixCause } from '../../run/journal/schemas.ts';
import type { State, Task } from '../../run/state.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { code, type Doc, hasContent, type Inline, joinInline, paragraph, strong, time } from '../document.ts';
import { parseUntrustedMarkdown } from '../from-markdown.ts';
import { splitTitleAndSummary } from '../handoff-summary.ts';
import { renderCommand } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

const MAX_LISTED_FILES = 5;

export const AUTO_FIX_CAUSE_LABELS: Readonly<Record<AutoFixCause, string>> = {
  'changes-requested': 'requested changes',
  'bot-review': "a bot's review",
  ci: 'failed CI',
  conflict: 'a conflict with the base',
};

/** Renders why the task was reopened or, once it is complete, what would reopen it. */
export function renderAutoFixStatus(state: State): Inline {
  const { autoFix, task, status, updatedAt } = state;
  const latestFix = task.autoFixes?.at(-1);
  if (status !== 'complete')
    return latestFix && `Auto-fix reopened the run for ${AUTO_FIX_CAUSE_LABELS[latestFix.cause]}.`;
  if (autoFix?.activeUntil === undefined) return undefined;
  if (getExhaustedLimit(state, updatedAt, 'worker')) return 'No budget is left for auto-fix.';
  const scope =
    countUnrequestedFixes(state) < MAX_UNREQUESTED_FIXES
      ? 'Auto-fix answers requested changes, failed CI and conflicts'
      : `Auto-fix has acted ${MAX_UNREQUESTED_FIXES} times, and answers only requested changes`;
  return [scope, ' until ', time(autoFix.activeUntil), '; ', renderCommand(state, 'stop'), ' ends that.'];
}

function renderConflictFiles(files: string[]): Doc {
  const paths = truncateList(files, MAX_LISTED_FILES, (file) => code(truncateEnd(file, 100)));
  return files.length > 0 && paragraph('Merging the base conflicted in ', joinInline(paths, ', '), '.');
}

/** Renders, for each auto-fix of `task`, why it started and what it changed. */
export function renderAutoFixSummaries({ autoFixes = [], handoff, guidance }: Task): Doc[] {
  const handoffs = [...autoFixes.map(({ previousHandoff }) => previousHandoff), handoff];
  const summaries = handoffs.map((entry) =>
    entry?.status === 'complete' ? splitTitleAndSummary(entry.statement).summary.split('\n') : [],
  );
  return autoFixes.map(({ cause, settledNoteCount, conflictFiles }, index) => {
    const shownLines = new Set(summaries.slice(0, index + 1).flat());
    const newLines = summaries[index + 1]?.filter((line) => line === '' || !shownLines.has(line)) ?? [];
    const summary = [renderConflictFiles(conflictFiles), parseUntrustedMarkdown(newLines.join('\n'))];
    const notes = guidance.notes.slice(settledNoteCount, autoFixes[index + 1]?.settledNoteCount);
    // A request for changes consists of notes that have no `cause`.
    const hasOtherNotes = cause !== 'changes-requested' && notes.some((note) => note.cause !== cause);
    const title = strong(`After ${AUTO_FIX_CAUSE_LABELS[cause]}`, hasOtherNotes && ', and further comments');
    return hasContent(summary) && [paragraph(title), summary];
  });
}
