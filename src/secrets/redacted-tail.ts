import { stripVTControlCharacters } from 'node:util';

/** Longer than any encoding of a single-line secret. Each line of a multi-line secret is redacted separately. */
const MAX_SECRET_LENGTH = 16_384;
/** The extra text that is retained, because redaction and the removal of escape sequences shorten it. */
const MARGIN_LENGTH = 8 * MAX_SECRET_LENGTH;

export interface RedactedTail {
  append(text: string): void;
  /** Returns the last `maxLength` characters of the redacted stream, and the number of characters before them. */
  read(): { text: string; droppedLength: number };
}

/** Retains the end of a stream of terminal output in constant memory. No truncation leaves a part of a secret. */
export function createRedactedTail(maxLength: number, redact: (text: string) => string): RedactedTail {
  const capacity = maxLength + MARGIN_LENGTH;
  // Neither string is sliced: that would copy it, and the copies would grow the heap by over 100 MB.
  let [older, newer] = ['', ''];
  let discardedLength = 0;
  return {
    append(text) {
      newer += text;
      if (newer.length < capacity) return;
      discardedLength += older.length;
      [older, newer] = [newer, ''];
    },
    read() {
      // Escape sequences, and the NUL bytes of UTF-16, would hide a secret that is still readable.
      const redacted = redact(stripVTControlCharacters(older + newer).replaceAll('\0', ''));
      // After a discard, the text may begin with the end of a secret, which `redact` cannot recognize.
      const start = Math.max(redacted.length - maxLength, discardedLength > 0 ? MAX_SECRET_LENGTH : 0);
      return { text: redacted.slice(start).toWellFormed(), droppedLength: discardedLength + start };
    },
  };
}
