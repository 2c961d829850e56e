import type { Charter, Measurement, Target } from '../gate/charter.ts';
import { getTopOpenDefects } from '../gate/defects.ts';
import type { Defect } from '../gate/review.ts';
import { MIN_KEY_SCORE } from '../gate/scores.ts';
import type { CheckResult, StoredText } from '../run/journal/schemas.ts';
import { LIMITS } from '../run/limits.ts';
import { getRevisableDecisionIds, listAllQuestions, listEarlierNotes } from '../run/pull-request.ts';
import { findWorkerReply, getReviewCommentId } from '../run/review-threads.ts';
import { getChecks, getTargets, isFailed, isGated } from '../run/selectors.ts';
import type { Note, State } from '../run/state.ts';
import { truncateStart } from '../text/truncate.ts';

const MAX_DEFECT_OUTPUT_LENGTH = 1000;

/** The inputs of every prompt builder. */
export interface PromptContext {
  state: State;
  instructions: string;
  /** For the agents that write commit subjects or the title. */
  commitInstructions?: string | undefined;
  read(text: StoredText): Promise<string>;
}

export type PromptSection = string | false | undefined;

export const joinSections = (sections: PromptSection[], separator = '\n\n'): string =>
  sections.filter(Boolean).join(separator);
export const formatBullets = (items: string[]): string => items.map((item) => `- ${item}`).join('\n');

/** Wraps `body` in `tag`. Escapes closing tags in `body`, so that test output cannot impersonate the user. */
export const wrapInTag = (tag: string, body: PromptSection): PromptSection =>
  body && `<${tag}>\n${body.trim().replace(new RegExp(`</(?=${tag}\\b)`, 'gi'), '<\\/')}\n</${tag}>`;

interface NotesOptions {
  /** If set, each note is numbered. */
  firstNumber?: number | undefined;
  maxLength?: number;
  /** The number of leading notes that completed work has covered. */
  settledCount?: number | undefined;
  /** The number of leading notes in which an answer is omitted, because the decisions have it. */
  handledCount?: number;
  /** Omits workers' replies, which are their claims. */
  isForJudge?: boolean;
}

const SETTLED_NOTICE = 'Words marked "Settled" have been acted on. They still hold, but need no work and no reply.';

/** Returns `text`, the text of the settled `note`, with its reply in place of the thread's outdated state. */
function formatSettledNote(state: State, note: Note, text: string, isForJudge: boolean): string {
  const commentId = getReviewCommentId(note);
  if (commentId === undefined) return text;
  const reply = isForJudge ? undefined : findWorkerReply(state, [commentId]);
  const replyText = joinSections([reply?.outcome, reply?.text], '. ');
  return joinSections(
    [
      text.replace(/(That is review comment \d+\.) The thread is [^.]*\./, '$1'),
      replyText && `Replied, so reply again only if you change the outcome: ${replyText}`,
    ],
    '\n',
  );
}

/** Formats the newest `notes` that fit in `maxLength`. */
export async function buildNotesSection(
  { state, read }: PromptContext,
  notes: Note[],
  { firstNumber, maxLength = LIMITS.notes, settledCount = 0, handledCount = 0, isForJudge = false }: NotesOptions = {},
): Promise<string> {
  const entries: string[] = [];
  let totalLength = 0;
  let hasSettledNote = false;
  for (const [index, note] of [...notes.entries()].reverse()) {
    if (note.answers && index < handledCount) continue;
    if (totalLength > maxLength) {
      entries.push('Earlier words are in .marathon/PROMPTS.md.');
      break;
    }
    const label = firstNumber === undefined ? '' : `(Note ${firstNumber + index}) `;
    const text = truncateStart(await readNoteText(note, read), maxLength).trim();
    hasSettledNote = index < settledCount;
    entries.push(
      hasSettledNote
        ? `${label}(Settled) ${note.by}: ${formatSettledNote(state, note, text, isForJudge)}`
        : `${label}${note.by}: ${text}`,
    );
    totalLength += entries.at(-1)?.length ?? 0;
  }
  return joinSections([hasSettledNote && !isForJudge && SETTLED_NOTICE, ...entries.reverse()]);
}

