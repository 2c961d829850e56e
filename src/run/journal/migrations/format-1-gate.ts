// The gate's rules as they were in format 1, which stored no verdicts. They must never follow changes in `gate/`.

import type { Defect, Dispute, Finding, Review, Round, Verdict } from '../../../gate/review.ts';
import type { GateCriteria } from '../../../gate/rounds.ts';

const DISPUTED_KEY_GAP = 3;
const DISPUTED_TOTAL_GAP = 10;
const PASSING_KEY_SCORE = 8;
const SEVERITY_RANKS = { critical: 0, major: 1, minor: 2 } as const;

const toSixDecimals = (value: number): number => Math.round(value * 1e6) / 1e6;
const getGap = (values: number[]): number => toSixDecimals(Math.max(...values) - Math.min(...values));
const toComparable = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '');
const isBlocking = ({ status, severity }: Defect): boolean => status === 'open' && severity === 'critical';

const getIdentity = ({ location, title }: Defect | Finding): string =>
  `${toComparable(title)} ${location.replace(/:\d.*$/, '')}`;

function computeTotal({ charter }: GateCriteria, scores: ReadonlyArray<{ score: number }>): number {
  let weightSum = 0;
  let scoreSum = 0;
  for (const [index, { weight }] of charter.keys.entries()) {
    weightSum += weight;
    scoreSum += weight * (scores[index]?.score ?? 0);
  }
  return toSixDecimals((10 * scoreSum) / weightSum);
}

/** Adds `finding` to `defects` in place. Returns the id of its defect, unless that stays dismissed. */
function addFinding(defects: Defect[], finding: Finding, raisedInRound: number): string | undefined {
  const { severity, title, location, reproduce, reopens, newEvidence } = finding;
  const match =
    defects.find(({ id }) => id === reopens) ?? defects.find((defect) => getIdentity(defect) === getIdentity(finding));
  if (!match) {
    const id = `D${defects.length + 1}`;
    defects.push({ id, status: 'open', raisedInRound, severity, title, location, reproduce });
    return id;
  }
  const isRepeated = ['', toComparable(match.reproduce)].includes(toComparable(newEvidence ?? ''));
  if (match.status === 'dismissed' && isRepeated) return undefined;
  if (match.status !== 'open') {
    Object.assign(match, { status: 'open', severity, reproduce: newEvidence || reproduce });
    delete match.closedBecause;
  }
  if (SEVERITY_RANKS[severity] < SEVERITY_RANKS[match.severity]) match.severity = severity;
  return match.id;
}

/** Returns the defects after `reviews`, and the open critical ones if some reviewer reports none of them. */
function mergeDefects(existing: Defect[], reviews: Review[], round: number): { all: Defect[]; disputed: Defect[] } {
  const all = existing.map((defect) => ({ ...defect }));
  const openIds = existing.filter(({ status }) => status === 'open').map(({ id }) => id);
  const reportedIds = reviews.map(({ openDefects, newDefects }) => [
    ...openIds.filter((id) => !openDefects.some((report) => report.id === id && report.fixed)),
    ...newDefects.map((finding) => addFinding(all, finding, round)),
  ]);
  for (const defect of all.filter(({ id, status }) => status === 'open' && !reportedIds.flat().includes(id))) {
    const closedBecause = reviews[0]?.openDefects.find(({ id }) => id === defect.id)?.evidence ?? '';
    Object.assign(defect, { status: 'fixed', closedBecause });
  }
  const critical = all.filter(isBlocking);
  const isUnanimous = reportedIds.every((ids) => critical.some(({ id }) => ids.includes(id)));
  return { all, disputed: isUnanimous ? [] : critical };
}

function judgeTargets(reviews: Review[], { charter, measurements }: GateCriteria): Verdict['targets'] {
  return charter.targets.map(({ number: target, command }) => {
    if (command) return measurements.find((entry) => entry.target === target) ?? { target, met: false, value: null };
    const reports = reviews.map(({ targets }) => targets.filter((entry) => entry.target === target));
    return {
      target,
      met: reports.every(({ length }) => length > 0) && reports.flat().every(({ met }) => met),
      value: null,
    };
  });
}

