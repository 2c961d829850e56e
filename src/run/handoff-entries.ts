// Parses the labelled lines with which a worker disputes a defect, asks a question, reports an overruled decision
// or responds to a note or a review comment.
import { truncateEnd } from '../text/truncate.ts';
import { classifyLines } from './handoff.ts';
import type { HandoffRecord, ThreadReply } from './journal/schemas.ts';

const MAX_ENTRIES = 100;
const MAX_EVIDENCE_LENGTH = 2000;
const MAX_QUESTION_LENGTH = 600;

const LABELS = {
  objection: String.raw`disputed? (D\d+)`,
  question: 'question for the person()',
  revision: String.raw`overruled (\d+\.\d+)`,
  noteResponse: String.raw`note (\d+)`,
  reply: String.raw`reply(?: to)?(?: review)?(?: comment)? #?(\d+)`,
} as const;

/** Matches `label` and its separator at the start of a line, in a list item, a heading, bold text or quotes. */
const matchLabel = (label: string): RegExp =>
  new RegExp(String.raw`^[ #*_+"\d.-]{0,12}(?:${label})[*_]{0,3} ?(?:[:：–—-][*_]{0,3}|$)`, 'i');

const ANY_LABEL = matchLabel([...Object.values(LABELS), 'install command'].join('|'));

/**
 * Returns the entries that start with the pattern `label`, whose capture is the entry's `id`. An entry includes
 * wrapped lines, indented lines and code blocks, and ends at a heading, a list item, a paragraph or another entry.
 */
function findEntries(handoff: string, label: string): Array<{ id: string; text: string }> {
  const labelPattern = matchLabel(label);
  const entries: Array<{ id: string; lines: string[]; hasText: boolean }> = [];
  let entry: (typeof entries)[number] | undefined;
  for (const { text, isProse, heading } of classifyLines(handoff)) {
    const match = isProse ? labelPattern.exec(text) : null;
    const startsBlock = /^[-*+] /.test(text) || (/^\S/.test(text) && entry?.lines.at(-1)?.trim() === '');
    if (match) {
      entry = { id: match[1] ?? '', lines: [], hasText: false };
      entries.push(entry);
    } else if (isProse && (heading || ANY_LABEL.test(text) || (startsBlock && entry?.hasText))) entry = undefined;
    if (!entry) continue;
    const content = text.slice(match?.[0].length);
    entry.lines.push(content);
    entry.hasText ||= content.trim() !== '';
  }
  return entries
    .map(({ id, lines }) => ({ id, text: lines.join('\n').trim() }))
    .filter(({ text }) => text !== '' && !/^(?:none|n\/a)\.?$/i.test(text))
    .slice(0, MAX_ENTRIES);
}

function parseQuestion(entryText: string): { text: string; assumption: string } {
  const [text = '', assumption = ''] = entryText
    .replace(/\s+/g, ' ')
    .split(/[*_]{0,3}\bassum(?:ing|ption|ed)[*_]{0,3}:[*_]{0,3}/i)
    .map((part) => truncateEnd(part.trim(), MAX_QUESTION_LENGTH));
  return { text, assumption };
}

function parseReply(entryText: string): ThreadReply {
  const [prefix = '', outcome] =
    /^[*_"]{0,3}(done|declined)[*_"]{0,3}(?:$|[.:;,][*_]{0,3}| [–—-])\s*/i.exec(entryText) ?? [];
  const text = truncateEnd(entryText.slice(prefix.length), MAX_EVIDENCE_LENGTH);
  return outcome ? { text, outcome: outcome.toLowerCase() === 'done' ? 'done' : 'declined' } : { text };
}

/** Returns the entries in `handoff`, without the kinds of which it has none. */
export function parseHandoffEntries(
  handoff: string,
): Pick<HandoffRecord, 'objections' | 'questions' | 'noteResponses' | 'replies' | 'revisions'> {
  const objections = findEntries(handoff, LABELS.objection).map(({ id, text }) => [
    id.toUpperCase(),
    truncateEnd(text, MAX_EVIDENCE_LENGTH),
  ]);
  const questions = findEntries(handoff, LABELS.question).map(({ text }) => parseQuestion(text));
  const noteResponses = findEntries(handoff, LABELS.noteResponse).flatMap(({ id, text }) => {
    // A qualified response, such as "done except for the docs", covers nothing.
    const response = /^\W{0,3}(done|followed|not mine)[*_"]{0,3}(?:$|[.:;(\n]| [(–—-])/i.exec(text)?.[1];
    return response ? [[id, response.toLowerCase()]] : [];
  });
  const replies = findEntries(handoff, LABELS.reply).map(({ id, text }) => [id, parseReply(text)]);
  const revisions = findEntries(handoff, LABELS.revision).map(({ id, text }) => [
    id,
    truncateEnd(text.replace(/\s+/g, ' '), MAX_QUESTION_LENGTH),
  ]);
  return {
    ...(revisions.length > 0 && { revisions: Object.fromEntries(revisions) }),
    ...(replies.length > 0 && { replies: Object.fromEntries(replies) }),
    ...(objections.length > 0 && { objections: Object.fromEntries(objections) }),
    ...(questions.length > 0 && { questions }),
    ...(noteResponses.length > 0 && { noteResponses: Object.fromEntries(noteResponses) }),
  };
}
