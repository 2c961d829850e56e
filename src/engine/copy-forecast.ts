import { canSplitTask, getMaxWorkerCount } from '../run/phase.ts';
import { isGated } from '../run/selectors.ts';
import type { StepContext } from './step-context.ts';

function countWorkCopies({ state, step }: StepContext): number {
  if (!canSplitTask(state)) return 0;
  if (step.kind === 'plan') return getMaxWorkerCount(state);
  return step.kind === 'kickoff' ? 1 : 0;
}

/** Has the workspace prepare the directories of the steps that follow the current one. */
export function prepareNextCopies(context: StepContext): void {
  const { state, step, workspace } = context;
  const isBeforeReview = isGated(state) && (step.kind === 'leg' || step.kind === 'checks');
  if (!isBeforeReview && !['kickoff', 'plan', 'leg'].includes(step.kind)) return;
  workspace.prepareCopies({
    commit: state.head,
    workCount: countWorkCopies(context),
    reviewCount: isBeforeReview ? state.settings.gate.length : 0,
  });
}
