// Selectors on `State`, shared by the scheduler, the reducers and the views.
import type { Target } from '../gate/charter.ts';
import type { Defect, Round, Verdict } from '../gate/review.ts';
import type { GateCriteria } from '../gate/rounds.ts';
import type { CheckResult, Withheld } from './journal/schemas.ts';
import type { AskedQuestion, Brief, Fallback, State } from './state.ts';

export const isGated = (state: State): boolean => state.settings.gate.length > 0;

export const isFailed = ({ exitCode }: CheckResult): boolean => exitCode !== 0;

/** Whether the file is a secret or oversized: it can be stored nowhere, but an agent can work around it. */
export const isUnstorable = ({ reason }: Pick<Withheld, 'reason'>): boolean => reason === 'secret' || reason === 'size';

export function getChecks({ settings, task }: State): string[] {
  const commands = settings.check.length > 0 ? settings.check : (task.gate.charter?.checks ?? []);
  return commands.filter((command) => !task.verification.droppedChecks.includes(command));
}

export const getTargets = (state: State): Target[] => (isGated(state) ? (state.task.gate.charter?.targets ?? []) : []);

export const isUnverified = (state: State): boolean =>
  // Outside the action, reviewers may be denied every command, so a gate does not show that the code has run.
  getChecks(state).length === 0 && !(isGated(state) && state.start.github);

export function hasNoChanges({ head, task }: State): boolean {
  return (
    head === task.startCommit ||
    (task.verification.checked?.commit === head && task.verification.checked.diff.files === 0)
  );
}

export function getConcludedRounds({ task }: State): Array<Round & { verdict: Verdict }> {
  return task.gate.rounds.filter((round): round is Round & { verdict: Verdict } => round.verdict !== undefined);
}

export const getLatestVerdict = (state: State): Verdict | undefined => getConcludedRounds(state).at(-1)?.verdict;

/** Returns the round with the highest total; the latest one on a tie. */
export function getBestRound(state: State): (Round & { verdict: Verdict }) | undefined {
  return getConcludedRounds(state)
    .sort((a, b) => a.verdict.total - b.verdict.total)
    .at(-1);
}

export const getOpenQuestions = ({ task }: State): AskedQuestion[] =>
  task.guidance.questions.filter(({ answer }) => !answer);

export const hasWorkStarted = ({ legs, task }: State): boolean => legs.at(-1)?.task === task.number;

export const needsPlanApproval = (state: State): boolean =>
  state.settings.approvePlan === true && state.task.plan.approvedBy === undefined && !hasWorkStarted(state);

/** Whether a plan needs approval, and there is none that takes every note into account. */
export function needsProposal(state: State): boolean {
  const { plan, guidance } = state.task;
  return needsPlanApproval(state) && (plan.proposal?.noteCount ?? -1) < guidance.notes.length;
}

/** Returns what failed extra rounds revert to. A later note invalidates it, since that tree does not cover the note. */
export function getFallback({ task }: State): Fallback | undefined {
  const { fallback } = task.gate.extraRounds;
  return fallback?.round.notes === task.guidance.notes.length ? fallback : undefined;
}

/** Whether a dismissed follow-up restored the complete task, and no leg has run since. */
export const isCompletionRestored = ({ lastMemo, legs }: State): boolean => lastMemo?.legCount === legs.length;

export const listOpenMajorDefects = ({ task }: State): Defect[] =>
  task.gate.defects.filter(({ status, severity }) => status === 'open' && severity === 'major');

export const isTolerated = ({ task }: State, { id, severity }: Defect): boolean =>
  severity === 'major' && (task.gate.extraRounds.toleratedDefectIds?.includes(id) ?? false);

/** Returns the open defects whose objection has no ruling yet. */
export const listDisputedDefects = ({ task }: State): Defect[] =>
  task.gate.defects.filter(({ status, objection }) => status === 'open' && objection && !objection.ruling);

/** Whether `question` is a worker's, and its assumption is neither answered nor overruled. */
export const isAssumed = ({ isFromWorker, answer }: AskedQuestion): boolean =>
  isFromWorker === true && !answer?.by && !answer?.revision;

/** A task may start with questions of earlier tasks, which keep their numbers. */
export const getLastQuestionNumber = ({ task }: State): number => task.guidance.questions.at(-1)?.number ?? 0;

/** Returns when the open questions take their defaults, or `undefined` if none has a default. */
export function getAnswerDeadline(state: State): number | undefined {
  const { kickoff } = state.task.gate;
  if (!kickoff || getOpenQuestions(state).every(({ fallback }) => fallback === null)) return undefined;
  // A plan that waits for approval shows the defaults, so no runner waits for answers as well.
  const waitsForAnswers = state.job?.capabilities.attended && !needsPlanApproval(state);
  return kickoff.at + (waitsForAnswers ? state.settings.answerMinutes * 60_000 : 0);
}

export function getGateCriteria(state: State): GateCriteria | undefined {
  const { charter, defects, measurements } = state.task.gate;
  const previous = getConcludedRounds(state).at(-1);
  return charter && { charter, defects, measurements, passMark: state.settings.passMark, previous };
}

/** Whether a parallel worker has commits or unfinished work for `brief` that the head lacks. */
export function isUnmerged({ worker, base, position, status }: Brief): boolean {
  return !!worker && !!position && status !== 'done' && (position.commit !== base || position.unfinished !== undefined);
}

/** Whether the head has moved since a parallel worker's copy for `brief` was based on it. */
export const isBehindHead = ({ head }: State, { worker, base }: Brief): boolean => !!worker && !!base && base !== head;
