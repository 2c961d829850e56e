// biome-ignore-all lint/suspicious/noControlCharactersInRegex: this module strips control characters.

const ESCAPE_SEQUENCE = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)/g;
const CONTROL_CHARACTER = /[\x00-\x08\x0b-\x1f\x7f-\x9f\p{Bidi_Control}]/gu;

/** Strips ANSI escape sequences, control characters and bidi controls from `text`. Normalizes line endings to `\n`. */
export function sanitizeForTerminal(text: string): string {
  return text
    .replace(/\r\n?|[\u2028\u2029]/g, '\n')
    .replace(ESCAPE_SEQUENCE, '')
    .replace(CONTROL_CHARACTER, '');
}

export const toSingleLine = (text: string): string => sanitizeForTerminal(text).replace(/\s+/g, ' ').trim();

/**
 * Escapes workflow commands: `::name::` at the start of a line and `##[name]` anywhere. The runner's culture-sensitive
 * comparison ignores invisible characters, so they are stripped and a visible space is the separator.
 */
export function sanitizeForLog(text: string): string {
  return sanitizeForTerminal(text)
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .replace(/^([^\S\n]*):(?=:)/gm, '$1: ')
    .replaceAll('##[', '## [');
}
