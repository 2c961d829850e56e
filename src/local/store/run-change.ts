// Tells a run's change from the edits that the user made during and after it.
import { listChanges, toBytes, updateTree } from '../../git/trees.ts';
import type { State } from '../../run/state.ts';
import { statInside } from '../../system/nofollow-fs.ts';
import { type EditLog, EMPTY_EDIT_LOG, type TimeInterval } from '../../workspace/in-place/edit-tracker.ts';
import type { InPlaceWorkspace } from '../../workspace/in-place/in-place-workspace.ts';
import type { StoredRun, UndoRecord } from './stored-run.ts';

/** A killed run reports a tool call before the tool writes its files. */
const KILLED_RUN_MARGIN_MS = 2000;

/** Returns the last commit or snapshot of the directory in the journal. */
export function getRecordedCommit({ head, task }: State): string {
  const position = task.plan.briefs.findLast(({ worker }) => worker === 0)?.position;
  return position?.commit === head ? (position.unfinished ?? head) : head;
}

const getEndTime = (run: StoredRun, state: State): number =>
  state.stop ? state.updatedAt : (run.getLastActivityTime() ?? state.updatedAt) + KILLED_RUN_MARGIN_MS;

/** Lists the intervals in which `run` may have written to the directory. An unrecorded time counts as one. */
export function listWriterIntervals(run: StoredRun, state: State): TimeInterval[] {
  const intervals = run.readMetadata('writer-intervals') ?? [[0, getEndTime(run, state)]];
  // A killed run has not stored the interval of its last tool call.
  return state.stop ? intervals : [...intervals, [intervals.at(-1)?.[1] ?? 0, getEndTime(run, state)]];
}

/** Returns a predicate for whether the file at a path in `root` last changed outside all of `writerIntervals`. */
export function createUserEditMatcher(root: string, writerIntervals: TimeInterval[]): (path: string) => boolean {
  return (path) => {
    const changedAt = Number(statInside(root, path)?.ctimeMs ?? 0);
    return !writerIntervals.some(([start, end]) => start <= changedAt && changedAt <= end);
  };
}

/** Returns the tree or commit that `run` left. The journal of a killed run lacks its last edits, so they are added. */
export async function resolveRunResult(workspace: InPlaceWorkspace, run: StoredRun, state: State): Promise<string> {
  const commit = getRecordedCommit(state);
  if (state.stop) return commit;
  const endedAt = getEndTime(run, state);
  const changes = await listChanges(workspace.repository, commit, await workspace.stageTree());
  const runChanges = changes.filter(
    ({ path }) => Number(statInside(workspace.root, toBytes(path))?.ctimeMs ?? 0) <= endedAt,
  );
  return updateTree(
    workspace.repository,
    commit,
    runChanges.map(({ path, after }) => [path, after]),
  );
}

export const readEditLog = (run: StoredRun): EditLog => run.readMetadata('edits') ?? EMPTY_EDIT_LOG;

/** Returns the undos since the run last changed the directory, oldest first. */
export const readUndoHistory = (run: StoredRun, state: State): UndoRecord[] =>
  (run.readMetadata('undo') ?? []).filter(({ runCommit }) => runCommit === getRecordedCommit(state));

/** Returns the tree or commit that `run` or its last undo left. Every other change in the directory is the user's. */
export async function resolveLastResult(workspace: InPlaceWorkspace, run: StoredRun, state: State): Promise<string> {
  return readUndoHistory(run, state).at(-1)?.target ?? resolveRunResult(workspace, run, state);
}

/** Returns the edit log. The changes up to `lastResult` that a killed run did not record are unattributed in it. */
export async function resolveEditLog(
  { repository }: InPlaceWorkspace,
  run: StoredRun,
  state: State,
  lastResult: string,
): Promise<EditLog> {
  const log = readEditLog(run);
  if (state.stop || !state.job || readUndoHistory(run, state).length > 0) return log;
  const paths = (await listChanges(repository, getRecordedCommit(state), lastResult)).map(({ path }) => path);
  return { ...log, unattributedPaths: [...new Set([...log.unattributedPaths, ...paths])] };
}
