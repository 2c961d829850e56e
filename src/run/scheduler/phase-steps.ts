// Computes the steps that each phase requires, subject to the budget and model availability.
import { evaluateRound, requiresFullReview } from '../../gate/rounds.ts';
import { isPassingRound } from '../../gate/scores.ts';
import { getExhaustedLimit, getHoursDeadlines } from '../budget.ts';
import type { EventInput } from '../journal/events.ts';
import type { Role, Stop } from '../journal/schemas.ts';
import { getLeadModels, getReviewerModels, getWorkerModels, selectModel } from '../model-selection.ts';
import {
  getCurrentRound,
  getMaxWorkerCount,
  getPhase,
  getReadyBriefs,
  getRunningSteps,
  getVerificationStatus,
} from '../phase.ts';
import {
  getConcludedRounds,
  getFallback,
  getGateCriteria,
  isUnmerged,
  listDisputedDefects,
  needsPlanApproval,
} from '../selectors.ts';
import type { Brief, State } from '../state.ts';
import { type DesiredStep, getStepKey } from './step-key.ts';
import { createBlockedStop, createBudgetStop, getStallStop, handleUnavailableModels } from './stop-rules.ts';

interface PhasePlan {
  steps: DesiredStep[];
  /** Why a required step cannot start. */
  blockedBy?: Stop | EventInput<'parked'> | undefined;
  /** The earliest time at which an unavailable model may be available again. */
  retryAt?: number | undefined;
}

export function planPhaseSteps(state: State, now: number): PhasePlan {
  const currentPhase = getPhase(state);
  if (
    currentPhase === 'confirm' ||
    currentPhase === 'sync' ||
    currentPhase === 'revert' ||
    currentPhase === 'checks' ||
    currentPhase === 'test-integrity'
  )
    return { steps: [{ kind: currentPhase }] };
  if (currentPhase === 'ci') return { steps: state.published === state.head ? [{ kind: 'ci' }] : [] };
  if (currentPhase === 'gate') return planGateSteps(state, now);

  if (currentPhase === 'work' && needsPlanApproval(state))
    return { steps: [], blockedBy: createBlockedStop('plan', 'The plan waits for your approval.') };

  const stallStop = getStallStop(state);
  if (stallStop)
    return { steps: [...getRunningSteps(state, 'leg'), ...planMerges(state, hasUnmergedWork)], blockedBy: stallStop };
  if (currentPhase !== 'kickoff' && currentPhase !== 'plan') return planLegsAndMerges(state, now);

  // A leg is running in these phases only if the gate was enabled during that leg.
  const runningSteps = getRunningSteps(state, currentPhase, 'leg');
  if (runningSteps.length > 0) return { steps: runningSteps };
  // Planning is skipped unless the budget also covers a leg.
  const exhaustedLimit = getExhaustedLimit(state, now, 'worker');
  if (exhaustedLimit) return { steps: [], blockedBy: createBudgetStop(state, exhaustedLimit) };
  return planAgentStep(state, now, { role: 'planner', models: getLeadModels(state) }, (model) => ({
    kind: currentPhase,
    model,
  }));
}

function planAgentStep(
  state: State,
  now: number,
  { role, models, runningCount = 0 }: { role: Role; models: string[]; runningCount?: number },
  createStep: (model: string) => DesiredStep,
): PhasePlan {
  const exhaustedLimit = getExhaustedLimit(state, now, role, runningCount);
  if (exhaustedLimit) return { steps: [], blockedBy: createBudgetStop(state, exhaustedLimit) };
  const selection = selectModel(state, now, models, getStepKey(createStep('')));
  if ('model' in selection) return { steps: [createStep(selection.model)] };
  const retryAt = Math.min(...selection.outages.map(({ until }) => until));
  return { steps: [], blockedBy: handleUnavailableModels(state, now, selection.outages), retryAt };
}

function planLegsAndMerges(state: State, now: number): PhasePlan {
  const { briefs } = state.task.plan;
  const isOutOfTime = now >= getHoursDeadlines(state, now, 'worker').endAt;
  const legs: Array<Extract<DesiredStep, { kind: 'leg' }>> = getRunningSteps(state, 'leg');
  if (isOutOfTime && legs.length > 0) return { steps: [] };
  const retriedMerges = getRunningSteps(state, 'merge').filter((step) =>
    briefs.some(({ id, isMergeRetryDue }) => id === step.brief && isMergeRetryDue),
  );
  if (retriedMerges.length > 0) return { steps: [...legs, ...retriedMerges] };

  const unfinished = briefs.filter(({ status }) => status !== 'done');
  const assignedWorkers = new Set(unfinished.map(({ worker }) => worker));
  const maxWorkers = getMaxWorkerCount(state);
  // Started briefs are scheduled first, because each holds a working copy.
  const pendingBriefs = getReadyBriefs(state)
    .filter((brief) => !isBusy(state, brief))
    .sort((a, b) => Number(a.worker === undefined) - Number(b.worker === undefined));

  let blockedPlan: PhasePlan = { steps: [] };
  let leg = state.legs.length + 1;
  for (const brief of pendingBriefs.slice(0, Math.max(maxWorkers - legs.length, 0))) {
    // Worker 0 sets the head to its own commit, so it never takes a brief that began from an earlier head.
    const canUseMainWorktree = unfinished.length === 1 && !brief.position;
    const worker = brief.worker ?? (canUseMainWorktree ? 0 : findFreeWorker(assignedWorkers));
    const legPlan = planAgentStep(
      state,
      now,
      { role: 'worker', models: getWorkerModels(state), runningCount: legs.length },
      (model) => ({ kind: 'leg', model, leg, brief: brief.id, worker }),
    );
    if (legPlan.steps.length === 0) blockedPlan = legPlan;
    legs.push(...legPlan.steps.filter((step) => step.kind === 'leg'));
    assignedWorkers.add(worker);
    leg += legPlan.steps.length;
  }

  const steps = [...legs, ...planMerges(state, ({ status }) => status === 'merging', legs)];
  const { blockedBy } = blockedPlan;
  const isOutOfBudget = blockedBy !== undefined && 'status' in blockedBy && blockedBy.status === 'budget';
  return { ...blockedPlan, steps: steps.length === 0 && isOutOfBudget ? planFinalVerification(state, now) : steps };
}

