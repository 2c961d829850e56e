import type { Checkpoint, HostEvent, SaveResult } from '../../engine/ports.ts';
import { getErrorMessage } from '../../errors.ts';
import type { BranchUpdate } from '../../run/publishing.ts';
import { isUnstorable } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import type { Clock } from '../../system/clock.ts';
import { sleep } from '../../system/clock.ts';
import { createMutex } from '../../system/mutex.ts';
import type { HostRecord } from './layout.ts';
import { parseRejectedPaths, parseRuleViolations, summarizePushError } from './push-errors.ts';
import { getBranchRef, type Remote } from './remote.ts';
import type { StateRef } from './state-ref.ts';
import {
  createBranchDeletedStop,
  createNonFastForwardStop,
  createPushRejectedStop,
  createRuleViolationStop,
  createUnpushableMergeStop,
} from './stop-reasons.ts';

export interface PublisherOptions {
  remote: Remote;
  clock: Clock;
  ref: StateRef;
  /** The run state at restore time. */
  state: State;
  /** The work branch's tip when the job began. */
  tip: string;
  /** Set if every push triggers the repository's CI: the branch then moves only when `branch.due` is true. */
  onlyWhenDue: boolean;
  getCommentIndex(): HostRecord['comments'];
}

interface SavePlan extends Pick<Checkpoint, 'events' | 'retainedCommits'> {
  update: BranchUpdate | undefined;
  /** GitHub rejected a secret or an oversized file that has not been removed yet. */
  hasUnstorableContent: boolean;
  isStopping: boolean;
}

/** The delays between push attempts for one checkpoint. */
const RETRY_DELAYS_MS = [250, 1000];
/**
 * After this many consecutive checkpoints where GitHub accepts the state ref but rejects the branch for an unknown
 * reason, the branch is pushed only every `REJECTION_RETRY_DELAY_MS`, for at most `MAX_REJECTION_DURATION_MS`.
 */
const MAX_UNEXPLAINED_REJECTIONS = 5;
const REJECTION_RETRY_DELAY_MS = 5 * 60_000;
const MAX_REJECTION_DURATION_MS = 4 * 3_600_000;
/** The limit on commits that GitHub rejects for their paths between two successful pushes of the branch. */
const MAX_REJECTED_COMMITS = 10;

/**
 * Stores checkpoints, applies each checkpoint's branch update in the same push, and reports the results as host events.
 * `getBranchUpdate` decides whether the branch may move.
 */
export class Publisher {
  /** When the branch was last pushed; for an earlier job's push, an upper bound. */
  publishedAt: number;
  readonly #options: PublisherOptions;
  readonly #branch: string;
  /** The branch tip that this job last observed. */
  #lastSeenTip: string;
  #isTipOwnCommit = false;
  /** Host events not yet returned to the engine. */
  #hostEvents: HostEvent[] = [];
  #unexplainedRejections: { count: number; since: number; retryAt: number } | undefined;
  /** Commits already pushed to the state ref or the branch, which need not be withheld. */
  #storedCommits: readonly string[];
  /** Commits that GitHub has rejected for their paths since the branch was last pushed. */
  readonly #rejectedCommits = new Set<string>();
  /**
   * Set while the work contains a rejected secret or oversized file. A bundle would copy that file into the state ref,
   * and a journal stored without its commits could not be resumed, so nothing is stored.
   */
  #isDeferring = false;
  /** Serializes polls and pushes: a poll during a push could misread Marathon's commit as a user's. */
  readonly #runExclusive = createMutex();

