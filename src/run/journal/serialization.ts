import type { z } from 'zod';
import { parseJsonObject } from '../../text/json.ts';
import { LIMITS } from '../limits.ts';
import { type Event, eventSchema, JOURNAL_FORMAT } from './events.ts';
import { insertFormat1Decisions } from './migrations/format-1-decisions.ts';
import { migrateJournal } from './migrations/migrate.ts';
import type { StoredRecord } from './migrations/records.ts';

const UPDATE_ADVICE = 'Update Marathon and continue. Nothing was changed.';

/** The journal is unreadable and must not be modified. The message tells the user the fix. */
export class JournalError extends Error {
  override readonly name = 'JournalError';
}

/** Each checkpoint rewrites the journal's last segment, whose events never change. */
const serializedEvents = new WeakMap<Event, string>();

function serializeEvent(event: Event): string {
  const line = serializedEvents.get(event) ?? `${JSON.stringify(event)}\n`;
  serializedEvents.set(event, line);
  return line;
}

export const serializeJournal = (events: readonly Event[]): string => events.map(serializeEvent).join('');

/** Whether the journal `text` is in an earlier format, so that the next write must replace all of it. */
export const isOutdatedJournal = (text: string): boolean =>
  parseJsonObject<StoredRecord>(text.split('\n', 1)[0] ?? '')?.format !== JOURNAL_FORMAT;

/** Parses a journal of any format up to `JOURNAL_FORMAT`, and returns its events in that format. */
export function parseJournal(text: string): Event[] {
  const lines = text.trimEnd().split('\n');
  const format = parseJsonObject<{ format?: unknown }>(lines[0] ?? '')?.format;
  if (typeof format === 'number' && format > JOURNAL_FORMAT) {
    throw new JournalError(
      `This run was written by a newer Marathon (journal format ${format}; this one reads up to ${JOURNAL_FORMAT}). ${UPDATE_ADVICE}`,
    );
  }
  // A run stops at `LIMITS.journalEvents`, so Marathon cannot have written a journal twice that long.
  if (lines.length > 2 * LIMITS.journalEvents) {
    throw new JournalError(`The run's journal has ${lines.length} events, too many to read. Start a new run.`);
  }
  const records = lines.map((line) => parseJsonObject<StoredRecord>(line) ?? {});
  const events = migrateJournal(records).map(parseEvent);
  return format === 1 ? insertFormat1Decisions(events) : events;
}

/** Whether `issue` is a name that this version does not define: an event type, a kind or another enum value. */
function isUnknownName(issue: z.core.$ZodIssue): boolean {
  if (issue.code === 'invalid_value') return typeof issue.input === 'string';
  return (
    issue.code === 'invalid_union' && typeof (issue.input as StoredRecord)?.[issue.discriminator ?? ''] === 'string'
  );
}

function parseEvent(record: StoredRecord, index: number): Event {
  const { data: event, error } = eventSchema.safeParse(record, { reportInput: true });
  if (event && (event.type === 'started') === (index === 0)) return event;
  if (error?.issues.every(isUnknownName)) {
    throw new JournalError(
      `This run was written by a newer Marathon (line ${index + 1} of its journal has an event that this one does not know). ${UPDATE_ADVICE}`,
    );
  }
  throw new JournalError(
    `The run's journal is damaged at line ${index + 1}. Restore an earlier version of it, or start a new run. Nothing was changed.`,
  );
}
