import type { SettingsRequest } from '../../../commands/command.ts';
import { parseCommand } from '../../../commands/parse.ts';
import { UsageError } from '../../../errors.ts';
import type { CommitStyle } from '../../../git/commit-message.ts';
import { appendEvent, startJournal } from '../../../run/journal/append.ts';
import { createStoredText } from '../../../run/limits.ts';
import type { State } from '../../../run/state.ts';
import { escapeReferences } from '../../../text/escape-markdown.ts';
import { mapStrings } from '../../../text/json.ts';
import { sanitizeForTerminal, toSingleLine } from '../../../text/sanitize.ts';
import { truncateAtWord, truncateEnd } from '../../../text/truncate.ts';
import { extractVisibleText } from '../../../text/untrusted-text.ts';
import { renderDryRun } from '../../../views/posts.ts';
import { detectCommitStyle } from '../../repository/commit-convention.ts';
import { createRun } from '../../state/stored-run.ts';
import { formatMissingPermission } from '../error-messages.ts';
import { type Attachments, collectAttachments } from './attachments.ts';
import { checkBranchRules } from './branch-rules.ts';
import type { RunLookup } from './find-run.ts';
import { postOnce } from './replies.ts';
import type { IntakeJob, IntakeRequest } from './request.ts';
import { readThreadContext } from './thread-context.ts';
import { validateConfig } from './validate-config.ts';
import { selectRunTarget } from './work-branch.ts';

const MAX_TITLE_LENGTH = 72;
const MAX_LISTED_OMISSIONS = 10;

