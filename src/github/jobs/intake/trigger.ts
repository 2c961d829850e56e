import { resolve } from 'node:path';
import { parseTaskSettings } from '../../../commands/parse.ts';
import { UsageError } from '../../../errors.ts';
import { withOverrides } from '../../../run/reducers/task.ts';
import { decodeText, readBytesIfExists } from '../../../system/text-file.ts';
import { truncateMiddle } from '../../../text/truncate.ts';
import { parseMarker } from '../../../views/markers.ts';
import { renderNotice } from '../../../views/posts.ts';
import { renderTerminalSettings } from '../../../views/terminal.ts';
import { ACTIONS_BOT } from '../../api/accounts.ts';
import { getHttpStatus } from '../../api/errors.ts';
import { retryOperation } from '../../api/retry.ts';
import type { Schemas } from '../../api/schemas.ts';
import type { Trigger } from './event.ts';
import { findRun } from './find-run.ts';
import { type IntakeJob, type IntakeRequest, toThread } from './request.ts';
import { deriveTitle } from './start-run.ts';
import { validateConfig } from './validate-config.ts';
import { fetchBaseTip, getBaseBranch } from './work-branch.ts';

type Issue = Schemas['issue'];

/** Limits only the issue body. The run receives the whole task. */
const MAX_ISSUE_TASK_LENGTH = 9000;
const MANUAL_SOURCE = 'dispatch';

/** Reads `file` from the work tree, where an earlier step may have written it, or else from the base branch. */
async function readTaskFile(job: IntakeJob, file: string): Promise<string> {
  const path = file.replace(/^\.\//, '');
  const readFromBase = async (): Promise<Buffer | undefined> =>
    (await (await job.openRemote()).readFiles(await fetchBaseTip(job, await getBaseBranch(job)), [path])).get(path);
  const isOutside = /^(?:\.\.)?\//.test(path);
  const bytes =
    readBytesIfExists(resolve(job.context.workspace, path)) ?? (isOutside ? undefined : await readFromBase());
  const text = bytes && decodeText(bytes, file).replace(/\r\n?/g, '\n').trim();
  if (text) return text;
  throw new UsageError(
    `\`file\` is "${file}", which is ${bytes ? 'empty' : 'neither in the work tree nor on the base branch'}.`,
  );
}

/**
 * Lists the issues that Marathon opened for `source`, newest first. Their markers hold `source` and the workflow
 * run id.
 */
async function listTriggerIssues({ client, context }: IntakeJob, source: string): Promise<Issue[]> {
  const listIssues = (state: 'all' | 'open') =>
    client.jobTokenApi.rest.issues.listForRepo({ ...context.repo, creator: ACTIONS_BOT, state, per_page: 100 });
  const [recent, open] = await Promise.all([
    listIssues('all'),
    source === MANUAL_SOURCE ? undefined : listIssues('open'),
  ]);
  const issues = new Map([...recent.data, ...(open?.data ?? [])].map((issue) => [issue.number, issue]));
  return [...issues.values()]
    .filter(({ body, pull_request }) => !pull_request && parseMarker(body ?? '')?.run === source)
    .sort((a, b) => b.number - a.number);
}

const isFromThisWorkflowRun = ({ context }: IntakeJob, { body }: Issue): boolean =>
  parseMarker(body ?? '')?.key === String(context.workflow.runId);

async function openIssue(job: IntakeJob, source: string, task: string): Promise<Issue> {
  const { client, context, redact, clock } = job;
  const text = `${truncateMiddle(redact(task), MAX_ISSUE_TASK_LENGTH)}\n\nStarted by ${context.workflow.runUrl}`;
  const body = redact(renderNotice(source, String(context.workflow.runId), text));
  const issue = { ...context.repo, title: deriveTitle(redact(task)), body };
  try {
    return await retryOperation(clock, async (isRetry) => {
      const openedIssue =
        isRetry && (await listTriggerIssues(job, source)).find((candidate) => isFromThisWorkflowRun(job, candidate));
      return openedIssue || (await client.jobTokenApi.rest.issues.create(issue)).data;
    });
  } catch (error) {
    if (getHttpStatus(error) !== 410) throw error;
    throw new UsageError(
      'A run needs an issue, and issues are off. Switch them on under Settings → General → Features.',
    );
  }
}

/** Returns the issue for this invocation of the trigger, or a message that explains why no run starts. */
async function resolveTriggerIssue(job: IntakeJob, source: string, task: string): Promise<Issue | string> {
  const existingIssues = await listTriggerIssues(job, source);
  const currentIssue = existingIssues.find((issue) => isFromThisWorkflowRun(job, issue));
  if (currentIssue)
    return currentIssue.state === 'open' ? currentIssue : `This job has had its turn, in #${currentIssue.number}.`;
  if (source === MANUAL_SOURCE) return openIssue(job, source, task);

  const lastIssue = existingIssues.find(({ state_reason }) => state_reason !== 'duplicate');
  const run = lastIssue && (await findRun(job, toThread(lastIssue))).run;
  // The previous invocation did not create a run, so its issue is reused.
  if (lastIssue?.state === 'open' && !run) return lastIssue;
  const isFinished = run?.state.status === 'complete' || run?.pull?.state === 'closed';
  if (run && !isFinished)
    return `The last run from this trigger, #${lastIssue.number}, is unfinished, so no new one starts.`;

  const openedIssue = await openIssue(job, source, task);
  const concurrentIssue = (await listTriggerIssues(job, source)).find(
    ({ number, state }) => state === 'open' && number < openedIssue.number && number > (lastIssue?.number ?? 0),
  );
  if (!concurrentIssue) return openedIssue;
  const { client, context } = job;
  await client.jobTokenApi.rest.issues.update({
    ...context.repo,
    issue_number: openedIssue.number,
    state: 'closed',
    state_reason: 'duplicate',
  });
  return `The same trigger has just started #${concurrentIssue.number}.`;
}

/** Opens an issue for the task, since run ids are issue numbers. Returns a message instead if no run should start. */
export async function createTriggerRequest(
  job: IntakeJob,
  { task: inputTask, author }: Trigger,
): Promise<IntakeRequest | string> {
  const { context, settings } = job;
  const fileTask = inputTask === undefined && settings.file ? await readTaskFile(job, settings.file) : '';
  const text = inputTask ?? [settings.task, fileTask].filter(Boolean).join('\n\n');
  const settingsRequest = parseTaskSettings(inputTask ?? settings.task ?? '', fileTask);
  const resolved = await validateConfig(job, text, settingsRequest);
  if (settings.dryRun) {
    const renderedSettings = renderTerminalSettings(withOverrides(resolved.settings, resolved.overrides), {
      columns: Infinity,
      color: false,
    });
    return `Dry run, so nothing starts. The task is "${deriveTitle(text)}", with these settings:\n${renderedSettings}`;
  }
  const trigger = inputTask === undefined ? `${context.workflow.file}/${context.job.key}` : undefined;
  const issue = await resolveTriggerIssue(job, trigger ?? MANUAL_SOURCE, text);
  if (typeof issue === 'string') return issue;
  // Existing comments on a reused issue are not commands for this run.
  const at = isFromThisWorkflowRun(job, issue) ? Date.parse(issue.created_at) : job.clock.now();
  const message = { id: `issue-${issue.number}`, author, at, url: issue.html_url, text };
  return {
    ...message,
    command: { kind: 'message', ...settingsRequest },
    thread: toThread(issue),
    source: 'issue',
    isBare: false,
    trigger,
  };
}
