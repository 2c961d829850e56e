import { LIMITS } from '../../run/limits.ts';
import { sanitizeForTerminal } from '../../text/sanitize.ts';
import { truncateStart } from '../../text/truncate.ts';
import type { Job } from '../actions/job.ts';
import type { Check } from './checks.ts';

/** Returns the tail of `log` up to the last `##[error]` line. Later lines are the runner's cleanup. */
function extractLogTail(log: string): string {
  const lineEnd = log.indexOf('\n', log.lastIndexOf('##[error]'));
  const end = log.includes('##[error]') && lineEnd !== -1 ? lineEnd : log.length;
  // Start at a line boundary, because redaction cannot recognize a truncated secret.
  const start = log.lastIndexOf('\n', end - 2 * LIMITS.ciOutput) + 1;
  return log.slice(start, end).replace(/^\uFEFF?\d{4}-[\d-]+T[\d:.]+Z /gm, '');
}

async function fetchCheckReport(
  { client, context }: Job,
  { checkRun, isActionsCheck, description }: Check,
): Promise<string> {
  if (!checkRun) return description ?? '';
  if (isActionsCheck) {
    const request = client.jobTokenApi.rest.actions.downloadJobLogsForWorkflowRun({
      ...context.repo,
      job_id: Number(checkRun.id),
    });
    const log = (await request.catch(() => undefined))?.data;
    if (log) return extractLogTail(String(log));
  }
  const { title, summary, text, annotations_count } = checkRun.output;
  const request =
    annotations_count > 0 &&
    client.jobTokenApi.rest.checks.listAnnotations({ ...context.repo, check_run_id: Number(checkRun.id) });
  const annotations = request ? ((await request.catch(() => undefined))?.data ?? []) : [];
  const annotationLines = annotations.map(({ path, start_line, message }) => `${path}:${start_line ?? 1}: ${message}`);
  return [title, summary, text, ...annotationLines].filter(Boolean).join('\n');
}

/** Returns the redacted, truncated output of a failed `check`, for the next leg. */
export async function fetchFailureOutput(job: Job, check: Check): Promise<string> {
  const report =
    (await fetchCheckReport(job, check)).trim() || `It gave no output. See ${check.url ?? 'the pull request'}.`;
  const timeoutSuffix = check.checkRun?.conclusion === 'cancelled' ? '\nIt was ended at its time limit.' : '';
  return truncateStart(job.redact(sanitizeForTerminal(report + timeoutSuffix)), LIMITS.ciOutput);
}
