// Rejects command lines that would start a paid run with a task or a flag value that the user did not mean.
import { suggestSpelling } from '../commands/edit-distance.ts';
import { UsageError } from '../errors.ts';
import { quoteShellArguments } from '../text/shell-quote.ts';

/** Maps common wrong command names to the command to suggest. */
const COMMAND_SUGGESTIONS: Readonly<Record<string, string>> = {
  resume: 'continue',
  restart: 'continue',
  cancel: 'stop',
  kill: 'stop',
  abort: 'stop',
  list: 'status',
  log: 'logs',
  attach: 'watch',
  cost: 'usage',
  setup: 'init',
  version: '--version',
  agree: 'say agree',
  run: '"<task>"',
  start: '"<task>"',
};

const WORD = /^[a-z]+(?:-[a-z]+)*$/;
/** Flags whose value is free text, so that no validation notices a missing word. */
const FREE_TEXT_FLAG = /^(?:--(?:check|setup|instructions|protect|allowed-tools)|-a)$/;
const hasWhitespace = (argument: string): boolean => /\s/.test(argument);

/** Throws if the first argument is a lone word or resembles a command. A quoted task contains spaces. */
export function rejectMistypedCommand([first = '', ...rest]: string[], commands: string[]): void {
  const word = first.toLowerCase();
  if (!WORD.test(word)) return;
  // A number or a commit is a command's argument, as in `marathon diff 2`.
  const isAlone = rest.every((argument) => /^(?:\d+|HEAD\S*)$/.test(argument));
  const synonymMatch =
    Object.hasOwn(COMMAND_SUGGESTIONS, word) && rest.length <= 1 ? COMMAND_SUGGESTIONS[word] : undefined;
  const prefixMatch = word.length >= 3 && isAlone ? commands.find((name) => name.startsWith(word)) : undefined;
  const suggestion =
    commands.find((name) => name === word) ?? synonymMatch ?? suggestSpelling(word, commands) ?? prefixMatch;
  if (!suggestion && !isAlone) return;
  const hint = suggestion ? `Did you mean: marathon ${suggestion}` : 'See: marathon --help';
  throw new UsageError(`There is no command "${first}". ${hint}\nFor a task, put a whole sentence in quotes.`);
}

/** Throws for `--check npm test`, where the shell has split a flag's value and the rest would join the task. */
export function rejectSplitFlagValue(args: string[], commands: string[]): void {
  for (const [index, flag] of args.entries()) {
    const [value = '', next = ''] = args.slice(index + 1, index + 3);
    const isStrayWord = /^(?!-)[!-~]+$/.test(next) && !commands.includes(next);
    if (!FREE_TEXT_FLAG.test(flag) || hasWhitespace(value) || !isStrayWord) continue;
    const quotedValue = quoteShellArguments([`${value} ${next}`]);
    throw new UsageError(
      `Is "${next}" part of ${flag}? If so, put the whole value in quotes: ${flag} ${quotedValue}. If not, put the task in quotes.`,
    );
  }
}

/** Throws if `taskArguments` has loose words beside a quoted task, as in `--budget 5h 30m "Fix it"`. */
export function rejectStrayWords(taskArguments: string[]): void {
  const strayWord = taskArguments.find((argument) => !hasWhitespace(argument));
  if (strayWord === undefined || !taskArguments.some(hasWhitespace)) return;
  throw new UsageError(
    `"${strayWord}" stands outside the task's quotes. Put it in the quotes of the task or of its flag.`,
  );
}
