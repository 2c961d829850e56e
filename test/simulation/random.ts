export type Random = ReturnType<typeof createRandom>;

/** Creates a deterministic xorshift generator from `seed`. */
export function createRandom(seed: number) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const nextFloat = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  for (let warmUp = 0; warmUp < 8; warmUp++) nextFloat();
  const between = (min: number, max: number) => min + Math.floor(nextFloat() * (max - min + 1));
  return {
    between,
    chance: (probability: number) => nextFloat() < probability,
    pick: <T>(items: readonly T[]) => items[between(0, items.length - 1)] as T,
  };
}
