import { truncateEnd } from '../text/truncate.ts';

/** Size limits, in characters unless the key names another unit. */
export const LIMITS = {
  /** A longer task is rejected. */
  task: 200_000,
  /** Truncated to the newest comments. */
  thread: 60_000,
  /** Truncated in the middle. */
  handoff: 40_000,
  /** Truncated at the start. */
  checkOutput: 12_000,
  /** Truncated at the start. A worker cannot rerun CI, so it gets this much as a file. */
  ciOutput: 500_000,
  /** Truncated to the newest notes in a prompt; `PROMPTS.md` has all of them. */
  notes: 40_000,
  /** Truncated to the newest notes of earlier tasks in a prompt. */
  earlierNotes: 12_000,
  /** Shared by the handoffs of other briefs in a prompt; `.marathon/handoffs/` has them whole. */
  relatedHandoffs: 8000,
  /** Shared by the summaries of a task's briefs. */
  summaries: 14_000,
  /** Reaching this count blocks the run. */
  journalEvents: 200_000,
  /** Reaching this count blocks the run, which bounds the sequence of successor jobs. */
  jobs: 2000,
  /** The length of a stored text's excerpt in an event. */
  excerpt: 600,
} as const;

/** Returns the reference that an event holds for `text`, which is stored as `file`. */
export function createStoredText(file: string, text: string): { file: string; excerpt: string } {
  return { file, excerpt: truncateEnd(text.trim(), LIMITS.excerpt) };
}
