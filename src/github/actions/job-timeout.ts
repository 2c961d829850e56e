import { UsageError } from '../../errors.ts';
import type { WorkflowFile } from './context.ts';
import type { Job } from './job.ts';

const MINUTE_MS = 60_000;
const DEFAULT_TIMEOUT_MINUTES = 360;
/** The maximum job duration on a hosted runner, and the job token's lifetime on a self-hosted runner. */
const MAX_JOB_MINUTES = { hosted: 360, selfHosted: 24 * 60 };
const MAX_MARGIN_MS = 5 * MINUTE_MS;

interface JobDefinition {
  uses?: string;
  'timeout-minutes'?: unknown;
  steps?: Array<{ uses?: string; 'timeout-minutes'?: unknown }>;
}

/** The `timeout-minutes` values of the job and of Marathon's step, where set. */
export interface JobTimeouts {
  job?: number | undefined;
  step?: number | undefined;
}

async function readJobDefinitions(
  { client }: Job,
  workflowFile: WorkflowFile,
): Promise<Record<string, JobDefinition | null>> {
  const file = { ...workflowFile, mediaType: { format: 'raw' } };
  const [{ data }, { default: yaml }] = await Promise.all([
    client.jobTokenApi.rest.repos.getContent(file),
    import('yaml'),
  ]);
  return yaml.parse(String(data), { merge: true })?.jobs ?? {};
}

/** Finds this job's definition. Without `context.jobFile`, searches the caller and its local reusable workflows. */
async function findJobDefinition(job: Job): Promise<JobDefinition | undefined> {
  const {
    repo,
    workflow,
    jobFile,
    job: { key },
  } = job.context;
  if (jobFile) return (await readJobDefinitions(job, jobFile))[key] ?? undefined;
  const readLocalFile = (path: string): ReturnType<typeof readJobDefinitions> =>
    readJobDefinitions(job, { ...repo, path, ref: workflow.sha });
  const jobs = await readLocalFile(`.github/workflows/${workflow.file}`);
  if (jobs[key] && !jobs[key].uses) return jobs[key];
  const reusableWorkflowPaths = Object.values(jobs).flatMap((definition) =>
    definition?.uses?.startsWith('./') ? definition.uses.slice(2) : [],
  );
  const reusableWorkflows = await Promise.all(reusableWorkflowPaths.map(readLocalFile));
  return reusableWorkflows.find((definitions) => definitions[key])?.[key] ?? undefined;
}

/**
 * Reads `timeout-minutes` from the workflow file, since no API exposes it. Throws `UsageError` if it is not a
 * number.
 */
export async function readJobTimeouts(job: Job): Promise<JobTimeouts> {
  // An unreadable file is tolerated: an unexpected timeout loses no more work than a runner crash.
  const definition = await findJobDefinition(job).catch(() => undefined);
  const parseMinutes = (rawValue: unknown): number | undefined => {
    if (Number(rawValue) > 0) return Number(rawValue);
    if (rawValue == null || job.settings.jobMinutes !== undefined) return undefined;
    throw new UsageError(
      `\`timeout-minutes\` in ${job.context.workflow.file} is not a plain number, so Marathon cannot tell when its job ends. Set the input \`job-minutes\` a little below it.`,
    );
  };
  const step = definition?.steps?.find(({ uses }) => /marathon/i.test(uses ?? ''));
  return { job: parseMinutes(definition?.['timeout-minutes']), step: parseMinutes(step?.['timeout-minutes']) };
}

/** Returns the time by which all steps must end. The remaining margin is for the final push and the cache upload. */
export function computeDeadline(
  { context, settings }: Pick<Job, 'context' | 'settings'>,
  timeouts: JobTimeouts,
  startedAt: { job: number; step: number },
): number {
  function subtractMargin(start: number, minutes: number | undefined): number {
    if (minutes === undefined) return Infinity;
    const timeoutMs = minutes * MINUTE_MS;
    return start + Math.max(timeoutMs * 0.9, timeoutMs - MAX_MARGIN_MS);
  }
  const configuredMinutes = settings.jobMinutes;
  // `job-minutes` replaces a timeout that could not be read.
  const timeoutMinutes = timeouts.job ?? (configuredMinutes === undefined ? DEFAULT_TIMEOUT_MINUTES : Infinity);
  const runnerLimitMinutes = MAX_JOB_MINUTES[context.isSelfHosted ? 'selfHosted' : 'hosted'];
  const jobDeadline = subtractMargin(startedAt.job, Math.min(timeoutMinutes, runnerLimitMinutes));
  const stepDeadline = subtractMargin(startedAt.step, timeouts.step);
  const configuredDeadline = startedAt.step + (configuredMinutes ?? Infinity) * MINUTE_MS;
  return Math.round(Math.min(jobDeadline, stepDeadline, configuredDeadline));
}
