// Renders the changes that agents made and that are in no commit.
import type { Uncommitted } from '../../run/journal/schemas.ts';
import type { State } from '../../run/state.ts';
import { pluralize } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { code, codeBlock, type Doc, type Inline, list, paragraph, strong } from '../document.ts';
import { isGitHubRun } from './command-hints.ts';
import { truncateList } from './truncate-list.ts';

const MAX_VISIBLE_CHANGES = 25;

const REASONS: Readonly<Record<Uncommitted['reason'], string>> = {
  ignored: 'git ignores it',
  unreadable: 'git cannot read it',
  stash: 'left in stash',
  branch: 'committed off the work branch, on',
  worktree: 'left in the linked worktree',
  protected: 'it is protected',
  submodule: 'it is inside a submodule',
  preexisting: 'an earlier workflow step made it, so it may hold a secret',
};

function renderLocation(state: State, { patchFile, unstored }: Uncommitted): Inline {
  if (patchFile) return ['Kept as ', code(isGitHubRun(state) ? `texts/${patchFile}` : `.marathon/${patchFile}`), '.'];
  if (unstored === 'size') return 'Too large to keep.';
  if (unstored === 'secret') return 'Not kept, as it may hold a secret.';
  return isGitHubRun(state) ? 'Not kept.' : 'It is only on disk.';
}

function renderApplyInstructions(state: State, patchFile: string): Doc {
  const commands = isGitHubRun(state)
    ? `git fetch origin refs/marathon/runs/${state.start.run}\ngit show FETCH_HEAD:texts/${patchFile} | git apply`
    : `git apply .marathon/${patchFile}`;
  return [paragraph('To get a kept change, apply its patch. For example:'), codeBlock(commands)];
}

export function renderUncommittedChanges(state: State): Doc {
  const { uncommitted = [] } = state;
  if (uncommitted.length === 0) return undefined;
  const patchFile = uncommitted.find((change) => change.patchFile)?.patchFile;
  return [
    paragraph(strong(`Not committed: ${pluralize(uncommitted.length, 'change')} that agents made.`)),
    list(
      truncateList(uncommitted, MAX_VISIBLE_CHANGES, (change) => [
        code(truncateEnd(change.path, 200)),
        `: ${REASONS[change.reason]}`,
        change.source !== undefined && [' ', code(truncateEnd(change.source, 100))],
        '. ',
        renderLocation(state, change),
      ]),
    ),
    uncommitted.length > MAX_VISIBLE_CHANGES &&
      paragraph('The ', code('uncommitted-updated'), " events in the run's journal name them all."),
    patchFile !== undefined && renderApplyInstructions(state, patchFile),
  ];
}
