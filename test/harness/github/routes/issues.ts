import type { Json } from '../ports.ts';
import { defineRoute, filterUpdatedSince, HttpResponse, paginate, type RouteContext, requireFound } from '../route.ts';
import { getOrCreateList } from '../threads.ts';

export const READ_PERMISSIONS = 'issues:read pull-requests:read';
export const WRITE_PERMISSIONS = 'issues:write pull-requests:write';

function addLabels({ github, actor }: RouteContext, issue: Json, names: string[]) {
  for (const name of names) {
    if (issue.labels.some((label: Json) => label.name === name)) continue;
    const label = { name, color: 'ededed' };
    issue.labels.push(label);
    github.threads.recordEvent(actor, issue.number, 'labeled', { label });
    github.threads.emitEvent(actor, issue.number, 'labeled', { label });
  }
  return issue.labels;
}

export const filterByState = ({ params: { state = 'open' } }: RouteContext, items: Json[]) =>
  items.filter((item) => state === 'all' || item.state === state);

export function sortItems(
  { params: { sort = 'created', direction } }: RouteContext,
  items: Json[],
  defaultDirection = 'desc',
) {
  const ascending = items.toSorted((a, b) => Date.parse(a[`${sort}_at`]) - Date.parse(b[`${sort}_at`]));
  return (direction ?? defaultDirection) === 'desc' ? ascending.reverse() : ascending;
}

export const issueRoutes = [
  defineRoute('GET ~/issues', READ_PERMISSIONS, (call) => {
    const { creator, labels } = call.params;
    const issues = filterUpdatedSince(call, filterByState(call, call.github.threads.issues))
      .filter((issue) => !creator || issue.user.login === creator)
      .filter(
        (issue) =>
          !labels || labels.split(',').every((name: string) => issue.labels.some((label: Json) => label.name === name)),
      );
    return paginate(call, sortItems(call, issues));
  }),

  defineRoute('POST ~/issues', 'issues:write', (call) => {
    const { threads } = call.github;
    const issue = threads.createIssue(call.actor, 'issues', call.body);
    threads.emitEvent(call.actor, issue.number, 'opened');
    addLabels(call, issue, call.body.labels ?? []);
    return new HttpResponse(201, issue);
  }),

  defineRoute('GET ~/issues/{issue_number}', READ_PERMISSIONS, ({ github, params }) =>
    github.threads.getIssue(params.issue_number),
  ),

  defineRoute('PATCH ~/issues/{issue_number}', WRITE_PERMISSIONS, ({ github, actor, params, body }) => {
    github.threads.updateIssue(actor, params.issue_number, body);
    return github.threads.getIssue(params.issue_number);
  }),

  defineRoute('POST ~/issues/{issue_number}/labels', WRITE_PERMISSIONS, (call) =>
    addLabels(call, call.github.threads.getIssue(call.params.issue_number), call.body.labels),
  ),

  defineRoute('DELETE ~/issues/{issue_number}/labels/{name}', WRITE_PERMISSIONS, ({ github, actor, params }) => {
    const issue = github.threads.getIssue(params.issue_number);
    const label = requireFound(issue.labels.find(({ name }: Json) => name === params.name));
    issue.labels.splice(issue.labels.indexOf(label), 1);
    github.threads.recordEvent(actor, issue.number, 'unlabeled', { label });
    return issue.labels;
  }),

  defineRoute('GET ~/issues/{issue_number}/events', READ_PERMISSIONS, (call) =>
    paginate(call, getOrCreateList(call.github.threads.events, Number(call.params.issue_number))),
  ),
];
