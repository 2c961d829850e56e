import type { Activity } from '../../engine/ports.ts';
import { getErrorMessage } from '../../errors.ts';
import type { State } from '../../run/state.ts';
import { createMutex } from '../../system/mutex.ts';
import { renderBoard } from '../../views/board.ts';
import { BOARD_KEY } from '../../views/markers.ts';
import type { RenderContext } from '../../views/render-context.ts';
import type { Job } from '../actions/job.ts';
import type { Api } from '../api/schemas.ts';
import { type CheckSummary, getFailedChecks, readChecks } from '../ci/checks.ts';
import { MAX_CI_GRACE_MS } from '../ci/wait-for-ci.ts';
import { type CommentStore, getPrimaryThread } from './comment-store.ts';
import { RateLimiter } from './rate-limiter.ts';

/** An edit costs two calls: it also invalidates the ETag of the comment list that the inbox polls. */
const CALLS_PER_EDIT = 2;
const CALLS_PER_CI_READ = 3;
/** Changes within this interval are batched into one edit. */
const DEBOUNCE_MS = 1000;
const HEARTBEAT_MS = 5 * 60_000;
const CI_POLL_INTERVAL_MS = { present: 10 * 60_000, absent: 30 * 60_000 };
/** Added to `nextUpdateAt` to cover the gap between two jobs. */
const NEXT_UPDATE_MARGIN_MS = 10 * 60_000;

/** A fingerprint of the state that acknowledges commands. A change bypasses the board's rate limiter. */
const getCommandFingerprint = ({ commands, stopping, task }: State): string =>
  [commands.length, commands.filter((record) => record.effectiveAt).length, stopping?.cause, task.number].join();
const getStepFingerprint = ({ running, task }: State): string =>
  [task.gate.rounds.length, ...running.map(({ step }) => step.id)].join();

/** Maintains the run's board comment. Update failures are logged and never propagate. */
export class Board {
  /** Whether the wake workflow exists. */
  hasWakeWorkflow: boolean | undefined;
  /** The workflow run that this job dispatched last. */
  queuedJobUrl: string | undefined;
  readonly #job: Job;
  readonly #comments: CommentStore;
  readonly #rateLimiter: RateLimiter;
  /** The engine's in-memory state, which may be ahead of the stored state. */
  #live: { state: State; activity: Activity } | undefined;
  #isDirty = false;
  #published = { commit: '', since: 0 };
  #lastRendered: { at: number; commandFingerprint: string; stepFingerprint: string } | undefined;
  #ci: { commit: string; checks: CheckSummary; at: number } | undefined;
  #timer: { at: number; cancel(): void } | undefined;
  readonly #runExclusive = createMutex();
  #isFailing = false;
  #isClosed = false;

  constructor(job: Job, comments: CommentStore) {
    this.#job = job;
    this.#comments = comments;
    this.#rateLimiter = new RateLimiter(job.client.rateLimitState);
  }

