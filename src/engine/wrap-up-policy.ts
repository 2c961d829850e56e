// Decides when an agent is told to wrap up, and how many more turns it gets before it is interrupted.
import { getHoursDeadlines } from '../run/budget.ts';
import { getJobTimes } from '../run/deadline.ts';
import type { LegEndReason, Role } from '../run/journal/schemas.ts';
import { getMainBrief } from '../run/phase.ts';
import { isUnstorable } from '../run/selectors.ts';
import type { State } from '../run/state.ts';

export type WrapUpReason = Extract<
  LegEndReason,
  'stopped' | 'deadline' | 'budget' | 'leg-budget' | 'context' | 'turns'
>;

export const WRAP_UP_REASON_TEXT: Readonly<Record<WrapUpReason, string>> = {
  stopped: 'the run is being stopped',
  deadline: "this leg's time is nearly up",
  budget: 'the budget is nearly used up',
  'leg-budget': "this leg's budget is nearly used up",
  context: 'your context is nearly full',
  turns: 'you have few turns left',
};

/** Returns the number of turns allowed after the wrap-up message. */
export const getGraceTurns = (reason: WrapUpReason): number => (reason === 'stopped' ? 3 : 8);

export interface AgentProgress {
  turns: number;
  contextTokens: number;
  /** The context size at which the CLI would compact. */
  contextLimit: number;
}

/** Whether a rejected secret or oversized file blocks checkpoints. Removing it requires the main worktree to be idle. */
function isBlockingReconciliation(state: State): boolean {
  const main = getMainBrief(state);
  return main !== undefined && !main.position?.conflict && state.rejectedPaths.some(isUnstorable);
}

export function getWrapUpReason(
  state: State,
  now: number,
  role: Role,
  { turns, contextTokens, contextLimit }: AgentProgress,
): WrapUpReason | undefined {
  const { maxTurns, maxContext } = state.settings;
  if (role === 'worker' && state.stopping) return 'stopped';
  if (role === 'worker' && now >= getHoursDeadlines(state, now, role).wrapUpAt) return 'budget';
  // Only workers wrap up for the deadline: repeating a review in the next job is better than shortening it.
  if (role === 'worker' && (now >= getJobTimes(state).wrapUpAt || isBlockingReconciliation(state))) return 'deadline';
  if (contextTokens >= Math.min(maxContext, 0.85 * contextLimit)) return 'context';
  return turns >= maxTurns - Math.min(5, Math.ceil(maxTurns / 5)) ? 'turns' : undefined;
}

export function getNextWrapUpTime(state: State, now: number): number {
  return Math.min(getHoursDeadlines(state, now, 'worker').wrapUpAt, getJobTimes(state).wrapUpAt);
}
