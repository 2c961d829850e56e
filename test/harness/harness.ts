import { generateKeyPairSync } from 'node:crypto';
import { mkdtempSync, realpathSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Execution, Job } from './actions/job.ts';
import { buildRoot, getInstalledExecutable } from './build.ts';
import { ACTIONS_BOT, createPermissions, createUserActor, type Permissions } from './github/access.ts';
import { FakeGitHub } from './github/github.ts';
import type { Json } from './github/ports.ts';
import { KEYS, type ModelServer, replyText, type Script, startModelServer } from './model/index.ts';
import { CLOCK_ADVANCED_SIGNAL, OffsetClock } from './runner/clock.ts';
import type { JobEnvironment } from './runner/job-environment.ts';
import { JobRunner } from './runner/runner.ts';
import { BareRepository, runGitSync } from './server/repository.ts';
import { startGitHubServer } from './server/server.ts';
import { TestUser } from './users.ts';
import { type Inputs, isMarathonAction, readExampleWorkflow, withInputs } from './workflows.ts';
import type { Files } from './write-files.ts';

export { readExampleWorkflow };

export interface HarnessOptions {
  /** The repository's files, excluding workflows. */
  files?: Files;
  /** The script that produces the model's responses. */
  model?: Script;
  /** Inputs for every Marathon step. */
  with?: Inputs;
  /** Modifies `marathon.yml`, which starts as the example workflow without `setup` and `check`. */
  edit?(job: Json, workflow: Json): unknown;
  /** Additional workflows by file name. A `marathon.yml` entry replaces the default. */
  workflows?: Record<string, string>;
  secrets?: Record<string, string>;
  /** Added to the runner's environment. */
  env?: Record<string, string>;
  /** The directory of the action's `action.yml` and `dist/`. Defaults to `buildRoot`. */
  actionDirectory?: string;
  /** Executes jobs instead of `JobRunner`. */
  runner?(job: Job, harness: Harness): Execution;
}

/** A repository on a fake GitHub with Marathon installed, a scripted model, and users. */
export class Harness {
  directory = realpathSync(mkdtempSync(join(tmpdir(), 'marathon-harness-')));
  repository = new BareRepository(join(this.directory, 'remote.git'));
  github: FakeGitHub;
  model!: ModelServer;
  server!: Awaited<ReturnType<typeof startGitHubServer>>;
  #clock = new OffsetClock(join(this.directory, 'clock'));
  #runners = new Map<Job, Execution & { environment?: JobEnvironment }>();

