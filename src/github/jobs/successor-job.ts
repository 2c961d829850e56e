import type { State } from '../../run/state.ts';
import { dispatchRelayJob, enableWakeWorkflow } from '../actions/dispatch.ts';
import type { Job } from '../actions/job.ts';
import { getCurrentJobLink, hasActiveJob, listRelayRuns } from '../actions/job-history.ts';
import { isDue, type RunHandle } from './run-handle.ts';

/** Queues the successor job and returns whether that succeeded. A failure is posted on the pull request immediately. */
export async function queueSuccessor(job: Job, { state, display }: RunHandle, workflow?: string): Promise<boolean> {
  const dispatch = await dispatchRelayJob(job, state.start.run, workflow);
  if ('url' in dispatch) {
    display.board.queuedJobUrl = dispatch.url;
    return true;
  }
  job.log.warn(dispatch.error);
  await display.postNotice(
    state,
    `dispatch-${state.jobs.at(-1)?.id ?? getCurrentJobLink(job.context).id}`,
    dispatch.error,
  );
  return false;
}

/** The successor is queued in the run's concurrency group at the claim, so it starts however this job ends. */
export class SuccessorJob {
  readonly #job: Job;
  readonly #run: RunHandle;
  #queued: Promise<boolean> | undefined;

  constructor(job: Job, run: RunHandle) {
    this.#job = job;
    this.#run = run;
  }

  queueOnce(): void {
    this.#queued ??= Promise.all([queueSuccessor(this.#job, this.#run), enableWakeWorkflow(this.#job)]).then(
      ([queued, hasWakeWorkflow]) => {
        this.#run.display.board.hasWakeWorkflow = hasWakeWorkflow;
        return queued;
      },
    );
  }

  /** Resolves when `board.hasWakeWorkflow` has been set. */
  async waitUntilQueued(): Promise<void> {
    await this.#queued;
  }

  /** Ensures that a successor is queued if the run has remaining work. */
  async ensureQueued(state: State): Promise<void> {
    const queued = await this.#queued;
    if (queued === undefined || !isDue(state, this.#job.clock.now())) return;
    // A queued job has the secrets from the time it was queued, so rejected credentials require a new dispatch.
    if (state.parked?.fresh || !queued || !(await this.#isStillQueued(state)))
      await queueSuccessor(this.#job, this.#run);
  }

  async #isStillQueued(state: State): Promise<boolean> {
    const { file, runId } = this.#job.context.workflow;
    const runs = await listRelayRuns(this.#job, file).catch(() => undefined);
    if (runs === undefined) return true;
    const otherRuns = runs.filter(({ id }) => Number(id) !== runId);
    return hasActiveJob(state, otherRuns);
  }
}
