// What an undo or a redo changes, and the history that makes a redo possible.
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../errors.ts';
import { copyPathsFromTree, type GitPath, listParentDirectories, toText } from '../../git/trees.ts';
import { getConcludedRounds } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { replaceInside } from '../../system/nofollow-fs.ts';
import { applyUserEdits } from '../../workspace/in-place/edit-tracker.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import {
  createUserEditMatcher,
  getRecordedCommit,
  listWriterIntervals,
  readUndoHistory,
  resolveEditLog,
  resolveLastResult,
} from '../store/run-change.ts';
import {
  type ChangedIgnoredFile,
  listChangedIgnoredFiles,
  listModePaths,
  restoreStartFiles,
} from '../store/start-files.ts';
import type { StoredRun } from '../store/stored-run.ts';

export interface UndoPlan {
  /** Completes "the directory goes back to". */
  targetName: string;
  /** The directory receives the change `from..to`. */
  from: string;
  to: string;
  /** The start or round, without the user's edits that `to` keeps. */
  target: string;
  /** Files whose change may be the user's. */
  unattributedPaths: GitPath[];
  /** What happens to files that git ignores. */
  ignoredChanges: Array<{ path: string; action: 'create' | 'change' | 'delete' }>;
  /** Ignored files that the user changed last, which stay as they are. */
  keptPaths: string[];
  /** Called once the tree is switched. Applies `ignoredChanges`, and updates the undo history. */
  finish(switched: { before: string; after: string; paths: string[] }): void;
}

export interface UndoContext {
  workspace: InPlaceWorkspace;
  run: StoredRun;
  state: State;
}

const COPY_OPTIONS = { recursive: true, verbatimSymlinks: true } as const;

const getBackupDirectory = (run: StoredRun, index: number): string => join(run.path, 'undo', String(index));

function getRoundCommit(state: State, round: string): string {
  const rounds = getConcludedRounds(state);
  const commit = rounds.find(({ number }) => String(number) === round)?.commit;
  if (commit) return commit;
  const numbers = rounds.map(({ number }) => number).join(', ');
  throw new UsageError(
    `--round cannot be "${round}". ${numbers ? `The scored rounds are: ${numbers}.` : 'The run has no scored round.'}`,
  );
}

/** Plans the return to `round`, or without one to the start, for which ignored files and modes are recorded too. */
export async function planUndo(context: UndoContext, round: string | undefined): Promise<UndoPlan> {
  const { workspace, run, state } = context;
  const { root } = workspace;
  const history = readUndoHistory(run, state);
  const target = round === undefined ? state.start.head : getRoundCommit(state, round);
  const from = await resolveLastResult(workspace, run, state);
  const editLog = await resolveEditLog(workspace, run, state, from);
  const { tree, conflicts } = await applyUserEdits(workspace.repository, target, editLog);
  // A file in which the user edited the run's own lines stays as it is.
  const to = await copyPathsFromTree(workspace.repository, tree, from, (path) => conflicts.includes(path));
  const isUserEdit = createUserEditMatcher(root, listWriterIntervals(run, state));
  // The switch of the tree changes these files' times.
  const userPaths = new Set(listModePaths(run).filter(isUserEdit));
  const changedFiles = round === undefined ? listChangedIgnoredFiles(run) : [];
  const ignoredFiles = changedFiles.filter(({ path }) => !isUserEdit(path));
  return {
    targetName: round === undefined ? 'the start of the run' : `round ${round}`,
    from,
    to,
    target,
    unattributedPaths: editLog.unattributedPaths,
    ignoredChanges: ignoredFiles.map(({ path, isDeleted }) => ({ path, action: isDeleted ? 'create' : 'change' })),
    keptPaths: changedFiles.map(({ path }) => path).filter(isUserEdit),
    finish({ before, after, paths }) {
      const backupDirectory = getBackupDirectory(run, history.length);
      rmSync(backupDirectory, { recursive: true, force: true });
      for (const { path } of ignoredFiles.filter(({ isDeleted }) => !isDeleted))
        cpSync(join(root, path), join(backupDirectory, path), COPY_OPTIONS);
      const record = { runCommit: getRecordedCommit(state), target: to, before, after, ignoredFiles };
      run.writeMetadata('undo', [...history, record]);
      if (round !== undefined) return;
      const writtenPaths = new Set(
        [...paths.map(toText), ...ignoredFiles.map(({ path }) => path)].flatMap((path) => [
          path,
          ...listParentDirectories(path),
        ]),
      );
      restoreStartFiles(run, root, (path) => (writtenPaths.has(path) ? !userPaths.has(path) : !isUserEdit(path)));
    },
  };
}

/** Plans the reversal of the latest undo. */
export function planRedo(context: UndoContext): UndoPlan {
  const { workspace, run } = context;
  const history = readUndoHistory(run, context.state);
  const record = history.pop();
  if (!record) throw new UsageError('There is no undo to take back.');
  const editedPaths = new Set(listChangedIgnoredFiles(run).map(({ path }) => path));
  const isKept = ({ path }: ChangedIgnoredFile): boolean => editedPaths.has(path);
  const ignoredFiles = record.ignoredFiles.filter((file) => !isKept(file));
  return {
    targetName: 'the state before the last undo',
    from: record.after,
    to: record.before,
    target: record.before,
    unattributedPaths: [],
    ignoredChanges: ignoredFiles.map(({ path, isDeleted }) => ({ path, action: isDeleted ? 'delete' : 'change' })),
    keptPaths: record.ignoredFiles.filter(isKept).map(({ path }) => path),
    finish() {
      for (const { path, isDeleted } of ignoredFiles) {
        const backupPath = join(getBackupDirectory(run, history.length), path);
        if (isDeleted) rmSync(join(workspace.root, path));
        else
          replaceInside(workspace.root, path, (temporaryPath) =>
            cpSync(backupPath, String(temporaryPath), COPY_OPTIONS),
          );
      }
      run.writeMetadata('undo', history);
    },
  };
}
