import type { Environment } from '../../process/launcher.ts';
import type { Author } from '../api/accounts.ts';
import type { Schemas } from '../api/schemas.ts';

/** The webhook payload fields that Marathon reads. Which are present depends on the event type. */
export interface EventPayload {
  action?: string;
  /** The cron expression of a `schedule` event. */
  schedule?: string;
  sender?: Author;
  repository?: { default_branch?: string; private?: boolean };
  inputs?: { task?: string | null; run?: string | null } | null;
  issue?: Schemas['issue'];
  comment?: Schemas['issue-comment'];
  pull_request?: Schemas['pull-request'];
  review?: Schemas['pull-request-review'];
  label?: { name: string };
  workflow_run?: { html_url: string; head_repository?: { full_name: string } | null };
}

export interface WorkflowFile {
  owner: string;
  repo: string;
  path: string;
  ref: string;
}

/** The repository, workflow and triggering event of this job. */
export interface ActionContext {
  /** Spread into API request parameters. */
  repo: { owner: string; repo: string };
  /** The repository's web URL, also used as the git remote. */
  url: string;
  apiUrl: string;
  event: string;
  payload: EventPayload;
  actor: string;
  /** `file` is the base name, such as `marathon.yml`; `sha` is the commit that the file was read from. */
  workflow: { file: string; sha: string; runId: number; attempt: number; runUrl: string };
  /** The job's key in the workflow file, and its API id if the runner provides one. */
  job: { key: string; id: number | undefined };
  /** The file that defines the job, which is not `workflow.file` in a reusable workflow. Absent on Enterprise Server. */
  jobFile?: WorkflowFile | undefined;
  /** The unparsed `run` input of a dispatch. */
  run: string | undefined;
  workspace: string;
  tempDirectory: string;
  isSelfHosted: boolean;
}

export const readInput = (environment: Environment, name: string): string | undefined =>
  environment[`INPUT_${name.toUpperCase()}`]?.trim() || undefined;

/** Parses `owner/repo/path@ref`. */
function parseWorkflowFile(text = ''): WorkflowFile | undefined {
  const [, owner, repo, path, ref] = /^([^/]+)\/([^/]+)\/(.+)@(\w+)$/.exec(text) ?? [];
  return owner && repo && path && ref ? { owner, repo, path, ref } : undefined;
}

export function readContext(environment: Environment, payload: EventPayload): ActionContext {
  const getVariable = (name: string): string => environment[name] ?? '';
  const [owner = '', repo = ''] = getVariable('GITHUB_REPOSITORY').split('/');
  const url = `${environment.GITHUB_SERVER_URL ?? 'https://github.com'}/${owner}/${repo}`;
  const runId = Number(getVariable('GITHUB_RUN_ID'));
  return {
    repo: { owner, repo },
    url,
    apiUrl: environment.GITHUB_API_URL ?? 'https://api.github.com',
    event: getVariable('GITHUB_EVENT_NAME'),
    payload,
    actor: getVariable('GITHUB_ACTOR'),
    workflow: {
      file: /\.github\/workflows\/(.+?\.ya?ml)@/.exec(getVariable('GITHUB_WORKFLOW_REF'))?.[1] ?? '',
      sha: environment.GITHUB_WORKFLOW_SHA ?? getVariable('GITHUB_SHA'),
      runId,
      attempt: Number(environment.GITHUB_RUN_ATTEMPT ?? 1),
      runUrl: `${url}/actions/runs/${runId}`,
    },
    job: { key: getVariable('GITHUB_JOB'), id: Number(readInput(environment, 'job-id')) || undefined },
    jobFile: parseWorkflowFile(readInput(environment, 'job-workflow')),
    run: String(payload.inputs?.run ?? '').trim() || undefined,
    workspace: getVariable('GITHUB_WORKSPACE'),
    tempDirectory: getVariable('RUNNER_TEMP'),
    isSelfHosted: environment.RUNNER_ENVIRONMENT === 'self-hosted',
  };
}
