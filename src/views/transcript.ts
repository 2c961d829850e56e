import type { Step } from '../run/journal/schemas.ts';
import { formatIsoTime } from '../text/format.ts';
import { sanitizeForTerminal } from '../text/sanitize.ts';
import { truncateMiddle } from '../text/truncate.ts';
import { formatLogLine } from './log-lines.ts';

/** The label of each kind of entry, and the length above which the middle of its text is cut. */
const ENTRY_FORMATS = {
  begin: { label: 'Started', maxLength: 200 },
  prompt: { label: 'Marathon', maxLength: 100_000 },
  say: { label: 'Agent', maxLength: 100_000 },
  action: { label: 'Tool', maxLength: 8000 },
  output: { label: 'Output', maxLength: 8000 },
  error: { label: 'Error', maxLength: 8000 },
  end: { label: 'Result', maxLength: 8000 },
} as const;

export interface TranscriptEntry {
  at: number;
  step: Step;
  kind: keyof typeof ENTRY_FORMATS;
  text: string;
}

/** Formats `entry` as whole lines. Each begins with the step's title, and only the first is not indented. */
export function formatTranscriptEntry(
  { at, step, kind, text }: TranscriptEntry,
  redact: (text: string) => string,
): string {
  const { label, maxLength } = ENTRY_FORMATS[kind];
  // Escape sequences and truncation would hide a secret from `redact`.
  const body = truncateMiddle(redact(sanitizeForTerminal(text)).trim(), maxLength).replaceAll('\n', '\n    ');
  return `${formatLogLine({ step, text: `${formatIsoTime(at)} ${label}: ${body}` })}\n`;
}

/** Whether transcript `line` belongs to the step that `selector` names: a leg's number, or a title such as `reviewer 2`. */
export function matchesStepSelector(line: string, selector: string): boolean {
  const title = selector
    .trim()
    .toLowerCase()
    .replace(/^(?:leg[ -]?)?(\d+)$/, 'leg $1');
  return new RegExp(`^\\[${RegExp.escape(title)}[\\] ]`, 'i').test(line);
}
