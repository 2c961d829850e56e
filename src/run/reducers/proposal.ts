// Reducers for the plan that the user is shown, and may have to approve, before the first leg.
import type { EventOf } from '../journal/events.ts';
import { hasWorkStarted, needsPlanApproval } from '../selectors.ts';
import type { State } from '../state.ts';
import { resumeRun } from './status.ts';

export function updateProposal(state: State, { briefs, approach, notes = 0 }: EventOf<'planned'>): void {
  // Format 1 stored no approach, and posted no plan.
  if (approach === undefined || hasWorkStarted(state)) return;
  const { plan, number } = state.task;
  const current = plan.proposal?.noteCount === notes ? plan.proposal : undefined;
  plan.proposal = {
    approach: approach || (current?.approach ?? ''),
    files: current?.files ?? [],
    briefs,
    noteCount: notes,
  };
  const key = `plan-${number}`;
  // A plan that needs approval is in the memo.
  if (briefs.length < 2 || needsPlanApproval(state) || state.posts.some((post) => post.key === key)) return;
  state.posts.push({ key, kind: 'plan', briefs, approach });
}

/** Approves the plan that the run is blocked on. Returns whether there was one. */
export function approvePlan(state: State, { by, at }: EventOf<'command-received'>): boolean {
  if (state.stop?.cause !== 'plan') return false;
  state.task.plan.approvedBy = by;
  resumeRun(state, at);
  return true;
}
