import type { Environment } from '../../process/launcher.ts';
import type { Settings } from '../../settings/schema.ts';
import type { Clock } from '../../system/clock.ts';
import type { Client } from '../api/client.ts';
import type { ActionContext } from './context.ts';

/** The job's log and outputs. Text is redacted, and escaped so that it cannot be parsed as a workflow command. */
interface JobLog {
  info(text: string): void;
  warn(text: string): void;
  /** Marks the job as failed. */
  fail(text: string): void;
  setOutputs(values: Record<string, string>): void;
}

/** The dependencies common to intake, relay and wake jobs. */
export interface Job {
  context: ActionContext;
  settings: Settings;
  client: Client;
  clock: Clock;
  log: JobLog;
  /** Redacts every registered secret, including tokens created after the job started. */
  redact(text: string): string;
}

export interface ActionJob extends Job {
  /** A snapshot of the environment variables at job start. */
  environment: Environment;
  /** Returns the secret values registered for redaction. */
  getSecrets(): string[];
}

/** Returns the default branch. Falls back to the API, since a `schedule` payload omits it. */
export async function getDefaultBranch({ context, client }: Job): Promise<string> {
  return (
    context.payload.repository?.default_branch ??
    (await client.jobTokenApi.rest.repos.get(context.repo)).data.default_branch
  );
}
