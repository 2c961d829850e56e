import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Activity, TextStore } from '../../engine/ports.ts';
import type { Event } from '../../run/journal/events.ts';
import type { StoredText } from '../../run/journal/schemas.ts';
import { isOutdatedJournal, parseJournal, serializeJournal } from '../../run/journal/serialization.ts';
import { createStoredText } from '../../run/limits.ts';
import type { State } from '../../run/state.ts';
import { replaceFile } from '../../system/replace-file.ts';
import { readTextIfExists } from '../../system/text-file.ts';
import type { EditLog, TimeInterval } from '../../workspace/in-place/edit-tracker.ts';
import type { FileModes } from '../../workspace/in-place/file-modes.ts';
import type { RawSettings } from '../raw-settings.ts';

/** What the start commit lacks. Every path is relative to `root`. */
export interface StartFiles {
  root: string;
  /** The ignored files that can be restored. `linkTarget` is set for a symlink; each other file has a copy. */
  ignored: Array<{ path: string; fileVersion: string; linkTarget?: string }>;
  /** Ignored paths that are too large or unreadable, and have no copy. A directory's path ends in `/`. */
  unrecorded: Array<{ path: string; fileVersion: string }>;
  modes: FileModes;
}

export interface UndoRecord {
  /** The run's last commit at the time. The record is obsolete once the run has another. */
  runCommit: string;
  /** The commit of the start or round that the directory went back to. */
  target: string;
  /** The directory's trees. */
  before: string;
  after: string;
  /** The ignored files that were restored, as they were before. Each that existed has a backup. */
  ignoredFiles: Array<{ path: string; isDeleted: boolean }>;
}

/** The JSON files beside the journal, by base name. */
interface RunMetadata {
  /** For `continue`: the effective settings, and the environment settings at the time they were stored. */
  settings: { flags: RawSettings; variables: RawSettings };
  /** Model-written commands that the user approved. */
  permitted: string[];
  /** Commands whose output has stopped the run for a suspected conflict with the sandbox. */
  'sandbox-conflicts': string[];
  edits: EditLog;
  /** The undos that can be taken back, oldest first. */
  undo: UndoRecord[];
  /** When a tool call, a check or an undo was able to write to the directory. */
  'writer-intervals': TimeInterval[];
  'start-files': StartFiles;
  /** The in-memory state of process `pid`, which may be ahead of the journal. Commands in other terminals read it. */
  live: { pid: number; state: State; activity: Activity; announced: boolean };
}

/** One run's journal, texts and inbox. */
export class StoredRun {
  readonly path: string;
  readonly number: number;
  readonly texts: TextStore;
  readonly #journalPath: string;
  #journalBytes = 0;
  /** The events that `readEvents` migrated from an earlier format, until a write stores them. */
  #migratedEvents: Event[] | undefined;

  constructor(path: string, number: number) {
    this.path = path;
    this.number = number;
    this.#journalPath = join(path, 'journal.jsonl');
    this.texts = {
      read: (file) => readFile(join(path, 'texts', file)),
      write(file, content) {
        mkdirSync(dirname(join(path, 'texts', file)), { recursive: true });
        writeFileSync(join(path, 'texts', file), content, { flush: true });
      },
    };
  }

  get logPath(): string {
    return join(this.path, 'output.log');
  }

  get transcriptPath(): string {
    return join(this.path, 'transcript.log');
  }

  storeText(file: string, text: string): StoredText {
    this.texts.write(file, text);
    return createStoredText(file, text);
  }

  exists(): boolean {
    return existsSync(this.#journalPath);
  }

  create(events: readonly Event[]): void {
    replaceFile(this.#journalPath, serializeJournal(events));
  }

  /** Ignores a last line without a newline, which is a partial write by a process that died. */
  readEvents(): Event[] {
    const bytes = readFileSync(this.#journalPath);
    this.#journalBytes = bytes.lastIndexOf('\n') + 1;
    const text = bytes.toString('utf8', 0, this.#journalBytes);
    const events = parseJournal(text);
    this.#migratedEvents = isOutdatedJournal(text) ? [...events] : undefined;
    return events;
  }

  /** Appends `events` at the offset where `readEvents` ended, truncating any partial write. */
  appendEvents(events: readonly Event[]): void {
    if (this.#migratedEvents) {
      const text = serializeJournal(this.#migratedEvents);
      replaceFile(this.#journalPath, text);
      this.#journalBytes = Buffer.byteLength(text);
      this.#migratedEvents = undefined;
    }
    const lines = serializeJournal(events);
    truncateSync(this.#journalPath, this.#journalBytes);
    appendFileSync(this.#journalPath, lines, { flush: true });
    this.#journalBytes += Buffer.byteLength(lines);
  }

  /** Returns the modification time of `live.json`. A killed process spent nothing after that time. */
  getLastActivityTime(): number | undefined {
    return statSync(join(this.path, 'live.json'), { throwIfNoEntry: false })?.mtime.getTime();
  }

  readMetadata<Name extends keyof RunMetadata>(name: Name): RunMetadata[Name] | undefined {
    const text = readTextIfExists(join(this.path, `${name}.json`));
    return text ? JSON.parse(text) : undefined;
  }

  writeMetadata<Name extends keyof RunMetadata>(name: Name, value: RunMetadata[Name]): void {
    replaceFile(join(this.path, `${name}.json`), JSON.stringify(value), { flush: name !== 'live' });
  }
}
