import { setTimeout as delay } from 'node:timers/promises';
import { formatCommand } from '../../commands/format-command.ts';
import { parseCommand } from '../../commands/parse.ts';
import { UsageError } from '../../errors.ts';
import { getLockHolderPid } from '../../project-state/run-lock.ts';
import { LIMITS } from '../../run/limits.ts';
import type { State } from '../../run/state.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { formatInterpretation } from '../../views/command-outcome.ts';
import { renderTerminalHelp } from '../../views/terminal.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { enqueueMessage, type InboxMessage } from '../store/inbox.ts';
import { readRunStatus } from '../store/run-status.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { renderStoredPost } from '../terminal/render-post.ts';
import { getScreen } from '../terminal/screen.ts';
import type { CommandRequest } from './command-request.ts';
import { runProgressCommand } from './report.ts';

/** Returns the run whose lock a live process holds, if any. Waits for a process that has not yet written `live.json`. */
export async function findActiveRun({ project }: CommandRequest): Promise<StoredRun | undefined> {
  for (
    let pid = getLockHolderPid(project.stateDirectory);
    pid !== undefined;
    pid = getLockHolderPid(project.stateDirectory)
  ) {
    const run = project.findLatestRun();
    if (run?.readMetadata('live')?.pid === pid) return run;
    await delay(150);
  }
  return undefined;
}

/** Polls the state of `run` until `predicate` is true or the run's process exits. */
async function waitForState(
  { project }: CommandRequest,
  run: StoredRun,
  predicate: (state: State) => boolean,
): Promise<State> {
  for (;;) {
    const { state, pid } = readRunStatus(project, run);
    if (pid === undefined || predicate(state)) return state;
    await delay(150);
  }
}

export async function runStopCommand(request: CommandRequest): Promise<number> {
  const { invocation, project } = request;
  const run = await findActiveRun(request);
  if (!run) {
    // Opening the workspace kills the orphan processes of a run that was killed.
    if (project.findLatestRun())
      await (await import('../job/with-workspace.ts')).withWorkspace(invocation, project, async () => {});
    printLines(invocation, `No run is going in ${project.path}.`);
    return EXIT_CODES.ok;
  }
  enqueueMessage(run, { text: 'stop', command: { kind: 'stop' } });
  printLines(invocation, 'Wrapping up. The run stops even if you do not wait here.');
  const state = await waitForState(request, run, () => false);
  const memo = state.posts.findLast(({ kind }) => kind === 'stop');
  printLines(
    invocation,
    state.stop && memo ? await renderStoredPost(invocation, run, state, memo) : 'The run has ended.',
  );
  return EXIT_CODES.ok;
}

/** Runs `marathon say`. `text` accepts the same commands as a GitHub comment. */
export async function runSayCommand(request: CommandRequest, text: string): Promise<number> {
  const { invocation, project } = request;
  if (!text.trim())
    throw new UsageError('Say what? For example: marathon say "use the old parser". See: marathon say help');
  if (text.length > LIMITS.task)
    throw new UsageError(`That is longer than ${LIMITS.task} characters. Name a file instead.`);
  const command = parseCommand(text.replace(/^\s*\/marathon\b/i, ''));
  if (command.kind === 'invalid') throw new UsageError(command.ask);
  if (command.kind === 'progress') return runProgressCommand(invocation, project);
  if (command.kind === 'stop') return runStopCommand(request);
  if (command.kind === 'acknowledgement') {
    const latestRun = project.findLatestRun();
    const awaitsApproval = latestRun && readRunStatus(project, latestRun).state.stop?.cause === 'plan';
    printLines(
      invocation,
      awaitsApproval ? `The plan still waits for: ${formatCommand(false, 'approve')}` : 'Nothing to do.',
    );
    return EXIT_CODES.ok;
  }
  if (command.kind === 'help') {
    printLines(invocation, renderTerminalHelp(getScreen(invocation)));
    return EXIT_CODES.ok;
  }
  const activeRun = await findActiveRun(request);
  const run = activeRun ?? project.requireRun();
  const resumeWithMessages = async (...messages: InboxMessage[]): Promise<number> =>
    (await import('./continue.ts')).resumeRun(request, run, messages);
  if (!activeRun) return resumeWithMessages({ text, command });

  const id = enqueueMessage(run, { text, command });
  const state = await waitForState(
    request,
    run,
    ({ commands, unanswered }) => commands.some((record) => record.id === id) && !unanswered.includes(id),
  );
  const commandRecord = state.commands.find((record) => record.id === id);
  // The job exited before it read the message, which is still in the inbox.
  if (!commandRecord) return resumeWithMessages();
  const reply = state.posts.find(({ key }) => key === `reply-${id}`);
  printLines(
    invocation,
    reply
      ? await renderStoredPost(invocation, run, state, reply)
      : `Understood as: ${toSingleLine(formatInterpretation(commandRecord.interpretation))}.`,
  );
  return EXIT_CODES.ok;
}
