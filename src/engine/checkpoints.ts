import { getErrorMessage } from '../errors.ts';
import { getJobTimes } from '../run/deadline.ts';
import type { Event } from '../run/journal/events.ts';
import { getBranchUpdate } from '../run/publishing.ts';
import { MAX_UNSAVED_MS } from '../run/reducers/jobs.ts';
import type { State } from '../run/state.ts';
import { isDuplicateEvent } from './inbox.ts';
import type { Journal } from './journal.ts';
import type { Checkpoint, HostEvent, Ports, RunDisplay, RunStore, SaveResult } from './ports.ts';

/** Delays a save so that the next leg starts first, and so that short steps share one push. */
const SAVE_DELAY_MS = 300;
/** The fraction of the budget that may be spent without a checkpoint, excluding in-flight requests. */
const MAX_UNSAVED_BUDGET_FRACTION = 0.02;
const MAX_RETRY_DELAY_MS = 60_000;
/** A deferred save makes no request, so it is repeated without backoff. */
const DEFERRED_RETRY_DELAY_MS = 1000;
/** The number of saves that may follow each other before `minSaveIntervalMs` applies. */
const SAVE_BURST_SIZE = 6;

function getRetainedCommits(state: State): string[] {
  const unfinishedBriefs = state.task.plan.briefs.filter(({ status }) => status !== 'done');
  const briefCommits = unfinishedBriefs.flatMap(({ base, position }) => [base, position?.commit, position?.unfinished]);
  return [...new Set([state.head, ...briefCommits])].filter((commit) => commit !== undefined);
}

/** Schedules journal saves, one at a time, and passes the stored state to `host.announce`. */
export class CheckpointScheduler {
  /** Set when this job may no longer write to the run. */
  fatalResult: { outcome: 'superseded' | 'unsaved'; error?: string } | undefined;
  /** The number of consecutive failed saves. */
  failureCount = 0;
  error: string | undefined;

  readonly #ports: Ports<RunStore & RunDisplay>;
  readonly #journal: Journal;
  readonly #notify: () => void;
  #dueAt = Infinity;
  #notBefore = 0;
  #lastSaveAt: number;
  /** When the token bucket that limits the save rate is full again. */
  #bucketFullAt = 0;
  #failingSince: number | undefined;
  #saving = false;
  #announcing = Promise.resolve();

  constructor(ports: Ports<RunStore & RunDisplay>, journal: Journal, notify: () => void) {
    this.#ports = ports;
    this.#journal = journal;
    this.#notify = notify;
    this.#lastSaveAt = ports.clock.now();
  }

  get isFlushed(): boolean {
    return !this.#saving && this.#journal.unsaved.length === 0;
  }

  /** Schedules a save for the event. `published`, and spend below `MAX_UNSAVED_BUDGET_FRACTION`, wait for the periodic save. */
  onEvent({ type, at }: Event): void {
    const { state, stored } = this.#journal;
    const isBelowThreshold =
      !this.#ports.host.savesEveryCharge &&
      state.task.usage.usd - stored.task.usage.usd <
        MAX_UNSAVED_BUDGET_FRACTION * (state.settings.budget.usd ?? Infinity);
    if (type !== 'published' && !(type === 'usage-recorded' && isBelowThreshold))
      this.#dueAt = Math.min(this.#dueAt, at + SAVE_DELAY_MS);
  }