/** Describes the closed defects that `text` mentions, since no other section has them. */
function formatMentionedDefects({ task }: State, text: string): string {
  const ids = new Set(text.toUpperCase().match(/\bD\d+\b/g));
  const defects = task.gate.defects.filter(({ id, status }) => status !== 'open' && ids.has(id));
  return formatBullets(defects.map(({ id, status, title, location }) => `${id} (${status}) ${title}, at ${location}`));
}

function formatTarget({ number, text, command, goal }: Target): string {
  const condition = goal ? `must print ${goal.compare} ${goal.value}` : 'must exit 0';
  return `Target ${number}: ${text}${command ? ` (\`${command}\` ${condition})` : ''}`;
}

function formatCharter({ keys, targets }: Charter, passMark: number, isForJudge: boolean): string {
  const keyLines = keys.map(
    ({ name, weight, five, eight, ten }) =>
      `"${name}" (weight ${weight}). ${isForJudge ? `5: ${five} | ` : ''}8: ${eight} | 10: ${ten}`,
  );
  const passRule = `Reviewers score each key out of 10. A pass needs every key at ${MIN_KEY_SCORE}, a weighted mean of ${passMark / 10}, every target met and no critical defect.`;
  return joinSections([!isForJudge && passRule, formatBullets([...keyLines, ...targets.map(formatTarget)])], '\n');
}

/** A worker's assumption or revision is its own claim, so it is omitted if `isForJudge`. */
function formatDecisions(state: State, isForJudge: boolean): string {
  const revisableIds = getRevisableDecisionIds(state);
  const decisions = listAllQuestions(state).flatMap((question) => {
    const { text, answer, isFromWorker } = question;
    if (!answer) return `${text} Not answered, and only the person may decide: do all that does not need it.`;
    const isAssumption = isFromWorker && answer.by === undefined;
    if (isForJudge) return isAssumption ? [] : `${text} ${answer.text}`;
    const label = revisableIds.has(question) ? `(${revisableIds.get(question)}) ` : '';
    if (answer.revision) return `${label}${text} Changed later to: ${answer.revision}`;
    if (isAssumption) return `${label}${text} Already asked, and not answered. A worker assumed: ${answer.text}`;
    return `${label}${text} ${answer.text}${answer.by === undefined ? ' (the default)' : ''}`;
  });
  return formatBullets(decisions);
}

/**
 * Builds the task and its constraints, the prefix of every prompt. Sections are ordered from least to most often
 * changed, so that the provider's prompt cache hits across agents. `isForJudge` is for reviewers and the adjudicator.
 */
export async function buildTaskSection(context: PromptContext, { isForJudge = false } = {}): Promise<string> {
  const { state, instructions, read } = context;
  const { task, start, settings } = state;
  const { charter } = task.gate;
  const { proposal, approvedBy, briefs } = task.plan;
  const earlierTaskExcerpts = state.earlierTasks.slice(-5).map(({ text }) => text.excerpt);
  const earlierNotes = listEarlierNotes(state).filter(({ answers }) => !answers);
  const checks = getChecks(state).map((command) => `\`${command}\``);
  const firstNumber = briefs.length > 1 && !isForJudge ? 1 : undefined;
  const [taskText, earlierWords, laterWords] = await Promise.all([
    read(task.text),
    buildNotesSection(context, earlierNotes, {
      maxLength: LIMITS.earlierNotes,
      settledCount: earlierNotes.length,
      isForJudge,
    }),
    buildNotesSection(context, task.guidance.notes, {
      firstNumber,
      settledCount: task.autoFixes?.at(-1)?.settledNoteCount,
      handledCount: task.guidance.handledNoteCount,
      isForJudge,
    }),
  ]);
  return joinSections([
    wrapInTag('task', taskText),
    wrapInTag('finished-earlier-on-this-branch', formatBullets(earlierTaskExcerpts)),
    wrapInTag('earlier-words-that-still-hold', earlierWords),
    wrapInTag('background', start.context && (await read(start.context))),
    start.attachments.length > 0 && `Attached: ${start.attachments.map((file) => `.marathon/${file}`).join(', ')}`,
    wrapInTag('instructions', instructions),
    wrapInTag('repository-notes', !isForJudge && state.repositoryNotes),
    approvedBy === undefined
      ? wrapInTag('proposed-approach', !isForJudge && proposal?.approach)
      : wrapInTag('approach-that-the-person-approved', proposal?.approach),
    wrapInTag('charter', isGated(state) && charter && formatCharter(charter, settings.passMark, isForJudge)),
    checks.length > 0 && `Checks that must exit 0: ${checks.join(', ')}`,
    settings.protect.length > 0 && `Protected, so changes to them are undone: ${settings.protect.join(', ')}`,
    wrapInTag('decisions', formatDecisions(state, isForJudge)),
    wrapInTag('later-words-from-the-person', laterWords),
    wrapInTag('closed-defects', formatMentionedDefects(state, `${taskText}\n${earlierWords}\n${laterWords}`)),
  ]);
}

