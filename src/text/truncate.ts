export function truncateStart(text: string, maxLength: number): string {
  return text.length <= maxLength
    ? text
    : `[${text.length - maxLength} characters cut]\n${text.slice(-maxLength).toWellFormed()}`;
}

export function truncateMiddle(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const half = Math.floor(maxLength / 2);
  return `${text.slice(0, half).toWellFormed()}\n${truncateStart(text.slice(half), half)}`;
}

export function truncateEnd(text: string, maxLength: number): string {
  return text.length <= maxLength ? text : `${text.slice(0, maxLength - 1).toWellFormed()}…`;
}

/** Like `truncateEnd`, but ends at a word boundary if the retained text has one. */
export function truncateAtWord(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const boundary = Math.max(text.lastIndexOf(' ', maxLength - 1), text.lastIndexOf('\n', maxLength - 1));
  return boundary > 0 ? `${text.slice(0, boundary).trimEnd()}…` : truncateEnd(text, maxLength);
}