const isBusy = (state: State, { id }: Brief): boolean =>
  getRunningSteps(state, 'leg', 'merge').some(({ brief }) => brief === id);

/** Returns at most one merge step: the running one, or one for the first idle brief that satisfies `isDue`. */
function planMerges(
  state: State,
  isDue: (brief: Brief) => boolean,
  legs: DesiredStep[] = getRunningSteps(state, 'leg'),
): DesiredStep[] {
  const runningSteps = getRunningSteps(state, 'merge');
  const dueBrief = state.task.plan.briefs.find(
    (brief) => isDue(brief) && !isBusy(state, brief) && !(brief.isMergeRetryDue && legs.length > 0),
  );
  return runningSteps.length > 0 || !dueBrief ? runningSteps : [{ kind: 'merge', brief: dueBrief.id }];
}

/** Whether a brief has commits to merge before a stop. Unfinished briefs count too, so that their work reaches the branch. */
function hasUnmergedWork(brief: Brief): boolean {
  const { position, failedChecks, isMergeRetryDue = false } = brief;
  return isUnmerged(brief) && !position?.unfinished && (failedChecks.length === 0 || isMergeRetryDue);
}

function findFreeWorker(assignedWorkers: ReadonlySet<number | undefined>): number {
  let worker = 1;
  while (assignedWorkers.has(worker)) worker += 1;
  return worker;
}

/** Once the budget covers no more legs, plans the merges, checks and reviews that the reserve pays for. */
function planFinalVerification(state: State, now: number): DesiredStep[] {
  const finalMerges = planMerges(state, hasUnmergedWork);
  if (finalMerges.length > 0 || state.head === state.task.startCommit) return finalMerges;
  const verificationStatus = getVerificationStatus(state);
  if (verificationStatus === 'checks' || verificationStatus === 'test-integrity') return [{ kind: verificationStatus }];
  return verificationStatus === 'gate' ? planGateSteps(state, now).steps : [];
}

function planGateSteps(state: State, now: number): PhasePlan {
  const reviewerCount = state.settings.gate.length;
  const criteria = getGateCriteria(state);
  const activeRound = getCurrentRound(state);
  const round = activeRound?.number ?? getConcludedRounds(state).length + 1;
  // Reviewers of an outdated round are aborted first; otherwise their answers would be applied to the new round.
  const runningSteps = getRunningSteps(state, 'review', 'adjudicate');
  const objections = listDisputedDefects(state).map(({ id }) => id);
  const planRuling = (): PhasePlan => {
    if (runningSteps.length > 0) return { steps: runningSteps };
    return planAgentStep(state, now, { role: 'adjudicator', models: getLeadModels(state) }, (model) => ({
      kind: 'adjudicate',
      model,
      round,
      ...(objections.length > 0 && { objections }),
    }));
  };
  // Objections are ruled on first, so that reviewers see neither them nor a defect that they refute.
  if (objections.length > 0) return planRuling();
  if (!criteria || (!activeRound && runningSteps.length > 0)) return { steps: [] };

  const evaluation = activeRound
    ? evaluateRound(activeRound, criteria)
    : { needs: 'reviews' as const, reviewerIndexes: [0, 1].slice(0, reviewerCount), full: false };
  if (evaluation.needs !== 'reviews') return planRuling();

  // A pass takes full reviews, so an incremental one would be paid for and then repeated.
  const isPassExpected =
    getFallback(state) !== undefined ||
    (criteria.previous !== undefined && isPassingRound(criteria.previous, criteria.passMark));
  const gatePlan: PhasePlan = { steps: [...runningSteps] };
  for (const reviewerIndex of evaluation.reviewerIndexes) {
    if (runningSteps.some((step) => step.kind === 'review' && step.reviewerIndex === reviewerIndex)) continue;
    const full = evaluation.full || isPassExpected || requiresFullReview(round, reviewerIndex, reviewerCount);
    const { steps, ...blockedPlan } = planAgentStep(
      state,
      now,
      { role: 'reviewer', models: getReviewerModels(state, reviewerIndex), runningCount: gatePlan.steps.length },
      (model) => ({ kind: 'review', model, round, reviewerIndex, full }),
    );
    Object.assign(gatePlan, blockedPlan, { steps: [...gatePlan.steps, ...steps] });
  }
  return gatePlan;
}
