import type { Charter, Measurement } from './charter.ts';
import { getTopOpenDefects, isOpenCritical, withFindings, withRulings } from './defects.ts';
import { findDisputes } from './disputes.ts';
import type { Defect, Dispute, Review, ReviewAnswer, Round, Verdict } from './review.ts';
import { computeWeightedTotal, isPassingVerdict, mergeScores } from './scores.ts';
import { getImprovedTargets } from './targets.ts';

/** The criteria that a round is evaluated against. */
export interface GateCriteria {
  charter: Charter;
  passMark: number;
  defects: Defect[];
  measurements: Measurement[];
  /** The last concluded round. */
  previous: Round | undefined;
}

/** Whether a review starts as a full one. Only the first of two reviewers does incremental reviews. */
export function requiresFullReview(round: number, reviewerIndex: number, reviewerCount: number): boolean {
  return reviewerCount === 1 || reviewerIndex > 0 || round === 1 || round % 3 === 0;
}

const isSameName = (a: string, b: string): boolean => a.trim().toLowerCase() === b.trim().toLowerCase();

/** Returns an error message if `answer` has unknown, duplicate or missing entries. Such an answer is not scored. */
export function validateReview(
  answer: ReviewAnswer,
  full: boolean,
  { charter, defects }: GateCriteria,
): string | undefined {
  const names = charter.keys.map(({ name }) => name);
  const countScores = (name: string): number => answer.scores.filter(({ key }) => isSameName(key, name)).length;
  const validationErrors = [
    ...answer.scores
      .filter(({ key }) => !names.some((name) => isSameName(key, name)))
      .map(({ key }) => `"${key}" is not a key`),
    ...names.filter((name) => countScores(name) > 1).map((name) => `"${name}" has two scores`),
    ...names.filter((name) => full && countScores(name) === 0).map((name) => `"${name}" has no score`),
    ...charter.targets
      .filter(({ command, number }) => !command && !answer.targets.some(({ target }) => target === number))
      .map(({ number }) => `target ${number} has no verdict`),
    ...getTopOpenDefects(defects)
      .filter((defect) => !answer.openDefects.some(({ id }) => id === defect.id))
      .map(({ id }) => `${id} has no verdict`),
  ];
  return validationErrors.length > 0 ? `${validationErrors.join('; ')}.` : undefined;
}

/** Returns a score for every key: from `answer`, or else carried over from the same reviewer's previous review. */
export function resolveScores(
  answer: ReviewAnswer,
  reviewerIndex: number,
  { charter, previous }: GateCriteria,
): Review['scores'] {
  return charter.keys.map(({ name }, index) => {
    const submitted = answer.scores.find(({ key }) => isSameName(key, name));
    const { score = 0, evidence = '' } = submitted ?? previous?.reviews[reviewerIndex]?.scores[index] ?? {};
    return { key: name, score, evidence, carried: !submitted };
  });
}

export type RoundEvaluation =
  | { needs: 'reviews'; reviewerIndexes: number[]; full: boolean }
  | { needs: 'ruling'; disputes: Dispute[] }
  | { needs: 'nothing'; disputes: Dispute[]; verdict: Verdict; defects: Defect[] };

/** Returns the reviews or rulings that `round` still needs, or else its verdict. */
export function evaluateRound(round: Round, criteria: GateCriteria): RoundEvaluation {
  const reviews = round.reviews.filter((review) => review !== null);
  if (reviews.length < round.reviews.length) {
    return {
      needs: 'reviews',
      reviewerIndexes: round.reviews.flatMap((review, reviewerIndex) => (review ? [] : reviewerIndex)),
      full: false,
    };
  }
  const incrementalReviewers = reviews.flatMap(({ full }, reviewerIndex) => (full ? [] : reviewerIndex));
  const fullReviewRequest: RoundEvaluation = { needs: 'reviews', reviewerIndexes: incrementalReviewers, full: true };

  const findings = withFindings(criteria.defects, reviews, round.number);
  const disputes = findDisputes(criteria.charter.keys, reviews, findings);
  const isCarried = ({ id }: Dispute): boolean =>
    reviews.some(({ scores }) => scores.some(({ key, carried }) => carried && key === id));
  if (disputes.some(isCarried)) return fullReviewRequest;
  if (disputes.length > 0 && !round.rulings) return { needs: 'ruling', disputes };

  const rulings = (round.rulings ?? []).filter(({ point }) => disputes.some(({ id }) => id === point));
  const defects = withRulings(findings.defects, rulings);
  const keys = mergeScores(criteria.charter.keys, reviews, rulings);
  const targets = getTargetVerdicts(reviews, criteria);
  const openCriticalIds = new Set(defects.filter(isOpenCritical).map(({ id }) => id));
  const verdict: Verdict = {
    keys,
    total: computeWeightedTotal(criteria.charter.keys, keys),
    targets,
    openCriticals: openCriticalIds.size,
    advanced:
      getImprovedTargets(criteria.charter.targets, criteria.previous?.verdict?.targets ?? [], targets).length > 0 ||
      criteria.defects.some((defect) => isOpenCritical(defect) && !openCriticalIds.has(defect.id)),
  };
  if (incrementalReviewers.length > 0 && isPassingVerdict(verdict, criteria.passMark)) return fullReviewRequest;
  return { needs: 'nothing', disputes, verdict, defects };
}

/** A target with a command is decided by its measurement; any other is met only if every reviewer agrees. */
function getTargetVerdicts(reviews: Review[], { charter, measurements }: GateCriteria): Verdict['targets'] {
  return charter.targets.map(({ number, command }) => {
    const unmet = { target: number, met: false, value: null };
    if (command) return measurements.find(({ target }) => target === number) ?? unmet;
    const verdicts = reviews.map(({ targets }) => targets.filter(({ target }) => target === number));
    return {
      ...unmet,
      met: verdicts.every(
        (reviewerVerdicts) => reviewerVerdicts.length > 0 && reviewerVerdicts.every(({ met }) => met),
      ),
    };
  });
}