  /** Starts a save if one is due, and returns when to call again. `urgent` means that the loop is blocked on the save. */
  saveIfDue(urgent: boolean, isPublishAwaited = false): number {
    if (this.#saving || this.fatalResult) return Infinity;
    const { state, unsaved } = this.#journal;
    const now = this.#ports.clock.now();
    const periodicSaveAt =
      state.status === 'running' || unsaved.length > 0
        ? this.#lastSaveAt + getJobTimes(state).saveIntervalMs
        : Infinity;
    const nextTokenAt = this.#bucketFullAt - (SAVE_BURST_SIZE - 1) * this.#minSaveIntervalMs;
    const scheduledAt = Math.max(Math.min(this.#dueAt, periodicSaveAt), nextTokenAt);
    const at = Math.max(urgent ? now : scheduledAt, this.#notBefore);
    if (at > now) return at;
    this.#save(isPublishAwaited).catch((error: unknown) => {
      this.fatalResult ??= { outcome: 'unsaved', error: getErrorMessage(error) };
      this.#notify();
    });
    return Infinity;
  }

  get #minSaveIntervalMs(): number {
    return Math.min(this.#ports.host.minSaveIntervalMs, getJobTimes(this.#journal.state).saveIntervalMs);
  }

  waitForAnnouncements(): Promise<void> {
    return this.#announcing;
  }

  async #save(isPublishAwaited: boolean): Promise<void> {
    const { clock, host } = this.#ports;
    const journal = this.#journal;
    if (journal.unsaved.length === 0) journal.append({ type: 'tick' });
    this.#saving = true;
    this.#dueAt = Infinity;
    this.#lastSaveAt = clock.now();
    // Urgent saves may find the bucket empty. They add no debt, so no later save waits for more than one interval.
    const missingMs = Math.max(this.#bucketFullAt - clock.now(), 0) + this.#minSaveIntervalMs;
    this.#bucketFullAt = clock.now() + Math.min(missingMs, SAVE_BURST_SIZE * this.#minSaveIntervalMs);
    const { state } = journal;
    const checkpoint: Checkpoint = {
      events: journal.beginSave(),
      state,
      retainedCommits: getRetainedCommits(state),
      branch: getBranchUpdate(state, isPublishAwaited),
    };

    const cancel = clock.after(MAX_UNSAVED_MS - (clock.now() - (this.#failingSince ?? clock.now())), () => {
      this.fatalResult ??= {
        outcome: 'unsaved',
        error: this.error ?? 'Storing the run did not finish in ten minutes.',
      };
      this.#notify();
    });
    const saved = await host
      .save(checkpoint)
      .catch((error: unknown): SaveResult => ({ outcome: 'failed', error: String(error) }));
    cancel();
    this.#saving = false;
    if (saved.outcome === 'saved') this.#handleSuccess(checkpoint, saved);
    else if (saved.outcome === 'superseded') this.fatalResult = { outcome: 'superseded' };
    else this.#handleFailure(checkpoint, saved);
    this.#notify();
  }

  #handleSuccess({ events, branch }: Checkpoint, { hostEvents }: Extract<SaveResult, { outcome: 'saved' }>): void {
    const { clock, host } = this.#ports;
    const journal = this.#journal;
    journal.markStored(events.length);
    this.failureCount = 0;
    this.#failingSince = undefined;
    const newEvents = this.#selectNewEvents(hostEvents, branch);
    const isPublishStalled = branch.due && branch.commit !== branch.expected && newEvents.length === 0;
    this.#notBefore = isPublishStalled ? clock.now() + Math.min(getJobTimes(journal.state).saveIntervalMs, 15_000) : 0;
    for (const hostEvent of newEvents) journal.append(hostEvent);
    if (journal.stored.stop && !journal.state.stop) return;
    // A failed post is retried after a later checkpoint, or by a later job.
    this.#announcing = this.#announcing.then(() => host.announce(journal.stored)).catch(() => {});
  }

  #selectNewEvents(hostEvents: HostEvent[], branch: Checkpoint['branch']): HostEvent[] {
    // Ignore a `published` event for `branch.expected`: it is redundant, and may predate a branch reconciliation.
    return hostEvents.filter(
      (hostEvent) =>
        !(hostEvent.type === 'published' && hostEvent.commit === branch.expected) &&
        !isDuplicateEvent(this.#journal.state, hostEvent),
    );
  }

  #handleFailure({ branch }: Checkpoint, result: Extract<SaveResult, { error: string }>): void {
    const { error } = result;
    const now = this.#ports.clock.now();
    this.error = error;
    this.failureCount += 1;
    this.#failingSince ??= this.#lastSaveAt;
    let delayMs = Math.min(500 * 2 ** this.failureCount, MAX_RETRY_DELAY_MS);
    if (result.outcome === 'deferred') {
      for (const hostEvent of this.#selectNewEvents(result.hostEvents, branch)) this.#journal.append(hostEvent);
      delayMs = DEFERRED_RETRY_DELAY_MS;
    }
    const retryDeadline = this.#failingSince + MAX_UNSAVED_MS;
    this.#dueAt = this.#notBefore = Math.min(now + delayMs, retryDeadline);
    if (now >= retryDeadline) this.fatalResult = { outcome: 'unsaved', error };
  }
}
