import { getErrorMessage } from '../../errors.ts';
import type { Post, State, Status } from '../../run/state.ts';
import { BOARD_KEY } from '../../views/markers.ts';
import { renderNotice, renderPost } from '../../views/posts.ts';
import { isQuestionFormActive } from '../../views/question-form.ts';
import type { Job } from '../actions/job.ts';
import { getHttpStatus } from '../api/errors.ts';
import type { StateRef } from '../state/state-ref.ts';
import { Board } from './board.ts';
import { type CommentStore, getPrimaryThread } from './comment-store.ts';
import { convertToDraft, updatePullRequest, updateTitle } from './pull-request.ts';
import { postThreadReplies } from './thread-replies.ts';

const MAX_CI_AGE_MS = 30_000;
/** After this delay, check for a takeover: without the workflow's `concurrency` key, another job can claim the run. */
const TAKEOVER_CHECK_DELAY_MS = 10_000;
/** Retrying a rejected post at every checkpoint would exhaust the rate limit. */
const REJECTED_POST_COOLDOWN_MS = 30 * 60_000;

export const getRunThreads = (state: State): number[] => [
  ...new Set([getPrimaryThread(state), state.start.github?.issue ?? getPrimaryThread(state)]),
];

/** Returns the thread of the command that `post` replies to, or else the primary thread. */
function getPostThread(state: State, post: Post): number {
  const url = 'to' in post ? state.commands.findLast(({ id }) => id === post.to)?.url : undefined;
  return getRunThreads(state).find((thread) => url?.includes(`/${thread}#`)) ?? getPrimaryThread(state);
}

const getQuestionFormFingerprint = (state: State): string =>
  JSON.stringify([
    state.task.number,
    isQuestionFormActive(state),
    state.task.guidance.questions.map(({ answer }) => answer?.at),
  ]);

const isTransientError = (error: unknown): boolean =>
  getHttpStatus(error) === 429 || (getHttpStatus(error) ?? 0) >= 500;

/** Publishes a run's board, posts and pull request state. No method rejects or stops the run. */
export class Display {
  readonly board: Board;
  readonly #job: Job;
  readonly #comments: CommentStore;
  readonly #ref: StateRef;
  readonly #restoredAt: number;
  readonly #cooldownUntil = new Map<string, number>();
  #isIndexSynced = false;
  /** The last announced status; initially the restored one. */
  #status: Status;
  #questionFormFingerprint: string;
  #mayBeMarkedReady: boolean;

  constructor(job: Job, comments: CommentStore, ref: StateRef, restoredState: State) {
    this.#job = job;
    this.#comments = comments;
    this.#ref = ref;
    this.#restoredAt = job.clock.now();
    this.board = new Board(job, comments);
    this.#status = restoredState.status;
    this.#questionFormFingerprint = getQuestionFormFingerprint(restoredState);
    // The job that accepted a follow-up task or started an auto-fix may have crashed before converting the pull request to a draft.
    this.#mayBeMarkedReady =
      restoredState.status === 'complete' ||
      restoredState.task.autoFixes !== undefined ||
      (restoredState.task.number > 1 && restoredState.task.usage.legsUsed <= 1);
  }

  /** Loads the index of existing comments once. Returns whether it is loaded. */
  async syncCommentIndex(state: State): Promise<boolean> {
    this.#isIndexSynced ||= await this.#tryUpdate(() => this.#comments.syncIndex(getRunThreads(state)));
    return this.#isIndexSynced;
  }

