/** Whether `input` is at most `maxEdits` insertions, deletions, substitutions or transpositions from `word`. */
function isWithinEditDistance(input: string, word: string, maxEdits: number): boolean {
  if (input === word) return true;
  if (Math.abs(input.length - word.length) > maxEdits) return false;
  if (input[0] === word[0]) return isWithinEditDistance(input.slice(1), word.slice(1), maxEdits);
  if (maxEdits === 0) return false;
  const isTransposed = input[0] === word[1] && input[1] === word[0];
  const offsets = [[1, 1], [1, 0], [0, 1], ...(isTransposed ? [[2, 2]] : [])];
  return offsets.some(([inputOffset, wordOffset]) =>
    isWithinEditDistance(input.slice(inputOffset), word.slice(wordOffset), maxEdits - 1),
  );
}

/** Returns the entry of `candidates` that `input` misspells, if any: within one edit, or two for 7 letters or more. */
export function suggestSpelling(input: string, candidates: readonly string[]): string | undefined {
  const lower = input.toLowerCase();
  if (candidates.includes(lower)) return undefined;
  return candidates.find((word) => isWithinEditDistance(lower, word, word.length >= 7 ? 2 : 1));
}
