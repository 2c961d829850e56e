/** Caches the results of the pure function `compute` for the last `capacity` distinct texts. Callers must not mutate them. */
export function memoizeByText<Result>(compute: (text: string) => Result, capacity: number): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    const cached = results.get(text);
    if (cached !== undefined) return cached;
    const result = compute(text);
    if (results.size >= capacity) results.delete(results.keys().next().value as string);
    results.set(text, result);
    return result;
  };
}
