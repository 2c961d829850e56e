import { FakeActions } from '../actions/actions.ts';
import type { Runner } from '../actions/job.ts';
import { ACTIONS_BOT, type Actor, createUserActor, TokenRegistry } from './access.ts';
import { FakeApi } from './api.ts';
import { FaultInjector } from './faults.ts';
import { type Clock, formatTimestamp, type GitStore, type Json } from './ports.ts';
import { ThreadStore } from './threads.ts';

const NO_COMMIT = '0'.repeat(40);

/** A ruleset rule in the API's format, with the branches that it applies to. */
interface BranchRule {
  branches: RegExp;
  type: string;
  parameters?: Json;
}

/** An in-memory GitHub with one repository. It opens no socket and starts no process. */
export class FakeGitHub {
  owner = 'example';
  name = 'project';
  fullName = `${this.owner}/${this.name}`;
  defaultBranch = 'main';
  serverUrl = 'http://github.localhost';
  apiUrl = 'http://api.github.localhost';

  settings = {
    private: true,
    actionsMayOpenPulls: true,
    drafts: true,
    maxFileBytes: 100 * 1024 * 1024,
    /** What push protection detects, as an extended regular expression. */
    secretPattern: 'gh[ps]_[A-Za-z0-9]{36}|AKIA[A-Z0-9]{16}',
  };
  roles: Record<string, string> = { owner: 'admin', maintainer: 'write', reader: 'read' };
  rules: BranchRule[] = [];
  secrets: Record<string, string> = {};
  variables: Record<string, string> = {};
  /** Check runs and commit statuses reported by services other than Actions. */
  checkRuns: Json[] = [];
  statuses: Json[] = [];
  /** The content of redirect targets, by URL path. */
  downloads = new Map<string, string>();

  clock: Clock;
  git: GitStore;
  access: TokenRegistry;
  actions: FakeActions;
  faults = new FaultInjector();
  threads = new ThreadStore(this);
  api = new FakeApi(this);
  #lastId = 1000;
  #userIds = new Map([[ACTIONS_BOT, 41898282]]);

  constructor({ clock, git, runner }: { clock: Clock; git: GitStore; runner: Runner }) {
    this.clock = clock;
    this.git = git;
    this.access = new TokenRegistry(clock);
    this.actions = new FakeActions(this, runner);
  }

  get webUrl() {
    return `${this.serverUrl}/${this.fullName}`;
  }

  allocateId() {
    return ++this.#lastId;
  }

  getTimestamp() {
    return formatTimestamp(this.clock.now());
  }

  /** Performs `request` as the user `login`: `requestAs('maintainer', 'POST ~/issues/1/comments', { body })`. */
  requestAs(login: string, request: string, body?: Json): Json {
    return this.api.perform(createUserActor(login), request, body);
  }

  getUser(login: string) {
    if (!this.#userIds.has(login)) this.#userIds.set(login, this.#userIds.size);
    return { login, id: this.#userIds.get(login), type: login.endsWith('[bot]') ? 'Bot' : 'User' };
  }

  getRepository() {
    return {
      id: 1,
      node_id: 'R_1',
      name: this.name,
      full_name: this.fullName,
      owner: { login: this.owner, id: 900, type: 'Organization' },
      private: this.settings.private,
      fork: false,
      archived: false,
      has_issues: true,
      default_branch: this.defaultBranch,
      html_url: this.webUrl,
      clone_url: `${this.webUrl}.git`,
    };
  }

  getBranchHead(name: string) {
    return this.git.listRefs().get(`refs/heads/${name}`);
  }

  /** Resolves a branch, tag, ref or commit id to a commit id. */
  resolveCommit(name: string = this.defaultBranch) {
    if (/^[0-9a-f]{40}$/.test(name)) return name;
    const refs = this.git.listRefs();
    return ['', 'refs/', 'refs/heads/', 'refs/tags/'].map((prefix) => refs.get(prefix + name)).find(Boolean);
  }

  updateRef(actor: Actor, ref: string, commit: string | undefined) {
    const before = this.git.listRefs().get(ref);
    this.git.setRef(ref, commit);
    this.handleRefUpdate(actor, ref, before ?? NO_COMMIT, commit ?? NO_COMMIT);
  }

  /** Updates pull requests and emits `push`. The git server calls this after each ref update. */
  handleRefUpdate(actor: Actor, ref: string, before: string, after: string) {
    if (!ref.startsWith('refs/heads/')) return;
    this.api.invalidateCache();
    this.threads.handleBranchUpdate(actor, ref.slice('refs/heads/'.length), after === NO_COMMIT ? undefined : after);
    if (after !== NO_COMMIT)
      this.actions.emit({ name: 'push', actor, ref, sha: after, payload: { ref, before, after } });
  }
}
