import { setTimeout as delay } from 'node:timers/promises';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { enqueueMessage } from '../store/inbox.ts';
import { readRunStatus } from '../store/run-status.ts';
import { TerminalConsole } from '../terminal/console.ts';
import { TerminalDisplay } from '../terminal/display.ts';
import { isInteractive } from '../terminal/prompt.ts';
import { QuestionPrompter } from '../terminal/question-prompter.ts';
import type { CommandRequest } from './command-request.ts';
import { INTERRUPTED_MESSAGE } from './report.ts';
import { findActiveRun } from './say.ts';

const POLL_INTERVAL_MS = 250;

/** Displays the run of another process until that exits. Returns the run's exit code. */
export async function runWatchCommand(request: CommandRequest): Promise<number> {
  const { invocation, project } = request;
  const run = (await findActiveRun(request)) ?? project.requireRun();
  const initial = readRunStatus(project, run);
  const console = new TerminalConsole(invocation);
  const memo = initial.state.stop && initial.state.posts.findLast(({ kind }) => kind === 'stop');
  const printedPosts = initial.state.posts.filter((post) => post !== memo);
  const display = new TerminalDisplay(invocation, console, run, { quiet: true, printedPosts, isObserver: true });
  const questionPrompter = isInteractive(invocation)
    ? new QuestionPrompter(invocation, console, (message) => enqueueMessage(run, message))
    : undefined;
  if (initial.pid !== undefined) console.print('Ctrl-C stops watching; the run goes on.');
  try {
    for (let status = initial; ; status = readRunStatus(project, run)) {
      const { state, renderContext, pid } = status;
      display.show(state, renderContext.activity ?? {});
      await display.announce(state);
      if (pid === undefined) {
        display.close();
        if (!state.stop) printLines(invocation, INTERRUPTED_MESSAGE);
        return state.status === 'complete' ? EXIT_CODES.ok : EXIT_CODES.unfinished;
      }
      questionPrompter?.update(state);
      questionPrompter?.start(state);
      await delay(POLL_INTERVAL_MS);
    }
  } finally {
    questionPrompter?.close();
    display.close();
  }
}
