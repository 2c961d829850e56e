import { createPermissions, type Permissions } from '../github/access.ts';
import type { FakeGitHub } from '../github/github.ts';
import type { Json } from '../github/ports.ts';
import { type ExpressionScope, interpolateAll } from './expressions.ts';
import type { Job, WorkflowRun } from './job.ts';
import { parseWorkflow } from './workflow-file.ts';

export function createRunScope(github: FakeGitHub, run: WorkflowRun): ExpressionScope {
  const { event, workflow } = run;
  return {
    github: {
      actor: event.actor.login,
      actor_id: String(github.getUser(event.actor.login).id),
      triggering_actor: run.triggeredBy,
      api_url: github.apiUrl,
      graphql_url: `${github.apiUrl}/graphql`,
      server_url: github.serverUrl,
      event: event.payload,
      event_name: event.name,
      base_ref: event.payload.pull_request?.base.ref ?? '',
      head_ref: event.payload.pull_request?.head.ref ?? '',
      ref: run.ref,
      ref_name: run.ref.replace(/^refs\/\w+\//, ''),
      ref_type: 'branch',
      sha: run.sha,
      repository: github.fullName,
      repository_id: '1',
      repository_owner: github.owner,
      run_attempt: String(run.attempt),
      run_id: String(run.id),
      run_number: String(run.number),
      workflow: workflow.name,
      workflow_ref: `${github.fullName}/${workflow.path}@${run.ref}`,
      workflow_sha: run.sha,
    },
    inputs: event.payload.inputs ?? {},
    vars: github.variables,
    secrets: run.secrets,
  };
}

/** Creates the jobs of `run`. A job that calls a local reusable workflow is replaced by that workflow's jobs. */
export function planJobs(
  github: FakeGitHub,
  run: WorkflowRun,
  workflow = run.workflow.definition,
  scope = createRunScope(github, run),
  caller?: Json,
): Job[] {
  return Object.entries<Json>(workflow.jobs).flatMap(([key, jobDefinition]) => {
    const permissions = jobDefinition.permissions ?? workflow.permissions ?? caller?.permissions;
    const definition = {
      if: caller?.if,
      ...jobDefinition,
      permissions,
      env: { ...workflow.env, ...jobDefinition.env },
    };
    if (jobDefinition.uses) {
      const path = jobDefinition.uses.replace('./', '');
      const calledWorkflow = parseWorkflow(path, github.git.readFile(run.sha, path) ?? '');
      const secrets =
        jobDefinition.secrets === 'inherit' ? scope.secrets : interpolateAll(jobDefinition.secrets, scope);
      return planJobs(
        github,
        run,
        calledWorkflow,
        { ...scope, secrets, inputs: interpolateAll(jobDefinition.with, scope) },
        { ...definition, key, calledPath: path },
      );
    }
    return {
      id: github.allocateId(),
      key,
      name: `${caller ? `${caller.key} / ` : ''}${jobDefinition.name ?? key}`,
      run,
      attempt: run.attempt,
      definition,
      scope: {
        ...scope,
        github: { ...scope.github, job: key },
        job: {
          workflow_repository: github.fullName,
          workflow_file_path: caller?.calledPath ?? run.workflow.path,
          workflow_sha: run.sha,
        },
      },
      status: 'queued',
      createdAt: github.clock.now(),
      steps: [],
      log: '',
      rawLog: '',
      commands: [],
      annotations: [],
      outputs: {},
      summary: '',
    };
  });
}

/** Returns the job token's permissions. Unlisted ones are `none`; without a `permissions` key it is `contents: read`. */
export function getJobPermissions({ definition: { permissions } }: Job): Permissions {
  if (typeof permissions === 'string') return createPermissions(permissions.replace('-all', ''));
  return permissions ?? { contents: 'read' };
}