  constructor(options: PublisherOptions) {
    const { state } = options;
    this.#options = options;
    this.publishedAt = state.updatedAt;
    this.#branch = getBranchRef(state.start.github?.branch ?? '');
    this.#lastSeenTip = state.movedTo ?? state.published;
    this.#storedCommits = [state.head];
    if (options.tip !== this.#lastSeenTip) this.#recordExternalChange(options.tip);
  }

  /** Returns pending host events, including a move or deletion of the branch by someone else. */
  pollBranch(): Promise<HostEvent[]> {
    return this.#runExclusive(async () => {
      // After a failed save the tip may be Marathon's commit, which only the next save can determine.
      if (this.#options.ref.isOutcomeUnknown) return [];
      const tip = await this.#options.remote.fetch(this.#branch, 'history');
      if (tip !== this.#lastSeenTip) this.#recordExternalChange(tip);
      return this.#hostEvents.splice(0);
    });
  }

  #recordExternalChange(tip: string | undefined): void {
    if (tip === undefined)
      this.#hostEvents.push({ type: 'stop-requested', stop: createBranchDeletedStop(this.#options.state) });
    else this.#hostEvents.push({ type: 'branch-moved', tip });
    this.#lastSeenTip = tip ?? this.#lastSeenTip;
    this.#isTipOwnCommit = false;
  }

