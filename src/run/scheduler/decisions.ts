// Rules whose results are stored as events, so that changing a rule never changes what a stored run did.

import { evaluateRound } from '../../gate/rounds.ts';
import { isPassingRound } from '../../gate/scores.ts';
import type { DecisionInput, Event } from '../journal/events.ts';
import { getPhase, needsPlan } from '../phase.ts';
import { getGateCriteria } from '../selectors.ts';
import type { State } from '../state.ts';
import { decideBriefEnd, decideNotes, decidePlanRevision } from './brief-decisions.ts';
import { decideExtraRound } from './extra-rounds.ts';

const joinIds = (items: ReadonlyArray<{ id: string }>): string => items.map(({ id }) => id).join('\n');

/** A task that has had a round has assigned defect ids of its own, so it inherits none. */
function decideInheritance({ task, earlierTasks }: State): DecisionInput | undefined {
  const hasOwnHistory = task.gate.defects.length > 0 || task.gate.rounds.length > 0;
  return !hasOwnHistory && earlierTasks.at(-1)?.gate.defects.length ? { type: 'defects-inherited' } : undefined;
}

/** Decides the open round's disputes, or its verdict once it has all required reviews and rulings. */
function decideRound(state: State): DecisionInput | undefined {
  const round = state.task.gate.rounds.at(-1);
  if (!round || round.verdict || round.commit !== state.head) return undefined;
  const criteria = getGateCriteria(state);
  if (!criteria) return undefined;
  const evaluation = evaluateRound(round, criteria);
  const disputes = evaluation.needs === 'reviews' ? [] : evaluation.disputes;
  if (evaluation.needs !== 'nothing') {
    return joinIds(disputes) === joinIds(round.disputes) ? undefined : { type: 'disputes-changed', disputes };
  }

  const { verdict } = evaluation;
  const existingDefects = new Set(criteria.defects.map((defect) => JSON.stringify(defect)));
  return {
    type: 'round-concluded',
    verdict,
    passed: isPassingRound({ ...round, verdict }, criteria.passMark),
    disputes,
    changedDefects: evaluation.defects.filter((defect) => !existingDefects.has(JSON.stringify(defect))),
  };
}

/** Decides which briefs to create or reopen, so that the scheduler always has a step to run or a stop. */
function decideBriefs(state: State): DecisionInput | undefined {
  const phase = getPhase(state);
  if (phase === 'plan' && !needsPlan(state)) return { type: 'planning-skipped' };
  if (phase !== 'rework') return undefined;
  const { plan, gate } = state.task;
  if (plan.briefs.some(({ status }) => status === 'paused')) return { type: 'work-reopened', scope: 'paused-briefs' };
  // A new verdict may be planned across workers; a failed check, a note or a repeated verdict goes to one worker.
  return { type: 'work-reopened', scope: gate.hasUnaddressedVerdict && needsPlan(state) ? 'plan' : 'whole-task' };
}

/** Evaluated in order after each appended event, each on the state that the earlier decisions left. */
export const DECISION_RULES: ReadonlyArray<(state: State, cause: Event) => DecisionInput | undefined> = [
  decideInheritance,
  decideBriefEnd,
  decideNotes,
  decidePlanRevision,
  decideRound,
  decideExtraRound,
  decideBriefs,
];