  constructor({ env = {}, runner, actionDirectory = buildRoot }: HarnessOptions) {
    const startJob = (job: Job) => {
      const onLine = (line: string) => {
        if (process.env.HARNESS_LOG)
          process.stderr.write(`${(performance.now() / 1000).toFixed(2)} [${job.id}] ${line}\n`);
      };
      const resolveAction = (uses: string) => (isMarathonAction(uses) ? actionDirectory : undefined);
      const options = { directory: join(this.directory, 'machines'), resolveAction, env, clock: this.#clock, onLine };
      const execution = runner?.(job, this) ?? new JobRunner(job, options);
      this.#runners.set(job, execution);
      return execution;
    };
    this.github = new FakeGitHub({ clock: this.#clock, git: this.repository, runner: startJob });
  }

  // Actions

  /** The logins `owner`, `maintainer` and `reader` have admin, write and read roles; others are not collaborators. */
  getUser(login: string) {
    return new TestUser(login, this.github, this.repository);
  }

  get maintainer() {
    return this.getUser('maintainer');
  }

  /** Opens an issue as the maintainer and posts `comment`. Returns the issue number, which is also the run id. */
  requestTask(comment: string, { title = 'A task', body = '' } = {}) {
    const issue = this.maintainer.openIssue(title, body);
    this.maintainer.postComment(issue, comment);
    return issue;
  }

  /** Kills the runner of `job` and all its processes. */
  killJob(job = this.runningJob) {
    if (!job) throw new Error('No job is running.');
    this.github.actions.queue.kill(job);
  }

  /**
   * Advances the clock of the fake GitHub and of Marathon by `ms`. With `timers`, Marathon's timers of over five seconds
   * that are now due also fire: deadlines, but also the timeout of any request in flight.
   */
  advanceClock(ms: number, { timers = false } = {}) {
    this.#clock.advance(ms, timers);
    for (const { environment } of this.#runners.values()) environment?.sendSignal(CLOCK_ADVANCED_SIGNAL);
  }

  /** Installs a GitHub App and returns the action inputs that select it. */
  installApp({ tokenLifetimeMs = 3_600_000, permissions = createPermissions('write') as Permissions } = {}) {
    const { publicKey, privateKey } = generateKeyPairSync('rsa', {
      modulusLength: 2048,
      publicKeyEncoding: { type: 'spki', format: 'pem' },
      privateKeyEncoding: { type: 'pkcs1', format: 'pem' },
    });
    this.github.access.app = { id: 4242, slug: 'team-app', publicKey, permissions, tokenLifetimeMs };
    Object.assign(this.github.secrets, { APP_ID: '4242', APP_PRIVATE_KEY: privateKey });
    return { 'app-id': '4242', 'app-private-key': '${{ secrets.APP_PRIVATE_KEY }}' };
  }

  /** Issues a personal access token for `login`, or without `login` a non-expiring job token with write permissions. */
  issueToken(login?: string) {
    return this.github.access.issue(
      login ? createUserActor(login) : { kind: 'job', login: ACTIONS_BOT, permissions: createPermissions('write') },
    );
  }

  // Waiting

  /** Polls `condition` and returns its first truthy result. Throws if all jobs end first, or after `timeoutMs`. */
  async waitUntil<T>(condition: () => T, timeoutMs = 150_000): Promise<NonNullable<T>> {
    const deadline = Date.now() + timeoutMs;
    for (;;) {
      const [problem] = [...new Set(this.server.problems), ...this.model.errors];
      if (problem) throw new Error(`The harness recorded an error: ${this.server.problems.join('\n') || problem}`);
      const result = condition();
      if (result) return result;
      if (this.github.actions.isIdle) throw new Error(`Every job ended before ${condition}`);
      if (Date.now() > deadline) throw new Error(`Still waiting after ${timeoutMs / 1000} s for ${condition}`);
      await sleep(20);
    }
  }

  /** Waits until no job is running or queued. Throws if an uninterrupted Marathon job fails, unless `mayFail` is set. */
  async waitUntilIdle({ mayFail = false, timeoutMs = 150_000 } = {}) {
    const alreadyCompleted = new Set(this.jobs.filter((job) => job.conclusion));
    await this.waitUntil(() => {
      const failedJob = this.jobs.find(
        (job) =>
          !alreadyCompleted.has(job) &&
          job.conclusion === 'failure' &&
          !job.interruption &&
          job.definition.steps.some((step: Json) => isMarathonAction(step.uses)),
      );
      if (failedJob && !mayFail)
        throw new Error(`Job ${failedJob.id} failed: ${failedJob.annotations.at(-1)?.message}`);
      return this.github.actions.isIdle;
    }, timeoutMs);
  }

  // Queries

  /** Every job that was not skipped, in order. */
  get jobs() {
    return this.github.actions.jobs.filter((job) => job.conclusion !== 'skipped');
  }

  /** The jobs that Marathon dispatched and that started on a runner. */
  get relayJobs() {
    return this.jobs.filter(
      ({ run: { event }, startedAt }) => startedAt && event.name === 'workflow_dispatch' && event.actor.kind === 'job',
    );
  }

  /** The running relay job, or else any running job. */
  get runningJob() {
    return [...this.relayJobs, ...this.jobs].find((job) => job.status === 'in_progress');
  }

  /** The latest value of each output, over all jobs. */
  get outputs(): Record<string, string> {
    return Object.assign(
      {},
      ...this.jobs.toSorted((a, b) => (a.completedAt ?? 0) - (b.completedAt ?? 0)).map((job) => job.outputs),
    );
  }

  /** Returns the environment of `job`. Its directories exist until the next job of its concurrency group starts. */
  getJobEnvironment(job = this.runningJob) {
    return job && this.#runners.get(job)?.environment;
  }

  /** `number` defaults to the newest pull request. */
  getPullRequest(number = [...this.github.threads.pulls.keys()].at(-1)): Json {
    return number && this.github.threads.getPullRequest(number);
  }

  /** Returns the comments on the issue or pull request `issueNumber`, or all comments if it is omitted. */
  getComments(issueNumber?: number): Json[] {
    return issueNumber ? this.github.threads.listComments(issueNumber) : this.github.threads.comments;
  }

  getReactions({ id }: { id: number }): string[] {
    return (this.github.threads.reactions.get(`issues/comments/${id}`) ?? []).map(({ content }) => content);
  }

  /** The text of the newest board, or '' if there is none. */
  getBoard(issueNumber?: number): string {
    return this.getComments(issueNumber).findLast(({ body }) => /^<!--[^>]*\bboard\b/.test(body))?.body ?? '';
  }

  /** Runs git in the fake GitHub's bare repository. */
  runGit(...args: string[]) {
    return runGitSync(this.repository.path, ...args).trim();
  }

  /** Reads `path` at `ref`, which defaults to the newest pull request's head. */
  readFile(path: string, ref?: string) {
    const commit = this.#resolveCommit(ref);
    return commit && this.repository.readFile(commit, path);
  }

  listFiles(ref?: string) {
    const commit = this.#resolveCommit(ref);
    return commit ? this.repository.listFiles(commit, '') : [];
  }

  /** Returns the messages of the commits on `ref` that are not on the default branch, oldest first. */
  getCommitMessages(ref?: string) {
    return this.repository
      .listCommitsBetween(this.github.resolveCommit() ?? '', this.#resolveCommit(ref) ?? '')
      .map(({ message }) => message);
  }

  getCommitSubjects(ref?: string) {
    return this.getCommitMessages(ref).map((message) => message.split('\n')[0]);
  }

  /** The events in a run's state ref. */
  readJournal(run = 1): Json[] {
    const ref = `refs/marathon/runs/${run}`;
    const lines = this.listFiles(ref)
      .filter((path) => path.endsWith('.jsonl'))
      .flatMap((path) => this.readFile(path, ref)?.split('\n') ?? []);
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  /** Formats all job logs, comments and rejected requests, for diagnosing a failed test. */
  formatReport() {
    const jobs = this.jobs.map((job) => {
      const { event } = job.run;
      return `── job ${job.id}, ${event.name} by ${event.actor.login}: ${job.interruption ?? job.conclusion ?? job.status}\n${job.log.slice(-6000)}`;
    });
    const comments = this.getComments().map(
      ({ user, html_url, body }) => `── ${user.login} at ${html_url}\n${body.slice(0, 3000)}\n`,
    );
    const rejectedRequests = this.github.api.calls
      .filter(({ response }) => response.status >= 400)
      .map(
        ({ route, url, response }) =>
          `── ${route.split(' ')[0]} ${url.pathname}: ${response.status} ${response.body.message}`,
      );
    return [...jobs, ...comments, ...new Set(rejectedRequests)].join('\n');
  }

  async close() {
    this.github.actions.queue.pause();
    for (const job of this.jobs) this.killJob(job);
    await Promise.all([...this.#runners.values()].map((runner) => runner.done));
    this.server.close();
    await this.model.close();
    if (process.env.HARNESS_KEEP) process.stderr.write(`Kept ${this.directory}\n`);
    else await rm(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  #resolveCommit(ref: string | undefined): string | undefined {
    return ref ? this.github.resolveCommit(ref) : this.getPullRequest()?.head.sha;
  }
}

export async function startHarness(options: HarnessOptions = {}) {
  const harness = new Harness(options);
  harness.server = await startGitHubServer(harness.github, harness.repository);
  harness.model = await startModelServer(options.model ?? (() => replyText('Done.')));
  harness.github.secrets = {
    ANTHROPIC_API_KEY: KEYS.anthropic,
    CLAUDE_CODE_OAUTH_TOKEN: KEYS.claudeOauth,
    OPENAI_API_KEY: KEYS.openai,
    ...options.secrets,
  };
  const mainWorkflow = readExampleWorkflow('marathon.yml', (job, workflow) => {
    Object.assign(job.steps.at(-1).with, { setup: undefined, check: undefined });
    options.edit?.(job, workflow);
  });
  const inputs = {
    'anthropic-base-url': harness.model.url,
    'openai-base-url': harness.model.openaiUrl,
    'claude-path': getInstalledExecutable('claude'),
    'codex-path': getInstalledExecutable('codex'),
    ...options.with,
  };
  const workflows = Object.entries({ 'marathon.yml': mainWorkflow, ...options.workflows }).map(([name, text]) => [
    `.github/workflows/${name}`,
    withInputs(text, inputs),
  ]);
  const { actions } = harness.github;
  actions.shouldDropEvent = () => true;
  harness.maintainer.pushFiles(
    'main',
    { 'README.md': '# Project\n', ...Object.fromEntries(workflows), ...options.files },
    'Start the project',
  );
  actions.shouldDropEvent = () => false;
  return harness;
}
