import { ACTIONS_BOT } from '../github/access.ts';
import type { FakeGitHub } from '../github/github.ts';
import type { Json } from '../github/ports.ts';
import { ConcurrencyGroups, type GroupMember } from './concurrency-groups.ts';
import { type ExpressionScope, evaluateCondition, interpolate } from './expressions.ts';
import type { Conclusion, Execution, Job, Runner, WorkflowRun } from './job.ts';
import { createRunScope, getJobPermissions, planJobs } from './plan.ts';

/** Moves workflow runs and their jobs from `queued` to `completed`. */
export class JobQueue {
  /** How long `job` waits for a runner. */
  startDelayMs: (job: Job) => number = () => 0;
  /** Called when a job starts (before its runner does) and when it ends. */
  listeners: ((job: Job) => void)[] = [];
  #groups = new ConcurrencyGroups();
  #leaveGroupCallbacks = new Map<Job | WorkflowRun, () => void>();
  #executions = new Map<Job, Execution>();
  #deferredStarts: (() => void)[] | undefined;
  #github: FakeGitHub;
  #runner: Runner;
  #onRunEnd: (run: WorkflowRun) => void;

  constructor(github: FakeGitHub, runner: Runner, onRunEnd: (run: WorkflowRun) => void) {
    this.#github = github;
    this.#runner = runner;
    this.#onRunEnd = onRunEnd;
  }

  add(run: WorkflowRun) {
    const { definition } = run.workflow;
    const scope = createRunScope(this.#github, run);
    run.title = interpolate(definition['run-name'], scope).trim() || undefined;
    run.conclusion = undefined;
    const start = () => {
      run.status = 'queued';
      run.jobs.push(...planJobs(this.#github, run));
      this.#advance(run);
    };
    this.#joinGroup(run, definition.concurrency, scope, { start, cancel: (reason) => this.cancel(run, reason) });
  }

  cancel(run: WorkflowRun, reason: string) {
    if (!run.jobs.some((job) => job.attempt === run.attempt)) this.#endRun(run, 'cancelled');
    for (const job of run.jobs) this.#cancelJob(job, reason);
  }

  /** Kills the job's runner, with no signal and no post step. With `reclaimed`, the conclusion is `cancelled`. */
  kill(job: Job, { reclaimed = false } = {}) {
    if (job.status !== 'in_progress') return;
    job.interruption = reclaimed ? 'reclaimed' : 'killed';
    const message = reclaimed
      ? 'The runner has received a shutdown signal.'
      : 'The hosted runner lost communication with the server.';
    job.annotations.push({ level: 'error', message });
    this.#executions.get(job)?.kill();
  }

  /** Starts no job until `resume` is called. Running jobs continue. */
  pause() {
    this.#deferredStarts ??= [];
  }

  resume() {
    const deferredStarts = this.#deferredStarts ?? [];
    this.#deferredStarts = undefined;
    for (const start of deferredStarts) start();
  }

  #joinGroup(subject: Job | WorkflowRun, concurrency: Json, scope: ExpressionScope, member: GroupMember) {
    if (!concurrency) return member.start();
    subject.status = 'pending';
    subject.group = interpolate(concurrency.group ?? concurrency, scope);
    const leave = this.#groups.join(
      subject.group,
      member,
      interpolate(concurrency['cancel-in-progress'], scope) === 'true',
    );
    if (subject.conclusion) leave();
    else this.#leaveGroupCallbacks.set(subject, leave);
  }

  /** Enqueues each job whose `needs` have completed, and completes `run` after its last job. */
  #advance(run: WorkflowRun) {
    const jobs = run.jobs.filter((job) => job.attempt === run.attempt);
    for (const job of jobs) {
      const dependencies = jobs.filter(({ key }) => [job.definition.needs].flat().includes(key));
      if (job.conclusion || job.scope.needs || dependencies.some(({ conclusion }) => !conclusion)) continue;
      job.scope.needs = Object.fromEntries(
        dependencies.map(({ key, conclusion, outputs }) => [key, { result: conclusion, outputs }]),
      );
      const status = dependencies.every(({ conclusion }) => conclusion === 'success') ? 'success' : 'failure';
      if (evaluateCondition(job.definition.if, { ...job.scope, job: { status } })) {
        const member = {
          start: () => this.#waitForRunner(job),
          cancel: (reason: string) => this.#cancelJob(job, reason),
        };
        this.#joinGroup(job, job.definition.concurrency, job.scope, member);
      } else this.#endJob(job, 'skipped');
    }
    if (jobs.some(({ conclusion }) => !conclusion)) {
      if (jobs.every(({ status }) => status === 'pending')) run.status = 'pending';
      return;
    }
    const order = ['cancelled', 'failure', 'success'] as const;
    this.#endRun(run, order.find((candidate) => jobs.some(({ conclusion }) => conclusion === candidate)) ?? 'skipped');
  }

  #waitForRunner(job: Job) {
    job.status = 'queued';
    if (job.run.status === 'pending') job.run.status = 'queued';
    const start = () => {
      if (this.#deferredStarts) this.#deferredStarts.push(start);
      else if (!job.conclusion) void this.#execute(job);
    };
    this.#github.clock.after(this.startDelayMs(job), start);
  }

  async #execute(job: Job) {
    const { access, clock } = this.#github;
    const token = access.issue({ kind: 'job', login: ACTIONS_BOT, permissions: getJobPermissions(job) });
    Object.assign(job, { status: 'in_progress', startedAt: clock.now(), token });
    job.run.status = 'in_progress';
    job.scope.github.token = token;
    job.scope.secrets = { ...job.scope.secrets, GITHUB_TOKEN: token };
    job.scope.job = { ...job.scope.job, status: 'success', check_run_id: job.id };
    for (const listener of this.listeners) listener(job);

    const minutes = Number(interpolate(job.definition['timeout-minutes'] ?? 360, job.scope));
    const reason = `The job has exceeded the maximum execution time of ${minutes}m0s`;
    const cancelTimeout = clock.after(minutes * 60_000, () => this.#cancelJob(job, reason, 'timed out'));
    const execution = this.#runner(job);
    this.#executions.set(job, execution);
    const conclusion = await execution.done;
    cancelTimeout();
    this.#executions.delete(job);
    access.revoke(token);
    if (job.interruption === 'killed') this.#endJob(job, 'failure');
    else if (job.interruption) this.#endJob(job, 'cancelled');
    else this.#endJob(job, conclusion);
  }

  #cancelJob(job: Job, reason: string, interruption: Job['interruption'] = 'cancelled') {
    if (job.conclusion || job.interruption) return;
    job.interruption = interruption;
    job.annotations.push({ level: 'error', message: reason });
    if (job.status === 'in_progress') this.#executions.get(job)?.cancel();
    else this.#endJob(job, 'cancelled');
  }

  #endJob(job: Job, conclusion: Conclusion) {
    Object.assign(job, { status: 'completed', conclusion, completedAt: this.#github.clock.now() });
    this.#leaveGroupCallbacks.get(job)?.();
    this.#advance(job.run);
    for (const listener of this.listeners) listener(job);
  }

  #endRun(run: WorkflowRun, conclusion: Conclusion) {
    if (run.conclusion) return;
    Object.assign(run, { status: 'completed', conclusion, updatedAt: this.#github.clock.now() });
    this.#leaveGroupCallbacks.get(run)?.();
    this.#onRunEnd(run);
  }
}
