import { basename } from 'node:path/posix';
import type { FakeGitHub } from '../github.ts';
import { defineRoute, HttpError, HttpResponse, paginate, type RouteContext, requireFound } from '../route.ts';

const serializeRef = (ref: string, sha: string) => ({ ref, object: { type: 'commit', sha } });
const serializeCommit = ({ sha, message }: { sha: string; message: string }) => ({ sha, commit: { message } });
const getBranchRules = (github: FakeGitHub, branch: string) =>
  github.rules.filter((rule) => rule.branches.test(branch));

function getComparisonStatus(aheadCount: number, behindCount: number) {
  if (aheadCount > 0) return behindCount > 0 ? 'diverged' : 'ahead';
  return behindCount > 0 ? 'behind' : 'identical';
}

function getContents({ github, params, accept }: RouteContext) {
  const commit = requireFound(github.resolveCommit(params.ref));
  const { path } = params;
  const text = github.git.readFile(commit, path);
  if (text !== undefined) {
    if (accept.includes('raw')) return text;
    const bytes = Buffer.from(text);
    const content = bytes.toString('base64').replace(/.{1,60}/g, '$&\n');
    return { type: 'file', encoding: 'base64', name: basename(path), path, size: bytes.length, content };
  }
  const prefix = path && `${path}/`;
  const names = new Map(
    github.git.listFiles(commit, path).map((file) => {
      const [name, childName] = file.slice(prefix.length).split('/');
      return [name, childName ? 'dir' : 'file'];
    }),
  );
  if (names.size === 0) throw new HttpError(404, 'Not Found');
  return [...names].map(([name, type]) => ({ type, name, path: prefix + name }));
}

export const repositoryRoutes = [
  defineRoute('GET ~', '', ({ github }) => github.getRepository()),

  defineRoute('GET /user', '', ({ github, actor }) => {
    if (actor.kind !== 'person') throw new HttpError(403, 'Resource not accessible by integration');
    return github.getUser(actor.login);
  }),

  defineRoute('GET /users/{username}', '', ({ github, params }) => github.getUser(params.username)),

  defineRoute('GET ~/collaborators/{username}/permission', '', ({ github, params: { username } }) => {
    const user = github.getUser(username);
    const role = github.roles[username] ?? (github.settings.private || user.type === 'Bot' ? 'none' : 'read');
    return { permission: { maintain: 'write', triage: 'read' }[role] ?? role, role_name: role, user };
  }),

  // For the root directory, Octokit omits the trailing slash.
  {
    ...defineRoute('GET ~/contents/{path}', 'contents:read', getContents),
    pattern: /^GET \/repos\/(?<owner>[^/]+)\/(?<repo>[^/]+)\/contents\/?(?<path>.*)$/,
  },

  defineRoute('GET ~/git/matching-refs/{ref}', 'contents:read', ({ github, params }) =>
    [...github.git.listRefs()]
      .filter(([ref]) => ref.startsWith(`refs/${params.ref}`))
      .map(([ref, sha]) => serializeRef(ref, sha)),
  ),

  defineRoute('GET ~/git/ref/{ref}', 'contents:read', ({ github, params }) =>
    serializeRef(`refs/${params.ref}`, requireFound(github.git.listRefs().get(`refs/${params.ref}`))),
  ),

  defineRoute('DELETE ~/git/refs/{ref}', 'contents:write', ({ github, actor, params }) => {
    if (!github.git.listRefs().has(`refs/${params.ref}`)) throw new HttpError(422, 'Reference does not exist');
    github.updateRef(actor, `refs/${params.ref}`, undefined);
    return new HttpResponse(204);
  }),

  defineRoute('GET ~/branches/{branch}', 'contents:read', ({ github, params: { branch } }) => ({
    name: branch,
    commit: { sha: requireFound(github.getBranchHead(branch)) },
    protected: getBranchRules(github, branch).length > 0,
  })),

  defineRoute('GET ~/rules/branches/{branch}', '', (call) =>
    paginate(
      call,
      getBranchRules(call.github, call.params.branch).map(({ type, parameters }) => ({
        type,
        parameters,
        ruleset_id: 1,
      })),
    ),
  ),

  defineRoute('GET ~/rulesets/{ruleset_id}', '', () => ({ id: 1, current_user_can_bypass: 'never' })),

  defineRoute('GET ~/commits', 'contents:read', (call) => {
    const { github, params } = call;
    return paginate(
      call,
      github.git
        .listCommitsBetween('', requireFound(github.resolveCommit(params.sha)))
        .reverse()
        .map(serializeCommit),
    );
  }),

  defineRoute('GET ~/compare/{basehead}', 'contents:read', ({ github, params }) => {
    const [base, head] = params.basehead.split('...').map((name: string) => requireFound(github.resolveCommit(name)));
    const commits = github.git.listCommitsBetween(base, head).map(serializeCommit);
    const behind = github.git.listCommitsBetween(head, base).length;
    const status = getComparisonStatus(commits.length, behind);
    return { status, ahead_by: commits.length, behind_by: behind, total_commits: commits.length, commits };
  }),
];
