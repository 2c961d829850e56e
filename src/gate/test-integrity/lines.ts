/** Removes what formatters change: white space, quote style, semicolons and trailing commas. */
export const normalizeCode = (code: string): string =>
  code
    .replace(/[\s;]+/g, '')
    .replace(/['`]/g, '"')
    .replace(/,(?=[)\]}]|$)/g, '');

/** Returns the trimmed, non-empty lines of `text`, each cut to a length that bounds the cost of matching it. */
export const splitLines = (text = ''): string[] => text.split('\n').flatMap((line) => line.trim().slice(0, 1000) || []);

/** Returns the multiset difference `lines` minus `otherLines`, ignoring formatting. */
export function subtractLines(lines: string[], otherLines: string[]): string[] {
  const unmatched = Map.groupBy(otherLines, normalizeCode);
  return lines.filter((line) => unmatched.get(normalizeCode(line))?.pop() === undefined);
}

export const countMatchingLines = (text: string, pattern: RegExp): number =>
  splitLines(text).filter((line) => pattern.test(line)).length;

export const listWords = (text = ''): string[] => text.match(/[\p{L}\p{N}_$]+/gu) ?? [];
