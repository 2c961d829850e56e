// Steps that update the head without an agent.

import { buildRecoveryHandoff } from '../../prompts/leg.ts';
import { parseHandoff } from '../../run/handoff.ts';
import type { HandoffRecord, Position, StepOf } from '../../run/journal/schemas.ts';
import { getMainBrief, getRunningSteps } from '../../run/phase.ts';
import { findBrief } from '../../run/reducers/briefs.ts';
import { isFailed } from '../../run/selectors.ts';
import type { Brief } from '../../run/state.ts';
import { type Directory, MAIN_WORKTREE } from '../../workspace/workspace.ts';
import { readLastHandoff, recordHandoff } from '../handoffs.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { runPreparedChecks, withCheckDirectory } from '../verification.ts';
import { commitWork, enterMainWorktree, getWorktreeName, storeFilterResult } from '../worktree-operations.ts';

export async function runRecoverStep(context: StepContext): Promise<StepResult> {
  const brief = getMainBrief(context.state);
  const directory = await enterMainWorktree(context);
  const handoff = brief && (await recoverHandoff(context, directory, brief));
  // Some conflicts have no markers, so committing would resolve them before any agent had seen them.
  if (brief?.position?.conflict) {
    return { type: 'work-recovered', position: await directory.snapshot(), handoff, withheld: [], cleared: [] };
  }
  const committed = await commitWork(
    context,
    directory,
    'Save unfinished work\n\nThe job ended before its agent could describe these changes.',
  );
  const isInPlace = context.workspace.withVerificationCheckout === undefined;
  return {
    type: 'work-recovered',
    isInPlace,
    position: committed.position,
    ...(committed.undone.length > 0 && { undone: committed.undone }),
    handoff,
    ...storeFilterResult(context, committed),
  };
}

/** In an in-place workspace, the handoff on disk may be newer than the journal's: written by a killed leg or by the user. */
async function recoverHandoff(
  context: StepContext,
  directory: Directory,
  brief: Brief,
): Promise<HandoffRecord | undefined> {
  const [previous, onDisk] = await Promise.all([readLastHandoff(context, brief), directory.readHandoff()]);
  if (onDisk && parseHandoff(context.host.redact(onDisk.text)).body !== previous?.trim()) {
    return recordHandoff(context, onDisk.text, 'interim');
  }
  if (!brief.interrupted || !brief.position?.unfinished) return undefined;
  const recoveryInput = { previous, actions: [], changes: await directory.describeChanges() };
  return recordHandoff(context, buildRecoveryHandoff(recoveryInput), 'recovery');
}

/** Rebases a brief onto the head and runs the checks on the result, so that the head never gains a new failure. */
export async function runMergeStep(context: StepContext<StepOf<'merge'>>): Promise<StepResult> {
  const { state, workspace } = context;
  const brief = findBrief(state, context.step.brief);
  if (!brief?.position || !brief.base) return { type: 'step-aborted' };
  const hadRunningLeg = getRunningSteps(state, 'leg').length > 0;
  const legCount = state.legs.length;
  const onto = state.head;
  const position = await workspace.replay({ from: brief.base, to: brief.position.commit }, onto);
  if (position.conflict || position.commit === onto)
    return { type: 'merged', onto, position, results: [], failedChecks: [] };

  const worktreeName = getWorktreeName(brief.worker);
  const wasPassing = (command: string): boolean =>
    !state.task.verification.latestResults.some((previous) => previous.command === command && isFailed(previous));
  const target = {
    commit: position.commit,
    worktreeName,
    isExact: false,
    installCommand: brief.handoff?.installCommand,
  };
  const results = await withCheckDirectory(context, target, (prepared) =>
    runPreparedChecks(context, prepared, worktreeName, wasPassing),
  );
  const failedChecks = results.filter((result) => isFailed(result) && wasPassing(result.command));
  if (failedChecks.length === 0) await workspace.enter(MAIN_WORKTREE, position);
  // A leg may have held a port or changed a shared database. The brief's own worker gets the failure first, unless it
  // has already found nothing to fix or the run is about to stop.
  const hasOverlappedLeg = hadRunningLeg || state.legs.length > legCount;
  const isRetryDue = failedChecks.length > 0 && hasOverlappedLeg && (brief.idleLegs > 0 || brief.status !== 'merging');
  return { type: 'merged', onto, position, results, failedChecks, ...(isRetryDue && { isRetryDue }) };
}

/** Returns a new merge of the base, if the push may have been rejected only because the merged workflows are outdated. */
async function updateRejectedMerge({ host, workspace, state, signal }: StepContext): Promise<Position | undefined> {
  const { published: from, head: to, rejectedPaths, movedTo } = state;
  if (movedTo || rejectedPaths.some(({ reason }) => reason !== 'workflow')) return undefined;
  const base = await host.fetchBaseTip(signal);
  return base === undefined ? undefined : workspace.updateBaseMerge({ from, to }, base);
}

export async function runReconcileStep(context: StepContext): Promise<StepResult> {
  const { workspace, state } = context;
  const { published: from, head, rejectedPaths, movedTo } = state;
  const updatedMerge = await updateRejectedMerge(context);
  if (updatedMerge) return { type: 'branch-reconciled', tip: from, position: updatedMerge, withheld: [], cleared: [] };
  const filtered = rejectedPaths.length > 0 ? await workspace.withhold({ from, to: head }, rejectedPaths) : undefined;
  const to = filtered?.commit ?? head;
  const position = movedTo ? await workspace.replay({ from, to }, movedTo) : { commit: to };
  return {
    type: 'branch-reconciled',
    tip: movedTo ?? from,
    position,
    ...storeFilterResult(context, filtered ?? { withheld: [], cleared: [] }),
  };
}

export async function runSyncStep({ host, workspace, state, signal, report }: StepContext): Promise<StepResult> {
  const base = await host.fetchBaseTip(signal);
  const merge = base === undefined ? undefined : await workspace.merge(state.head, base);
  if (!merge?.conflict) return { type: 'synced', position: { commit: state.head } };
  const stop = await host.checkBaseConflicts?.(merge.conflict.files);
  if (!stop) return { type: 'synced', position: merge };
  report({ type: 'stop-requested', stop });
  return { type: 'step-aborted' };
}