function hasTargetImproved(current: Verdict['targets'][number], { charter, previous }: GateCriteria): boolean {
  const before = previous?.verdict?.targets.find(({ target }) => target === current.target);
  if (!before || before.met) return false;
  if (current.met || current.value === null || before.value === null) return current.met;
  const isMinimized = charter.targets.find(({ number }) => number === current.target)?.goal?.compare === 'at most';
  return isMinimized ? current.value < before.value : current.value > before.value;
}

export function meetsFormat1PassMark({ total, keys, openCriticals, targets }: Verdict, passMark: number): boolean {
  const hasLowKey = keys.some(({ score }) => score < PASSING_KEY_SCORE);
  return total >= passMark && !hasLowKey && openCriticals === 0 && targets.every(({ met }) => met);
}

/** Returns the disputes of `round`, and its result once it needs no further review or ruling. */
export function evaluateFormat1Round(
  round: Round,
  criteria: GateCriteria,
): { disputes: Dispute[]; result?: { verdict: Verdict; defects: Defect[] } } {
  const reviews = round.reviews.filter((review) => review !== null);
  if (reviews.length < round.reviews.length) return { disputes: [] };

  const ranges = criteria.charter.keys.map(({ name }, index) => {
    const scores = reviews.map((review) => review.scores[index]?.score ?? 0);
    return { name, lower: Math.min(...scores), higher: Math.max(...scores), gap: getGap(scores) };
  });
  const hasTotalGap = getGap(reviews.map(({ scores }) => computeTotal(criteria, scores))) >= DISPUTED_TOTAL_GAP;
  const merged = mergeDefects(criteria.defects, reviews, round.number);
  const disputes = [
    ...ranges
      .filter(({ gap }) => gap >= DISPUTED_KEY_GAP || (hasTotalGap && gap > 0))
      .map(({ name, lower, higher }): Dispute => ({ kind: 'key', id: name, scores: [lower, higher] })),
    ...merged.disputed.map((defect): Dispute => ({ kind: 'defect', id: defect.id, defect })),
  ];
  const disputedIds = new Set(disputes.map(({ id }) => id));
  const hasCarriedDispute = reviews.some(({ scores }) =>
    scores.some(({ key, carried }) => carried && disputedIds.has(key)),
  );
  if (hasCarriedDispute) return { disputes: [] };
  if (disputes.length > 0 && !round.rulings) return { disputes };

  const overturning = (round.rulings ?? []).filter(({ point, overturned }) => overturned && disputedIds.has(point));
  const defects = merged.all.map((defect): Defect => {
    const ruling = overturning.find(({ point }) => point === defect.id);
    return ruling ? { ...defect, status: 'dismissed', closedBecause: `${ruling.reason} ${ruling.evidence}` } : defect;
  });
  const keys = ranges.map(({ name, lower, higher }) => {
    const ruling = overturning.find(({ point }) => point === name);
    return { key: name, score: ruling ? Math.min(higher, Math.max(lower, ruling.score ?? higher)) : lower };
  });
  const targets = judgeTargets(reviews, criteria);
  const criticalIds = defects.filter(isBlocking).map(({ id }) => id);
  const advanced =
    targets.some((target) => hasTargetImproved(target, criteria)) ||
    criteria.defects.some((defect) => isBlocking(defect) && !criticalIds.includes(defect.id));
  const verdict = { keys, total: computeTotal(criteria, keys), targets, openCriticals: criticalIds.length, advanced };
  const needsFullReview = reviews.some(({ full }) => !full) && meetsFormat1PassMark(verdict, criteria.passMark);
  return needsFullReview ? { disputes: [] } : { disputes, result: { verdict, defects } };
}
