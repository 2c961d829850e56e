import { hasPermission } from '../access.ts';
import { listChangedFiles } from '../diff.ts';
import type { FakeGitHub } from '../github.ts';
import { createValidationError, defineRoute, HttpError, HttpResponse, paginate, type RouteContext } from '../route.ts';
import { getOrCreateList } from '../threads.ts';
import { filterByState, sortItems } from './issues.ts';

function serializePullRequest(github: FakeGitHub, number: number | string) {
  const pull = github.threads.getPullRequest(number);
  const base = github.getBranchHead(pull.base.ref) ?? pull.base.sha;
  const mergeable = pull.state === 'open' ? github.git.merge(base, pull.head.sha) !== undefined : null;
  let mergeableState = 'unknown';
  if (mergeable !== null) mergeableState = mergeable ? 'clean' : 'dirty';
  return {
    ...pull,
    merged: pull.merged_at !== null,
    mergeable,
    mergeable_state: mergeableState,
    comments: github.threads.getIssue(number).comments,
  };
}

/** Creates a pull request. A head such as `stranger:fix` denotes a fork, whose commits are stored on the branch `fix`. */
function createPullRequest({ github, actor, body }: RouteContext) {
  const [branch, owner = github.owner] = body.head.split(':').reverse();
  const [head, base] = [github.getBranchHead(branch), github.getBranchHead(body.base)];
  const label = `${owner}:${branch}`;
  if (actor.kind === 'job' && !github.settings.actionsMayOpenPulls) {
    throw new HttpError(403, 'GitHub Actions is not permitted to create or approve pull requests.');
  }
  if (!head || !base) {
    throw new HttpError(422, 'Validation Failed', {
      errors: [{ resource: 'PullRequest', field: head ? 'base' : 'head', code: 'invalid' }],
    });
  }
  if (
    github.threads
      .listPullRequests()
      .some((pull) => pull.state === 'open' && pull.head.label === label && pull.base.ref === body.base)
  ) {
    throw createValidationError('PullRequest', `A pull request already exists for ${label}.`);
  }
  if (github.git.listCommitsBetween(base, head).length === 0)
    throw createValidationError('PullRequest', `No commits between ${body.base} and ${branch}`);
  if (body.draft && !github.settings.drafts)
    throw createValidationError('PullRequest', 'Draft pull requests are not supported in this repository.');
  if (body.title.length > 256)
    throw createValidationError('Issue', 'title is too long (maximum is 256 characters)', 'title');

  const repo = github.getRepository();
  const fork = { ...repo, id: 2, fork: true, full_name: `${owner}/${github.name}`, owner: github.getUser(owner) };
  const { number } = github.threads.createIssue(actor, 'pull', body);
  github.threads.pulls.set(number, {
    draft: body.draft ?? false,
    head: { label, ref: branch, sha: head, repo: owner === github.owner ? repo : fork },
    base: { label: `${github.owner}:${body.base}`, ref: body.base, sha: base, repo },
  });
  github.threads.emitEvent(actor, number, 'opened');
  return new HttpResponse(201, serializePullRequest(github, number));
}

function mergePullRequest({ github, actor, params }: RouteContext) {
  const pull = github.threads.getPullRequest(params.pull_number);
  const sha = pull.state === 'open' && github.git.merge(github.getBranchHead(pull.base.ref) ?? '', pull.head.sha);
  if (!sha) throw new HttpError(405, 'Pull Request is not mergeable');
  github.updateRef(actor, `refs/heads/${pull.base.ref}`, sha);
  github.threads.getIssue(pull.number).pull_request.merged_at = github.getTimestamp();
  github.threads.updateIssue(actor, pull.number, { state: 'closed' });
  return { sha, merged: true, message: 'Pull Request successfully merged' };
}

