import { getErrorMessage, UsageError } from '../../errors.ts';
import { JournalError } from '../../run/journal/serialization.ts';
import type { Job } from '../actions/job.ts';
import { getHttpStatus } from '../api/errors.ts';

/** Formats `error` for users: with the fix if one is known, otherwise with a link to the job. */
export function formatErrorForUser({ context, client }: Job, error: unknown): string {
  const message = getErrorMessage(error);
  if (error instanceof UsageError || error instanceof JournalError) return message;
  if (/not permitted to create or approve pull requests/.test(message)) {
    return `GitHub Actions may not open pull requests here. Under Settings → Actions → General (${context.url}/settings/actions), switch on "Allow GitHub Actions to create and approve pull requests". Then comment \`/marathon continue\`.`;
  }
  const headers = (error as { response?: { headers: Record<string, string | undefined> } }).response?.headers;
  const requiredPermission = headers?.['x-accepted-github-permissions']
    ?.split(/[;,]/)[0]
    ?.replace('=', ': ')
    .replace('_', '-');
  if (getHttpStatus(error) === 403 && requiredPermission)
    return formatMissingPermission({ context, client }, requiredPermission);
  return `Marathon could not take this command: ${message}\n\nRun the job again: ${context.workflow.runUrl}`;
}

export function formatMissingPermission(
  { context, client }: Pick<Job, 'context' | 'client'>,
  permission: string,
): string {
  const grantHint =
    client.jobTokenApi === client.api ? '' : `, and grant it to ${client.getAppToken ? 'the App' : '`github-token`'}`;
  return `A permission is missing. Add \`${permission}\` to \`permissions\` in ${context.workflow.file}${grantHint}. Then give the command again.`;
}
