// Format 1 recomputed its decisions on each read. These are its rules, which must never follow the scheduler's.

import { applyEvent, foldJournal } from '../../reducers/fold.ts';
import { findEndedBrief } from '../../scheduler/brief-decisions.ts';
import { getGateCriteria } from '../../selectors.ts';
import type { State } from '../../state.ts';
import type { DecisionInput, Event } from '../events.ts';
import { evaluateFormat1Round, meetsFormat1PassMark } from './format-1-gate.ts';

const IDLE_LEG_LIMIT = 3;
const ROUND_LEG_LIMIT = 5;

function decideBriefEnd(state: State, cause: Event): DecisionInput | undefined {
  const brief = findEndedBrief(state, cause);
  if (!brief || cause.type !== 'leg-ended' || cause.position.conflict) return undefined;
  const { task, settings } = state;
  const isComplete =
    cause.handoff?.status === 'complete' && cause.notes >= task.guidance.notes.length && cause.undone.length === 0;
  if (isComplete || brief.legsInRound >= ROUND_LEG_LIMIT)
    return { type: 'brief-concluded', brief: brief.id, isComplete };
  const replans = task.plan.isReplanDue && brief.worker === 0 && settings.gate.length > 0 && settings.mode !== 'solo';
  return replans ? { type: 'plan-discarded' } : undefined;
}

function decideRound(state: State): DecisionInput | undefined {
  const round = state.task.gate.rounds.at(-1);
  const criteria = round?.commit === state.head && !round.verdict && getGateCriteria(state);
  if (!round || !criteria) return undefined;
  const { disputes, result } = evaluateFormat1Round(round, criteria);
  if (!result) return disputes.length === round.disputes.length ? undefined : { type: 'disputes-changed', disputes };
  const { verdict, defects } = result;
  const passed = meetsFormat1PassMark(verdict, criteria.passMark);
  const changedDefects = defects.filter(
    (defect, index) => JSON.stringify(defect) !== JSON.stringify(criteria.defects[index]),
  );
  return { type: 'round-concluded', verdict, passed, disputes, changedDefects };
}

function getGateResult({ task, head, settings }: State, isClaimedComplete: boolean): 'pending' | 'passed' | 'failed' {
  const hasNoChanges = head === task.startCommit || task.verification.checked?.diff.files === 0;
  if (task.gate.areTargetsImproving || hasNoChanges) return 'failed';
  const round = task.gate.rounds.at(-1);
  if (round?.commit !== head || round.reviews.length !== settings.gate.length || !round.verdict) return 'pending';
  if (isClaimedComplete && round.notes < task.guidance.notes.length) return 'pending';
  if (!meetsFormat1PassMark(round.verdict, settings.passMark)) return 'failed';
  return round.reviews.every((review) => review?.full) ? 'passed' : 'pending';
}

function needsRework(state: State): boolean {
  const { plan, guidance, paths, verification } = state.task;
  const doneIds = plan.briefs.filter(({ status }) => status === 'done').map(({ id }) => id);
  const hasRunnableBrief = plan.briefs.some(
    ({ status, idleLegs, dependsOn }) =>
      status === 'merging' ||
      (status === 'open' && idleLegs < IDLE_LEG_LIMIT && dependsOn.every((id) => doneIds.includes(id))),
  );
  if (hasRunnableBrief) return false;

  const isClaimedComplete = doneIds.length === plan.briefs.length;
  if (isClaimedComplete) {
    if (guidance.handledNoteCount < guidance.notes.length || paths.fixable.length > 0) return true;
    if (verification.syncedCommit !== state.head) return false;
  } else if (!plan.briefs.some(({ status }) => status === 'paused')) return false;

  const { checked, checksDue, ci } = verification;
  if (checksDue || checked?.commit !== state.head) return false;
  if (checked.results.some(({ exitCode }) => exitCode !== 0)) return true;
  const gateResult = state.settings.gate.length > 0 ? getGateResult(state, isClaimedComplete) : 'passed';
  if (gateResult !== 'passed') return gateResult === 'failed';
  if (!isClaimedComplete) return true;
  if (ci?.commit !== state.head || ci.stale || ci.verdict !== 'failed') return false;
  return !ci.shownToWorkers || ci.failures.some(({ failsOnBase }) => !failsOnBase);
}

function decideBriefs(state: State): DecisionInput | undefined {
  const { plan, gate } = state.task;
  const hasGate = state.settings.gate.length > 0;
  if (hasGate && !gate.charter) return undefined;
  const usesPlanner = hasGate && state.settings.mode !== 'solo' && (gate.kickoff?.splits === true || plan.isReplanDue);
  if (plan.briefs.length === 0) return usesPlanner ? undefined : { type: 'planning-skipped' };
  if (!needsRework(state)) return undefined;
  const hasPausedBrief = plan.briefs.some(({ status }) => status === 'paused');
  const wholeScope = gate.hasUnaddressedVerdict && usesPlanner ? 'plan' : 'whole-task';
  return { type: 'work-reopened', scope: hasPausedBrief ? 'paused-briefs' : wholeScope };
}

/** Returns the migrated and validated `events` of a format 1 journal, each followed by the decisions that it caused. */
export function insertFormat1Decisions(events: readonly Event[]): Event[] {
  const state = foldJournal(events.slice(0, 1));
  return events.flatMap((event) => {
    if (event.type !== 'started') applyEvent(state, event);
    if (state.status !== 'running' || event.type === 'usage-recorded' || event.type === 'tick') return [event];
    const decisions = [decideBriefEnd, decideRound, decideBriefs].flatMap((decide) => {
      const input = decide(state, event);
      if (!input) return [];
      const decision = { ...input, at: state.updatedAt };
      applyEvent(state, decision);
      return decision;
    });
    return [event, ...decisions];
  });
}