  #recordPublished(commit: string): void {
    this.#hostEvents.push({ type: 'published', commit });
    this.#lastSeenTip = commit;
    this.#isTipOwnCommit = true;
    this.publishedAt = this.#options.clock.now();
    this.#unexplainedRejections = undefined;
    this.#rejectedCommits.clear();
  }

  save({ events, state, retainedCommits, branch }: Checkpoint): Promise<SaveResult> {
    const needsBranchUpdate = branch.commit !== branch.expected && (branch.due || !this.#options.onlyWhenDue);
    const isStopping = state.stopping !== undefined;
    const isBackingOff = !isStopping && this.#options.clock.now() < (this.#unexplainedRejections?.retryAt ?? 0);
    const plan = {
      isStopping,
      events,
      retainedCommits,
      update: needsBranchUpdate && !isBackingOff ? branch : undefined,
      hasUnstorableContent: state.rejectedPaths.some(isUnstorable),
    };
    return this.#runExclusive(() => this.#storeCheckpoint(plan)).catch((error) => ({
      outcome: 'failed',
      error: getErrorMessage(error),
    }));
  }

  async #storeCheckpoint(plan: SavePlan): Promise<SaveResult> {
    const { ref, clock, getCommentIndex } = this.#options;
    const { events, retainedCommits } = plan;
    if (!plan.hasUnstorableContent) this.#isDeferring = false;
    let update = await this.#validateUpdate(plan.update);
    for (let failureCount = 0; ;) {
      if (this.#isDeferring) {
        const error = 'The work holds a secret or a huge file that has not been taken out.';
        return { outcome: 'deferred', hostEvents: this.#hostEvents.splice(0), error };
      }
      const branch = update && { ref: this.#branch, commit: update.commit, expected: this.#lastSeenTip };
      const work = { keep: retainedCommits, baseCommit: update?.commit ?? this.#lastSeenTip };
      const writeResult = await ref.write({ events, work, branch, comments: getCommentIndex() });
      if (writeResult.outcome === 'overtaken') {
        if (writeResult.published) this.#recordPublished(writeResult.published);
        if (update?.commit === this.#lastSeenTip) update = undefined;
        continue;
      }
      if (writeResult.outcome === 'superseded') return { outcome: 'superseded' };
      if (writeResult.outcome !== 'rejected') {
        if (update) this.#recordPublished(update.commit);
        this.#storedCommits = retainedCommits;
        return { outcome: 'saved', hostEvents: this.#hostEvents.splice(0) };
      }

      const delayMs = RETRY_DELAYS_MS[failureCount];
      const diagnosis = update && (await this.#diagnoseRejection(update.commit, writeResult.message));
      if (diagnosis) {
        if (diagnosis === 'unstorable' && !this.#storedCommits.includes(update?.commit ?? '')) this.#isDeferring = true;
        if (diagnosis !== 'behind' || update?.commit === this.#lastSeenTip) update = undefined;
      } else if (delayMs !== undefined) {
        failureCount += 1;
        await sleep(clock, delayMs);
      } else if (update) {
        update = undefined;
        this.#recordUnexplainedRejection(writeResult.message, plan.isStopping);
      } else {
        return { outcome: 'failed', error: summarizePushError(writeResult.message) };
      }
    }
  }

  /** Backs off, since the fault may be transient. Stops the run if a hook declines the push or a stop is pending. */
  #recordUnexplainedRejection(message: string, isStopping: boolean): void {
    const { clock, state } = this.#options;
    this.#unexplainedRejections ??= { count: 0, since: clock.now(), retryAt: 0 };
    const rejections = this.#unexplainedRejections;
    rejections.count += 1;
    if (rejections.count < MAX_UNEXPLAINED_REJECTIONS) return;
    rejections.retryAt = clock.now() + REJECTION_RETRY_DELAY_MS;
    if (isStopping || /hook declined/.test(message) || clock.now() - rejections.since >= MAX_REJECTION_DURATION_MS)
      this.#hostEvents.push({
        type: 'stop-requested',
        stop: createPushRejectedStop(state, summarizePushError(message)),
      });
  }

  /**
   * Returns `update` only if it fast-forwards `#lastSeenTip`, since `--force-with-lease` permits a
   * non-fast-forward.
   */
  async #validateUpdate(update: BranchUpdate | undefined): Promise<BranchUpdate | undefined> {
    if (!update || update.commit === this.#lastSeenTip) return undefined;
    // The engine has not processed a user's push, which may have dropped commits that this update would restore.
    if (update.expected !== this.#lastSeenTip && !this.#isTipOwnCommit) return undefined;
    if (await this.#options.remote.isAncestor(this.#lastSeenTip, update.commit)) return update;
    this.#hostEvents.push({ type: 'stop-requested', stop: createNonFastForwardStop(this.#options.state) });
    return undefined;
  }

  /** Classifies a rejected branch update. Returns `undefined` if the cause is unknown and a retry may succeed. */
  async #diagnoseRejection(commit: string, message: string): Promise<'behind' | 'unstorable' | 'rejected' | undefined> {
    const { remote, state } = this.#options;
    const tip = await remote.fetch(this.#branch, 'history');
    if (tip !== this.#lastSeenTip) {
      const isOwnCommit =
        tip && (await remote.isAncestor(this.#lastSeenTip, tip)) && (await remote.isAncestor(tip, commit));
      if (isOwnCommit) {
        this.#recordPublished(tip);
        return 'behind';
      }
      this.#recordExternalChange(tip);
      return 'rejected';
    }
    const reportedPaths = parseRejectedPaths(message);
    const paths = reportedPaths.filter(({ path }) => !this.#options.ref.isPendingPath(path));
    if (paths.length > 0) {
      this.#recordRejectedPaths(commit, paths, message);
      return paths.some(isUnstorable) ? 'unstorable' : 'rejected';
    }
    const rules = reportedPaths.length === 0 && parseRuleViolations(message);
    if (!rules) return undefined;
    this.#hostEvents.push({ type: 'stop-requested', stop: createRuleViolationStop(state, rules) });
    return 'rejected';
  }

  /** Asks the engine to rewrite `commit`, or stops the run if rewriting has not changed it or keeps failing. */
  #recordRejectedPaths(commit: string, paths: State['rejectedPaths'], message: string): void {
    const { state } = this.#options;
    const isUnchanged = this.#rejectedCommits.has(commit);
    this.#rejectedCommits.add(commit);
    const workflow = paths.find(({ reason }) => reason === 'workflow');
    // A rewrite removes every workflow change except those of a merge, which would become false without them.
    if (isUnchanged && workflow) {
      this.#hostEvents.push({ type: 'stop-requested', stop: createUnpushableMergeStop(state, workflow.path) });
      return;
    }
    this.#hostEvents.push({ type: 'push-rejected', paths });
    if (isUnchanged || this.#rejectedCommits.size >= MAX_REJECTED_COMMITS) {
      this.#hostEvents.push({
        type: 'stop-requested',
        stop: createPushRejectedStop(state, summarizePushError(message)),
      });
    }
  }
}
