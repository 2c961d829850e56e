// Operations on stored JSON that no schema has validated. Values of an unexpected type pass through unchanged.

export type StoredRecord = Record<string, unknown>;

const isRecord = (value: unknown): value is StoredRecord =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Maps old names to new names. */
export type Renames = Readonly<Record<string, string>>;

function renameValue(value: unknown, renames: Renames): unknown {
  return typeof value === 'string' && Object.hasOwn(renames, value) ? renames[value] : value;
}

/** Returns the records in `root` at the dotted `path`, descending into every element of an array. `''` is `root`. */
export function findRecords(root: unknown, path: string): StoredRecord[] {
  let records = [root].filter(isRecord);
  for (const key of path.split('.').filter(Boolean))
    records = records.flatMap((record) => record[key]).filter(isRecord);
  return records;
}

/** Renames the keys of each record at `path` in `root`, in place. */
export function renameKeys(root: unknown, path: string, renames: Renames): void {
  for (const record of findRecords(root, path)) {
    for (const [oldKey, newKey] of Object.entries(renames)) {
      if (!Object.hasOwn(record, oldKey)) continue;
      record[newKey] = record[oldKey];
      delete record[oldKey];
    }
  }
}

/** Renames the value of `key` in each record at `path` in `root`, in place. */
export function renameValues(root: unknown, path: string, key: string, renames: Renames): void {
  for (const record of findRecords(root, path)) if (key in record) record[key] = renameValue(record[key], renames);
}
