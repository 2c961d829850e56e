// Estimates the probability of passing from the score trend and the budget. docs/board.md describes the method.

/** A concluded round, with the task's spend and active time at its end. */
interface ScoredRound {
  total: number;
  usd: number;
  activeMs: number;
}

export interface ForecastInput {
  rounds: readonly ScoredRound[];
  /** The latest round's shortfall in points. */
  gap: number;
  legsUsed: number;
  /** Infinite where there is no limit. */
  budget: { usd: number; ms: number; legs: number };
}

export interface Forecast {
  /** The mean change per round, over recent rounds. */
  rate: { points: number; usd: number; ms: number };
  /** The number of rounds that the remaining budget covers, including the current one. */
  roundsLeft: number;
  /** The number of rounds needed to pass; `undefined` if the trend converges below the pass mark. */
  roundsNeeded: number | undefined;
  /** From 0 to 0.9 in steps of 0.1; `undefined` before the third round. */
  chance: number | undefined;
}

const RECENT_GAIN_COUNT = 4;
/** Each round's expected gain relative to the previous round's, since easy fixes come first. */
const GAIN_DECAY = 0.8;
/** The typical difference between reviewers' totals for the same commit. */
const MIN_STANDARD_DEVIATION = 3;
const MAX_FORECAST_ROUNDS = 10;
/** A cap, because the trend ignores targets, defects and disputes. */
const MAX_PROBABILITY = 0.9;

const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

/** A logistic approximation of the normal CDF. Its error is below 0.01, finer than the displayed 0.1. */
const approximateNormalCdf = (z: number): number => 1 / (1 + Math.exp(-1.702 * z));

/** The points needed to reach the pass mark, or to lift every key to `keyMark` if that takes more. */
export function computePointShortfall(
  keys: ReadonlyArray<{ score: number; weight: number }>,
  { total, passMark, keyMark }: { total: number; passMark: number; keyMark: number },
): number {
  const shortfall = sum(keys.map(({ score, weight }) => weight * Math.max(0, keyMark - score)));
  return Math.max(passMark - total, (10 * shortfall) / sum(keys.map(({ weight }) => weight)), 0);
}

/** Returns `undefined` for fewer than two `rounds`. */
export function computeForecast({ rounds, gap, legsUsed, budget }: ForecastInput): Forecast | undefined {
  const recentRounds = rounds.slice(-RECENT_GAIN_COUNT - 1);
  const [first, last] = [recentRounds[0], recentRounds.at(-1)];
  if (!first || !last || recentRounds.length < 2) return undefined;

  const gains = recentRounds.slice(1).map((round, index) => round.total - (recentRounds[index]?.total ?? 0));
  const getMeanPerRound = (field: keyof ScoredRound): number => (last[field] - first[field]) / gains.length;
  const rate = { points: getMeanPerRound('total'), usd: getMeanPerRound('usd'), ms: getMeanPerRound('activeMs') };

  const countAffordableRounds = (remaining: number, costPerRound: number): number =>
    costPerRound > 0 ? Math.floor(remaining / costPerRound + 1e-9) : MAX_FORECAST_ROUNDS;
  const roundsLeft = Math.max(
    0,
    Math.min(
      MAX_FORECAST_ROUNDS,
      countAffordableRounds(budget.usd - last.usd, rate.usd),
      countAffordableRounds(budget.ms - last.activeMs, rate.ms),
      // The current round's legs may already be counted in `legsUsed`.
      Math.ceil((budget.legs - legsUsed) / Math.max(1, legsUsed / rounds.length)) || 1,
    ),
  );

  const variance = sum(gains.map((gain) => (gain - rate.points) ** 2)) / Math.max(1, gains.length - 1);
  const standardDeviation = Math.max(MIN_STANDARD_DEVIATION, Math.sqrt(variance));
  const decayFactors = Array.from({ length: MAX_FORECAST_ROUNDS }, (_, index) => GAIN_DECAY ** (index + 1));
  const projections = decayFactors.map((_, index) => {
    const factors = decayFactors.slice(0, index + 1);
    const gain = rate.points * sum(factors);
    // Combines each round's variance with the standard error of the mean gain.
    const uncertainty =
      standardDeviation * Math.sqrt(sum(factors.map((factor) => factor ** 2)) + sum(factors) ** 2 / gains.length);
    return { reaches: gap === 0 || gain >= gap, chance: approximateNormalCdf((gain - gap) / uncertainty) };
  });

  const maxProbability = Math.max(0, ...projections.slice(0, roundsLeft).map(({ chance }) => chance));
  return {
    rate,
    roundsLeft,
    roundsNeeded: projections.findIndex(({ reaches }) => reaches) + 1 || undefined,
    chance: gains.length < 2 ? undefined : Math.min(MAX_PROBABILITY, Math.round(maxProbability * 10) / 10),
  };
}
