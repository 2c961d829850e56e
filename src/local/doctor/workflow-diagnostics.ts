import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import * as z from 'zod';
import { UsageError } from '../../errors.ts';
import { listSettings, readSettings } from '../../settings/read-settings.ts';
import { findRepositoryRoot } from '../init/repository-root.ts';
import { WORKFLOWS_DIRECTORY } from '../init/workflows.ts';
import { createErrorDiagnostic, createNoteDiagnostic, createOkDiagnostic, type Diagnostic } from './diagnostic.ts';

const recordSchema = z.record(z.string(), z.any()).catch({});
const stepSchema = z.object({ uses: z.string().catch(''), with: recordSchema, env: recordSchema });
const jobSchema = z.object({
  permissions: z.any().optional(),
  concurrency: z.any().optional(),
  steps: z.array(stepSchema).catch([]),
});
const workflowSchema = z.object({
  on: recordSchema,
  permissions: z.any().optional(),
  jobs: z.record(z.string(), jobSchema),
});

/** A step that uses the action, with its job, workflow and file name. */
interface ActionUsage {
  file: string;
  workflow: z.infer<typeof workflowSchema>;
  job: z.infer<typeof jobSchema>;
  step: z.infer<typeof stepSchema>;
}

const WAKE_FILE = 'marathon-wake.yml';
const REQUIRED_WRITE_SCOPES = ['contents', 'pull-requests', 'issues', 'actions'];
const KEY_INPUTS = [
  'anthropic-api-key',
  'claude-oauth-token',
  'openai-api-key',
  'anthropic-auth-token',
  'anthropic-headers',
];
/** The inputs that each vendor's federation requires. */
const FEDERATION_INPUTS = [
  ['anthropic-federation-rule-id', 'anthropic-organization-id'],
  ['openai-identity-provider-id', 'openai-service-account-id'],
];
/** Matches the steps of a job that logs in to a cloud with GitHub's OIDC token, and with no stored secret. */
const OIDC_LOGIN_PATTERN =
  /^(?!.*(?:aws-access-key-id|AZURE_CLIENT_SECRET)).*"(?:role-to-assume|workload_identity_provider|AZURE_CLIENT_ID)":/;
const REGENERATE_HINT = 'copy it from what "marathon init" writes';

function findActionUsages(file: string, text: string): ActionUsage[] {
  const parsed = workflowSchema.parse(parse(text));
  return Object.values(parsed.jobs).flatMap((job) =>
    job.steps.filter(({ uses }) => /marathon/i.test(uses)).map((step) => ({ file, workflow: parsed, job, step })),
  );
}

function checkInputs({ file, step }: ActionUsage): Diagnostic[] {
  const names = listSettings('action').map(({ name }) => name);
  const unknownNames = Object.keys(step.with).filter((name) => !names.includes(name));
  const errors = unknownNames.map((name) =>
    createErrorDiagnostic(
      `${file} gives the unknown input "${name}"`,
      'see settings.md in the docs (path below) for the names',
    ),
  );
  const getLiteralValue = (value = ''): string | undefined =>
    String(value).includes('${{') ? undefined : String(value ?? '');
  try {
    readSettings('action', ({ name }) => getLiteralValue(step.with[name]), {});
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    errors.push(
      ...error.message
        .split('\n')
        .map((validationError) => createErrorDiagnostic(`${file} has a wrong input`, validationError)),
    );
  }
  return errors;
}

