// The file layout of `refs/marathon/runs/<run>`. Every later version must be able to read it.
import * as z from 'zod';
import type { Event } from '../../run/journal/events.ts';
import { commitIdSchema } from '../../run/journal/schemas.ts';
import { serializeJournal } from '../../run/journal/serialization.ts';

export const STATE_REF_PREFIX = 'refs/marathon/runs/';
export const getStateRef = (run: string): string => STATE_REF_PREFIX + run;

export const JOURNAL_DIRECTORY = 'journal';
export const WORK_DIRECTORY = 'work';
export const HOST_FILE = 'host.json';
export const getTextPath = (file: string): string => `texts/${file}`;

/** Full segments are immutable, so the size of a checkpoint's write is independent of the journal length. */
export const EVENTS_PER_SEGMENT = 250;
/** Well below GitHub's file size limit. */
const BUNDLE_PART_BYTES = 40 * 1024 * 1024;

/** The schema of `host.json`. */
export const hostRecordSchema = z.object({
  /** The commit that the same push published to the work branch. */
  published: commitIdSchema.optional(),
  /** Marathon's comment ids by key. Complete for comments created before `at`. */
  comments: z.object({ ids: z.record(z.string(), z.number()), at: z.number() }).optional(),
});
export type HostRecord = z.infer<typeof hostRecordSchema>;

/** Serializes `events` as segment files. `startIndex` is the first event's journal index, at a segment boundary. */
export function buildSegmentFiles(startIndex: number, events: readonly Event[]): Array<[string, string]> {
  return Array.from({ length: Math.ceil(events.length / EVENTS_PER_SEGMENT) }, (_, index) => [
    `${JOURNAL_DIRECTORY}/${String(startIndex / EVENTS_PER_SEGMENT + index).padStart(4, '0')}.jsonl`,
    serializeJournal(events.slice(index * EVENTS_PER_SEGMENT, (index + 1) * EVENTS_PER_SEGMENT)),
  ]);
}

export function splitBundle(bundle: Buffer): Array<[string, Buffer]> {
  return Array.from({ length: Math.ceil(bundle.length / BUNDLE_PART_BYTES) }, (_, index) => [
    `${WORK_DIRECTORY}/bundle.${String(index).padStart(3, '0')}`,
    bundle.subarray(index * BUNDLE_PART_BYTES, (index + 1) * BUNDLE_PART_BYTES),
  ]);
}

/** Concatenates the files in `directory`, sorted by path. */
export function concatFiles(files: ReadonlyMap<string, Buffer>, directory: string): Buffer {
  const parts = [...files].filter(([path]) => path.startsWith(`${directory}/`)).sort(([a], [b]) => (a < b ? -1 : 1));
  return Buffer.concat(parts.map(([, content]) => content));
}

/** Formats the instructions for recovering unpushed work from the state ref. */
export function formatRecoveryInstructions(run: string, pullRequest: number | undefined): string {
  const refs = [getStateRef(run), ...(pullRequest ? [`refs/pull/${pullRequest}/head`] : [])].join(' ');
  const commands = [
    `git fetch origin ${refs}`,
    `git archive FETCH_HEAD ${WORK_DIRECTORY} | tar -xO > marathon.bundle`,
    `git fetch marathon.bundle 'refs/heads/*:refs/heads/*'`,
  ];
  return `Any work that was not pushed is kept in ${getStateRef(run)}. To get it as local branches: \`${commands.join(' && ')}\``;
}