/** Implements only the operations that REST lacks. GraphQL reports a failure with status 200. */
function handleGraphql({ github, actor, body: { query, variables } }: RouteContext) {
  if (/IssueComment \{ editor/.test(query)) {
    const editor = github.threads.editors.get(variables.id);
    return { data: { node: { editor: editor ? { login: editor, type: github.getUser(editor).type } : null } } };
  }
  if (/reviewThreads/.test(query)) {
    const nodes = github.threads.reviewComments
      .filter(
        ({ in_reply_to_id, pull_request_url }) => !in_reply_to_id && pull_request_url.endsWith(`/${variables.number}`),
      )
      .map(({ id, node_id }) => ({
        isResolved: github.threads.resolvedThreads.has(id),
        comments: { nodes: [{ id: node_id }] },
      }));
    const reviewThreads = { nodes, pageInfo: { hasNextPage: false, endCursor: null } };
    return { data: { repository: { pullRequest: { reviewThreads } } } };
  }
  const mutation = /markPullRequestReadyForReview|convertPullRequestToDraft|addReaction/.exec(query)?.[0];
  if (!mutation) throw new HttpError(501, `The fake GitHub does not implement this query: ${query}`);
  const createErrorBody = (type: string, message: string) => ({
    data: { [mutation]: null },
    errors: [{ type, path: [mutation], message }],
  });
  const [id, number] = /\b(?:PR|PRR)_(\d+)/.exec(query + JSON.stringify(variables)) ?? [];
  if (!hasPermission(actor, 'pull-requests:write'))
    return createErrorBody('FORBIDDEN', 'Resource not accessible by integration');
  if (mutation === 'addReaction') {
    const content = /EYES|ROCKET|THUMBS_UP|CONFUSED/
      .exec(query + JSON.stringify(variables))?.[0]
      .toLowerCase()
      .replace('thumbs_up', '+1');
    getOrCreateList(github.threads.reactions, `pulls/reviews/${number}`).push({
      user: github.getUser(actor.login),
      content,
    });
    return { data: { addReaction: { clientMutationId: null } } };
  }
  const pull = github.threads.listPullRequests().find(({ node_id }) => node_id === id);
  if (!pull) return createErrorBody('NOT_FOUND', `Could not resolve to a node with the global id of '${id}'`);
  if (!hasPermission(actor, 'contents:write'))
    return createErrorBody('FORBIDDEN', 'Resource not accessible by integration');
  const isDraft = mutation === 'convertPullRequestToDraft';
  github.threads.pulls.get(pull.number).draft = isDraft;
  if (pull.draft !== isDraft)
    github.threads.emitEvent(actor, pull.number, isDraft ? 'converted_to_draft' : 'ready_for_review');
  return { data: { [mutation]: { clientMutationId: null, pullRequest: { id, isDraft } } } };
}

export const pullRoutes = [
  defineRoute('POST ~/pulls', 'pull-requests:write', createPullRequest),

  defineRoute('GET ~/pulls', 'pull-requests:read', (call) => {
    const { head, base } = call.params;
    // GitHub ignores a `head` filter that does not name the owner.
    const pulls = filterByState(call, call.github.threads.listPullRequests())
      .filter((pull) => !head?.includes(':') || pull.head.label === head)
      .filter((pull) => !base || pull.base.ref === base);
    return paginate(call, sortItems(call, pulls));
  }),

  defineRoute('GET ~/pulls/{pull_number}', 'pull-requests:read contents:read', ({ github, params }) =>
    serializePullRequest(github, params.pull_number),
  ),

  defineRoute('PATCH ~/pulls/{pull_number}', 'pull-requests:write', ({ github, actor, params, body }) => {
    if (body.title?.length > 256)
      throw createValidationError('Issue', 'title is too long (maximum is 256 characters)', 'title');
    if (body.base) {
      const sha = github.getBranchHead(body.base);
      if (!sha) throw createValidationError('PullRequest', `Proposed base branch '${body.base}' was not found`, 'base');
      const { base } = github.threads.pulls.get(Number(params.pull_number));
      Object.assign(base, { label: `${github.owner}:${body.base}`, ref: body.base, sha });
    }
    github.threads.updateIssue(actor, params.pull_number, body);
    return serializePullRequest(github, params.pull_number);
  }),

  defineRoute('GET ~/pulls/{pull_number}/files', 'pull-requests:read', (call) =>
    paginate(call, listChangedFiles(call.github, call.github.threads.getPullRequest(call.params.pull_number))),
  ),

  defineRoute('GET ~/pulls/{pull_number}/commits', 'pull-requests:read', (call) => {
    const { base, head } = call.github.threads.getPullRequest(call.params.pull_number);
    const commits = call.github.git.listCommitsBetween(call.github.getBranchHead(base.ref) ?? base.sha, head.sha);
    return paginate(
      call,
      commits.map(({ sha, message }) => ({ sha, commit: { message } })),
    );
  }),

  defineRoute('PUT ~/pulls/{pull_number}/merge', 'contents:write', mergePullRequest),

  defineRoute('POST /graphql', '', handleGraphql),
];
