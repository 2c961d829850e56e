import { HANDOFF_SECTIONS, parseHandoff } from '../run/handoff.ts';

/** Claude Code shows the model only a short preview of a hook's output that is longer than 10,000 characters. */
const MAX_HOOK_OUTPUT_LENGTH = 9_800;

// The summary replaces the conversation, so these instructions must not limit it to the size of a leg's handoff.
export const SUMMARY_INSTRUCTIONS = `This summary is also saved as the handoff for a later conversation. Keep every detail asked for above, but arrange it under these Markdown headings in place of the numbered ones: ${HANDOFF_SECTIONS.map((section) => `"## ${section}"`).join(', ')}. Quote the user's request under Task.`;

const buildCompletionInstruction = (path: string): string =>
  `Once all of its task is done and verified, add "## Status: COMPLETE" as the first line of ${path}.`;

/** Omits the handoff text, because the compacted conversation already begins with it as its summary. */
export const buildPostCompactionMessage = (path: string): string =>
  `The summary above is saved as a handoff. ${buildCompletionInstruction(path)}`;

export function buildSessionStartMessage(text: string, savedAt: Date, path: string): string {
  const preamble = `An earlier conversation left this handoff on ${savedAt.toISOString().slice(0, 16)}Z; files may have changed since. Go on from it if the user asks you to continue or asks about its task, and otherwise ignore it. ${buildCompletionInstruction(path)}\n\n`;
  const handoff = text.replace(/\r\n?/g, '\n');
  if (preamble.length + handoff.length <= MAX_HOOK_OUTPUT_LENGTH) return preamble + handoff;
  const lines = handoff
    .slice(0, MAX_HOOK_OUTPUT_LENGTH - preamble.length - 100)
    .split('\n')
    .slice(0, -1);
  return `${preamble}${lines.join('\n')}\n\n[Before you go on with it, read the rest of that file from line ${lines.length + 1}.]`;
}

/** Converts the summarizer's `reply` to a handoff, adding the headings if the reply has no Task section. */
export function convertSummaryToHandoff(reply: string): string {
  const withoutAnalysis = reply.replace(/^\s*<analysis>.*?<\/analysis>/s, '');
  const summary = (/<summary>(.*)<\/summary>/s.exec(withoutAnalysis)?.[1] ?? withoutAnalysis).trim();
  // Only the working model may mark the task complete, so a status line from the summarizer is dropped.
  const { sections, body } = parseHandoff(summary);
  if (sections.Task || !body) return body;
  return `## Task\n\nGo on with the work summarised below.\n\n## Current State\n\n${body}`;
}
