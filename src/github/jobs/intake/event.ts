import { UsageError } from '../../../errors.ts';
import type { ActionContext } from '../../actions/context.ts';
import type { Author } from '../../api/accounts.ts';
import { getDataOrUndefined } from '../../api/errors.ts';
import { formatCommentId, formatReviewId } from '../../inbox/command-event.ts';
import { parseComment, parseMisplacedCommand } from '../../inbox/parse-comment.ts';
import { isAuthorized } from '../../repository/authorize.ts';
import { forwardChangeRequest } from './change-request.ts';
import { createContinueCommand, type IntakeJob, type IntakeRequest, toThread } from './request.ts';

const TRIGGER_LABEL = 'marathon';
/** Events that any user with read access can trigger. */
const PUBLIC_EVENT_PATTERN = /^(?:issue|pull_request|discussion|commit_comment|fork|watch|gollum)/;

function parseCommentEvent({ event, payload }: ActionContext): IntakeRequest | undefined {
  const { action, issue, comment, pull_request: pull, review } = payload;
  if (event === 'issue_comment' && action === 'created' && issue && comment?.user) {
    const thread = toThread(issue);
    const parsedComment = parseComment(comment.body, thread.isPullRequest) ?? parseMisplacedCommand(comment.body);
    const metadata = { author: comment.user, at: Date.parse(comment.created_at), url: comment.html_url };
    if (!parsedComment) return undefined;
    const reactionTarget = { comment: comment.id };
    return {
      ...parsedComment,
      ...metadata,
      id: formatCommentId(comment.id),
      thread,
      source: 'comment',
      reactionTarget,
    };
  }
  if (event !== 'pull_request_review' || action !== 'submitted' || !pull || !review?.user) return undefined;
  const parsedComment = parseComment(review.body, true) ?? parseMisplacedCommand(review.body);
  const metadata = { author: review.user, at: Date.parse(review.submitted_at ?? ''), url: review.html_url };
  const reactionTarget = { reviewNode: review.node_id };
  return (
    parsedComment && {
      ...parsedComment,
      ...metadata,
      id: formatReviewId(review.id),
      thread: toThread(pull),
      source: 'review',
      reactionTarget,
    }
  );
}

function parseLabelEvent({ payload, workflow }: ActionContext): IntakeRequest | undefined {
  const { action, label, sender, issue = payload.pull_request } = payload;
  if (action !== 'labeled' || label?.name.toLowerCase() !== TRIGGER_LABEL || !issue || !sender) return undefined;
  const thread = toThread(issue);
  const parsedComment = parseComment('/marathon', thread.isPullRequest);
  const metadata = {
    id: `label-${workflow.runId}`,
    author: sender,
    at: Date.parse(issue.updated_at),
    url: issue.html_url,
  };
  return (
    parsedComment && { ...parsedComment, ...metadata, thread, source: 'label', reactionTarget: { issue: issue.number } }
  );
}

async function createContinueRequest(
  { context, client, clock }: IntakeJob,
  runInput: string,
  author: Author,
): Promise<IntakeRequest> {
  const number = Number(/^(?:#|\S*\/(?:issues|pull)\/)?(\d{1,9})(?:-\d+)?$/.exec(runInput)?.[1]);
  const issue =
    number &&
    (await getDataOrUndefined(client.api.rest.issues.get({ ...context.repo, issue_number: number }), 404, 410));
  if (!issue)
    throw new UsageError(`\`run\` is "${runInput}". Give the number of the run's issue or pull request, such as 7.`);
  const message = {
    id: `dispatch-${context.workflow.runId}`,
    author,
    at: clock.now(),
    text: 'continue',
    command: createContinueCommand(),
  };
  return { ...message, thread: toThread(issue), source: 'dispatch', isBare: false };
}

/** A task that has no thread yet. `task` is `undefined` if it comes from the workflow's `task` or `file` input. */
export interface Trigger {
  task: string | undefined;
  author: Author;
}

/** Returns the event's request or trigger, or a message that explains why the event needs no further handling. */
export async function readEvent(job: IntakeJob): Promise<IntakeRequest | Trigger | string> {
  const { context, settings, client } = job;
  const { event, payload, run } = context;
  const author = payload.sender ?? { login: context.actor, type: 'User' };
  const unauthorizedMessage = `${author.login} may not command Marathon: it takes write permission, or a place in \`allowed-bots\`.`;
  const request = parseCommentEvent(context) ?? parseLabelEvent(context);
  if (request) return (await isAuthorized(job, client.api, request.author)) ? request : unauthorizedMessage;

  const changeRequestOutcome = await forwardChangeRequest(job);
  if (changeRequestOutcome) return changeRequestOutcome;

  const hasConfiguredTask = Boolean(settings.task ?? settings.file);
  if (event === 'workflow_dispatch') {
    const task = payload.inputs?.task?.trim() || undefined;
    if (task && run) throw new UsageError('Fill in `task` to start a run, or `run` to continue one, not both.');
    // GitHub requires write permission to dispatch, but a bot must also be in `allowed-bots`.
    if (author.type === 'Bot' && !(await isAuthorized(job, client.api, author))) return unauthorizedMessage;
    if (run) return createContinueRequest(job, run, author);
    if (task ?? hasConfiguredTask) return { task, author };
    throw new UsageError('Fill in `task` to start a run, or `run` to continue one.');
  }

  // Text that mentions Marathon without a command, such as a quote, is a false match of the workflow's filter.
  const mentionsMarathon = /marathon/i.test(payload.comment?.body ?? payload.review?.body ?? '');
  if (!hasConfiguredTask || mentionsMarathon) return 'The event holds no command for Marathon.';
  if (PUBLIC_EVENT_PATTERN.test(event) && !(await isAuthorized(job, client.api, author))) return unauthorizedMessage;
  const head = payload.workflow_run?.head_repository ?? payload.pull_request?.head.repo;
  const isFork = head && head.full_name.toLowerCase() !== `${context.repo.owner}/${context.repo.repo}`.toLowerCase();
  return isFork ? 'The event comes from a fork, so it starts no run.' : { task: undefined, author };
}
