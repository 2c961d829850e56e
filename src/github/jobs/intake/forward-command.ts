import { UsageError } from '../../../errors.ts';
import type { CommitStyle } from '../../../git/commit-message.ts';
import { appendEvent } from '../../../run/journal/append.ts';
import type { State } from '../../../run/state.ts';
import { renderBoard } from '../../../views/board.ts';
import { BOARD_KEY } from '../../../views/markers.ts';
import { renderNotice, renderPost } from '../../../views/posts.ts';
import { buildActionOutputs } from '../../../views/summary.ts';
import { dispatchRelayJob, enableWakeWorkflow } from '../../actions/dispatch.ts';
import { listRelayRuns } from '../../actions/job-history.ts';
import { cancelStalledJobs, findStalledJobs, MAX_QUEUED_MS } from '../../actions/stalled-jobs.ts';
import { CommentStore } from '../../display/comment-store.ts';
import { createCommandEvent, formatForwardingKey } from '../../inbox/command-event.ts';
import { isAfterRunStart } from '../../inbox/comments.ts';
import { ensureRunPullRequest } from '../ensure-run-pull-request.ts';
import { postOnce } from './replies.ts';
import { type IntakeJob, type IntakeRequest, isTask } from './request.ts';

async function replaceStalledJobs(job: IntakeJob, state: State): Promise<void> {
  const now = job.clock.now();
  if (now - state.updatedAt <= MAX_QUEUED_MS) return;
  const workflowRuns = await listRelayRuns(job, state.start.github?.workflow ?? job.context.workflow.file).catch(
    () => [],
  );
  await cancelStalledJobs(job, findStalledJobs(state, workflowRuns, now));
}

/** Queues a relay job. Calls `onDispatch` with its URL, even if the dispatch failed and there is none. */
export async function queueRelay(
  job: IntakeJob,
  state: State,
  onDispatch?: (url: string | undefined) => Promise<void>,
): Promise<void> {
  const { run, github } = state.start;
  await replaceStalledJobs(job, state);
  const [dispatch] = await Promise.all([dispatchRelayJob(job, run, github?.workflow), enableWakeWorkflow(job)]);
  await onDispatch?.('url' in dispatch ? dispatch.url : undefined);
  job.log.setOutputs(buildActionOutputs(state));
  if ('error' in dispatch) throw new UsageError(dispatch.error);
  job.log.info(`Run ${run} is queued.`);
}

/** Creates the pull request and the board if they are missing, and queues the first relay job. */
export async function launchRun(job: IntakeJob, state: State, style?: CommitStyle): Promise<void> {
  if (state.jobs.length > 0) return queueRelay(job, state);
  const number = await ensureRunPullRequest(job, state, style);
  const now = job.clock.now();
  if (state.pullRequest === undefined)
    appendEvent(state, { type: 'pull-request-opened', number }, { at: now, redact: job.redact });
  await queueRelay(job, state, async (queuedJobUrl) => {
    await new CommentStore(job, state.start.run, { ids: {}, at: state.start.at })
      .post(number, BOARD_KEY, renderBoard(state, { now, queuedJobUrl }))
      .catch(() => job.log.warn('The board could not be posted. The next job will post it.'));
  });
}

/** Replies to a read-only command that needs no agent, without waiting for a relay job. Returns whether it is one. */
export async function replyImmediately(job: IntakeJob, request: IntakeRequest, state: State): Promise<boolean> {
  if (!['progress', 'help', 'invalid', 'acknowledgement'].includes(request.command.kind)) return false;
  const now = job.clock.now();
  const nextState = structuredClone(state);
  appendEvent(nextState, createCommandEvent(request), { at: now, redact: job.redact });
  const post = nextState.posts.find(({ key }) => key === `reply-${request.id}`);
  if (post) await postOnce(job, request, state.start.run, post.key, () => renderPost(nextState, post, { now }));
  return true;
}

/** Ensures that the run's inbox can find `request`, and queues a relay job to poll it. */
export async function forwardCommand(
  job: IntakeJob,
  request: IntakeRequest,
  state: State,
  pullRequest: number | undefined,
): Promise<void> {
  const { run, github } = state.start;
  const { id, at, source, thread, author } = request;
  const isOnRunThread = thread.number === github?.issue || thread.number === pullRequest;
  const isVisibleToInbox =
    (source === 'comment' || source === 'review') && isOnRunThread && isAfterRunStart(state, id, at);
  // A command older than the run applies only if it is a task that lost the race to start it. A re-run job
  // has not raced.
  const isStale = !isAfterRunStart(state, id, at) && !(isTask(request) && job.context.workflow.attempt === 1);
  if (isStale || state.commands.some((command) => command.id === id)) return queueRelay(job, state);
  if (isVisibleToInbox) {
    if (state.status !== 'running') await replyImmediately(job, request, state);
  } else if (source === 'comment' || source === 'label' || source === 'dispatch') {
    const text = {
      comment: `A comment by ${author.login} goes to this run.`,
      label: `${author.login} added the label, so the run goes on.`,
      dispatch: `${author.login} asked, by a dispatch, for the run to go on.`,
    }[source];
    const links = [{ text: 'See it', url: request.url ?? job.context.workflow.runUrl }];
    const replyTarget = { at: state.start.at, thread: { number: pullRequest ?? github?.issue ?? thread.number } };
    await postOnce(job, replyTarget, run, formatForwardingKey(id, author.login), (_, key) =>
      renderNotice(run, key, text, links),
    );
  }
  // Complete a partial start here, where an error can be reported on the thread.
  return pullRequest === undefined ? launchRun(job, state) : queueRelay(job, state);
}
