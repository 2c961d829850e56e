// Keeps a handoff current between compactions, from the conversation's transcript and with no model request.
import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { SIGNATURE_PREFIX } from '../project-state/handoff-file.ts';
import { parseJsonObject } from '../text/json.ts';
import { toSingleLine } from '../text/sanitize.ts';
import { truncateEnd } from '../text/truncate.ts';

const HEADING =
  '## Later Work\n\nAfter the text above was written, oldest first. Some of it may concern another task.\n\n';
const MAX_SECTION_LENGTH = 12_000;
const MAX_TRANSCRIPT_BYTES = 8 << 20;
const MAX_ENTRY_LENGTHS = { User: 1000, Edited: 200, Ran: 120, Reply: 2000 } as const;

export interface WorkEntry {
  label: keyof typeof MAX_ENTRY_LENGTHS;
  text: string;
}

interface ContentBlock {
  text?: string;
  input?: { command?: string; file_path?: string; notebook_path?: string };
  name?: string;
}

/** One line of Claude Code's transcript. */
interface TranscriptRecord {
  type?: string;
  timestamp?: string;
  isMeta?: boolean;
  isCompactSummary?: boolean;
  message?: { content?: string | ContentBlock[] };
}

function readTail(path: string): string {
  const descriptor = openSync(path, 'r');
  try {
    const { size } = fstatSync(descriptor);
    const buffer = Buffer.allocUnsafe(Math.min(size, MAX_TRANSCRIPT_BYTES));
    return buffer.toString('utf8', 0, readSync(descriptor, buffer, 0, buffer.length, size - buffer.length));
  } finally {
    closeSync(descriptor);
  }
}

function toEntries({ type, isMeta, isCompactSummary, message }: TranscriptRecord): WorkEntry[] {
  if (isMeta || isCompactSummary || !message?.content) return [];
  const blocks: ContentBlock[] = typeof message.content === 'string' ? [{ text: message.content }] : message.content;
  return blocks.flatMap(({ text, name = '', input }): WorkEntry[] => {
    // Claude Code wraps its own messages in a tag.
    if (type === 'user' && text && !/^<[a-z]+-[a-z-]+>/.test(text)) return [{ label: 'User', text }];
    if (name === 'Bash' && input?.command) return [{ label: 'Ran', text: input.command }];
    const path = input?.file_path ?? input?.notebook_path;
    return path && /Edit|Write/.test(name) ? [{ label: 'Edited', text: path }] : [];
  });
}

/** Returns the requests, edits and commands after `since` in the transcript at `path`, oldest first. */
export function readWorkEntries(path: string, since: Date): WorkEntry[] {
  const entries: WorkEntry[] = [];
  for (const line of readTail(path).split('\n').reverse()) {
    const record = parseJsonObject(line) as TranscriptRecord | undefined;
    if (!record?.message || !record.timestamp) continue;
    if (new Date(record.timestamp) <= since) break;
    entries.push(...toEntries(record).reverse());
  }
  return entries.reverse();
}

/** Adds `entries` to the last section of `handoff`. Above `MAX_SECTION_LENGTH`, old commands go first, then old lines. */
export function withLaterWork(handoff: string, entries: WorkEntry[], redact: (text: string) => string): string {
  const signatureIndex = handoff.includes(SIGNATURE_PREFIX) ? handoff.indexOf(SIGNATURE_PREFIX) : handoff.length;
  const [summary = '', section = ''] = handoff.slice(0, signatureIndex).replaceAll('\r\n', '\n').split(HEADING);
  const newLines = entries.map(({ label, text }) => {
    const line = toSingleLine(redact(text)).replaceAll('<!--', '< !--');
    return `- ${label}: ${truncateEnd(line, MAX_ENTRY_LENGTHS[label])}`;
  });
  const lines = [...section.split('\n').filter(Boolean), ...newLines].filter(
    (line, index, all) => line !== all[index - 1],
  );
  let length = lines.join('\n').length;
  while (length > MAX_SECTION_LENGTH) {
    const commandIndex = lines.findIndex((line) => line.startsWith('- Ran: '));
    length -= lines.splice(Math.max(commandIndex, 0), 1).join('').length + 1;
  }
  return `${summary.trimEnd()}\n\n${HEADING}${lines.join('\n')}\n\n${handoff.slice(signatureIndex)}`;
}
