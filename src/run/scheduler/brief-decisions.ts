// Decides when a brief's round ends, which notes its workers have covered, and when the plan is replaced.
import type { DecisionInput, Event } from '../journal/events.ts';
import { areAllBriefsDone, MAX_LEGS_PER_ROUND, needsPlan } from '../phase.ts';
import { WHOLE_TASK_ID } from '../plan.ts';
import { getFallback, needsProposal } from '../selectors.ts';
import type { Brief, State } from '../state.ts';

/** Returns the brief of the leg that `cause` ends, if that leg had a turn and the brief is still open. */
export function findEndedBrief({ legs, task }: State, cause: Event): Brief | undefined {
  if (cause.type !== 'leg-ended' || cause.turns === 0) return undefined;
  const leg = legs.findLast(({ agent }) => agent === cause.step);
  return task.plan.briefs.find(({ id, status }) => id === leg?.brief && status === 'open');
}

/** Decides whether the brief of an ended leg gets another leg in this round. */
export function decideBriefEnd(state: State, cause: Event): DecisionInput | undefined {
  const brief = findEndedBrief(state, cause);
  if (!brief || cause.type !== 'leg-ended' || cause.position.conflict) return undefined;
  const { guidance, plan } = state.task;
  // A note that one of a plan's briefs has missed may not concern it, so it is left to `decideNotes`.
  const hasMissedNote = brief.id === WHOLE_TASK_ID && cause.notes < guidance.notes.length;
  const isComplete = cause.handoff?.status === 'complete' && cause.undone.length === 0 && !hasMissedNote;
  if (isComplete || brief.legsInRound >= MAX_LEGS_PER_ROUND)
    return { type: 'brief-concluded', brief: brief.id, isComplete };
  const canReplan = plan.isReplanDue && brief.worker === 0 && !getFallback(state);
  return canReplan && needsPlan(state) ? { type: 'plan-discarded' } : undefined;
}

/** A note is covered if one worker did all of it, or if some followed it and it concerns none of the others. */
function isNoteCovered(briefs: Brief[], number: number): boolean {
  const responses = briefs.map(({ handoff, receivedNoteCount }) =>
    number <= receivedNoteCount ? handoff?.noteResponses?.[number] : undefined,
  );
  return responses.includes('done') || (responses.includes('followed') && !responses.includes(undefined));
}

/** Decides which notes a finished plan has covered. The others reopen the task for one worker. */
export function decideNotes(state: State): DecisionInput | undefined {
  const { plan, guidance } = state.task;
  if (plan.briefs.length < 2 || !areAllBriefsDone(state)) return undefined;
  let count = guidance.handledNoteCount;
  while (isNoteCovered(plan.briefs, count + 1)) count += 1;
  return count > guidance.handledNoteCount ? { type: 'notes-handled', count } : undefined;
}

/** A note on a plan that waits for approval sends it back to the planner. */
export function decidePlanRevision(state: State): DecisionInput | undefined {
  return state.task.plan.briefs.length > 0 && needsProposal(state) ? { type: 'plan-discarded' } : undefined;
}
