/** Parses `text` as JSON. Returns `undefined` if it is invalid or a primitive. */
export function parseJsonObject<T extends object>(text: string): T | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns a deep copy of the JSON `value` with `transform` applied to every string. */
export function mapStrings<Value>(value: Value, transform: (text: string) => string): Value {
  if (typeof value === 'string') return transform(value) as Value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, transform)) as Value;
  if (typeof value !== 'object' || value === null) return value;
  const copy: Value = { ...value };
  for (const key in copy) copy[key] = mapStrings(copy[key], transform);
  return copy;
}
