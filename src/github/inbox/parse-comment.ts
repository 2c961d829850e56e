import type { Command } from '../../commands/command.ts';
import { extractCommand } from '../../commands/extract-command.ts';
import { parseCommand } from '../../commands/parse.ts';
import { parseMarker } from '../../views/markers.ts';

export interface ParsedComment {
  text: string;
  command: Command;
  /** No text followed `/marathon`. */
  isBare: boolean;
  isMisplaced?: boolean;
}

const DO_THE_ABOVE = 'Do the above.';
const ADDRESS_REVIEW_TASK = 'Address the review comments on this pull request.';

/** Parses the command in a comment or review `body`, if any. Marathon's own comments are ignored. */
export function parseComment(body: string | null | undefined, isOnPullRequest: boolean): ParsedComment | undefined {
  if (!body || !/\/marathon/i.test(body) || parseMarker(body)) return undefined;
  const { addressed, before, text, fullText } = extractCommand(body);
  if (!addressed) return undefined;
  const isBare = text === '';
  if (isBare && !isOnPullRequest && before) {
    const command = parseCommand(DO_THE_ABOVE, before);
    return { text: before, command, isBare };
  }
  const commandText = isBare && isOnPullRequest ? ADDRESS_REVIEW_TASK : text;
  const command = parseCommand(commandText);
  if (command.kind !== 'message' && command.kind !== 'question') return { text: commandText, command, isBare };
  // Free text needs the text before the prefix as context, as in "The parser is wrong. /marathon fix that".
  const withContext = before && command.kind === 'message' ? parseCommand(commandText, before) : command;
  return { text: `${before}\n\n${isBare ? commandText : fullText}`.trim(), command: withContext, isBare };
}

/** Returns a hint as the reply to a `body` that has `/marathon` only in mid-line. */
export function parseMisplacedCommand(body: string | null | undefined): ParsedComment | undefined {
  if (!body || parseMarker(body) || !extractCommand(body).isMisplaced) return undefined;
  const ask = 'To give a command, start a line with `/marathon`. Nothing was done.';
  return { text: body, command: { kind: 'invalid', ask }, isBare: false, isMisplaced: true };
}
