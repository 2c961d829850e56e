// Decides whether an edit to a check definition makes the check accept more.

import type { DefinitionEdit } from './definition-sections.ts';
import { splitLines, subtractLines } from './lines.ts';
import { VERIFICATION_WORD } from './paths.ts';

/** Shell and Make syntax that discards a failure or edits tests, and runner options that select fewer tests. */
const LENIENT_COMMAND =
  /\|\| *(true|:|echo|exit 0)|\bexit[ (]0|set \+e|^@?-\w|^\.IGNORE|^(SHELL|MAKEFLAGS)\b|&$|(\b(rm|mv|sed)\b|>).*\b(test|spec)|(^| )(-[kmt]|-run|-skip|-short|--co|--lib|--no-run|--(ignore|exclude|skip|deselect|grep|filter|only|collect-only|pass-?with|list|update|exit-zero|test-?(name|path|skip|only))[\w-]*|-u)\b/i;
const LENIENT_CONFIG =
  /ignore|exclude|skip|omit|xfail|deselect|disable|norecurse|passWithNoTests|modifyitems|makereport|exitstatus|\bexit\b|collect-only|script-shell|\brunner\b|"!|'!|\b(off|allow)\b|(test|harness|strict|check)\w*"? *[:=] *false|addopts.*\W-[km]\b|testpaths|python_(files|functions)|test(Match|Regex|NamePattern)/i;
/** Settings whose removal or replacement lowers a requirement. */
const STRICT_CONFIG =
  /threshold|fail.under|strict|\b(error|deny|forbid|branches|lines|functions|statements|include|spec)\b/i;

const isComment = (line: string): boolean => /^(#|\/\/)/.test(line);

function splitStatements(text: string, syntax: DefinitionEdit['syntax']): string[] {
  const lines = splitLines(syntax === 'commands' ? text.replaceAll('&&', '\n') : text);
  return lines.filter((line) => !isComment(line));
}

/** Whether `command` is `original` with more options or, for a Make rule or variable, with more entries. */
function isExtensionOf(command: string, original: string): boolean {
  const extraWords = subtractLines(command.split(/\s+/), original.split(/\s+/));
  const isList = /^[\w.-]+ *[:?+]?[:=]/.test(original);
  const keepsAllWords = subtractLines(original.split(/\s+/), command.split(/\s+/)).length === 0;
  return keepsAllWords && (isList || extraWords.every((word) => word.startsWith('-')));
}

export function isWeakening({ name, syntax, before, after }: DefinitionEdit): boolean {
  const [originals, statements] = [splitStatements(before, syntax), splitStatements(after, syntax)];
  const [deleted, added] = [subtractLines(originals, statements), subtractLines(statements, originals)];
  if (syntax === 'config') {
    return added.some((line) => LENIENT_CONFIG.test(line)) || deleted.some((line) => STRICT_CONFIG.test(line));
  }
  // An added file or a second rule for the same target replaces the original commands.
  const countRules = (lines: string[]): number => lines.filter((line) => line.startsWith(`${name}:`)).length;
  if (name === undefined ? before === '' : countRules(statements) > Math.max(countRules(originals), 1)) return true;
  const countLenient = (commands: string[]): number => commands.filter((line) => LENIENT_COMMAND.test(line)).length;
  if (countLenient(added) > countLenient(deleted)) return true;
  const isVerification = (command: string): boolean =>
    VERIFICATION_WORD.test(command) || /\bexit\b|^set -/.test(command) || originals.length === 1;
  return deleted.some((original) => isVerification(original) && !added.some((line) => isExtensionOf(line, original)));
}
