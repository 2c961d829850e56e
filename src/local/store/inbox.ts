import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Command } from '../../commands/command.ts';
import type { EventInput } from '../../run/journal/events.ts';
import { migrateFormat1Message } from '../../run/journal/migrations/format-1.ts';
import type { State } from '../../run/state.ts';
import { replaceFile } from '../../system/replace-file.ts';
import type { StoredRun } from './stored-run.ts';

export interface InboxMessage {
  text: string;
  command: Command;
}

/** The author of every message in a local run, which has a single user. */
export const LOCAL_USER = 'you';

const getInboxDirectory = (run: StoredRun): string => join(run.path, 'inbox');

/** Writes `message` to the inbox of `run`, for the current or next job to read. Returns the command id. */
export function enqueueMessage(run: StoredRun, message: InboxMessage): string {
  const writtenAt = Date.now();
  const id = `said-${writtenAt}-${process.hrtime.bigint().toString().padStart(20, '0')}`;
  replaceFile(join(getInboxDirectory(run), `${id}.json`), JSON.stringify({ ...message, writtenAt }));
  return id;
}

/** Returns the messages that `state` has not recorded, oldest first. Files are not deleted, so a crash loses none. */
export function readPendingMessages(
  run: StoredRun,
  state: State,
  redact: (text: string) => string,
): EventInput<'command-received'>[] {
  const processedFileNames = new Set(state.commands.map(({ id }) => `${id}.json`));
  return (existsSync(getInboxDirectory(run)) ? readdirSync(getInboxDirectory(run)) : [])
    .filter((name) => name.endsWith('.json') && !processedFileNames.has(name))
    .sort()
    .map((name) => {
      const id = name.slice(0, -'.json'.length);
      const message: InboxMessage & { writtenAt: number } = JSON.parse(
        redact(readFileSync(join(getInboxDirectory(run), name), 'utf8')),
      );
      migrateFormat1Message(message);
      return {
        ...message,
        type: 'command-received',
        id,
        by: LOCAL_USER,
        text: run.storeText(`words/${id}.md`, message.text),
      };
    });
}
