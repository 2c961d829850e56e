import { migrateFormat1 } from './format-1.ts';
import type { StoredRecord } from './records.ts';

/** By format number, the function that converts a whole journal of that format to the next. It may mutate the records. */
const MIGRATIONS: ReadonlyMap<unknown, (records: StoredRecord[]) => StoredRecord[]> = new Map([[1, migrateFormat1]]);

/** Converts `records` to the current format. The result is not validated. */
export function migrateJournal(records: StoredRecord[]): StoredRecord[] {
  const migrate = MIGRATIONS.get(records[0]?.format);
  return migrate ? migrateJournal(migrate(records)) : records;
}
