import { toSingleLine } from '../text/sanitize.ts';

export const MAX_TITLE_LENGTH = 100;

const TITLE_MARKUP = /^(?:#+ |[-*] )?(?:\*\*)?(?:title:\s*(?:\*\*)?\s*)?|\.?(?:\*\*)?$/gi;

/** Splits a complete handoff's `statement` into title and summary. A line over `MAX_TITLE_LENGTH` is not a title. */
export function splitTitleAndSummary(statement: string): { title: string; summary: string } {
  const [firstLine = '', ...rest] = statement.split('\n');
  const title = toSingleLine(firstLine).replace(TITLE_MARKUP, '');
  if (title.length > MAX_TITLE_LENGTH) return { title: '', summary: statement };
  return { title, summary: rest.join('\n').trim() || statement };
}
