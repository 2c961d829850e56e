import { withCommandResults, withRulings } from '../../gate/defects.ts';
import type { Ruling } from '../../gate/review.ts';
import { resolveScores } from '../../gate/rounds.ts';
import { isPassingRound } from '../../gate/scores.ts';
import { getImprovedTargets } from '../../gate/targets.ts';
import { selectLowerLimits } from '../../settings/precedence.ts';
import type { EventOf } from '../journal/events.ts';
import type { StepOf } from '../journal/schemas.ts';
import { getCurrentRound } from '../phase.ts';
import { withFailures } from '../progress.ts';
import { getGateCriteria, getLastQuestionNumber, getTargets, isFailed } from '../selectors.ts';
import type { State } from '../state.ts';
import { discardFallback, moveHead } from './branch.ts';
import { sumAgentUsd } from './spend.ts';
import { withOverrides } from './task.ts';

/** The estimated cost of a review relative to the kickoff. */
const REVIEW_TO_KICKOFF_COST_RATIO = 1.5;

export function applyKickoff(state: State, event: EventOf<'kicked-off'>, startedAt: number): void {
  const { task } = state;
  const { charter, answers, baseline, splits, notices, at, droppedChecks = [] } = event;
  state.beforeFollowUp = undefined;
  state.settings = withOverrides(state.settings, {
    budget: selectLowerLimits(event.budget ?? {}, state.settings.budget),
  });
  task.gate.charter = charter;
  if (event.installCommand) state.installCommand = event.installCommand;
  task.title = event.title ?? task.title;
  task.gate.kickoff = { at, answers, baseline, splits, notices, droppedChecks };
  task.verification.droppedChecks = droppedChecks;
  if (event.repositoryNotes) state.repositoryNotes = event.repositoryNotes;
  if (event.proposal && task.plan.approvedBy === undefined) task.plan.proposal = { ...event.proposal, briefs: [] };
  const lastNumber = getLastQuestionNumber(state);
  task.guidance.questions.push(
    ...event.questions.map((question) => ({ ...question, number: lastNumber + question.number })),
  );
  task.verification.latestResults = baseline;
  task.gate.measurements = event.measurements;
  const usd = sumAgentUsd(state.agents[event.step]);
  task.gate.cost = {
    usd: usd * REVIEW_TO_KICKOFF_COST_RATIO * state.settings.gate.length,
    ms: (at - startedAt) * REVIEW_TO_KICKOFF_COST_RATIO,
  };
  state.posts.push({ key: `kickoff-${task.number}`, kind: 'kickoff' });
}

export function applyChecked(state: State, event: EventOf<'checked'>): void {
  const { commit, results, measurements, diff, defectResults = [] } = event;
  const { task } = state;
  if (event.isNewHead) {
    discardFallback(state);
    moveHead(state, { commit });
  }
  if (task.verification.confirmation) task.verification.confirmation.isStale = true;
  task.gate.defects = withCommandResults(task.gate.defects, defectResults);
  const failedDefectCommands = defectResults.filter(isFailed);
  task.verification.checked = {
    commit,
    results,
    diff,
    ...(failedDefectCommands.length > 0 && { failedDefectCommands }),
  };
  task.verification.checksDue = false;
  task.verification.latestResults = results;

  task.verification.failures = withFailures(task.verification.failures, results, task.usage.legsUsed);
  if (results.some(isFailed)) return;

  task.gate.areTargetsImproving = getImprovedTargets(getTargets(state), task.gate.measurements, measurements).some(
    ({ met }) => !met,
  );
  task.gate.measurements = measurements;
  const round = task.gate.rounds.at(-1);
  if (round?.verdict && round.commit === commit) {
    round.verdict.targets = round.verdict.targets.map(
      (previous) => measurements.find(({ target }) => target === previous.target) ?? previous,
    );
  }
}

