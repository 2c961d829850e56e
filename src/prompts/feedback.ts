// Prompt sections on what the gate has found, for workers, the planner and the answerer.
import { getTopOpenDefects } from '../gate/defects.ts';
import type { Defect, Review, Verdict } from '../gate/review.ts';
import { isPassingVerdict, MIN_KEY_SCORE } from '../gate/scores.ts';
import { getConcludedRounds, getFallback, getTargets, isGated, isTolerated } from '../run/selectors.ts';
import type { State } from '../run/state.ts';
import { formatScore } from '../text/format.ts';
import {
  formatBullets,
  formatDefect,
  formatMeasuredTargets,
  joinSections,
  type PromptSection,
  wrapInTag,
} from './sections.ts';

const DISPUTE_INSTRUCTIONS =
  'If a defect is not real, leave the code and put this line in the handoff: "Dispute <id>: <evidence, such as a command and its output>". An adjudicator rules.';

function formatDefectWithRuling(defect: Defect): string {
  const ruling = defect.objection?.ruling;
  return joinSections(
    [formatDefect(defect), ruling && `  Disputed, and upheld: ${ruling.reason} ${ruling.evidence}`],
    '\n',
  );
}

function listLowScores(verdict: Verdict, reviews: Review[], passMark: number): string[] {
  return verdict.keys
    .filter(({ score }) => score < Math.max(passMark / 10, MIN_KEY_SCORE))
    .sort((a, b) => a.score - b.score)
    .map(({ key, score }) => {
      const keyScores = reviews.flatMap(({ scores }) => scores.filter((entry) => entry.key === key));
      return `${key} scored ${score}: ${keyScores.sort((a, b) => a.score - b.score)[0]?.evidence}`;
    });
}

function listUnmetTargets(state: State, reviews: Review[]): string[] {
  const { verification, gate } = state.task;
  const judgedUnmet = getTargets(state).flatMap(({ number, command }) => {
    const unmetVerdict = reviews.flatMap(({ targets }) => targets).find(({ target, met }) => target === number && !met);
    return !command && unmetVerdict ? `Target ${number} is not met: ${unmetVerdict.evidence}` : [];
  });
  const unmetMeasurements = verification.checked ? gate.measurements.filter(({ met }) => !met) : [];
  return [...formatMeasuredTargets(state, unmetMeasurements), ...judgedUnmet];
}

function formatHeading(state: State, { total }: Verdict, hasPassed: boolean): string {
  const score = `The last review gave ${formatScore(total)}`;
  if (!hasPassed) return `${score}; a pass needs ${state.settings.passMark}, with every key at ${MIN_KEY_SCORE}.`;
  return `${score}, a pass.${getFallback(state) ? ' Fix the major defects, and risk nothing else.' : ''}`;
}

/** Lists the changes that the gate requires, most severe first, and then the other open defects. */
export function buildGateFeedback(state: State, { canDispute = false } = {}): PromptSection {
  const { passMark } = state.settings;
  const openDefects = getTopOpenDefects(state.task.gate.defects);
  const round = isGated(state) ? getConcludedRounds(state).at(-1) : undefined;
  const reviews = round?.reviews.filter((review) => review !== null) ?? [];
  const hasPassed = round !== undefined && isPassingVerdict(round.verdict, passMark);
  const isExtraRound = getFallback(state) !== undefined;
  // After a pass, work on a minor defect is a risk that nobody asked for.
  const areMinorDefectsDue = !hasPassed && !isExtraRound;
  const isDue = (defect: Defect): boolean =>
    defect.severity === 'minor' ? areMinorDefectsDue && defect.raisedInTask === undefined : !isTolerated(state, defect);
  const dueDefects = isGated(state) ? openDefects.filter(isDue) : [];
  const otherDefects = openDefects.filter(
    (defect) => !dueDefects.includes(defect) && (defect.raisedInTask !== undefined || !isExtraRound),
  );
  const points = [
    ...dueDefects.map(formatDefectWithRuling),
    ...listUnmetTargets(state, reviews),
    ...(round && !hasPassed ? listLowScores(round.verdict, reviews, passMark) : []),
  ];
  const lines = [
    round && formatHeading(state, round.verdict, hasPassed),
    formatBullets(points),
    canDispute && dueDefects.some(({ objection }) => !objection) && DISPUTE_INSTRUCTIONS,
  ];
  return joinSections([
    wrapInTag('earlier-defects-to-fix-only-if-asked', formatBullets(otherDefects.map(formatDefect))),
    points.length > 0 && wrapInTag('to-fix', joinSections(lines, '\n')),
  ]);
}