  /**
   * Publishes stored `state` to GitHub. Returns whether every post exists; missing posts are retried on the next
   * call.
   */
  async announce(state: State, { lastChance: isFinalAttempt = false } = {}): Promise<boolean> {
    if (!(await this.syncCommentIndex(state))) return false;
    const missingPosts = state.posts.filter(({ key }) => !this.#comments.has(key));
    const memo = missingPosts.find(({ kind }) => kind === 'stop');
    if (!memo && state.task.number === 1 && missingPosts.some(({ kind }) => kind === 'kickoff'))
      await this.#tryUpdate(() => updateTitle(this.#job, state));
    for (const post of missingPosts) if (post !== memo) await this.#tryUpdate(() => this.#publishPost(state, post));
    await this.#tryUpdate(() => this.#updateQuestionForm(state));

    if (state.status === 'running' && this.#mayBeMarkedReady) {
      this.#mayBeMarkedReady = false;
      await this.#tryUpdate(() => convertToDraft(this.#job, state));
    }
    this.#mayBeMarkedReady ||= state.status === 'complete';
    // A dismissed follow-up completes without a new memo, but its pull request must leave the draft state too.
    const hasJustCompleted = state.status === 'complete' && this.#status !== 'complete';
    const canPostMemo =
      (memo !== undefined || hasJustCompleted) && (await this.#updatePullRequest(state, isFinalAttempt));
    if (state.status !== 'running' && (memo || state.status !== this.#status)) await this.board.updateNow(state);
    this.#status = state.status;
    // The memo is posted last, so its existence tells a later job that the stop was fully announced.
    if (memo && canPostMemo) await this.#tryUpdate(() => this.#publishPost(state, memo));
    return state.posts.every(({ key }) => this.#comments.has(key));
  }

  /**
   * For an idle job: completes an announcement that the previous job left partial. Returns whether every post
   * exists.
   */
  async completeAnnouncement(state: State): Promise<boolean> {
    const wasMemoPending = state.posts.some(({ kind, key }) => kind === 'stop' && !this.#comments.has(key));
    const isFullyPosted = await this.announce(state, { lastChance: true });
    const boardUpdatedAt = this.#comments.getUpdatedAt(BOARD_KEY) ?? 0;
    // GitHub timestamps have one-second resolution. If the memo was pending, `announce` has just updated the board.
    if (!wasMemoPending && boardUpdatedAt + (state.stop ? 1000 : 0) <= state.updatedAt) {
      await this.board.refreshChecks(state, MAX_CI_AGE_MS);
      await this.board.updateNow(state);
    }
    return isFullyPosted;
  }

  /** Posts a message that is not in the journal, at most once per `key`. */
  async postNotice(state: State, key: string, text: string): Promise<void> {
    await this.#tryUpdate(() =>
      this.#comments.post(getPrimaryThread(state), key, renderNotice(state.start.run, key, text)),
    );
  }

  async #updatePullRequest(state: State, isFinalAttempt: boolean): Promise<boolean> {
    const lastSyncedAt = Math.max(state.updatedAt, this.#restoredAt);
    // If the takeover check fails, leave the update to the next job, unless this is the final attempt.
    const isOutdated = async (): Promise<boolean> =>
      this.#job.clock.now() - lastSyncedAt > TAKEOVER_CHECK_DELAY_MS &&
      this.#ref.isTakenOver().catch(() => !isFinalAttempt);
    await this.board.refreshChecks(state, MAX_CI_AGE_MS);
    const canSkipAfter = (error: unknown): boolean => {
      this.#job.log.warn(`The pull request could not be updated. ${getErrorMessage(error)}`);
      return isFinalAttempt || !isTransientError(error);
    };
    const hasReplied = await postThreadReplies(this.#job, state).then(() => true, canSkipAfter);
    const renderContext = this.board.getRenderContext(state);
    return (await updatePullRequest(this.#job, state, renderContext, isOutdated).catch(canSkipAfter)) && hasReplied;
  }

  async #publishPost(state: State, post: Post): Promise<void> {
    const answer = post.kind === 'answer' ? (await this.#ref.texts.read(post.answer.file)).toString() : undefined;
    if (!state.posts.includes(post)) return;
    const { clock } = this.#job;
    if (clock.now() < (this.#cooldownUntil.get(post.key) ?? 0)) return;
    const body = renderPost(state, post, this.board.getRenderContext(state), answer);
    // Fall back to the primary thread: the command's issue may have been locked or deleted.
    for (const thread of new Set([getPostThread(state, post), getPrimaryThread(state)])) {
      try {
        await this.#comments.post(thread, post.key, body);
        return;
      } catch (error) {
        if (isTransientError(error)) throw error;
        this.#cooldownUntil.set(post.key, clock.now() + REJECTED_POST_COOLDOWN_MS);
        if (thread === getPrimaryThread(state)) throw error;
      }
    }
  }

  /** Updates the kickoff comment, except while it accepts checkbox answers: an edit would reset the checkboxes. */
  async #updateQuestionForm(state: State): Promise<void> {
    const fingerprint = getQuestionFormFingerprint(state);
    const kickoff = state.posts.findLast(({ kind }) => kind === 'kickoff');
    if (
      kickoff &&
      fingerprint !== this.#questionFormFingerprint &&
      state.task.guidance.questions.length > 0 &&
      !isQuestionFormActive(state)
    ) {
      await this.#comments.upsert(
        getPrimaryThread(state),
        kickoff.key,
        renderPost(state, kickoff, this.board.getRenderContext(state)),
      );
    }
    this.#questionFormFingerprint = fingerprint;
  }

  async #tryUpdate(operation: () => Promise<unknown>): Promise<boolean> {
    try {
      await operation();
      return true;
    } catch (error) {
      this.#job.log.warn(`The thread could not be brought up to date. ${getErrorMessage(error)}`);
      return false;
    }
  }
}
