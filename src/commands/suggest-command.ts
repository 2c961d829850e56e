import { COMMAND_TABLE, matchCommand } from './command-table.ts';
import { suggestSpelling } from './edit-distance.ts';
import { parseAnswers } from './parse-answers.ts';
import { parseAmounts } from './parse-budget.ts';

const MAX_TYPO_LENGTH = 60;
const UNKNOWN_COMMAND = /^(?:undo|diff|history|logs?|watch|usage|cost|retry|restart|rerun|reset)$/i;
const KEYWORDS = [...COMMAND_TABLE.map(({ name }) => name), 'status', 'agree', 'resume', 'cancel'];

/** Returns a clarifying question if `clause` looks like a mistyped or incomplete command. */
export function suggestCommand(clause: string): string | undefined {
  if (clause.length > MAX_TYPO_LENGTH) return undefined;
  const [first = '', ...rest] = clause.split(' ');
  const suggestion = suggestSpelling(first, KEYWORDS);
  const corrected = [suggestion, ...rest].join(' ');
  if (suggestion && (matchCommand(corrected) ?? parseAnswers(corrected))) return `Did you mean \`${corrected}\`?`;
  if (parseAmounts(clause)) return `Did you mean \`budget ${clause}\`, or \`continue with ${clause} more\`?`;
  if (/^(?:\d+|[a-f])$/i.test(clause)) return 'Which question, and which option? Write both, such as `2B`.';
  if (/^drop target(?: \w+)?$/i.test(clause)) return 'Which target? Write its number, as in `drop target 2`.';
  if (/^(?:yes|no|y|n|done)$/i.test(clause)) return 'Did you mean `agree`, `continue` or `stop`?';
  if (/^(?:budget|mode|gate|workers|allow|pass[ -]?mark)$|^(?:mode|workers to) \S+$/i.test(clause))
    return 'Set it to what? For example `budget $20`, `mode fast`, `workers to Sonnet`, `gate off` or `pass mark 90`.';
  return UNKNOWN_COMMAND.test(clause)
    ? `There is no command \`${clause}\`. For a task or a note, write a sentence; \`help\` lists the commands.`
    : undefined;
}