/** Opens a round on the first review of the head, and discards any earlier round that has no verdict. */
export function openRound(state: State, step: StepOf<'review'>): void {
  const { task } = state;
  const currentRound = getCurrentRound(state);
  if (currentRound && !currentRound.verdict) return;
  task.gate.rounds = task.gate.rounds.filter(({ verdict }) => verdict);
  task.gate.rounds.push({
    number: step.round,
    commit: state.head,
    notes: task.guidance.notes.length,
    reviews: state.settings.gate.map(() => null),
    disputes: [],
    usd: task.usage.usd,
    activeMs: task.usage.activeMs,
  });
}

export function applyReview(
  state: State,
  step: StepOf<'review'>,
  { answer, testRulings, summary }: EventOf<'reviewed'>,
): void {
  const round = state.task.gate.rounds.at(-1);
  const criteria = getGateCriteria(state);
  if (round?.number !== step.round || round.verdict || !criteria) return;
  const configuredModel = state.settings.gate[step.reviewerIndex];
  const scores = resolveScores(answer, step.reviewerIndex, criteria);
  const fallbackFields = configuredModel !== undefined &&
    configuredModel !== step.model && { fallbackFor: configuredModel };
  round.reviews[step.reviewerIndex] = {
    ...answer,
    scores,
    model: step.model,
    full: step.full,
    ...(testRulings && { testRulings }),
    ...(summary && { summary }),
    ...fallbackFields,
  };
  // Existing rulings refer to the previous reviews.
  delete round.rulings;
}

function applyObjectionRulings({ task: { gate }, settings }: State, rulings: Ruling[]): void {
  gate.defects = withRulings(gate.defects, rulings).map((defect) => {
    const ruling = rulings.find(({ point }) => point === defect.id);
    return ruling && defect.objection ? { ...defect, objection: { ...defect.objection, ruling } } : defect;
  });
  const round = gate.rounds.at(-1);
  if (round?.verdict && !isPassingRound(round, settings.passMark) && rulings.some(({ overturned }) => overturned))
    round.isOutdated = true;
}

export function applyRulings(state: State, step: StepOf<'adjudicate'>, { rulings }: EventOf<'ruled'>): void {
  const round = state.task.gate.rounds.at(-1);
  if (step.objections) applyObjectionRulings(state, rulings);
  else if (round?.number === step.round && !round.verdict) round.rulings = rulings;
}

export function applyRoundDecision({ task }: State, event: EventOf<'disputes-changed' | 'round-concluded'>): void {
  const { gate, usage } = task;
  const round = gate.rounds.at(-1);
  if (!round) return;
  round.disputes = event.disputes;
  if (event.type === 'disputes-changed') return;

  const previousMaxCost = round.number === 1 ? { usd: 0, ms: 0 } : gate.cost;
  gate.cost = {
    usd: Math.max(previousMaxCost.usd, usage.usd - round.usd),
    ms: Math.max(previousMaxCost.ms, usage.activeMs - round.activeMs),
  };
  const defectsById = new Map([...gate.defects, ...event.changedDefects].map((defect) => [defect.id, defect]));
  gate.defects = [...defectsById.values()];
  // The verdict is copied, because later measurements replace its `targets`.
  Object.assign(round, { verdict: { ...event.verdict }, usd: usage.usd, activeMs: usage.activeMs });
  gate.hasUnaddressedVerdict = !event.passed;
}

export function dropTargets({ task }: State, numbers: number[]): void {
  const isKept = (number: number): boolean => !numbers.includes(number);
  if (task.gate.charter)
    task.gate.charter = {
      ...task.gate.charter,
      targets: task.gate.charter.targets.filter(({ number }) => isKept(number)),
    };
  task.gate.measurements = task.gate.measurements.filter(({ target }) => isKept(target));
  const verdict = task.gate.rounds.at(-1)?.verdict;
  if (verdict) verdict.targets = verdict.targets.filter(({ target }) => isKept(target));
  task.verification.checksDue = true;
}
