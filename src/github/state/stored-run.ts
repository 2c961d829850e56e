import type { Event } from '../../run/journal/events.ts';
import { isOutdatedJournal, JournalError, parseJournal } from '../../run/journal/serialization.ts';
import {
  buildSegmentFiles,
  concatFiles,
  getStateRef,
  getTextPath,
  HOST_FILE,
  type HostRecord,
  hostRecordSchema,
  JOURNAL_DIRECTORY,
} from './layout.ts';
import { getBranchRef, type Remote } from './remote.ts';

/** A run as stored in commit `tip` of its state ref. */
export interface StoredRun {
  run: string;
  tip: string;
  events: Event[];
  /** `events` were migrated from an earlier format, so the next write replaces every segment. */
  isMigrated?: boolean;
  record: HostRecord;
}

function parseHostRecord(text: string): HostRecord {
  try {
    return hostRecordSchema.parse(JSON.parse(text));
  } catch {
    throw new JournalError(
      `The run's ${HOST_FILE} is damaged. Restore an earlier version of it, or start a new run. Nothing was changed.`,
    );
  }
}

/** Throws `JournalError` if the run is corrupt or was written by a newer Marathon version. */
export async function readRunAtCommit(remote: Remote, run: string, tip: string): Promise<StoredRun> {
  const files = await remote.readFiles(tip, [JOURNAL_DIRECTORY, HOST_FILE]);
  const journalText = concatFiles(files, JOURNAL_DIRECTORY).toString();
  return {
    run,
    tip,
    events: parseJournal(journalText),
    isMigrated: isOutdatedJournal(journalText),
    record: parseHostRecord(files.get(HOST_FILE)?.toString() ?? '{}'),
  };
}

export async function readRun(remote: Remote, run: string): Promise<StoredRun | undefined> {
  const tip = await remote.fetch(getStateRef(run), 'tip');
  return tip === undefined ? undefined : readRunAtCommit(remote, run, tip);
}

export interface NewRun {
  run: string;
  events: readonly Event[];
  texts: ReadonlyMap<string, string | Uint8Array>;
  /** A branch to create in the same push. */
  branch?: { name: string; commit: string } | undefined;
}

export type CreateRunResult = { outcome: 'created' | 'exists' } | { outcome: 'rejected'; message: string };

const MAX_CREATE_ATTEMPTS = 3;

/** Creates the run's state ref unless it exists. */
export async function createRun(remote: Remote, { run, events, texts, branch }: NewRun): Promise<CreateRunResult> {
  const files = new Map<string, string | Uint8Array>(buildSegmentFiles(0, events));
  for (const [file, content] of texts) files.set(getTextPath(file), content);
  const commit = await remote.commitFiles(undefined, files, `Start run ${run}`);
  const updates = [
    { ref: getStateRef(run), commit, expected: undefined },
    ...(branch ? [{ ref: getBranchRef(branch.name), commit: branch.commit, expected: undefined }] : []),
  ];
  for (let attempt = 1; ; attempt += 1) {
    const message = await remote.push(updates);
    if (message === undefined) return { outcome: 'created' };
    const tip = await remote.fetch(getStateRef(run), 'tip').catch(() => undefined);
    if (tip !== undefined) return { outcome: tip === commit ? 'created' : 'exists' };
    if (attempt === MAX_CREATE_ATTEMPTS) return { outcome: 'rejected', message };
  }
}
