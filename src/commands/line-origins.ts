import type { Line } from './classify-lines.ts';

/** `own` is the writer's own sentence; `data` is a list, a table, a form or a file; `example` is a field of an example. */
export type Origin = 'own' | 'data' | 'example';

/** Matches a list item, a table row, a heading or an indented line. */
const STRUCTURED_LINE = /^(?:\s|[-*+•] |\d{1,9}[.)] |#{1,6} |\|)| \| /;
const FIELD = /^\W{0,4}\p{L}[\p{L} _-]{0,30}\W{0,2}[:=]/u;
const SETTING_FIELD = /^\W*(?:budget|check|protect|gate|mode|workers|pass|max|allow)/i;
const EXAMPLE_WORDS = String.raw`\b(?:examples?|samples?|e\.g|such as|like (?:this|these|so)|fixtures?|(?:test|seed) data)\b`;
const MENTIONS_EXAMPLE = new RegExp(EXAMPLE_WORDS, 'i');
const INTRODUCES_EXAMPLE = new RegExp(`${EXAMPLE_WORDS}[^.:]{0,30}:|^#{1,6} ${EXAMPLE_WORDS}`, 'i');
/** A line break after one of these words is inside a sentence. */
const DANGLING_WORD = /\b(?:the|an?|of|to|in|at|than|more|most|is|and|or|spend|under|after|with) ?$/;

const isForeignField = (line?: Line): boolean =>
  line?.kind === 'prose' && FIELD.test(line.text) && !SETTING_FIELD.test(line.text);

/** Returns the prose and code in `lines`, each with its origin, at best `baseOrigin`. Rejoins a wrapped sentence. */
export function assignOrigins(lines: Line[], baseOrigin: Origin): Array<Line & { origin: Origin }> {
  const result: Array<Line & { origin: Origin }> = [];
  /** The line that ends in a colon, or the example's heading, to which the current block belongs. */
  let introduction: string | undefined;
  let mayBeForm = false;
  for (const [index, { text, kind }] of lines.entries()) {
    const [previous, last] = [lines[index - 1], result.at(-1)];
    if (text.trim() === '' || kind === 'aside') continue;
    if (last && previous?.kind === 'prose' && DANGLING_WORD.test(previous.text) && /^[a-z$\d]/.test(text)) {
      last.text += ` ${text}`;
      continue;
    }
    const [isField, isStructured] = [FIELD.test(text), STRUCTURED_LINE.test(text)];
    // A block ends at code, or at the first later paragraph that is neither a field nor an item.
    const continuesBlock = last?.text === introduction || previous?.text.trim() || isField || isStructured;
    if (kind === 'code' || !continuesBlock) introduction = undefined;
    const isInForm = isField && (mayBeForm || isForeignField(previous) || isForeignField(lines[index + 1]));
    let origin = introduction || isStructured || isInForm || INTRODUCES_EXAMPLE.test(text) ? 'data' : baseOrigin;
    if (isField && !isStructured && INTRODUCES_EXAMPLE.test(introduction ?? '')) origin = 'example';
    result.push({ text, kind, origin });
    if (kind === 'code') continue;
    const isHeading = text.startsWith('#');
    mayBeForm ||= isHeading || text.startsWith('---') || MENTIONS_EXAMPLE.test(text);
    if (/:\**\s?$/.test(text) || (isHeading && INTRODUCES_EXAMPLE.test(text))) introduction = text;
    else if (isHeading) introduction = undefined;
  }
  return result;
}
