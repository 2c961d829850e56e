import type { CheckResult } from '../../run/journal/schemas.ts';
import { getFallback } from '../../run/selectors.ts';
import { MAIN_WORKTREE } from '../../workspace/workspace.ts';
import { isDefectReproduced, runDefectCommand } from '../defect-commands.ts';
import type { StepContext, StepResult } from '../step-context.ts';

/** Whether the head has commits of the base branch that `commit` lacks. */
async function hasMergedBaseSince({ host, workspace, state, signal }: StepContext, commit: string): Promise<boolean> {
  const base = await host.fetchBaseTip(signal);
  if (base === undefined) return false;
  return (await workspace.findMergeBase(commit, base)) !== (await workspace.findMergeBase(state.head, base));
}

/** Commits the tree that last passed the gate on top of the head, so that the reverted attempts stay in the history. */
export async function runRevertStep(context: StepContext): Promise<StepResult> {
  const { state, workspace } = context;
  const fallback = getFallback(state);
  if (!fallback) return { type: 'step-aborted' };
  const { round } = fallback;
  if (await hasMergedBaseSince(context, round.commit)) return { type: 'reverted', defectResults: [] };

  const message = `Revert the changes since review round ${round.number}\n\nThey were meant to fix its major defects, and did not pass verification.`;
  const commit = await workspace.revert(state.head, round.commit, message);
  // A defect that was found later may have been there all along.
  const defectResults: CheckResult[] = [];
  for (const { command } of state.task.gate.defects.slice(fallback.defects.length)) {
    const result = command ? await runDefectCommand(context, commit, command) : undefined;
    if (result && isDefectReproduced(result)) defectResults.push(result);
  }
  context.signal.throwIfAborted();
  await workspace.enter(MAIN_WORKTREE, { commit });
  return { type: 'reverted', commit, defectResults };
}
