import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { JOURNAL_FORMAT } from '../../run/journal/events.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import type { State } from '../../run/state.ts';
import type { RenderContext } from '../../views/render-context.ts';
import type { ProjectStore } from './project-store.ts';
import type { StoredRun } from './stored-run.ts';

export interface RunStatusSnapshot {
  state: State;
  renderContext: RenderContext;
  /** The pid of the process that holds the run lock. */
  pid: number | undefined;
}

/** Reads the current state of `run` from outside its job: from `live.json` if that is current, or else from the journal. */
export function readRunStatus(project: ProjectStore, run: StoredRun): RunStatusSnapshot {
  const pid = getLockHolderPid(project.stateDirectory);
  const live = pid === undefined ? undefined : run.readMetadata('live');
  // A process of another version holds a state of another shape.
  if (live && live.pid === pid && live.state.start.format === JOURNAL_FORMAT)
    return { state: live.state, renderContext: { now: Date.now(), activity: live.activity }, pid };
  const state = foldJournal(run.readEvents());
  // Elapsed time does not advance while no process holds the run lock.
  return { state, renderContext: { now: pid === undefined ? state.updatedAt : Date.now() }, pid };
}
