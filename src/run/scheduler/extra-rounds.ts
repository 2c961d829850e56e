// Decides the extra rounds that open major defects get after the gate has passed.
import { getExhaustedLimit } from '../budget.ts';
import type { DecisionInput } from '../journal/events.ts';
import { getPhase } from '../phase.ts';
import { getFallback, isCompletionRestored, isGated, isTolerated, listOpenMajorDefects } from '../selectors.ts';
import type { State } from '../state.ts';
import { getUnaskedTestChanges } from '../test-integrity.ts';

const MAX_EXTRA_ROUNDS = 2;

function canStartExtraRound(state: State): boolean {
  const { extraRounds, defects } = state.task.gate;
  if (isCompletionRestored(state)) return false;
  if (extraRounds.count >= MAX_EXTRA_ROUNDS || extraRounds.revertCommit !== undefined) return false;
  // After a round that changed nothing, another would get the same prompt, unless an objection was overruled.
  const isOverruled = defects.some(({ status, objection }) => status === 'open' && objection?.ruling);
  if (extraRounds.startCommit === state.head && !isOverruled) return false;
  return getExhaustedLimit(state, state.updatedAt, 'worker') === undefined;
}

export function decideExtraRound(state: State): DecisionInput | undefined {
  const fallback = getFallback(state);
  const hasMajorDefect = isGated(state) && listOpenMajorDefects(state).some((defect) => !isTolerated(state, defect));
  if (!fallback && !hasMajorDefect) return undefined;

  const phase = getPhase(state);
  const passed = phase === 'ci' || phase === 'confirm' || phase === 'done';
  // A question about a test change belongs to the current round.
  const hasFailed = fallback !== undefined && phase === 'rework' && getUnaskedTestChanges(state).length === 0;
  if (!passed && !hasFailed) return undefined;
  if ((hasMajorDefect || hasFailed) && canStartExtraRound(state)) return { type: 'extra-round-started', passed };
  return fallback && { type: 'extra-rounds-ended', passed };
}