const formatFailure = ({ exitCode }: CheckResult): string =>
  exitCode === null ? 'was ended at its time limit' : `failed with exit code ${exitCode}`;

export async function buildFailedCheckSections(
  { read }: PromptContext,
  results: CheckResult[],
): Promise<PromptSection[]> {
  return Promise.all(
    results.filter(isFailed).map(async (result) => {
      const { command, output } = result;
      return wrapInTag('red-check', `\`${command}\` ${formatFailure(result)}:\n${output ? await read(output) : ''}`);
    }),
  );
}

export function formatDefect({ id, severity, title, location, reproduce, command, commandPasses }: Defect): string {
  const commandStatus = commandPasses
    ? 'This command showed it, and now passes'
    : 'It stays open until this command passes, or every reviewer finds the command obsolete';
  return joinSections(
    [
      `${id} (${severity}) ${title}, at ${location}. Reproduce: ${reproduce}`,
      command && `  ${commandStatus}: \`${command}\``,
    ],
    '\n',
  );
}

/** Shows the output of each open defect's command that has failed again on the head. */
export async function buildDefectCommandSections({ state, read }: PromptContext): Promise<PromptSection[]> {
  const { checked } = state.task.verification;
  const failures = (checked?.commit === state.head && checked.failedDefectCommands) || [];
  const sections = getTopOpenDefects(state.task.gate.defects).map(async ({ id, command }) => {
    const failure = failures.find((result) => result.command === command);
    const output = failure?.output ? truncateStart(await read(failure.output), MAX_DEFECT_OUTPUT_LENGTH) : '';
    return wrapInTag(
      'red-defect-command',
      failure && `Marathon ran the command of ${id} again on this commit, and it ${formatFailure(failure)}:\n${output}`,
    );
  });
  return Promise.all(sections);
}

export function formatMeasuredTargets(state: State, measurements: Measurement[]): string[] {
  return getTargets(state).flatMap(({ number, text }) => {
    const measurement = measurements.find(({ target }) => target === number);
    if (!measurement) return [];
    return `Target ${number} (${text}) is ${measurement.met ? 'met' : 'not met'}${measurement.value === null ? '' : `, at ${measurement.value}`}.`;
  });
}

/** Returns the text of `note`. Answers are spelled out with their questions, in place of a code such as `2B`. */
export async function readNoteText(
  { text, answers }: Note,
  read: (text: Note['text']) => Promise<string>,
): Promise<string> {
  return answers?.map(({ question, answer }) => `Question: ${question}\nAnswer: ${answer}`).join('\n') ?? read(text);
}