  getRenderContext(state: State): RenderContext {
    const now = this.#job.clock.now();
    const checks = this.#ci?.commit === state.published ? this.#ci.checks : undefined;
    const recordedFailures =
      state.task.verification.ci?.commit === state.published ? state.task.verification.ci.failures : [];
    const failures = (checks ? getFailedChecks(checks) : []).map(({ name, url }) => ({
      name,
      url,
      failsOnBase: recordedFailures.find((failure) => failure.name === name)?.failsOnBase,
    }));
    return {
      now,
      activity: this.#live?.activity,
      ci: checks && { verdict: checks.verdict, failures },
      hasWakeWorkflow: this.hasWakeWorkflow,
      queuedJobUrl: this.queuedJobUrl,
      nextUpdateAt: Math.max(now + HEARTBEAT_MS, this.#rateLimiter.getNextAllowedTime(false)) + NEXT_UPDATE_MARGIN_MS,
    };
  }

  recordChecks(commit: string, checks: CheckSummary): void {
    this.#isDirty ||= this.#ci?.checks.verdict !== checks.verdict;
    this.#ci = { commit, checks, at: this.#job.clock.now() };
    this.#scheduleRefresh();
  }

  /** Fetches the checks of the published commit, unless the cached result is newer than `maxAgeMs`. */
  async refreshChecks({ published, task }: State, maxAgeMs: number): Promise<void> {
    const now = this.#job.clock.now();
    if (published === task.startCommit || (this.#ci?.commit === published && now - this.#ci.at < maxAgeMs)) return;
    // A conditional request for unchanged checks costs no rate limit.
    if (this.#ci?.commit !== published || this.#ci.checks.verdict === 'pending')
      this.#rateLimiter.recordCalls(CALLS_PER_CI_READ, now);
    this.#ci = { commit: published, checks: await readChecks(this.#job, published), at: now };
  }

  scheduleUpdate(state: State, activity: Activity): void {
    this.#live = { state, activity };
    if (state.published !== this.#published.commit)
      this.#published = { commit: state.published, since: this.#job.clock.now() };
    this.#isDirty = true;
    this.#scheduleRefresh();
  }

  #getNextRefreshTime(state: State): number {
    const lastRendered = this.#lastRendered;
    const earliestTime = this.#job.clock.now() + DEBOUNCE_MS;
    if (!lastRendered) return Math.max(earliestTime, this.#rateLimiter.getNextAllowedTime(true));
    if (lastRendered.commandFingerprint !== getCommandFingerprint(state))
      return Math.max(earliestTime, this.#job.client.rateLimitState.blockedUntil);
    if (lastRendered.stepFingerprint !== getStepFingerprint(state))
      return Math.max(earliestTime, this.#rateLimiter.getNextAllowedTime(true));
    return Math.max(
      earliestTime,
      this.#rateLimiter.getNextAllowedTime(false),
      lastRendered.at + (this.#isDirty ? 0 : HEARTBEAT_MS),
    );
  }

  #scheduleRefresh(): void {
    if (!this.#live || this.#isClosed) return;
    const { state } = this.#live;
    const at = this.#getNextRefreshTime(state);
    if (this.#timer && this.#timer.at <= at) return;
    this.#timer?.cancel();
    const cancel = this.#job.clock.after(at - this.#job.clock.now(), () => {
      this.#refresh().catch((error) => this.#job.log.warn(getErrorMessage(error)));
    });
    this.#timer = { at, cancel };
  }

  /** False during the grace period after a push, when CI that has not started would be reported as absent. */
  #isCiDue(): boolean {
    const now = this.#job.clock.now();
    if (now - this.#published.since < MAX_CI_GRACE_MS) return false;
    return (
      !this.#ci || now - this.#ci.at >= CI_POLL_INTERVAL_MS[this.#ci.checks.verdict === 'absent' ? 'absent' : 'present']
    );
  }

  async #refresh(): Promise<void> {
    const state = this.#live?.state;
    // A stop is rendered only after it is stored, by `updateNow`.
    const isRunning = (): boolean => state?.status === 'running' && !this.#isClosed;
    if (state && isRunning()) {
      if (this.#isCiDue()) await this.refreshChecks(state, 0);
      await this.#editComment(state, this.#job.client.noRetryApi, isRunning);
    }
    this.#timer = undefined;
    if (isRunning()) this.#scheduleRefresh();
  }

  /** Renders stored `state` immediately, bypassing the rate limiter. */
  updateNow(state: State): Promise<unknown> {
    return this.#editComment(state, this.#job.client.api, () => true);
  }

  /** Edits are serialized, so that an older body never overwrites a newer one. */
  #editComment(state: State, api: Api, isStillNeeded: () => boolean): Promise<unknown> {
    const { clock, log } = this.#job;
    return this.#runExclusive(async () => {
      if (!isStillNeeded()) return;
      this.#rateLimiter.recordCalls(CALLS_PER_EDIT, clock.now());
      this.#lastRendered = {
        at: clock.now(),
        commandFingerprint: getCommandFingerprint(state),
        stepFingerprint: getStepFingerprint(state),
      };
      this.#isDirty = false;
      try {
        await this.#comments.upsert(
          getPrimaryThread(state),
          BOARD_KEY,
          renderBoard(state, this.getRenderContext(state)),
          api,
        );
        this.#isFailing = false;
      } catch (error) {
        if (!this.#isFailing)
          log.warn(`The board could not be updated, and the work goes on. ${getErrorMessage(error)}`);
        this.#isFailing = true;
        this.#isDirty = true;
      }
    });
  }

  /** Cancels scheduled refreshes. */
  close(): void {
    this.#isClosed = true;
    this.#timer?.cancel();
  }
}
