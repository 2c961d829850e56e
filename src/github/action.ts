import { readFileSync } from 'node:fs';
import * as core from '@actions/core';
import { getErrorMessage, UsageError } from '../errors.ts';
import type { Environment } from '../process/launcher.ts';
import { createRedactor } from '../secrets/redact.ts';
import { listSettings, readSettings } from '../settings/read-settings.ts';
import type { Settings } from '../settings/schema.ts';
import { systemClock } from '../system/clock.ts';
import { sanitizeForLog } from '../text/sanitize.ts';
import { readContext, readInput } from './actions/context.ts';
import type { ActionJob, Job } from './actions/job.ts';
import { ACTIONS_BOT } from './api/accounts.ts';
import { createClient } from './api/client.ts';
import type { Fetch } from './api/middleware.ts';
import { loadFetch } from './api/octokit.ts';

/** The settings needed to read a command and reply with a validation error. None of them can fail to parse. */
const REPLY_SETTING_KEYS = new Set(['githubToken', 'appId', 'appPrivateKey', 'allowedBots', 'task', 'file', 'wake']);

function readInputs(environment: Environment): { settings: Settings; validationError?: UsageError } {
  try {
    return { settings: readSettings('action', ({ name }) => readInput(environment, name), environment) };
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    const settings = readSettings(
      'action',
      ({ key, name }) => (REPLY_SETTING_KEYS.has(key) ? readInput(environment, name) : ''),
      {},
    );
    return { settings, validationError: new UsageError(`A setting in the workflow is wrong.\n\n${error.message}`) };
  }
}

function createJob(environment: Environment, settings: Settings, fetch: Fetch): ActionJob {
  const context = readContext(environment, JSON.parse(readFileSync(environment.GITHUB_EVENT_PATH ?? '', 'utf8')));
  const jobToken = readInput(environment, 'job-token') ?? '';
  const secrets: string[] = [];
  let redactRegistered = createRedactor(secrets);
  function onSecret(...values: string[]): void {
    for (const value of values) core.setSecret(value);
    secrets.push(...values);
    redactRegistered = createRedactor(secrets);
  }
  const secretSettings = listSettings('action').map(({ key, secret }) => secret && settings[key]);
  // A short header value, such as a team name, is not a secret, and masking it would corrupt the log.
  const headerValues = Object.values(settings.anthropicHeaders ?? {}).filter((value) => value.length >= 12);
  onSecret(
    ...[jobToken, ...secretSettings, ...headerValues].filter((value) => typeof value === 'string').filter(Boolean),
  );

  const redact = (text: string): string => redactRegistered(text);
  const sanitize = (text: string): string => sanitizeForLog(redact(text));
  const log: Job['log'] = {
    info: (text) => core.info(sanitize(text)),
    warn: (text) => core.warning(sanitize(text)),
    fail: (text) => core.setFailed(sanitize(text)),
    setOutputs(outputs) {
      for (const [name, value] of Object.entries(outputs)) core.setOutput(name, value);
    },
  };
  const client = createClient({ context, settings, jobToken, fetch, clock: systemClock, warn: log.warn, onSecret });
  return { context, settings, client, clock: systemClock, log, redact, environment, getSecrets: () => [...secrets] };
}

/** Selects the job kind (wake, relay or intake) and imports only that kind's modules. */
async function startJob(job: ActionJob, validationError: UsageError | undefined): Promise<void> {
  const { event, actor, run } = job.context;
  if (job.settings.wake) return (await import('./jobs/wake/start.ts')).startWake(job);
  if (event === 'workflow_dispatch' && actor === ACTIONS_BOT && run) {
    if (validationError)
      return (await import('./jobs/intake/replies.ts')).reportInvalidRelaySettings(job, run, validationError);
    return (await import('./jobs/relay/start.ts')).startRelay(job);
  }
  const { runIntake } = await import('./jobs/intake/intake.ts');
  return runIntake({
    ...job,
    validationError,
    openRemote: async (style) => (await import('./state/job-repository.ts')).openRemote(job, style),
  });
}

export async function runAction(environment: Environment): Promise<void> {
  const { settings, validationError } = readInputs(environment);
  const job = createJob(environment, settings, await loadFetch(environment));
  try {
    await startJob(job, validationError);
  } catch (error) {
    const isUserFacing = error instanceof UsageError || !(error instanceof Error);
    job.log.fail(isUserFacing ? getErrorMessage(error) : (error.stack ?? error.message));
  }
}
