import { UsageError } from '../errors.ts';
import { classifyLines } from './classify-lines.ts';
import { type Clauses, classifyClauses, mergeOverrides, normalizeInput, stripDecoration } from './clauses.ts';
import type { Answer, Command, SettingsRequest } from './command.ts';
import { matchCommand } from './command-table.ts';
import { parseAnswers } from './parse-answers.ts';
import { suggestCommand } from './suggest-command.ts';

const QUESTION_START =
  /^(?:why|what|how|where|when|which|who) (?:\S+ )?(?:did|do|does|is|are|was|were|have|has|will)(?:n'?t)? /i;
/** A whole line in quotes, emphasis or code marks. */
const QUOTED_LINE = /^[`*"“']{1,2}([^`*"“”'\n]+)[`*"”']{1,2}\.?$/;
/** Money or a duration, in the most common languages. */
const AMOUNT =
  /\p{Sc} ?\d|\d ?(?:\p{Sc}|h\b|usd|d[oó]l+ar|buck|euro|ho?u?r|heure|stunde|min(?:s?\b|ut)|долл|час|мин|美元|小时|時間|分钟|ドル|달러|시간)/iu;
const PRAISE =
  /^(?:thanks?|thx|ty|cheers|lgtm|sgtm|ok(?:ay)?|good|great|nice(?:ly)?|perfect(?:ly)?|awesome|excellent|amazing|brilliant|cool|fine|well|love|appreciated?|merging|merged|ship|1|谢谢你?|多谢|好的|很好|不错|danke|merci|gracias)$/;
const PRAISE_FILLER =
  /^(?:you|a|an|lot|bunch|wow|here|fixing|so|very|much|many|really|all|this|that|that's|it|it's|is|was|looks?|sounds|seems|works?|worked|job|done|stuff|to|me|for|the|your|help|i|i'll|will|now|and|again|marathon|approved?|one|team|exactly|just|what|we|wanted|needed|everything)$/;

const isEmpty = (overrides: object): boolean => Object.keys(overrides).length === 0;
const toRequest = ({ overrides, guesses }: Clauses): SettingsRequest => ({
  overrides,
  ...(!isEmpty(guesses) && { guesses }),
});

/** Whether `text` only thanks or approves: each word is praise or filler, or there are only emoji. */
function isAcknowledgement(text: string): boolean {
  const words =
    text
      .toLowerCase()
      .replace(/:\w+:/g, '')
      .match(/[\p{L}\d']+/gu) ?? [];
  if (words.length === 0) return /\p{Extended_Pictographic}|:\w+:/u.test(text);
  const hasPraise = text !== '1' && !text.endsWith('?') && words.some((word) => PRAISE.test(word));
  return hasPraise && words.every((word) => PRAISE.test(word) || PRAISE_FILLER.test(word));
}

/** "Stop, this is wrong" stops. "Stop. Use Postgres instead" and a sentence that is wrapped after "stop" are notes. */
function isStopWithReason([first = '', second = '']: string[]): boolean {
  const [, command = first, reason = second] = /^(.{1,30}?)(?:[.!,:]+| [-–—]| (?=because)) ?(\S.*)$/.exec(first) ?? [];
  if (!/stop|halt|cancel|abort|pause|停/i.test(command)) return false;
  if (matchCommand(stripDecoration(command))?.command.kind !== 'stop') return false;
  if (command === first) return !/^[a-z]/.test(second) || /[.!]$/.test(first);
  // Here the first word is a UI label: "Cancel, OK and Help are in the wrong order".
  const isLabel =
    !/^(?:please )?stop\b/i.test(command) && /^(?!I\b)[A-Z]/.test(reason) && first[command.length] === ',';
  return !isLabel && !/^(?:and|but|then|start|pause)\b|\binstead\b/i.test(reason);
}

/** Returns the leading control command, or `undefined` if there is none or the text is a note. */
function toControlCommand(clauses: Clauses): Command | undefined {
  const [control, ...others] = clauses.controls;
  if (!control) return undefined;
  const { text, overrides } = clauses;
  const hasSettings = !isEmpty(overrides) || !isEmpty(clauses.guesses);
  if (others.some(({ kind }) => kind !== control.kind) || (control.kind !== 'continue' && hasSettings && !text.length))
    throw new UsageError('Which first? Give one command at a time.');
  if (control.kind !== 'continue') return text.length === 0 ? control : undefined;
  for (const other of clauses.controls.filter((command) => command.kind === 'continue')) {
    Object.assign(control.more, other.more);
    mergeOverrides(overrides, other.overrides);
  }
  return { ...control, ...toRequest(clauses), ...(text.length > 0 && { note: true }) };
}

function toCommand(clauses: Clauses): Command {
  const { text, overrides, guesses } = clauses;
  const [first = ''] = text;
  const hasSettings = !isEmpty(overrides) || !isEmpty(guesses);
  if (hasSettings && (text.length === 0 || isAcknowledgement(text.join(' '))))
    return { kind: 'configure', ...toRequest(clauses) };
  if (text.length === 0) throw new UsageError('What should Marathon do? `help` lists the commands.');
  const hasAmount =
    !overrides.budget && !guesses.budget && text.some((clause) => AMOUNT.test(clause.replace(/`[^`]*`/g, '')));
  const message: Command = { kind: 'message', ...toRequest(clauses), ...(hasAmount && { hasAmount }) };
  if (hasSettings || text.length > 3) return message;
  const suggestion = text.length === 1 && suggestCommand(stripDecoration(first));
  if (suggestion) throw new UsageError(suggestion);
  const hasQuestionMark = [first, text.at(-1)].some((clause) => /\?[!"”)]{0,3}$/.test(clause ?? ''));
  const isQuestion = hasQuestionMark || (text.length === 1 && QUESTION_START.test(first));
  return isQuestion ? { kind: 'question' } : message;
}

/** Whether an answer's text contains a setting. `1b. Budget $10` would otherwise be accepted without changing the budget. */
function containsSetting({ option, text = '' }: Answer): boolean {
  const { overrides, guesses } = classifyClauses(classifyLines(text));
  return Boolean(overrides.budget ?? guesses.budget) || (option !== undefined && !isEmpty(overrides));
}

/**
 * Parses `input`, which a writer typed, followed by `fileText`, whose settings are only guesses. Throws `UsageError`
 * with a clarifying question if the text is ambiguous.
 */
export function parseCommandOrThrow(input: string, fileText = ''): Command {
  const lines = classifyLines(input.trim().replace(/^\/marathon\s+/i, ''));
  const fileLines = classifyLines(fileText);
  const visibleLines = [...lines, ...fileLines].flatMap(
    ({ text, kind }) => (kind !== 'aside' && normalizeInput(text)) || [],
  );
  const visibleText = visibleLines.join('\n');
  if (`${input}${fileText}`.trim() === '') return { kind: 'continue', more: {}, overrides: {} };
  if (visibleText === '') return { kind: 'message', overrides: {} };
  if (visibleText === '?') return { kind: 'help' };
  if (/^[🛑⛔✋⏹⏸ ]+$/u.test(visibleText)) return { kind: 'stop' };
  if (isStopWithReason(visibleLines) && !visibleLines[1]?.startsWith('continue')) return { kind: 'stop' };
  const answersCommand = parseAnswers(visibleText.replace(QUOTED_LINE, '$1'));
  if (answersCommand?.kind === 'answers' && answersCommand.answers.some(containsSetting))
    throw new UsageError('An answer changes no setting. Give one command at a time.');
  if (answersCommand) return answersCommand;
  const clauses = classifyClauses(lines, fileLines);
  return (
    toControlCommand(clauses) ?? (isAcknowledgement(visibleText) ? { kind: 'acknowledgement' } : toCommand(clauses))
  );
}

/** Parses the text after `/marathon`, or the argument of `marathon say`. Empty `input` means `continue`. */
export function parseCommand(input: string, fileText = ''): Command {
  try {
    return parseCommandOrThrow(input, fileText);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return { kind: 'invalid', ask: error.message };
  }
}

/** Parses only the settings of a text that is known to be a task. Throws `UsageError` for an ambiguous one. */
export const parseTaskSettings = (input: string, fileText = ''): SettingsRequest =>
  toRequest(classifyClauses(classifyLines(input.trim()), classifyLines(fileText)));

/** Whether `command` can start a task when no run exists: "Can you port it?" can, and `2B` cannot. */
export function canStartTask(command: Command): boolean {
  if (command.kind === 'answers') return command.answers.some(({ text }) => text !== undefined);
  if (command.kind === 'continue') return command.note === true;
  return command.kind === 'message' || command.kind === 'question';
}
