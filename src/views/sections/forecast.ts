import { computeForecast, computePointShortfall, type Forecast } from '../../gate/forecast.ts';
import { MIN_KEY_SCORE } from '../../gate/scores.ts';
import { getPhase } from '../../run/phase.ts';
import { getConcludedRounds, isFailed, isGated } from '../../run/selectors.ts';
import type { State } from '../../run/state.ts';
import { formatDollars, formatDuration, formatScore, formatSparkline, HOUR_MS, pluralize } from '../../text/format.ts';
import { type Doc, type Inline, joinInline, lines, strong } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import type { RenderContext } from '../render-context.ts';
import { getActiveMs } from './budget.ts';
import { getLatestScoredRound, getReviews } from './gate.ts';

const MAX_CHART_ROUNDS = 12;
const MAX_LISTED_ROUNDS = 6;

function getForecast(state: State): Forecast | undefined {
  const rounds = getConcludedRounds(state);
  const verdict = rounds.at(-1)?.verdict;
  if (!verdict) return undefined;
  const { budget, passMark } = state.settings;
  const keys = verdict.keys.map((key, index) => ({
    ...key,
    weight: state.task.gate.charter?.keys[index]?.weight ?? 1,
  }));
  return computeForecast({
    rounds: rounds.map((round) => ({ ...round, total: round.verdict.total })),
    gap: computePointShortfall(keys, { total: verdict.total, passMark, keyMark: MIN_KEY_SCORE }),
    legsUsed: state.task.usage.legsUsed,
    budget: { usd: budget.usd ?? Infinity, ms: (budget.hours ?? Infinity) * HOUR_MS, legs: budget.legs },
  });
}

function formatPassChance(chance: number | undefined): string {
  if (chance === undefined) return 'too early to say';
  return chance === 0 ? 'under 10%' : `about ${Math.round(chance * 100)}%`;
}

function formatExpectedFinish(
  state: State,
  renderContext: RenderContext,
  { rate, roundsLeft, roundsNeeded }: Forecast,
): Inline {
  if (roundsNeeded === undefined) return 'not in sight at this pace';
  const rounds = pluralize(roundsNeeded, 'more round');
  if (roundsNeeded > roundsLeft) return `${rounds}, and the budget covers ${roundsLeft}`;
  const roundElapsedMs = getActiveMs(state, renderContext) - (getConcludedRounds(state).at(-1)?.activeMs ?? 0);
  const msLeft = roundsNeeded * rate.ms - roundElapsedMs;
  return joinInline(
    [rounds, msLeft > 0 && `about ${formatDuration(msLeft)}`, formatDollars(roundsNeeded * rate.usd)],
    ', ',
  );
}

/** Renders the cost and time per leg, the only available rate without a gate or before the first verdict. */
function renderLegRate(state: State, renderContext: RenderContext): Inline {
  const { legsUsed, usd } = state.task.usage;
  if (legsUsed < 2) return undefined;
  return [
    strong('Pace:'),
    ` ${formatDollars(usd / legsUsed)} and ${formatDuration(getActiveMs(state, renderContext) / legsUsed)} a leg`,
  ];
}

function renderScoreTrend(state: State): Inline {
  const totals = getConcludedRounds(state).map(({ verdict }) => verdict.total);
  if (totals.length < 2) return undefined;
  const formattedTotals = totals.slice(-MAX_LISTED_ROUNDS).map(formatScore);
  const ellipsis = totals.length > formattedTotals.length && '…';
  return [
    strong('By round:'),
    ` ${formatSparkline(totals.slice(-MAX_CHART_ROUNDS))} `,
    joinInline([ellipsis, ...formattedTotals], ' → '),
  ];
}

export function renderScoreChart(state: State): Doc {
  const points = getConcludedRounds(state)
    .map(({ number, verdict }) => ({ round: number, total: verdict.total }))
    .sort((a, b) => a.round - b.round);
  return (
    points.length > 1 && { kind: 'chart', points: points.slice(-MAX_CHART_ROUNDS), passMark: state.settings.passMark }
  );
}

/** Renders the forecast of an active run. For a stopped run, renders only the score trend. */
export function renderForecast(state: State, renderContext: RenderContext): Doc {
  if (state.stop) return lines(renderScoreTrend(state));
  if (isGated(state) && ['ci', 'confirm', 'done'].includes(getPhase(state))) {
    return lines('The reviewers have passed this commit.', renderScoreTrend(state));
  }
  const prediction = getForecast(state);
  const points =
    prediction && `${prediction.rate.points < 0 ? '−' : '+'}${formatScore(Math.abs(prediction.rate.points))} points`;
  return lines(
    isGated(state) && [strong('Chance of passing:'), ` ${formatPassChance(prediction?.chance)}`],
    renderScoreTrend(state),
    prediction
      ? [
          strong('Pace:'),
          ` ${points}, ${formatDollars(prediction.rate.usd)} and ${formatDuration(prediction.rate.ms)} a round`,
        ]
      : renderLegRate(state, renderContext),
    prediction && [strong('Expected finish:'), ' ', formatExpectedFinish(state, renderContext, prediction)],
  );
}

function renderWorkerAssessment({ task }: State): Inline {
  const [firstBrief, ...otherBriefs] = task.plan.briefs;
  if (task.handoff?.status === 'complete' && firstBrief?.status === 'open' && otherBriefs.length === 0) {
    if (task.verification.latestResults.some(isFailed)) return 'The worker said that it was done, but a check is red.';
    if (task.verification.ci?.verdict === 'failed') return 'The worker said that it was done, but CI is red.';
    return 'The worker said that it was done, but there is more to do.';
  }
  // `task.handoff` may be that of a finished brief, which says nothing of the work that goes on.
  const isParallel = otherBriefs.length > 0;
  const brief = task.plan.briefs.find(({ status, handoff }) => status !== 'done' && handoff?.status === 'working');
  const handoff = isParallel ? brief?.handoff : task.handoff;
  const sentences = handoff?.progress.replace(/^\s*(?:[-*+]|\d+\.) +(.*?)[.;]?\s*$/gm, '$1.');
  const speaker = isParallel ? ['The worker on ', formatInlineText(brief?.id ?? '')] : 'The worker';
  return sentences && [strong(speaker, ' says:'), ' ', formatInlineText(sentences)];
}

/** Renders the attributed assessments of the worker and of the reviewer with the lower total score. */
export function renderAssessments(state: State): Doc {
  const sumScores = (scores: Array<{ score: number }>): number => scores.reduce((sum, entry) => sum + entry.score, 0);
  const [review] = getReviews(getLatestScoredRound(state)).sort((a, b) => sumScores(a.scores) - sumScores(b.scores));
  return lines(
    review?.assessment && [strong('A reviewer says:'), ' ', formatInlineText(review.assessment, 600)],
    !state.stop && renderWorkerAssessment(state),
  );
}
