import { createUserActor } from '../github/access.ts';
import type { FakeGitHub } from '../github/github.ts';
import type { Json } from '../github/ports.ts';
import { serializeRun } from '../github/routes/actions.ts';
import type { Job, Runner, WorkflowEvent, WorkflowRun } from './job.ts';
import { JobQueue } from './queue.ts';
import { matchesTrigger } from './triggers.ts';
import { parseWorkflow } from './workflow-file.ts';

export interface Workflow {
  id: number;
  name: string;
  path: string;
  state: string;
  on: Json;
  definition: Json;
}

/** Fake GitHub Actions: maps events to workflow runs. */
export class FakeActions {
  runs: WorkflowRun[] = [];
  /** `disabled_manually` or `active`, by the workflow's path. */
  workflowStates = new Map<string, string>();
  /** Return true to discard `event` without starting a workflow, as during an outage. */
  shouldDropEvent: (event: WorkflowEvent) => boolean = () => false;
  queue: JobQueue;
  #workflowIds = new Map<string, number>();
  #github: FakeGitHub;

  constructor(github: FakeGitHub, runner: Runner) {
    this.#github = github;
    this.queue = new JobQueue(github, runner, (run) => this.#emitRunCompleted(run));
  }

  get jobs(): Job[] {
    return this.runs.flatMap((run) => run.jobs);
  }

  get isIdle() {
    return this.runs.every((run) => run.status === 'completed');
  }

  listWorkflows(commit = this.#github.resolveCommit()): Workflow[] {
    const { git } = this.#github;
    if (!commit) return [];
    return git
      .listFiles(commit, '.github/workflows')
      .filter((path) => /\.ya?ml$/.test(path))
      .map((path) => {
        const definition = parseWorkflow(path, git.readFile(commit, path) ?? '');
        const id = this.#workflowIds.get(path) ?? this.#workflowIds.size + 1;
        this.#workflowIds.set(path, id);
        return {
          id,
          path,
          definition,
          name: definition.name ?? path,
          on: definition.on,
          state: this.workflowStates.get(path) ?? 'active',
        };
      });
  }

  /** Starts the workflows that `event` triggers. A job token triggers none, except `pull_request` runs awaiting approval. */
  emit(event: WorkflowEvent) {
    const isFromJobToken = event.actor.kind === 'job' && event.name !== 'workflow_run';
    if ((isFromJobToken && event.name !== 'pull_request') || this.shouldDropEvent(event)) return;
    for (const workflow of this.listWorkflows(event.sha)) {
      if (workflow.state === 'active' && matchesTrigger(workflow.on, event))
        this.startRun(workflow, event, isFromJobToken);
    }
  }

  /** Starts every active workflow that has a `schedule` trigger. */
  triggerSchedules() {
    for (const workflow of this.listWorkflows()) {
      if (workflow.state !== 'active' || !workflow.on.schedule) continue;
      this.startRun(workflow, {
        name: 'schedule',
        actor: createUserActor('owner'),
        payload: { schedule: workflow.on.schedule[0].cron },
      });
    }
  }

  startRun(workflow: Workflow, event: WorkflowEvent, awaitsApproval = false) {
    const github = this.#github;
    const payload = { ...event.payload, repository: github.getRepository(), sender: github.getUser(event.actor.login) };
    const run: WorkflowRun = {
      id: github.allocateId(),
      number: this.runs.filter((existingRun) => existingRun.workflow.id === workflow.id).length + 1,
      attempt: 1,
      workflow,
      event: { ...event, payload: JSON.parse(JSON.stringify(payload)) },
      triggeredBy: event.actor.login,
      ref: event.ref ?? `refs/heads/${github.defaultBranch}`,
      sha: event.sha ?? github.resolveCommit() ?? '',
      secrets: { ...github.secrets },
      status: 'completed',
      conclusion: 'action_required',
      createdAt: github.clock.now(),
      updatedAt: github.clock.now(),
      jobs: [],
    };
    this.runs.push(run);
    if (!awaitsApproval) this.queue.add(run);
    return run;
  }

  rerun(run: WorkflowRun, login: string) {
    Object.assign(run, { attempt: run.attempt + 1, triggeredBy: login, secrets: { ...this.#github.secrets } });
    this.queue.add(run);
  }

  cancel(run: WorkflowRun, reason: string) {
    this.queue.cancel(run, reason);
  }

  #emitRunCompleted(run: WorkflowRun) {
    if (run.event.name === 'workflow_run') return;
    const { id, name, path } = run.workflow;
    const payload = {
      action: 'completed',
      workflow: { id, name, path },
      workflow_run: serializeRun(this.#github, run),
    };
    this.emit({ name: 'workflow_run', actor: run.event.actor, payload });
  }
}
