import { extractCommand } from '../../commands/extract-command.ts';
import { parseCommand } from '../../commands/parse.ts';
import { getOpenQuestions } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { parseMarker } from '../../views/markers.ts';
import { isQuestionFormActive, parseQuestionForm } from '../../views/question-form.ts';
import type { Job } from '../actions/job.ts';
import type { Author } from '../api/accounts.ts';
import { getDataOrUndefined } from '../api/errors.ts';
import type { Api, Schemas } from '../api/schemas.ts';
import { formatCommentId, parseForwardingKey, type UserMessage } from './command-event.ts';
import { type ParsedComment, parseComment } from './parse-comment.ts';
import type { ReactionTarget } from './reactions.ts';

type Comment = Schemas['issue-comment'];

export interface InboxItem extends UserMessage {
  /** The intake job has already authorized the author. */
  isPreauthorized?: boolean;
  /** Set for a comment in a review thread. */
  diffCommentId?: number;
  reactionTarget?: ReactionTarget | undefined;
}

/** The inputs of one poll. */
export interface PollContext {
  job: Job;
  api: Api;
  state: State;
  /** Comments created before this time are already processed, and are ignored even if edited. */
  minCreatedAt: number;
  isProcessed(id: string): boolean;
}

/**
 * Whether command `id` is later than the run's start. Timestamps have one-second resolution, so comment ids
 * break ties.
 */
export function isAfterRunStart({ start }: State, id: string, at: number): boolean {
  const since = Math.floor((start.github?.since ?? 0) / 1000) * 1000;
  if (at !== since) return at > since;
  if (id === start.command) return false;
  // `NaN` for an id that is not a comment's, which makes `isEarlierComment` false.
  const parseCommentNumber = (commandId = ''): number => Number(/^comment-(\d+)$/.exec(commandId)?.[1]);
  const isEarlierComment = parseCommentNumber(id) < parseCommentNumber(start.command);
  return !isEarlierComment;
}

/** Parses an answer without the `/marathon` prefix, such as `agree` or `2B`. Accepted only while questions are open. */
function parseUnprefixedAnswer(
  state: State,
  body: string,
  at: number,
): Pick<ParsedComment, 'text' | 'command'> | undefined {
  const unansweredQuestions = getOpenQuestions(state);
  if (unansweredQuestions.length === 0 || at < (state.task.gate.kickoff?.at ?? 0) - 1000) return undefined;
  const { text } = extractCommand(body);
  const command = parseCommand(text);
  const isExistingQuestion = ({ question }: { question: number }): boolean =>
    state.task.guidance.questions.some(({ number }) => number === question);
  return command.kind === 'answers' && command.answers.every(isExistingQuestion) ? { text, command } : undefined;
}

function toInboxItem(
  comment: Comment,
  parsedComment: Pick<ParsedComment, 'text' | 'command'> | undefined,
): InboxItem | undefined {
  const { id, user, created_at, html_url, reactions } = comment;
  if (!parsedComment || !user) return undefined;
  const reactionTarget = reactions?.eyes ? undefined : { comment: id };
  return {
    ...parsedComment,
    id: formatCommentId(id),
    author: user,
    at: Date.parse(created_at),
    url: html_url,
    reactionTarget,
  };
}

const isOnPullRequest = ({ html_url }: Comment): boolean => /\/pull\/\d+#/.test(html_url);

async function readForwardedCommand(
  { job, api, isProcessed }: PollContext,
  comment: Comment,
  key: string,
): Promise<InboxItem | undefined> {
  const record = parseForwardingKey(key);
  if (!record || isProcessed(record.id) || !(await job.client.isMarathonAuthor(comment.user))) return undefined;
  if (record.comment === undefined) {
    const author = { login: record.login, type: 'User' };
    const [at, text] = [Date.parse(comment.created_at), 'continue'];
    return {
      id: record.id,
      author,
      at,
      url: comment.html_url,
      text,
      command: parseCommand(text),
      isPreauthorized: true,
    };
  }
  const original = await getDataOrUndefined(
    api.rest.issues.getComment({ ...job.context.repo, comment_id: record.comment }),
    404,
  );
  return original && toInboxItem(original, parseComment(original.body, isOnPullRequest(original)));
}

const EDITOR_QUERY = 'query($id: ID!) { node(id: $id) { ... on IssueComment { editor { login type: __typename } } } }';

async function readCheckboxAnswers(
  { job, api, state, isProcessed }: PollContext,
  comment: Comment,
): Promise<InboxItem | undefined> {
  const command = isQuestionFormActive(state) ? parseQuestionForm(comment.body ?? '') : undefined;
  if (command?.kind !== 'answers') return undefined;
  const choices = command.answers.map(({ question, option }) => `${question}${option ?? ''}`);
  const at = Date.parse(comment.updated_at);
  const id = `ticks-${comment.id}-${at / 1000}`;
  if (isProcessed(id) || !(await job.client.isMarathonAuthor(comment.user))) return undefined;
  // Only the GraphQL API exposes the editor of a comment.
  const editor = (await api.graphql<{ node: { editor: Author | null } | null }>(EDITOR_QUERY, { id: comment.node_id }))
    .node?.editor;
  if (!editor) return undefined;
  const text = [...choices, ...(command.agree ? ['agree'] : [])].join(', ');
  return { id, author: editor, at, url: comment.html_url, text, command, reactionTarget: { comment: comment.id } };
}

/** Returns the command for this run in an issue or pull request `comment`, if any. */
export async function readThreadComment(pollContext: PollContext, comment: Comment): Promise<InboxItem | undefined> {
  const { state, minCreatedAt, isProcessed } = pollContext;
  const id = formatCommentId(comment.id);
  const body = comment.body ?? '';
  const at = Date.parse(comment.created_at);
  const marker = parseMarker(body);
  if (marker) {
    if (marker.run !== state.start.run) return undefined;
    const isKickoff = state.posts.findLast(({ kind }) => kind === 'kickoff')?.key === marker.key;
    return isKickoff
      ? readCheckboxAnswers(pollContext, comment)
      : readForwardedCommand(pollContext, comment, marker.key);
  }
  if (isProcessed(id) || at < minCreatedAt || !isAfterRunStart(state, id, at)) return undefined;
  return toInboxItem(comment, parseComment(body, isOnPullRequest(comment)) ?? parseUnprefixedAnswer(state, body, at));
}
