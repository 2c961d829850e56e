import { requirePermission } from '../access.ts';
import type { Json } from '../ports.ts';
import {
  createValidationError,
  defineRoute,
  filterUpdatedSince,
  HttpResponse,
  paginate,
  type RouteContext,
  validateBodyLength,
} from '../route.ts';
import { getOrCreateList } from '../threads.ts';
import { READ_PERMISSIONS, sortItems, WRITE_PERMISSIONS } from './issues.ts';

function saveComment({ github, actor, body: { body } }: RouteContext, comment: Json, action: string) {
  const issue = github.threads.getIssue(comment.issue_url.split('/').at(-1));
  requirePermission(actor, issue.pull_request ? 'pull-requests:write' : 'issues:write');
  if (!body?.trim()) throw createValidationError('IssueComment', 'Body cannot be blank', 'body');
  validateBodyLength('IssueComment', body);
  Object.assign(comment, { body, updated_at: github.getTimestamp() });
  if (action === 'created') github.threads.comments.push(comment);
  else github.threads.editors.set(comment.node_id, actor.login);
  issue.updated_at = github.getTimestamp();
  github.threads.revisions.push({ id: comment.id, body, at: github.clock.now() });
  github.actions.emit({ name: 'issue_comment', actor, payload: { action, issue, comment } });
  return comment;
}

const REACTION_TYPES = ['+1', '-1', 'laugh', 'confused', 'heart', 'hooray', 'eyes', 'rocket'];

function countReactions(reactions: Json[]) {
  const counts = REACTION_TYPES.map((content) => [
    content,
    reactions.filter((reaction) => reaction.content === content).length,
  ]);
  return { total_count: reactions.length, ...Object.fromEntries(counts) };
}

function createReactionRoutes(subjectPath: string, findSubject: (call: RouteContext) => Json) {
  const getReactions = ({ github, params }: RouteContext) =>
    getOrCreateList(
      github.threads.reactions,
      subjectPath.replace(/\{(\w+)\}/, (_, key) => params[key]),
    );
  return [
    defineRoute(`GET ~/${subjectPath}/reactions`, READ_PERMISSIONS, (call) =>
      paginate(
        call,
        getReactions(call).filter(({ content }) => content === (call.params.content ?? content)),
      ),
    ),
    defineRoute(`POST ~/${subjectPath}/reactions`, WRITE_PERMISSIONS, (call) => {
      const { github, actor, body } = call;
      const subject = findSubject(call);
      const existing = getReactions(call).find(
        ({ user, content }) => user.login === actor.login && content === body.content,
      );
      if (existing) return existing;
      const reaction = {
        id: github.allocateId(),
        user: github.getUser(actor.login),
        content: body.content,
        created_at: github.getTimestamp(),
      };
      getReactions(call).push(reaction);
      subject.reactions = countReactions(getReactions(call));
      return new HttpResponse(201, reaction);
    }),
  ];
}

export const commentRoutes = [
  defineRoute('GET ~/issues/comments', READ_PERMISSIONS, (call) =>
    paginate(call, sortItems(call, filterUpdatedSince(call, call.github.threads.comments), 'asc')),
  ),

  defineRoute('GET ~/issues/{issue_number}/comments', READ_PERMISSIONS, (call) => {
    const { threads } = call.github;
    return paginate(
      call,
      filterUpdatedSince(call, threads.listComments(threads.getIssue(call.params.issue_number).number)),
    );
  }),

  defineRoute('POST ~/issues/{issue_number}/comments', WRITE_PERMISSIONS, (call) => {
    const { threads } = call.github;
    const issue = threads.getIssue(call.params.issue_number);
    const comment: Json = {
      ...threads.createAuthorFields(call.actor, 'IC'),
      created_at: call.github.getTimestamp(),
      reactions: countReactions([]),
    };
    comment.html_url = `${issue.html_url}#issuecomment-${comment.id}`;
    comment.issue_url = threads.buildApiUrl(`issues/${issue.number}`);
    return new HttpResponse(201, saveComment(call, comment, 'created'));
  }),

  defineRoute('GET ~/issues/comments/{comment_id}', READ_PERMISSIONS, ({ github, params }) =>
    github.threads.getComment(params.comment_id),
  ),

  defineRoute('PATCH ~/issues/comments/{comment_id}', WRITE_PERMISSIONS, (call) =>
    saveComment(call, call.github.threads.getComment(call.params.comment_id), 'edited'),
  ),

  defineRoute('DELETE ~/issues/comments/{comment_id}', WRITE_PERMISSIONS, ({ github: { threads }, params }) => {
    threads.comments.splice(threads.comments.indexOf(threads.getComment(params.comment_id)), 1);
    return new HttpResponse(204);
  }),

  ...createReactionRoutes('issues/{issue_number}', ({ github, params }) =>
    github.threads.getIssue(params.issue_number),
  ),
  ...createReactionRoutes('issues/comments/{comment_id}', ({ github, params }) =>
    github.threads.getComment(params.comment_id),
  ),
  ...createReactionRoutes('pulls/comments/{comment_id}', ({ github, params }) =>
    github.threads.reviewComments.find(({ id }) => id === Number(params.comment_id)),
  ),
];