function checkActionUsage(usage: ActionUsage): Diagnostic[] {
  const { file, workflow, job, step } = usage;
  const permissions = job.permissions ?? workflow.permissions;
  const isMainWorkflow = !step.with.wake;
  const inputs = workflow.on.workflow_dispatch?.inputs ?? {};
  const federationInputs = FEDERATION_INPUTS.filter((names) => names.some((name) => step.with[name])).flat();
  const isFederated = federationInputs.length > 0;
  const usesCloud = !/^anthropic$/i.test(step.with.provider || 'anthropic');
  const hasKey = isFederated || usesCloud || KEY_INPUTS.some((name) => step.with[name]);
  const needsIdentityToken = isFederated || (usesCloud && OIDC_LOGIN_PATTERN.test(JSON.stringify(job.steps)));
  const requiredScopes = [...REQUIRED_WRITE_SCOPES, ...(needsIdentityToken ? ['id-token'] : [])];
  const missingScopes =
    permissions === 'write-all' ? [] : requiredScopes.filter((scope) => permissions?.[scope] !== 'write');
  const isDispatchable = 'workflow_call' in workflow.on || 'run' in inputs;
  const problems: Diagnostic[] = [];
  if (step.uses.startsWith('OWNER/')) {
    problems.push(createErrorDiagnostic(`${file} still says OWNER`, "put the action's owner in its place"));
  }
  if (missingScopes.length > 0) {
    const entries = missingScopes.map((scope) => `${scope}: write`).join(', ');
    problems.push(createErrorDiagnostic(`${file} lacks permissions`, `under "permissions", add ${entries}`));
  }
  if (isMainWorkflow && !isDispatchable)
    problems.push(createErrorDiagnostic(`${file} has no workflow_dispatch input "run"`, REGENERATE_HINT));
  if (isMainWorkflow && !job.concurrency)
    problems.push(createErrorDiagnostic(`${file} has no "concurrency" line`, REGENERATE_HINT));
  if (job.concurrency?.['cancel-in-progress'] === true) {
    problems.push(createErrorDiagnostic(`${file} cancels its own jobs`, 'remove "cancel-in-progress"'));
  }
  for (const name of federationInputs.filter((input) => !step.with[input]))
    problems.push(createErrorDiagnostic(`${file} lacks an id for federation`, `under "with", add ${name}`));
  if (isMainWorkflow && !hasKey) {
    problems.push(
      createErrorDiagnostic(
        `${file} gives no API key for a model`,
        'under "with", add anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}',
      ),
    );
  }
  return [...problems, ...checkInputs(usage)];
}

/** Names the lines that auto-fix needs and that the workflow file with content `text` lacks. */
function checkAutoFix({ file, workflow, step }: ActionUsage, text: string): Diagnostic[] {
  if (!step.with.wake) {
    const isNeeded = String(step.with['auto-fix']) !== 'false' && !('workflow_call' in workflow.on);
    if (!isNeeded || /^[^#\n]*changes_requested/im.test(text)) return [];
    const fix = `to the job's "if", add: || github.event.review.state == 'changes_requested'`;
    return [createNoteDiagnostic(`${file} has no auto-fix`, fix)];
  }
  const schedules: Array<{ cron?: string }> = [workflow.on.schedule ?? []].flat();
  if (schedules.every(({ cron = '' }) => /^\d+\s/.test(cron))) return [];
  const fix = `under "on", use these lines, with the job's "if" from what "marathon init" writes: schedule: [{ cron: "37 * * * *" }] and workflow_run: { workflows: [CI], types: [completed], branches: ["marathon/**"] }`;
  return [createNoteDiagnostic(`${file} does not start auto-fix for failed CI or a conflict`, fix)];
}

export function checkWorkflows(directory: string): Diagnostic[] {
  const root = findRepositoryRoot(directory);
  if (!root) return [];
  const workflowsDirectory = join(root, WORKFLOWS_DIRECTORY);
  const files = (existsSync(workflowsDirectory) ? readdirSync(workflowsDirectory) : []).filter((name) =>
    /\.ya?ml$/.test(name),
  );
  const diagnostics = files.flatMap((file) => {
    const text = readFileSync(join(workflowsDirectory, file), 'utf8');
    try {
      return (/marathon/i.test(text) ? findActionUsages(file, text) : []).flatMap((usage) => {
        const errors = checkActionUsage(usage);
        const results = errors.length > 0 ? errors : [createOkDiagnostic(`${WORKFLOWS_DIRECTORY}/${file}`)];
        return [...results, ...checkAutoFix(usage, text)];
      });
    } catch (error) {
      return createErrorDiagnostic(
        `${file} is not a valid workflow`,
        error instanceof z.ZodError ? REGENERATE_HINT : String((error as Error).message.split('\n')[0]),
      );
    }
  });
  if (diagnostics.length === 0)
    return [createNoteDiagnostic('This repository has no Marathon workflow', 'run "marathon init"')];
  if (files.includes(WAKE_FILE)) return diagnostics;
  return [
    ...diagnostics,
    createNoteDiagnostic(
      `Without ${WAKE_FILE}, a parked run waits for a comment, and auto-fix answers only reviews`,
      'run "marathon init"',
    ),
  ];
}
