import type { Charter } from './charter.ts';
import { type Findings, isOpenCritical } from './defects.ts';
import type { Dispute, Review } from './review.ts';
import { computeWeightedTotal, getScoreRange, roundScore } from './scores.ts';

const MIN_DISPUTED_KEY_GAP = 3;
const MIN_DISPUTED_TOTAL_GAP = 10;

export function findDisputes(
  keys: Charter['keys'],
  reviews: Review[],
  { defects, openIdsByReviewer }: Findings,
): Dispute[] {
  const totals = reviews.map(({ scores }) => computeWeightedTotal(keys, scores));
  const hasTotalGap = roundScore(Math.max(...totals) - Math.min(...totals)) >= MIN_DISPUTED_TOTAL_GAP;
  const keyDisputes = keys.flatMap(({ name }, index): Dispute[] => {
    const scores = getScoreRange(reviews, index);
    const gap = roundScore(scores[1] - scores[0]);
    // Evidence cannot resolve a gap between totals, so each key that contributes to it is disputed.
    return gap >= MIN_DISPUTED_KEY_GAP || (hasTotalGap && gap > 0) ? [{ kind: 'key', id: name, scores }] : [];
  });

  const criticalDefects = defects.filter(isOpenCritical);
  const isCriticalDisputed = openIdsByReviewer.some((ids) => !criticalDefects.some(({ id }) => ids.has(id)));
  return [
    ...keyDisputes,
    ...(isCriticalDisputed ? criticalDefects : []).map(
      (defect): Dispute => ({ kind: 'defect', id: defect.id, defect }),
    ),
  ];
}
