import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { createUserActor } from './github/access.ts';
import type { FakeGitHub } from './github/github.ts';
import type { Json } from './github/ports.ts';
import { type BareRepository, runGitSync } from './server/repository.ts';
import { type Files, writeFiles } from './write-files.ts';

export interface Clone {
  directory: string;
  git(...args: string[]): string;
  commit(message: string, files: Files): void;
}

/** A GitHub user, who acts through the web interface and a local git clone. */
export class TestUser {
  #login: string;
  #github: FakeGitHub;
  #repository: BareRepository;

  constructor(login: string, github: FakeGitHub, repository: BareRepository) {
    this.#login = login;
    this.#github = github;
    this.#repository = repository;
  }

  /** Sends any request, with `~` for the repository: `sendRequest('PATCH ~/issues/1', { title })`. */
  sendRequest(request: string, body?: Json): Json {
    return this.#github.requestAs(this.#login, request, body);
  }

  openIssue(title: string, body?: string): number {
    return this.sendRequest('POST ~/issues', { title, body }).number;
  }

  /** Pushes `files` to `branch` and opens a pull request. With `fork`, its head is in this user's fork. */
  openPullRequest(branch: string, files: Files, { title = `Change ${branch}`, body = '', fork = false } = {}): number {
    this.pushFiles(branch, files, title);
    const head = fork ? `${this.#login}:${branch}` : branch;
    return this.sendRequest('POST ~/pulls', { title, body, head, base: this.#github.defaultBranch }).number;
  }

  postComment(issueNumber: number, body: string): Json {
    return this.sendRequest(`POST ~/issues/${issueNumber}/comments`, { body });
  }

  editComment(comment: { id: number }, body: string): Json {
    return this.sendRequest(`PATCH ~/issues/comments/${comment.id}`, { body });
  }

  submitReview(
    pullNumber: number,
    body: string,
    comments: { path: string; line: number; body: string }[] = [],
    event = 'COMMENT',
  ): Json {
    return this.sendRequest(`POST ~/pulls/${pullNumber}/reviews`, { body, comments, event });
  }

  addLabel(issueNumber: number, name: string) {
    this.sendRequest(`POST ~/issues/${issueNumber}/labels`, { labels: [name] });
  }

  dispatchWorkflow(inputs: Record<string, string>, workflow = 'marathon.yml') {
    this.sendRequest(`POST ~/actions/workflows/${workflow}/dispatches`, { ref: this.#github.defaultBranch, inputs });
  }

  mergePullRequest(pullNumber: number) {
    this.sendRequest(`PUT ~/pulls/${pullNumber}/merge`);
  }

  closeIssue(number: number) {
    this.sendRequest(`PATCH ~/issues/${number}`, { state: 'closed' });
  }

  deleteBranch(branch: string) {
    this.sendRequest(`DELETE ~/git/refs/heads/${branch}`);
  }

  cancelRun({ run }: { run: { id: number } }) {
    this.sendRequest(`POST ~/actions/runs/${run.id}/cancel`);
  }

  rerunWorkflow({ run }: { run: { id: number } }) {
    this.sendRequest(`POST ~/actions/runs/${run.id}/rerun`);
  }

  /** Pushes one commit to `branch`. A new branch starts from the default branch. */
  pushFiles(branch: string, files: Files, message = 'Change some files') {
    return this.rewriteBranch(branch, (clone) => clone.commit(message, files));
  }

  /** Calls `change` with a clone that has `branch` checked out, then force-pushes. Returns the new head. */
  rewriteBranch(branch: string, change: (clone: Clone) => unknown) {
    const github = this.#github;
    const remote = this.#repository.path;
    const directory = mkdtempSync(join(remote, '../clone-'));
    const runInClone = (...args: string[]) => runGitSync(directory, ...args).trim();
    const start = github.getBranchHead(branch) ?? github.resolveCommit();
    runInClone('clone', '-q', '--shared', '--template=', remote, '.');
    if (start) runInClone('checkout', '-q', '-B', branch, start);
    change({
      directory,
      git: runInClone,
      commit(message, files) {
        writeFiles(directory, files);
        runInClone('add', '-A', '-f');
        runInClone('commit', '-q', '--allow-empty', '-m', message);
      },
    });
    runGitSync(remote, 'fetch', '-q', '--no-tags', '--no-auto-maintenance', directory, 'HEAD');
    const head = runInClone('rev-parse', 'HEAD');
    github.updateRef(createUserActor(this.#login), `refs/heads/${branch}`, head);
    return head;
  }
}