/** Returns the first sentence of `task`, truncated to `MAX_TITLE_LENGTH`. */
export function deriveTitle(task: string): string {
  const line = extractVisibleText(task).trim().split('\n', 1)[0] ?? '';
  const [sentence = ''] = toSingleLine(line.replace(/^#+ /, '')).split(/(?<=[.!?]) /, 1);
  return truncateAtWord(sentence.replace(/[.:]$/, ''), MAX_TITLE_LENGTH) || 'A task for Marathon';
}

/** Returns the request's settings. If the thread is the task, a limit in its description also counts, as a guess. */
function getSettingsRequest({ command, isBare, thread }: IntakeRequest): SettingsRequest {
  const { overrides = {}, guesses = {} } = 'overrides' in command ? command : {};
  const description = isBare && !thread.isPullRequest ? parseCommand('', thread.body) : undefined;
  const limits = description && 'guesses' in description ? description.guesses?.budget : undefined;
  return { overrides, guesses: { ...guesses, budget: { ...limits, ...guesses.budget } } };
}

function extractTask({ command, text, isBare, thread, source }: IntakeRequest): { task: string; title: string } {
  // A workflow's task or file is never rendered as Markdown, so none of it is hidden.
  if (source === 'issue') return { task: sanitizeForTerminal(text), title: deriveTitle(text) };
  if (!isBare && command.kind !== 'configure') return { task: extractVisibleText(text), title: deriveTitle(text) };
  const task = thread.isPullRequest
    ? 'Address the review comments on this pull request.'
    : `Do what issue #${thread.number} asks.`;
  const paragraphs = text.endsWith(task) ? [text] : [task, text];
  return {
    task: extractVisibleText(paragraphs.join('\n\n')).trim(),
    title: toSingleLine(extractVisibleText(thread.title)),
  };
}

interface TaskContext extends Pick<Attachments, 'files'> {
  context: string;
  notices: string[];
}

/** Collects the thread context and attachments for `task`. */
async function collectTaskContext(job: IntakeJob, request: IntakeRequest, task: string): Promise<TaskContext> {
  // An issue that Marathon opened contains only the task.
  const threadContext = request.source === 'issue' ? undefined : await readThreadContext(job, request);
  const { files, sourceLines, omitted } = await collectAttachments(
    job,
    request,
    [task, ...(threadContext?.sources ?? [])].join('\n'),
  );
  const omissions = [...new Set(omitted)];
  const overflowSuffix =
    omissions.length > MAX_LISTED_OMISSIONS ? `, and ${omissions.length - MAX_LISTED_OMISSIONS} more` : '';
  const listedOmissions = omissions.slice(0, MAX_LISTED_OMISSIONS).map((name) => truncateEnd(name, 200));
  return {
    files,
    context: job.redact([threadContext?.text, sourceLines.join('\n')].filter(Boolean).join('\n\n')),
    notices: [
      ...(threadContext?.notices ?? []),
      ...(listedOmissions.length > 0 ? [`Left out of the task: ${listedOmissions.join(', ')}${overflowSuffix}.`] : []),
    ],
  };
}

function createPushError(job: IntakeJob, branch: string, message: string): Error {
  if (/error: 403|Permission to .* denied|Write access to repository not granted/.test(message)) {
    return new UsageError(formatMissingPermission(job, 'contents: write'));
  }
  const summary = `GitHub refused to create the branch \`${branch}\`:\n\n\`\`\`\n${truncateEnd(message, 2000)}\n\`\`\``;
  // Any other rejection may be transient, and only an error that is not a `UsageError` is retried.
  if (!/GH0\d\d|rule|protected|refs\/heads\/\S+' exists/i.test(message)) return new Error(summary);
  return new UsageError(
    `${summary}\n\nExclude the branch from that rule, or choose another \`branch-prefix\`. Then give the command again.`,
  );
}

/** Formats the message of a branch's first commit. `title` is in the subject only if it fits whole. */
function formatStartMessage(issue: number, title: string): string {
  const prefix = `Start work on #${issue}`;
  const subject = `${prefix}: ${escapeReferences(title)}`;
  const reason = 'This commit is empty: GitHub needs one to open a pull request.';
  if (subject.length <= MAX_TITLE_LENGTH) return `${subject}\n\n${reason}`;
  return `${prefix} with an empty commit\n\nThe task: ${escapeReferences(title)}\n\n${reason}`;
}

export type StartResult = { state: State; style: CommitStyle } | 'lost the race' | 'dry run';

/** Validates the request, then creates the run's state ref and branch in one atomic push. */
export async function startRun(job: IntakeJob, request: IntakeRequest, lookup: RunLookup): Promise<StartResult> {
  const { context, clock, redact } = job;
  const { task, title } = mapStrings(extractTask(request), redact);
  const { settings, overrides, notices } = await validateConfig(
    job,
    task,
    mapStrings(getSettingsRequest(request), redact),
  );
  const target = await selectRunTarget(job, lookup);
  if (!target) return 'lost the race';
  const { run, branch, tip } = target;
  const [ruleNotices, style, taskContext] = await Promise.all([
    checkBranchRules(job, branch),
    detectCommitStyle(job, branch.base, branch.name),
    collectTaskContext(job, request, task),
  ]);
  const remote = await job.openRemote(style);
  // GitHub requires at least one commit to open a pull request.
  const head = branch.exists ? tip : await remote.createEmptyCommit(tip, formatStartMessage(lookup.origin, title));
  const start = {
    run,
    title,
    task: createStoredText('task.md', task),
    context: taskContext.context ? createStoredText('context.md', taskContext.context) : undefined,
    attachments: [...taskContext.files.keys()],
    notices: [...notices, ...ruleNotices, ...taskContext.notices],
    by: request.author.login,
    command: request.id,
    settings,
    overrides,
    head,
    github: {
      url: context.url,
      issue: branch.exists ? undefined : lookup.origin,
      branch: branch.name,
      base: branch.base,
      ownPullRequest: branch.exists,
      since: request.at,
      trigger: request.trigger,
      workflow: context.workflow.file,
    },
  };
  const appendOptions = { at: clock.now(), redact };
  const { state, events } = startJournal(start, appendOptions);
  if (branch.exists)
    events.push(...appendEvent(state, { type: 'pull-request-opened', number: request.thread.number }, appendOptions));
  if (job.settings.dryRun) {
    await postOnce(job, request, run, `dry-run-${request.id}`, (_, key) => renderDryRun(run, key, state.settings));
    return 'dry run';
  }
  const texts = new Map([['task.md', task], ['context.md', taskContext.context], ...taskContext.files]);
  const createResult = await createRun(remote, {
    run,
    events,
    texts,
    branch: branch.exists ? undefined : { name: branch.name, commit: head },
  });
  if (createResult.outcome === 'rejected') throw createPushError(job, branch.name, createResult.message);
  return createResult.outcome === 'created' ? { state, style } : 'lost the race';
}
