import type { Actor } from './access.ts';
import type { FakeGitHub } from './github.ts';
import type { Json } from './ports.ts';
import { requireFound, validateBodyLength } from './route.ts';

/** Stores issues, pull requests, comments and reviews in the API's format. */
export class ThreadStore {
  /** Pull requests are issues too, under the same number. */
  issues: Json[] = [];
  comments: Json[] = [];
  /** Keyed by subject: `issues/7`, `issues/comments/1001` or `pulls/comments/1002`. */
  reactions = new Map<string, Json[]>();
  events = new Map<number, Json[]>();
  reviews = new Map<number, Json[]>();
  reviewComments: Json[] = [];
  /** The id of the first comment of each resolved review thread. */
  resolvedThreads = new Set<number>();
  /** The fields that a pull request adds to its issue, by number. */
  pulls = new Map<number, Json>();
  /** Every revision of every comment body, oldest first. */
  revisions: { id: number; body: string; at: number }[] = [];
  /** The login of each comment's last editor, by node id. */
  editors = new Map<string, string>();
  #github: FakeGitHub;

  constructor(github: FakeGitHub) {
    this.#github = github;
  }

  buildApiUrl(path: string) {
    return `${this.#github.apiUrl}/repos/${this.#github.fullName}/${path}`;
  }

  /** Creates the id and author fields shared by issues, comments and reviews. */
  createAuthorFields(actor: Actor, kind: string) {
    const github = this.#github;
    const id = github.allocateId();
    const association = github.roles[actor.login] ? 'COLLABORATOR' : 'NONE';
    return { id, node_id: `${kind}_${id}`, user: github.getUser(actor.login), author_association: association };
  }

  createIssue(actor: Actor, kind: 'issues' | 'pull', { title, body }: Json) {
    validateBodyLength('Issue', body);
    const number = this.issues.length + 1;
    const now = this.#github.getTimestamp();
    const html_url = `${this.#github.webUrl}/${kind}/${number}`;
    const issue: Json = {
      ...this.createAuthorFields(actor, kind === 'pull' ? 'PR' : 'I'),
      number,
      title,
      body: body || null,
      html_url,
    };
    Object.assign(issue, {
      state: 'open',
      locked: false,
      labels: [],
      created_at: now,
      updated_at: now,
      closed_at: null,
    });
    if (kind === 'pull') issue.pull_request = { url: this.buildApiUrl(`pulls/${number}`), html_url, merged_at: null };
    this.issues.push(issue);
    return issue;
  }

  getIssue(number: number | string) {
    const issue = requireFound(this.issues[Number(number) - 1]);
    issue.comments = this.listComments(number).length;
    return issue;
  }

  listComments(number: number | string) {
    return this.comments.filter((comment) => comment.issue_url.endsWith(`/${number}`));
  }

  getComment(id: number | string) {
    return requireFound(this.comments.find((comment) => comment.id === Number(id)));
  }

  /** Returns a pull request in the format of list responses and event payloads. */
  getPullRequest(number: number | string) {
    const { pull_request, comments, ...issue } = this.getIssue(number);
    const pull = requireFound(this.pulls.get(Number(number)));
    return { ...issue, merged_at: pull_request?.merged_at, ...pull, head: { ...pull.head }, base: { ...pull.base } };
  }

  listPullRequests() {
    return [...this.pulls.keys()].map((number) => this.getPullRequest(number));
  }

  recordEvent(actor: Actor, number: number, event: string, details: Json = {}) {
    const github = this.#github;
    getOrCreateList(this.events, number).push({
      id: github.allocateId(),
      event,
      actor: github.getUser(actor.login),
      created_at: github.getTimestamp(),
      ...details,
    });
    this.getIssue(number).updated_at = github.getTimestamp();
  }

  /** Emits the workflow event for `action` on the issue or pull request `number`. */
  emitEvent(actor: Actor, number: number, action: string, details: Json = {}, name = 'pull_request') {
    const { actions } = this.#github;
    if (!this.pulls.has(number)) {
      return actions.emit({ name: 'issues', actor, payload: { action, issue: this.getIssue(number), ...details } });
    }
    const pull = this.getPullRequest(number);
    const payload = { action, number, pull_request: pull, ...details };
    return actions.emit({ name, actor, payload, ref: `refs/pull/${number}/merge`, sha: pull.head.sha });
  }

  updateIssue(actor: Actor, number: number | string, { title, body, state }: Json) {
    validateBodyLength('Issue', body);
    const issue = this.getIssue(number);
    const now = this.#github.getTimestamp();
    if (title && title !== issue.title)
      this.recordEvent(actor, issue.number, 'renamed', { rename: { from: issue.title, to: title } });
    Object.assign(issue, { title: title ?? issue.title, body: body ?? issue.body, updated_at: now });
    if (!state || state === issue.state) return;
    Object.assign(issue, { state, closed_at: state === 'closed' ? now : null });
    const action = state === 'closed' ? 'closed' : 'reopened';
    this.recordEvent(actor, issue.number, action);
    this.emitEvent(actor, issue.number, action);
  }

  handleBranchUpdate(actor: Actor, branch: string, commit: string | undefined) {
    for (const [number, { head }] of this.pulls) {
      if (this.getIssue(number).state !== 'open' || head.ref !== branch || head.repo.fork) continue;
      if (commit) {
        head.sha = commit;
        this.emitEvent(actor, number, 'synchronize');
      } else this.updateIssue(actor, number, { state: 'closed' });
    }
  }
}

export function getOrCreateList<Key>(lists: Map<Key, Json[]>, key: Key) {
  const list = lists.get(key) ?? [];
  lists.set(key, list);
  return list;
}
