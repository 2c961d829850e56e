import type { Charter } from './charter.ts';
import type { Review, Round, Ruling, Verdict } from './review.ts';

export const MIN_KEY_SCORE = 8;
const PLATEAU_ROUNDS = 3;
const PLATEAU_POINTS = 3;

/** Rounds to six decimals to remove floating-point error, so that 8.1 − 5.1 is 3. */
export const roundScore = (value: number): number => Math.round(value * 1e6) / 1e6;

/** Ten times the weighted mean of scores given in the charter's order. */
export function computeWeightedTotal(keys: Charter['keys'], scores: ReadonlyArray<{ score: number }>): number {
  const weight = keys.reduce((sum, key) => sum + key.weight, 0);
  return roundScore(
    (10 * keys.reduce((sum, key, index) => sum + key.weight * (scores[index]?.score ?? 0), 0)) / weight,
  );
}

/** Returns the lowest and the highest score in `reviews` for the key at `index`. */
export function getScoreRange(reviews: Review[], index: number): [lower: number, higher: number] {
  const scores = reviews.map((review) => review.scores[index]?.score ?? 0);
  return [Math.min(...scores), Math.max(...scores)];
}

/** Returns each key's lower score, unless an overturning ruling raises it, at most to the higher score. */
export function mergeScores(keys: Charter['keys'], reviews: Review[], rulings: Ruling[]): Verdict['keys'] {
  return keys.map(({ name }, index) => {
    const [lowerScore, higherScore] = getScoreRange(reviews, index);
    const ruling = rulings.find(({ point, overturned }) => overturned && point === name);
    if (!ruling) return { key: name, score: lowerScore };
    return { key: name, score: Math.min(higherScore, Math.max(lowerScore, ruling.score ?? higherScore)) };
  });
}

export function isPassingVerdict(verdict: Verdict, passMark: number): boolean {
  return (
    verdict.total >= passMark &&
    verdict.keys.every(({ score }) => score >= MIN_KEY_SCORE) &&
    verdict.openCriticals === 0 &&
    verdict.targets.every(({ met }) => met)
  );
}

export function isPassingRound(round: Round, passMark: number): boolean {
  return (
    round.verdict !== undefined &&
    isPassingVerdict(round.verdict, passMark) &&
    round.reviews.every((review) => review?.full)
  );
}

export function isPlateau(verdicts: ReadonlyArray<Pick<Verdict, 'total' | 'advanced'>>): boolean {
  if (verdicts.length <= PLATEAU_ROUNDS) return false;
  const getMaxTotal = (subset: typeof verdicts): number => Math.max(...subset.map(({ total }) => total));
  const gain = roundScore(getMaxTotal(verdicts) - getMaxTotal(verdicts.slice(0, -PLATEAU_ROUNDS)));
  return gain < PLATEAU_POINTS && !verdicts.slice(-PLATEAU_ROUNDS).some(({ advanced }) => advanced);
}
