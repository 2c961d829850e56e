import { UsageError } from '../../errors.ts';
import { mergeTrees } from '../../git/merge.ts';
import { type Change, copyPathsFromTree, listChanges, toText } from '../../git/trees.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { getAddedPaths } from '../../workspace/filter/paths.ts';
import { FILE_CLOCK_LAG_MS } from '../../workspace/in-place/edit-tracker.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import { EXIT_CODES, type Invocation, printLines } from '../invocation.ts';
import { withWorkspace } from '../job/with-workspace.ts';
import { listWriterIntervals } from '../store/run-change.ts';
import { isInteractive, promptConfirmation } from '../terminal/prompt.ts';
import type { CommandRequest } from './command-request.ts';
import { planRedo, planUndo, type UndoContext, type UndoPlan } from './undo-plan.ts';

interface UndoOptions {
  round?: string;
  redo?: boolean;
  yes?: boolean;
}

const UNATTRIBUTED_HEADING = 'These changed while a command of the run was going, so they could be yours:';

const formatPathLine = (label: string, path: string): string => `  ${label}  ${toSingleLine(path)}`;

function formatChange({ path, before, after }: Change): string {
  if (!after) return formatPathLine('delete', toText(path));
  return formatPathLine(before ? 'change' : 'create', toText(path));
}

/** Merges the plan's change into `currentTree`. Throws if it conflicts with the user's later edits. */
async function mergePlan(
  { repository }: InPlaceWorkspace,
  { from, to }: UndoPlan,
  currentTree: string,
): Promise<string> {
  const labels = ['your edit', 'undo'] as const;
  const { tree, conflicts } = await mergeTrees(repository, { bases: [from], ours: currentTree, theirs: to, labels });
  if (conflicts.length === 0) return tree;
  throw new UsageError(
    [
      'Nothing was changed, because your later edits to these files would be lost:',
      ...conflicts.map((path) => `  ${toSingleLine(toText(path))}`),
      'Take those edits out first, or copy out the start: marathon restore <new directory>',
    ].join('\n'),
  );
}

/** Asks which of `changes` are the user's own, and returns their paths. */
async function promptForKeptPaths(invocation: Invocation, changes: Change[]): Promise<string[]> {
  if (
    changes.length === 0 ||
    !(await promptConfirmation(invocation, 'Did you make any of the changes that could be yours?'))
  )
    return [];
  const keptPaths: string[] = [];
  for (const { path } of changes)
    if (await promptConfirmation(invocation, `Keep ${toSingleLine(toText(path))} as it is?`)) keptPaths.push(path);
  return keptPaths;
}

async function applyPlan(
  invocation: Invocation,
  { workspace, run, state }: UndoContext,
  plan: UndoPlan,
  { redo, yes }: UndoOptions,
): Promise<number> {
  const { repository } = workspace;
  // An ignored file at a path that the plan creates must be merged, not overwritten.
  const addedPaths = getAddedPaths(await listChanges(repository, plan.from, plan.to));
  const before = await workspace.stageTree(addedPaths);
  const after = await mergePlan(workspace, plan, before);
  const changes = await listChanges(repository, before, after);
  const unattributedPaths = new Set(plan.unattributedPaths);
  const unattributedChanges = changes.filter(({ path }) => unattributedPaths.has(path));
  const changeLines = [
    ...changes.filter(({ path }) => !unattributedPaths.has(path)).map(formatChange),
    ...plan.ignoredChanges.map(({ path, action }) => formatPathLine(action, path)),
    ...(unattributedChanges.length > 0 ? [UNATTRIBUTED_HEADING, ...unattributedChanges.map(formatChange)] : []),
  ];
  const laterEdits = await listChanges(repository, plan.target, after);
  const keptLines = [...laterEdits.map(({ path }) => toText(path)), ...plan.keptPaths].map((path) =>
    formatPathLine('keep  ', path),
  );
  const keptSection = keptLines.length > 0 ? ['Your own edits are kept:', ...keptLines] : [];
  if (changeLines.length === 0) {
    printLines(invocation, `Nothing to change: the directory is at ${plan.targetName}.`, ...keptSection);
    // A redo still leaves the history, so that the next one reaches the undo before.
    if (redo) plan.finish({ before, after, paths: [] });
    return EXIT_CODES.ok;
  }

  printLines(invocation, `To go back to ${plan.targetName}:`, ...changeLines, ...keptSection);
  if (!yes && !isInteractive(invocation)) throw new UsageError('Nothing was changed. To go ahead, add --yes.');
  if (!yes && !(await promptConfirmation(invocation, 'Go ahead?'))) {
    printLines(invocation, 'Nothing was changed.');
    return EXIT_CODES.ok;
  }
  const keptPaths = new Set(yes ? [] : await promptForKeptPaths(invocation, unattributedChanges));
  const finalTree = await copyPathsFromTree(repository, after, before, (path) => keptPaths.has(path));
  if ((await workspace.stageTree(addedPaths)) !== before)
    throw new UsageError('Nothing was changed, because a file was edited meanwhile. Run the command again.');
  const startedAt = Date.now() - FILE_CLOCK_LAG_MS;
  await workspace.switchTree(finalTree);
  plan.finish({
    before,
    after: finalTree,
    paths: changes.map(({ path }) => path).filter((path) => !keptPaths.has(path)),
  });
  run.writeMetadata('writer-intervals', [...listWriterIntervals(run, state), [startedAt, Date.now()]]);
  printLines(invocation, redo ? 'Done.' : 'Done. To take this back: marathon undo --redo');
  return EXIT_CODES.ok;
}

export function runUndoCommand({ invocation, project }: CommandRequest, options: UndoOptions): Promise<number> {
  const run = project.requireRun();
  return withWorkspace(invocation, project, async (workspace) => {
    const context = { workspace, run, state: foldJournal(run.readEvents()) };
    const plan = options.redo ? planRedo(context) : await planUndo(context, options.round);
    return applyPlan(invocation, context, plan, options);
  });
}
