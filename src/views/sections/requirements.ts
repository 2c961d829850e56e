// Renders each task's targets and charter keys beside the evidence for them.
import type { Target } from '../../gate/charter.ts';
import type { Round } from '../../gate/review.ts';
import { MIN_KEY_SCORE } from '../../gate/scores.ts';
import type { Task } from '../../run/state.ts';
import { formatScore } from '../../text/format.ts';
import { type Doc, type Inline, statusIcon, table } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatCommandSpan, formatGoal } from './evidence.ts';
import { getReviews } from './gate.ts';

function renderTargetRow({ gate }: Task, round: Round | undefined, target: Target): Inline[] {
  const matchesTarget = (entry: { target: number }): boolean => entry.target === target.number;
  const measurement = gate.measurements.find(matchesTarget);
  const isMet = (measurement ?? round?.verdict?.targets.find(matchesTarget))?.met ?? false;
  const requirement = [statusIcon(isMet ? 'good' : 'open'), formatInlineText(target.text)];
  if (target.command && measurement) {
    const exitResult = isMet ? ' passes' : ' fails';
    const result =
      measurement.value === null ? exitResult : ` prints ${measurement.value}; needs ${formatGoal(target)}`;
    return [requirement, [formatCommandSpan(target.command), target.goal ? result : exitResult]];
  }
  const judgments = getReviews(round).flatMap(({ targets }) => targets.filter(matchesTarget));
  const evidence = judgments.find(({ met }) => met === isMet)?.evidence;
  return [requirement, evidence ? ['Reviewer: ', formatInlineText(evidence)] : 'Not verified'];
}

/** Each key shows the evidence of the reviewer whose score is closest to the one that counts. */
function renderKeyRows(round: Round | undefined): Inline[][] {
  return (round?.verdict?.keys ?? []).map(({ key, score }) => {
    const [closest] = getReviews(round)
      .flatMap(({ scores }) => scores.filter((entry) => entry.key === key))
      .sort((a, b) => Math.abs(a.score - score) - Math.abs(b.score - score));
    return [
      [statusIcon(score >= MIN_KEY_SCORE ? 'good' : 'open'), formatInlineText(key)],
      [`Scored ${formatScore(score)} of 10. `, closest && formatInlineText(closest.evidence)],
    ];
  });
}

export function renderRequirements(task: Task): Doc {
  const round = task.gate.rounds.findLast(({ verdict }) => verdict);
  const targetRows = (task.gate.charter?.targets ?? []).map((target) => renderTargetRow(task, round, target));
  const heading = task.number > 1 ? ['Follow-up: ', formatInlineText(task.title, 100)] : 'Requirement';
  return table([heading, 'Evidence'], [...targetRows, ...renderKeyRows(round)]);
}
