// Converts format 1 to format 2. Step ids, command ids and text file names are opaque references and stay unchanged.

import { commandSchema } from '../../../commands/command.ts';
import { OUT_OF_RANGE_COMMAND } from '../events.ts';
import { findRecords, type Renames, renameKeys, renameValues, type StoredRecord } from './records.ts';

const EVENT_TYPES: Renames = {
  said: 'command-received',
  halted: 'stop-requested',
  woke: 'resumed',
  spent: 'usage-recorded',
  'model-down': 'model-unavailable',
  'push-refused': 'push-rejected',
  salvaged: 'work-recovered',
  'set-up': 'setup-completed',
  mended: 'branch-reconciled',
  'ci-seen': 'ci-completed',
};

const hasOversizedLegLimit = ({ legs }: StoredRecord): boolean => Number(legs) > Number.MAX_SAFE_INTEGER;

/** By format 2 event type, the function that converts the fields of such an event in place. */
const FIELD_MIGRATIONS = new Map<unknown, (event: StoredRecord) => void>(
  Object.entries({
    started(event: StoredRecord) {
      event.format = 2;
      renameKeys(event, '', { remarks: 'notices', changes: 'overrides' });
      for (const budget of findRecords(event, 'overrides.budget')) if (hasOversizedLegLimit(budget)) delete budget.legs;
    },
    'job-started'(event: StoredRecord) {
      renameKeys(event, '', { facts: 'capabilities' });
      renameKeys(event, 'capabilities', { remarks: 'notices' });
    },
    'command-received'(event: StoredRecord) {
      migrateFormat1Message(event);
      // Format 1 stored the commands of an idle run without validation.
      const isDamaged = findRecords(event, 'command').length > 0 && !commandSchema.safeParse(event.command).success;
      if (isDamaged) event.command = OUT_OF_RANGE_COMMAND;
    },
    'step-started'(event: StoredRecord) {
      renameValues(event, 'step', 'kind', { salvage: 'recover', mend: 'reconcile' });
      renameKeys(event, 'step', { seat: 'reviewerIndex' });
    },
    stopped(event: StoredRecord) {
      for (const stop of findRecords(event, 'stop').filter(({ cause }) => cause === 'setup')) {
        Object.assign(stop, /^(?<detail>.*?)\n\n~~~~\n(?<output>.*)\n~~~~$/s.exec(String(stop.detail))?.groups);
      }
    },
    'model-unavailable': (event: StoredRecord) => renameKeys(event, 'outage', { ofOneModel: 'isModelSpecific' }),
    'step-aborted': (event: StoredRecord) => renameKeys(event, '', { outOfMoney: 'budgetExhausted' }),
    'kicked-off': (event: StoredRecord) => renameKeys(event, '', { remarks: 'notices' }),
    merged: (event: StoredRecord) => renameKeys(event, '', { red: 'failedChecks' }),
    reviewed: (event: StoredRecord) => renameKeys(event, 'answer.newDefects', { place: 'location' }),
    'ci-completed'(event: StoredRecord) {
      renameValues(event, 'ci', 'verdict', { green: 'passed', red: 'failed' });
      renameKeys(event, 'ci.failures', { redOnBase: 'failsOnBase' });
    },
  }),
);

/** Converts a user's message in place: an event, or a file in the local inbox. A format 2 message is unchanged. */
export function migrateFormat1Message(message: unknown): void {
  renameKeys(message, '', { words: 'text' });
  renameValues(message, 'command', 'kind', { words: 'message', remark: 'review-comment', unclear: 'invalid' });
  renameKeys(message, 'command', { changes: 'overrides' });
  renameKeys(message, 'command.answers', { words: 'text' });
}

export function migrateFormat1(events: StoredRecord[]): StoredRecord[] {
  for (const event of events) {
    renameValues(event, '', 'type', EVENT_TYPES);
    for (const path of ['withheld', 'paths']) renameValues(event, path, 'reason', { refused: 'rejected' });
    FIELD_MIGRATIONS.get(event.type)?.(event);
  }
  return events;
}
