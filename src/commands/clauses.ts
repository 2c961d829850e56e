import { UsageError } from '../errors.ts';
import type { Line } from './classify-lines.ts';
import type { Command, SettingsOverrides, SettingsRequest } from './command.ts';
import { matchCommand } from './command-table.ts';
import { findLimit } from './find-limit.ts';
import { assignOrigins, type Origin } from './line-origins.ts';
import { parseListSetting } from './parse-list-setting.ts';

const MAX_CLAUSE_LENGTH = 400;
const LIST_SETTING = /(?:^[-*+]? ?|[.!;] )(checks?|protect) ?:(.*)$/i;
const LIMIT_FIELD = /^\W*(?:budget|max[ -]legs|pass[ -]?mark|gate|allow)\W{0,3}[:=]/i;
/** A sentence does not end inside quotes or a code span. */
const SENTENCE = /(?:"[^"]*"|“[^“”]*”|`[^`]*`|[^.!?;。]|[.!?;](?=\S))+[.!?;。]?/g;
const BEFORE_SETTING =
  /(?:(?:,|, and| and| [-–—]|(?<=^continue) with) | \()(?=(?:set |the |with a |with )?(?:(?:max |total )?budget|max[ -]legs|pass[ -]?mark|mode|workers?|gate|drop target|continue)\b)|(?<=^continue(?=,? but)|^(?:budget|continue)\b\D{1,12}\d[\w .]{0,16})(?:,? (?:and|but)|,) (?![$\d]|unlimited|whichever)/i;
const COURTESY =
  /^(?:(?:ok(?:ay)?|hi|hey|please|pl[sz]|just|now|(?:can|could) you)\b[ ,]*)+|(?:(?:^|[ ,]+)(?:please|pl[sz]|now|thanks|thank you|thx|cheers))+$/gi;

/** Normalizes the Unicode forms, invisible characters, quotes and whitespace that phones and editors introduce. */
export const normalizeInput = (text: string): string =>
  text
    .normalize('NFKC')
    .replace(/\p{Cf}|\ufe0f|<!--[^<>]*-->/gu, '')
    .replace(/[‘’]/g, "'")
    .replace(/[^\S\n]+/g, ' ')
    .trim();

/** Strips punctuation, emphasis, a list marker and courtesy phrases from around `clause`. */
export function stripDecoration(clause: string): string {
  if (clause.length > MAX_CLAUSE_LENGTH) return clause;
  return clause
    .replace(/[`"“”]|\*(?!\.\w)/g, '')
    .replace(
      /^[\s'_(\p{Extended_Pictographic}]+|^(?:[-+•]|#{1,6}|\d{1,9}\)) |[\s.,;:!?。'_)\p{Extended_Pictographic}]+$/gu,
      '',
    )
    .replace(COURTESY, '');
}

export interface Clauses extends Required<SettingsRequest> {
  controls: Command[];
  /** Clauses that are neither settings nor control commands, including lines of code. */
  text: string[];
}

/** Merges `source` into `target`: budgets by unit and lists by concatenation; for other keys `source` wins. */
export function mergeOverrides(target: SettingsOverrides, source: SettingsOverrides): void {
  const { budget, check, protect, network, dropTargets, ...rest } = source;
  Object.assign(target, rest, budget && { budget: { ...target.budget, ...budget } });
  for (const [key, items] of Object.entries({ check, protect, network, dropTargets }))
    if (items) Object.assign(target, { [key]: [target[key as 'check'] ?? [], items].flat() });
}

/** Adds `guess` to `guesses`. Of two limits in one unit, the lower is kept. */
function addGuess(guesses: SettingsOverrides, guess: SettingsOverrides): void {
  const lowerLimits = Object.entries(guess.budget ?? {}).filter(
    ([unit, limit]) => (limit ?? Infinity) <= (guesses.budget?.[unit as 'usd'] ?? Infinity),
  );
  mergeOverrides(guesses, { ...guess, ...(guess.budget && { budget: Object.fromEntries(lowerLimits) }) });
}

/** Classifies the clauses of `lines` and `fileLines` as control commands, settings, guesses or plain text. */
export function classifyClauses(lines: Line[], fileLines: Line[] = []): Clauses {
  const clauses: Clauses = { overrides: {}, guesses: {}, controls: [], text: [] };
  const { overrides, guesses, controls, text } = clauses;
  /** Settings in an undocumented form, which are explicit only if there is no plain text. */
  const informalSettings: Array<[setting: SettingsOverrides, isStandalone: boolean]> = [];
  const limitErrors: UsageError[] = [];

  function addSetting(setting: SettingsOverrides, origin: Origin): void {
    if (origin === 'own') mergeOverrides(overrides, setting);
    else addGuess(guesses, setting);
  }

  function addText(clause: string): void {
    try {
      const limit = findLimit(clause);
      if (limit) addGuess(guesses, { budget: limit.budget });
      if (limit?.isWholeSentence) return;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      limitErrors.push(error);
    }
    text.push(clause);
  }

  function addSentence(sentence: string, origin: Origin): void {
    // A shell expands `Budget $5.` to `Budget .`, and `Max $20.` to `Max 0.`
    if (/^(?:budget|max|.*\bspend\b.* than):? (?:0*[.,]|0+,)(?: |$)/i.test(sentence.slice(0, MAX_CLAUSE_LENGTH)))
      throw new UsageError('The budget has lost its amount. In a shell, use single quotes, or write `Budget 20 USD`.');
    let isInText = /^["“`]/.test(sentence);
    // "Gate off?" may only ask about the setting.
    const settingOrigin = sentence.endsWith('?') && !/^(?:can|could) you/i.test(sentence) ? 'data' : origin;
    // After plain text, `Budget: $3000` with no final period may be pasted data.
    const mayBeData = text.length > 0 && LIMIT_FIELD.test(sentence) && !/[.!]$/.test(sentence);
    for (const clause of sentence.length > MAX_CLAUSE_LENGTH ? [sentence] : sentence.split(BEFORE_SETTING)) {
      const stripped = stripDecoration(clause);
      if (stripped === '') continue;
      const { command, definition } = matchCommand(stripped) ?? {};
      if (command?.kind === 'configure' && definition) {
        const { name, isStandalone = false } = definition;
        const documentedForm = new RegExp(`^${name.replace(' ', '[ -]?')}(?! (?:is|of|at) )`, 'i');
        const isDocumented = documentedForm.test(stripped);
        if (settingOrigin === 'own' && (isInText || mayBeData || isStandalone || !isDocumented))
          informalSettings.push([command.overrides, isStandalone]);
        else if (!isStandalone) addSetting(command.overrides, settingOrigin);
      } else if (command && (command.kind === 'continue' ? settingOrigin : origin) === 'own' && text.length === 0) {
        // A control command must precede all plain text, because a task may contain a line such as "Stop."
        controls.push(command);
      } else {
        addText(clause);
        isInText = true;
      }
    }
  }

  for (const { text: line, kind, origin } of [...assignOrigins(lines, 'own'), ...assignOrigins(fileLines, 'data')]) {
    if (kind === 'code' || origin === 'example') {
      text.push('```');
      continue;
    }
    const match = LIST_SETTING.exec(line);
    const listSetting = match && parseListSetting(match[1] ?? '', match[2]?.trim() ?? '');
    const prose = normalizeInput(listSetting ? line.slice(0, match.index) : line);
    for (const sentence of prose.match(SENTENCE) ?? []) addSentence(sentence.trim(), origin);
    if (listSetting) addSetting(listSetting, origin);
  }
  for (const [setting, isStandalone] of informalSettings) {
    if (text.length === 0) addSetting(setting, 'own');
    else if (!isStandalone) addSetting(setting, 'data');
  }
  if (limitErrors[0] && !overrides.budget) throw limitErrors[0];
  return clauses;
}
