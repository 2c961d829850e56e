import { UsageError } from '../../../errors.ts';
import { JournalError } from '../../../run/journal/serialization.ts';
import { renderHelp } from '../../../views/posts.ts';
import { isServerError } from '../../api/errors.ts';
import { retryOperation } from '../../api/retry.ts';
import { addReaction } from '../../inbox/reactions.ts';
import { formatErrorForUser } from '../error-messages.ts';
import { readEvent } from './event.ts';
import { findRun, isFork, type RunLookup } from './find-run.ts';
import { forwardCommand, launchRun, queueRelay, replyImmediately } from './forward-command.ts';
import { postNotice, postOnce, reportFailure } from './replies.ts';
import { type IntakeJob, type IntakeRequest, isTask } from './request.ts';
import { startRun } from './start-run.ts';
import { createTriggerRequest } from './trigger.ts';

const FORK_MESSAGE =
  "This pull request comes from a fork. Marathon cannot push there, and does not run a fork's code beside this repository's secrets. Push the commits to a branch here and open a pull request from it, or give the task on an issue.";

async function replyWithoutRun(job: IntakeJob, request: IntakeRequest, { run }: RunLookup): Promise<void> {
  const { command, thread, id } = request;
  if (run && (await replyImmediately(job, request, run.state))) return;
  if (command.kind === 'help') return postOnce(job, request, String(thread.number), `reply-${id}`, renderHelp);
  if (command.kind === 'invalid') return postNotice(job, request, `${command.ask} Nothing was started.`);
  const reason = run ? `The run's pull request, #${run.pull?.number}, is closed.` : 'There is no run here.';
  return postNotice(
    job,
    request,
    `${reason} To start ${run ? 'a new one' : 'one'}, comment \`/marathon\` and what to do.`,
  );
}

/** Replies only if a plan waits for approval, which the user may believe that they have just given. */
async function handleAcknowledgement(job: IntakeJob, request: IntakeRequest): Promise<void> {
  job.log.info('The comment asks for nothing.');
  if (job.validationError || job.settings.dryRun) return;
  const { run } = await findRun(job, request.thread);
  if (run?.pull?.state === 'open') await replyImmediately(job, request, run.state);
}

async function handleRequest(job: IntakeJob, request: IntakeRequest, canStartRun = true): Promise<void> {
  if (request.command.kind === 'acknowledgement') return handleAcknowledgement(job, request);
  if (job.validationError) throw job.validationError;
  const lookup = await findRun(job, request.thread);
  const { pull, run } = lookup;
  // A job triggered by a review on a fork's pull request has a read-only token.
  if (pull && isFork(pull))
    return request.source === 'review' ? job.log.warn(FORK_MESSAGE) : postNotice(job, request, FORK_MESSAGE);
  if (request.isMisplaced && request.command.kind === 'invalid') return postNotice(job, request, request.command.ask);
  if (run && run.pull?.state !== 'closed') {
    if (job.settings.dryRun) return postNotice(job, request, '`dry-run` is on, so the run here was left as it is.');
    if (run.state.start.command === request.id) return launchRun(job, run.state);
    return forwardCommand(job, request, run.state, run.pull?.number);
  }
  // A job re-run after the pull request was closed must not treat its processed command as a new task.
  if (run && (run.state.start.command === request.id || run.state.commands.some(({ id }) => id === request.id))) {
    // If the closure is not recorded yet, a relay job must record the run's stop.
    return run.state.stop ? job.log.info('This command was taken before.') : queueRelay(job, run.state);
  }
  const predatesClosure = request.at < Date.parse(run?.pull?.closed_at ?? '');
  const { kind } = request.command;
  const targetsClosedRun = run && (kind === 'question' || (kind === 'configure' && request.thread.isPullRequest));
  if (!isTask(request) || predatesClosure || targetsClosedRun) return replyWithoutRun(job, request, lookup);
  if (!canStartRun) throw new Error('Another job started a run here, but it cannot be found.');

  const startResult = await startRun(job, request, lookup);
  if (startResult === 'lost the race') return handleRequest(job, request, false);
  if (startResult !== 'dry run') await launchRun(job, startResult.state, startResult.style);
}

/** Retries an idempotent `operation` after a transient error. */
function retryTransient<T>(job: IntakeJob, operation: () => Promise<T>): Promise<T> {
  return retryOperation(job.clock, operation, {
    delaysMs: [1000, 10_000],
    shouldRetry: (error) => !(error instanceof UsageError || error instanceof JournalError) && isServerError(error),
  });
}

/** Handles one command. Idempotent for the same event. */
export async function runIntake(job: IntakeJob): Promise<void> {
  let request: IntakeRequest | string;
  try {
    const parsedEvent = await retryTransient(job, () => readEvent(job));
    request =
      typeof parsedEvent === 'string' || 'thread' in parsedEvent
        ? parsedEvent
        : await retryTransient(job, () => createTriggerRequest(job, parsedEvent));
  } catch (error) {
    return job.log.fail(formatErrorForUser(job, error));
  }
  if (typeof request === 'string') return job.log.info(request);
  const acceptedRequest = request;
  await Promise.all([
    acceptedRequest.reactionTarget && !acceptedRequest.isMisplaced && addReaction(job, acceptedRequest.reactionTarget),
    retryTransient(job, () => handleRequest(job, acceptedRequest)).catch((error) =>
      reportFailure(job, acceptedRequest, error),
    ),
  ]);
}
