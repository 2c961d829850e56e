import { classifyLines, type Line } from './classify-lines.ts';

const PREFIX = /^[\s\u200b-\u200f\u2060]*\/marathon(?![\w/-]|\.\w)(?:[ \t]*[:,]|[.!]+(?!\S)|[ \t]+[-–—](?!\S))?/i;
/** `/marathon` as a word of its own in mid-line, or a line that is only a command in backticks. */
const MISPLACED_PREFIX = /(?:^`|(?:^|[\s(,:])[*_"]{0,2})\/marathon(?![\w/-]|\.\w)/i;
const MAIL_FOOTER = /^(?:-- |Sent from my .{1,30}|Sent from (?:Mail|Outlook) .{1,30}|Get Outlook for .{1,80})$/;
const MAIL_HEADER = /^(?:-{2,12} ?(?:Original|Forwarded) message ?-{2,12}|From: .{1,200}\n(?:Sent|Date): )/i;
const MAIL_RULE = /^_{10,80}\nFrom: /;
const SIGN_OFF =
  /^(?:Best|(?:Best |Kind )?[Rr]egards|Cheers|Thanks|Thank you),\n\p{Lu}[\p{L}'-]*(?: [\p{L}'-]+){0,2}$/u;
const ATTRIBUTION =
  /^(?:On|Am|Le|El) [^\n]{0,200}\d[^\n]{0,200}\n?[^\n]{0,200}(?:wrote|schrieb[^\n]{0,200}|a écrit ?|escribió):\s*$/;

/** Removes the signature and the original message from an email reply, which does not always mark them as a quote. */
function stripEmailFooter(lines: Line[]): Line[] {
  const end = lines.findIndex(({ text, kind }, index) => {
    if (kind !== 'prose' || text.length > 400) return false;
    const pair = `${text}\n${lines[index + 1]?.text.slice(0, 200) ?? ''}`;
    const attributionText = [text, pair].find((candidate) => candidate.trimEnd().endsWith(':')) ?? '';
    return (
      MAIL_FOOTER.test(text) || MAIL_HEADER.test(pair) || MAIL_RULE.test(pair) || ATTRIBUTION.test(attributionText)
    );
  });
  const bodyLines = end < 0 ? lines : lines.slice(0, end);
  const last = bodyLines.findLastIndex(({ text }) => text.trim() !== '');
  const closing = bodyLines.slice(Math.max(0, last - 1), last + 1).map(({ text }) => text.trim());
  return bodyLines[last]?.kind === 'prose' && SIGN_OFF.test(closing.join('\n'))
    ? bodyLines.slice(0, last - 1)
    : bodyLines;
}

const joinLines = (lines: Line[]): string =>
  lines
    .map(({ text, kind }) => (kind === 'prose' && PREFIX.test(text) ? text.replace(PREFIX, '').trimStart() : text))
    .join('\n')
    .trim();

export interface ExtractedCommand {
  /** Whether a line starts with `/marathon`, outside quotes, code and HTML comments. */
  addressed: boolean;
  /** The text above that line. */
  before: string;
  /** The text after `/marathon`, or the whole comment if `addressed` is false. */
  text: string;
  /** `text` with any prose that only resembles an email footer, such as the headers of a pasted patch. */
  fullText: string;
  /** Whether `/marathon` stands in prose, but at the start of no line. */
  isMisplaced: boolean;
}

export function extractCommand(body: string): ExtractedCommand {
  const allLines = classifyLines(body);
  const lines = stripEmailFooter(allLines);
  const start = lines.findIndex(({ text, kind }) => kind === 'prose' && PREFIX.test(text));
  const from = Math.max(0, start);
  const text = joinLines(lines.slice(from));
  // The first two lines of a footer are its marker or a sign-off.
  const hasMoreProse = allLines.slice(lines.length + 2).some((line) => line.kind !== 'aside' && line.text.trim());
  const mentionsPrefix = (line: Line): boolean =>
    line.kind === 'prose' && MISPLACED_PREFIX.test(line.text.trim().replace(/(?!^`[^`]*`$)`[^`]*`/g, ''));
  return {
    addressed: start >= 0,
    before: joinLines(lines.slice(0, from)),
    text,
    fullText: hasMoreProse ? joinLines(allLines.slice(from)) : text,
    isMisplaced: start < 0 && lines.some(mentionsPrefix),
  };
}
