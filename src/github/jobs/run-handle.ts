import { appendEvent } from '../../run/journal/append.ts';
import type { Event, EventInput } from '../../run/journal/events.ts';
import type { Stop } from '../../run/journal/schemas.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import type { State } from '../../run/state.ts';
import type { Job } from '../actions/job.ts';
import { retryOperation } from '../api/retry.ts';
import { CommentStore } from '../display/comment-store.ts';
import { Display } from '../display/display.ts';
import { summarizePushError } from '../state/push-errors.ts';
import type { Remote } from '../state/remote.ts';
import { StateRef } from '../state/state-ref.ts';
import type { StoredRun } from '../state/stored-run.ts';

/** A restored run, with the operations that a job can perform without the engine. */
export class RunHandle {
  readonly events: Event[];
  readonly state: State;
  readonly ref: StateRef;
  readonly comments: CommentStore;
  readonly display: Display;
  readonly #job: Job;

  constructor(job: Job, remote: Remote, stored: StoredRun) {
    this.#job = job;
    this.events = [...stored.events];
    this.state = foldJournal(this.events);
    this.ref = new StateRef(remote, stored);
    // The previous job crashed before journaling its push. Record it, or a commit that a user dropped would be
    // restored.
    const { published, comments } = stored.record;
    if (published && published !== this.state.published) this.appendEvents([{ type: 'published', commit: published }]);
    this.comments = new CommentStore(job, stored.run, comments ?? { ids: {}, at: this.state.start.at });
    this.display = new Display(job, this.comments, this.ref, this.state);
  }

  /** Buffers events for the next write. `at` defaults to `state.updatedAt`, so that no elapsed time is charged. */
  appendEvents(eventInputs: readonly EventInput[], at = this.state.updatedAt): void {
    const events = eventInputs.flatMap((input) => appendEvent(this.state, input, { at, redact: this.#job.redact }));
    this.events.push(...events);
    this.ref.appendEvents(events);
  }

  /**
   * Appends events at the current time. First closes a crashed job, so that the time since its crash is not
   * charged.
   */
  appendEventsNow(eventInputs: readonly EventInput[]): void {
    const closingEvents: EventInput[] = this.state.job?.open ? [{ type: 'jobs-lost', jobs: [] }] : [];
    this.appendEvents([...closingEvents, ...eventInputs], this.#job.clock.now());
  }

  /** Stores the buffered events. Returns false if another job has written the state ref since the restore. */
  store(): Promise<boolean> {
    const write = async (): Promise<boolean> => {
      const writeResult = await this.ref.write({ events: [], comments: this.comments.index });
      if (writeResult.outcome === 'rejected')
        throw new Error(`The run's state could not be pushed: ${summarizePushError(writeResult.message)}`);
      return writeResult.outcome === 'overtaken' ? write() : writeResult.outcome === 'stored';
    };
    return retryOperation(this.#job.clock, write, { delaysMs: [1000, 4000, 10_000] });
  }

  /** Stores and announces `stop`; a pending `state.stopping` takes precedence. Returns whether both succeeded. */
  async stop(stop: Stop): Promise<boolean> {
    this.appendEventsNow([{ type: 'stopped', stop: this.state.stopping ?? stop }]);
    return (await this.store()) && this.display.announce(this.state, { lastChance: true });
  }
}

/** A question on a stopped run gets the same number of job attempts as other work. */
const MAX_JOBS_PER_QUESTION = 3;

/** A schedule can fire hours late, so a job waits for a pause shorter than this. */
const MAX_IN_JOB_PAUSE_MS = 30 * 60_000;
/** Once model requests have failed for this long, no runner is held even for a short pause. */
const MAX_IN_JOB_OUTAGE_MS = 2 * 3_600_000;

/** Whether the run is parked, and resumes soon enough for a job to wait for it. */
export function isShortPause({ parked, failingSince }: State, now: number): boolean {
  if (!parked || parked.fresh) return false;
  if (parked.isAwaited) return true;
  return parked.until - now < MAX_IN_JOB_PAUSE_MS && now - (failingSince ?? now) < MAX_IN_JOB_OUTAGE_MS;
}

/** Whether the engine has work at time `now`, including a short pause to wait for. */
export function isDue(state: State, now: number): boolean {
  if (state.status === 'running' || (state.parked && state.parked.until <= now) || isShortPause(state, now))
    return true;
  const question = state.commands.findLast(({ id }) => state.unanswered.includes(id));
  return (
    question !== undefined &&
    state.jobs.filter(({ startedAt }) => startedAt > question.at).length < MAX_JOBS_PER_QUESTION
  );
}
