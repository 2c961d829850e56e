// The last step before `complete`: confirms that the evidence holds for what the user gets.

import type { CheckResult, Confirmation } from '../../run/journal/schemas.ts';
import { getChecks, isFailed } from '../../run/selectors.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { checkCommit } from '../verification.ts';
import { commitUserEdits, enterMainWorktree } from '../worktree-operations.ts';

/** How often a moved base or an edited directory may restart verification before the run is blocked. */
const MAX_RESTARTS = 3;

const canRestart = ({ state }: StepContext): boolean => state.task.verification.restartCount < MAX_RESTARTS;

export async function runConfirmStep(context: StepContext): Promise<StepResult> {
  const { host, workspace, state } = context;
  const base = await host.fetchBaseTip(context.signal);
  const unchanged: Confirmation = { outcome: 'unchanged', position: { commit: state.head }, failedChecks: [] };
  const edits = workspace.withVerificationCheckout ? undefined : await confirmDirectory(context);
  const findings = edits ?? (base === undefined ? undefined : await confirmBase(context, base));
  return { type: 'confirmed', confirmation: { ...unchanged, ...findings } };
}

/** Detects edits that the user made to an in-place directory after the checks. */
async function confirmDirectory(context: StepContext): Promise<Partial<Confirmation> | undefined> {
  const directory = await enterMainWorktree(context);
  if (!(await directory.snapshot()).unfinished) return undefined;
  if (!canRestart(context)) return { outcome: 'unsettled' };
  return { outcome: 'edited', position: await commitUserEdits(directory) };
}

async function listFailures(context: StepContext, commit: string, commands: string[]): Promise<CheckResult[]> {
  const { failedSetup, results } = await checkCommit(context, commit, commands, () => true);
  return failedSetup ? [failedSetup] : results.filter(isFailed);
}

/** Whether each of `failedChecks` also fails on `commit`. */
async function areFailingOn(context: StepContext, commit: string, failedChecks: CheckResult[]): Promise<boolean> {
  const failedCommands = failedChecks.map(({ command }) => command);
  const commands = getChecks(context.state).filter((command) => failedCommands.includes(command));
  const { failedSetup, results } = await checkCommit(context, commit, commands, () => true);
  return failedSetup !== undefined || (results.length > 0 && results.every(isFailed));
}

/** Runs the checks on the merge of the head and `base`. The merge becomes the head only if a worker must fix it. */
async function confirmBase(context: StepContext, base: string): Promise<Partial<Confirmation> | undefined> {
  const { workspace, state } = context;
  const { head, task } = state;
  const position = await workspace.merge(head, base);
  const requestFix = (failedChecks: CheckResult[]): Partial<Confirmation> =>
    canRestart(context)
      ? { outcome: 'merged', base, position, failedChecks }
      : { outcome: 'unsettled', base, failedChecks };
  if (position.conflict) return requestFix([]);
  if (position.commit === head || getChecks(state).length === 0) return undefined;

  const failedChecks = await listFailures(context, position.commit, getChecks(state));
  if (failedChecks.length === 0) return { outcome: 'merge-passed', base };
  if (!(await areFailingOn(context, base, failedChecks))) return requestFix(failedChecks);

  // If the checks failed before the base moved, because the task is to fix them, a failing base proves nothing.
  const previousOutcome = task.verification.confirmation?.outcome;
  const wasExamined = previousOutcome === 'inconclusive' || previousOutcome === 'base-failed';
  const oldBase = wasExamined ? undefined : await workspace.findMergeBase(head, base);
  const isInconclusive = oldBase !== undefined && (await areFailingOn(context, oldBase, failedChecks));
  return { outcome: isInconclusive ? 'inconclusive' : 'base-failed', base, failedChecks };
}
