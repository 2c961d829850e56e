import { type Defect, type Finding, type Review, type Ruling, SEVERITIES } from './review.ts';

/** The maximum number of open defects that a reviewer must assess and that a worker is shown. */
const MAX_LISTED_DEFECTS = 30;
const MAX_NEARBY_LINES = 5;
const MIN_TITLE_OVERLAP = { nearby: 0.3, distant: 0.75 };

const getSeverityRank = ({ severity }: Pick<Defect, 'severity'>): number => SEVERITIES.indexOf(severity);
const normalizeText = (text: string): string => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, '');
const getFilePath = (location: string): string => location.replace(/^\.\/|:\d.*$/g, '');
/** `NaN` if `location` has no line. */
const getLineNumber = (location: string): number => Number(/:(\d+)/.exec(location)?.[1]);

export function getTopOpenDefects(defects: Defect[]): Defect[] {
  return defects
    .filter(({ status }) => status === 'open')
    .sort((a, b) => getSeverityRank(a) - getSeverityRank(b))
    .slice(0, MAX_LISTED_DEFECTS);
}

export const isOpenCritical = ({ status, severity }: Defect): boolean => status === 'open' && severity === 'critical';

function isSameDefect(defect: Defect, finding: Finding): boolean {
  if (getFilePath(defect.location) !== getFilePath(finding.location)) return false;
  return normalizeText(defect.title) === normalizeText(finding.title);
}

/** Returns the share of the shorter title's words that are in the other, ignoring short words and word endings. */
export function computeTitleOverlap(a: string, b: string): number {
  const getStems = (title: string): Set<string> =>
    new Set(
      title
        .toLowerCase()
        .match(/[\p{L}\p{N}]{4,}/gu)
        ?.map((word) => word.slice(0, 4)),
    );
  const [stemsA, stemsB] = [getStems(a), getStems(b)];
  return stemsA.intersection(stemsB).size / Math.max(Math.min(stemsA.size, stemsB.size), 1);
}

/** Whether `finding` is another reviewer's description of `defect`. The closer the lines, the less the titles must share. */
function isSimilarDefect(defect: Defect, finding: Finding): boolean {
  if (getFilePath(defect.location) !== getFilePath(finding.location)) return false;
  if (finding.command && finding.command === defect.command) return true;
  const lineDistance = Math.abs(getLineNumber(defect.location) - getLineNumber(finding.location));
  const minOverlap = lineDistance <= MAX_NEARBY_LINES ? MIN_TITLE_OVERLAP.nearby : MIN_TITLE_OVERLAP.distant;
  return lineDistance === 0 || computeTitleOverlap(defect.title, finding.title) >= minOverlap;
}

function hasNewEvidence(defect: Defect, { newEvidence }: Finding): boolean {
  return !['', normalizeText(defect.reproduce)].includes(normalizeText(newEvidence ?? ''));
}

export interface Findings {
  defects: Defect[];
  /** For each reviewer, the ids of the defects that it reports as open. */
  openIdsByReviewer: Array<Set<string>>;
}

/** Records on each open defect whether its command is among the passed `results`. */
export function withCommandResults(
  defects: Defect[],
  results: Array<{ command: string; exitCode: number | null }>,
): Defect[] {
  return defects.map((defect) => {
    if (defect.status !== 'open' || !defect.command) return defect;
    return {
      ...defect,
      commandPasses: results.some(({ command, exitCode }) => command === defect.command && exitCode === 0),
    };
  });
}

/** Returns a copy of `defect`, without its command if every reviewer reports that as obsolete. */
function withoutObsoleteCommand(defect: Defect, reviews: Review[]): Defect {
  const { command: _command, commandPasses: _commandPasses, ...withoutCommand } = defect;
  const isObsolete = reviews.every(({ openDefects }) =>
    openDefects.some(({ id, commandIsObsolete }) => id === defect.id && commandIsObsolete),
  );
  return isObsolete ? withoutCommand : { ...defect };
}

function isStillOpen({ id, status, command, commandPasses }: Defect, { openDefects }: Review): boolean {
  const isReportedFixed = openDefects.some((verdict) => verdict.id === id && verdict.fixed);
  return status === 'open' && (!isReportedFixed || (command !== undefined && !commandPasses));
}

/** Applies `finding` to the `defect` that it raises or repeats. */
function applyFinding(defect: Defect, finding: Finding): void {
  const { severity, reproduce, newEvidence, command } = finding;
  if (defect.status !== 'open') {
    Object.assign(defect, { status: 'open', severity, reproduce: newEvidence || reproduce });
    delete defect.closedBecause;
    delete defect.command;
  }
  if (getSeverityRank(finding) < getSeverityRank(defect)) defect.severity = severity;
  if (command && (!defect.command || defect.commandPasses)) Object.assign(defect, { command, commandPasses: false });
}

/**
 * Merges a round's `reviews` into `existingDefects`. A defect is fixed only if every reviewer reports it fixed, and
 * its command passes.
 */
export function withFindings(existingDefects: Defect[], reviews: Review[], round: number): Findings {
  const defects = existingDefects.map((defect) => withoutObsoleteCommand(defect, reviews));
  const openIdsByReviewer = reviews.map(
    (review) => new Set(defects.filter((defect) => isStillOpen(defect, review)).map(({ id }) => id)),
  );

  for (const [reviewerIndex, { newDefects }] of reviews.entries()) {
    const unmatchedDefects = new Set(defects.slice(existingDefects.length));
    for (const finding of newDefects) {
      const { severity, title, location, reproduce } = finding;
      let defect =
        defects.find(({ id }) => id === finding.reopens) ??
        defects.find((candidate) => isSameDefect(candidate, finding));
      if (defect?.status === 'dismissed' && !hasNewEvidence(defect, finding)) continue;
      if (!defect) {
        defect = unmatchedDefects.values().find((candidate) => isSimilarDefect(candidate, finding));
        // Both descriptions are kept, so that nothing is lost if they are of two defects after all.
        if (defect) defect.reproduce += `\nAlso reported as "${title}": ${reproduce}`;
      }
      if (!defect) {
        const id = `D${defects.length + 1}`;
        defect = { id, status: 'open', raisedInRound: round, severity, title, location, reproduce };
        defects.push(defect);
      }
      unmatchedDefects.delete(defect);
      applyFinding(defect, finding);
      openIdsByReviewer[reviewerIndex]?.add(defect.id);
    }
  }

  for (const defect of defects) {
    if (defect.status !== 'open' || openIdsByReviewer.some((ids) => ids.has(defect.id))) continue;
    defect.status = 'fixed';
    defect.closedBecause = reviews[0]?.openDefects.find(({ id }) => id === defect.id)?.evidence ?? '';
  }
  return { defects, openIdsByReviewer };
}

export function withRulings(defects: Defect[], rulings: Ruling[]): Defect[] {
  return defects.map((defect) => {
    const ruling = rulings.find(({ point, overturned }) => overturned && point === defect.id);
    return ruling ? { ...defect, status: 'dismissed', closedBecause: `${ruling.reason} ${ruling.evidence}` } : defect;
  });
}
