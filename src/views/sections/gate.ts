import { type Defect, type Dispute, type Review, type Round, SEVERITIES } from '../../gate/review.ts';
import { MIN_KEY_SCORE, roundScore } from '../../gate/scores.ts';
import type { State } from '../../run/state.ts';
import { formatScore, pluralize } from '../../text/format.ts';
import {
  code,
  type Doc,
  details,
  dim,
  type Inline,
  joinInline,
  lines,
  link,
  list,
  statusIcon,
  strong,
  table,
} from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatReviewerName } from '../log-lines.ts';
import { formatCommandSpan } from './evidence.ts';
import { truncateList } from './truncate-list.ts';

export const isDisputed = (round: Round | undefined): boolean =>
  round !== undefined && round.disputes.length > 0 && !round.rulings && !round.verdict;

/** Returns the latest round that has a verdict or an open dispute. */
export const getLatestScoredRound = (state: State): Round | undefined =>
  state.task.gate.rounds.findLast((round) => round.verdict !== undefined || isDisputed(round));

export const getReviews = (round: Round | undefined): Review[] =>
  round?.reviews.filter((review) => review !== null) ?? [];

function renderFallbackNotices(round: Round): Inline[] {
  return round.reviews.map((review, reviewerIndex) => {
    if (!review?.fallbackFor) return undefined;
    const isSameModel = round.reviews.some(
      (otherReview) => otherReview !== review && otherReview?.model === review.model,
    );
    return [
      statusIcon('warn'),
      `${formatReviewerName(reviewerIndex)}: ${review.model} stood in for ${review.fallbackFor}`,
      isSameModel ? ', so both reviews are by the same model.' : '.',
    ];
  });
}

function formatDispute(dispute: Dispute): Inline {
  if (dispute.kind === 'key')
    return [formatInlineText(dispute.id), ` (${dispute.scores.map(formatScore).join(' against ')})`];
  return [`${dispute.id}, `, formatInlineText(dispute.defect.title)];
}

const isDisputeOverTotals = ({ disputes }: Round): boolean =>
  disputes.some((dispute) => dispute.kind === 'key' && roundScore(dispute.scores[1] - dispute.scores[0]) < 3);

/** Renders a table of each key's score by reviewer, lowest first. */
export function renderKeyScores(state: State): Doc {
  const round = getLatestScoredRound(state);
  if (!round) return undefined;
  const reviews = getReviews(round);
  const rows = (state.task.gate.charter?.keys ?? []).map(({ name }) => {
    const reviewerScores = reviews.map((review) => review.scores.find(({ key }) => key === name));
    const lowest = Math.min(...reviewerScores.map((entry) => entry?.score ?? 0));
    return { name, given: reviewerScores, merged: round.verdict?.keys.find(({ key }) => key === name)?.score, lowest };
  });
  const anyCarried = rows.some(({ given: reviewerScores }) => reviewerScores.some((entry) => entry?.carried));
  return [
    table(
      [`Round ${round.number}`, ...reviews.map(({ model }) => model.replace(/^(?:claude|gpt-[\d.]+)-/, '')), 'Score'],
      rows
        .toSorted((a, b) => (a.merged ?? a.lowest) - (b.merged ?? b.lowest))
        .map(({ name, given: reviewerScores, merged, lowest }) => [
          formatInlineText(name),
          ...reviewerScores.map((entry) => entry && `${formatScore(entry.score)}${entry.carried ? '†' : ''}`),
          merged === undefined
            ? '…'
            : [merged < MIN_KEY_SCORE && statusIcon('bad'), strong(formatScore(merged)), merged > lowest && '‡'],
        ]),
      1,
    ),
    lines(
      isDisputed(round) && [
        strong('ADJUDICATE:'),
        ' the reviewers disagree on ',
        joinInline(round.disputes.slice(0, 10).map(formatDispute), '; '),
        isDisputeOverTotals(round) && ', which puts their totals 10 or more apart',
        '. The round counts once a third agent has ruled.',
      ],
      ...renderFallbackNotices(round),
      rows.some(({ merged = 0, lowest }) => merged > lowest) &&
        dim('‡ Set by a ruling. Otherwise the lower score counts.'),
      anyCarried && dim('† Carried from an earlier round, not reviewed again.'),
    ),
  ];
}

export const getOpenDefects = (state: State): Defect[] =>
  state.task.gate.defects
    .filter(({ status }) => status === 'open')
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));

export function formatDefect({ id, severity, title, location }: Defect, url?: string): Inline {
  return [
    strong(`${id} ${severity}:`),
    ' ',
    formatInlineText(title),
    location !== '' && [' ', link(code(location), url)],
  ];
}

function formatDefectCount(state: State): string {
  const open = getOpenDefects(state);
  const criticalCount = open.filter(({ severity }) => severity === 'critical').length;
  return `${pluralize(open.length, 'open defect')}${criticalCount > 0 ? ` (${criticalCount} critical)` : ''}`;
}

export function renderDefects(state: State): Doc {
  const closed = state.task.gate.defects.filter(({ status }) => status !== 'open').reverse();
  return details(
    `${formatDefectCount(state)}${closed.length > 0 ? `, ${closed.length} closed` : ''}`,
    list(
      truncateList(getOpenDefects(state), 15, (defect) => [
        formatDefect(defect),
        '. To see it: ',
        formatInlineText(defect.reproduce),
        defect.command && [' ', formatCommandSpan(defect.command), defect.commandPasses ? ' now passes.' : ' fails.'],
      ]),
    ),
    list(truncateList(closed, 10, ({ id, status, title }) => [`${id} ${status}: `, formatInlineText(title)])),
  );
}
