import type { Activity, LogEntry } from '../../engine/ports.ts';
import { getOpenQuestions } from '../../run/selectors.ts';
import type { Post, State } from '../../run/state.ts';
import { pluralize } from '../../text/format.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { formatLogLine } from '../../views/log-lines.ts';
import { renderStatusLine, renderTerminalBoard } from '../../views/terminal.ts';
import type { Invocation } from '../invocation.ts';
import type { StoredRun } from '../store/stored-run.ts';
import type { TerminalConsole } from './console.ts';
import { createDesktopNotifier, type Notifier } from './desktop-notification.ts';
import { renderStoredPost } from './render-post.ts';
import { getScreen } from './screen.ts';

const FRAME_INTERVAL_MS = 250;
/** Applies only on a live terminal, which logs every agent action. */
const MAX_DETAIL_LENGTH = 105;

/** Displays a running job: a live board on a terminal, plain lines in a pipe, and `live.json` for other terminals. */
export class TerminalDisplay {
  readonly #invocation: Invocation;
  readonly #console: TerminalConsole;
  readonly #run: StoredRun;
  readonly #quiet: boolean;
  /** Whether the job runs in another process, which writes `live.json` and sends the desktop notifications. */
  readonly #isObserver: boolean;
  readonly #notify: Notifier | undefined;
  #openQuestionCount = 0;
  readonly #frameTimer = setInterval(() => this.#renderFrame(), FRAME_INTERVAL_MS).unref();
  #latest: { state: State; activity: Activity } | undefined;
  #isDirty = false;
  /** The keys of the posts that have been printed, by this process or an earlier one. */
  readonly #printedPostKeys: Set<string>;
  /** The parked time, leg count and round count at the last update. A change prints a status line to a pipe. */
  #progressKey = '';

  constructor(
    invocation: Invocation,
    console: TerminalConsole,
    run: StoredRun,
    options: { quiet: boolean; printedPosts: Post[]; isObserver?: boolean },
  ) {
    this.#invocation = invocation;
    this.#console = console;
    this.#run = run;
    this.#quiet = options.quiet;
    this.#isObserver = options.isObserver ?? false;
    this.#notify = this.#isObserver ? undefined : createDesktopNotifier(invocation.env);
    this.#printedPostKeys = new Set(options.printedPosts.map(({ key }) => key));
  }

  show(state: State, activity: Activity): void {
    this.#latest = { state, activity };
    this.#isDirty = true;
    const progressKey = `${state.parked?.until} ${state.task.usage.legsUsed} ${state.task.gate.rounds.length}`;
    if (!this.#console.isLive && !state.stop && this.#progressKey && progressKey !== this.#progressKey) {
      this.#console.print(renderStatusLine(state, { now: Date.now() }));
    }
    this.#progressKey = progressKey;
  }

  log(entry: LogEntry): void {
    const isDetail = entry.kind === 'detail';
    if (!entry.text.trim() || (isDetail && this.#quiet)) return;
    const text =
      isDetail && this.#console.isLive ? truncateEnd(toSingleLine(entry.text), MAX_DETAIL_LENGTH) : entry.text;
    this.#console.print(formatLogLine({ ...entry, text }));
  }

  /** Prints the kickoff, replies and the memo, each once. */
  async announce(state: State): Promise<void> {
    const posts = this.#getUnprintedPosts(state);
    const texts = await Promise.all(posts.map((post) => renderStoredPost(this.#invocation, this.#run, state, post)));
    // A board below the memo would scroll the memo off the screen.
    if (state.stop) this.#console.showBoard('');
    for (const text of texts) this.#console.print(`\n${text}\n`);
    for (const { key } of posts) this.#printedPostKeys.add(key);
    this.#isDirty = true;
    this.#alertUser(state, posts);
  }

  close(): void {
    clearInterval(this.#frameTimer);
    this.#console.showBoard('');
  }

  /** Alerts the user to a stop that they did not ask for, and to new questions. */
  #alertUser(state: State, newPosts: Post[]): void {
    const hasStopped = newPosts.some(({ kind }) => kind === 'stop') && state.stop?.cause !== 'asked';
    const questionCount = state.stop || !state.job?.capabilities.attended ? 0 : getOpenQuestions(state).length;
    const hasNewQuestion = questionCount > this.#openQuestionCount;
    this.#openQuestionCount = questionCount;
    if (!hasStopped && !hasNewQuestion) return;
    this.#console.ringBell();
    const body = hasStopped
      ? renderStatusLine(state, { now: Date.now() })
      : `${pluralize(questionCount, 'question')} for you`;
    this.#notify?.(`Marathon: ${state.task.title}`, body);
  }

  #getUnprintedPosts(state: State): Post[] {
    return state.posts.filter(({ key }) => !this.#printedPostKeys.has(key));
  }

  #renderFrame(): void {
    if (!this.#latest) return;
    const { state, activity } = this.#latest;
    try {
      if (this.#console.isLive) {
        // A board taller than the window cannot be redrawn in place.
        const screen = { ...getScreen(this.#invocation), rows: (this.#invocation.stdout.rows || 24) - 2 };
        const board = state.stop ? '' : `\n${renderTerminalBoard(state, { now: Date.now(), activity }, screen)}`;
        this.#console.showBoard(board);
      }
      if (this.#isDirty && !this.#isObserver)
        this.#run.writeMetadata('live', {
          pid: process.pid,
          state,
          activity,
          announced: this.#getUnprintedPosts(state).length === 0,
        });
      this.#isDirty = false;
    } catch {
      // A display error must not stop the job. The next frame retries.
    }
  }
}
