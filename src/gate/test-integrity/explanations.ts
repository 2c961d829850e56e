// Reads a worker's explanations from its handoff.

import { listWords } from './lines.ts';

export const EXPLANATIONS_HEADING = '## Test changes';

const HEADING = /^ {0,3}(#{1,6} ?|\*\*(?=[^*]+\*\*:?$))/;
const ENTRY_START = /^\s*([-*+|]|\d+[.)])\s|^\W*T\d+\b/i;
const CHANGE_ID = /\bT\d+\b/gi;

interface Entry {
  text: string;
  /** The ids in the entry or, if it has none, in its heading. */
  ids: string[];
  isInSection: boolean;
}

const listIds = (text: string): string[] => text.toUpperCase().match(CHANGE_ID) ?? [];

/** Splits `handoff` into paragraphs and list items. */
function splitEntries(handoff: string): Entry[] {
  const entries: Entry[] = [];
  let heading = '';
  let entry: Entry | undefined;
  for (const line of handoff.split(/\r?\n/)) {
    if (HEADING.test(line)) heading = line;
    if (line === heading || line.trim() === '') entry = undefined;
    else if (entry && !ENTRY_START.test(line)) entry.text += ` ${line.trim()}`;
    else {
      const ids = listIds(line).length > 0 ? listIds(line) : listIds(heading);
      entry = { text: line.trim(), ids, isInSection: /\btest changes\b/i.test(heading) };
      entries.push(entry);
    }
  }
  return entries;
}

/** Returns the entries of `handoff` that name the change `id`, or else, unless `requiresId`, those of the section that name none. */
export function findExplanation(handoff: string, id: string, { requiresId = false } = {}): string | undefined {
  const entries = splitEntries(handoff);
  const mentions = entries.filter(({ ids }) => ids.includes(id));
  const named = mentions.some(({ isInSection }) => isInSection)
    ? mentions.filter(({ isInSection }) => isInSection)
    : mentions;
  const selected =
    named.length > 0 || requiresId ? named : entries.filter(({ ids, isInSection }) => isInSection && ids.length === 0);
  const text = selected.map((entry) => entry.text.replace(/^([\s*+|,:.)–—-]|T\d+\b)+/i, '')).join(' ');
  return listWords(text).length > 0 ? text : undefined;
}

/** Returns the explanations that workers gave in `handoffs` before they were asked, if those name each of `paths`. */
export function findDeclaration(handoffs: string[], paths: string[]): string | undefined {
  const texts = handoffs.flatMap(splitEntries).flatMap(({ text, isInSection }) => (isInSection ? text : []));
  const reasonsByPath = paths.map((path) => {
    const label = new RegExp(String.raw`^[\s*+\x60-]*${RegExp.escape(path)}[*\x60]*(?::|\s[–—-])\s*(?=\S)`);
    return texts.flatMap((text) => (label.test(text) ? text.replace(label, '') : []));
  });
  return reasonsByPath.every(({ length }) => length > 0) ? [...new Set(reasonsByPath.flat())].join(' ') : undefined;
}
