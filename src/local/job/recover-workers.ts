import { recordHandoff } from '../../engine/handoffs.ts';
import { getWorktreeName } from '../../engine/worktree-operations.ts';
import { parseHandoff } from '../../run/handoff.ts';
import { appendEvent } from '../../run/journal/append.ts';
import type { HandoffRecord } from '../../run/journal/schemas.ts';
import { findBrief } from '../../run/reducers/briefs.ts';
import { foldJournal } from '../../run/reducers/fold.ts';
import { readOrphanedHandoff, snapshotOrphanedCopy } from '../../workspace/in-place/orphaned-copies.ts';
import type { WorkspaceOptions } from '../../workspace/options.ts';
import type { StoredRun } from '../store/stored-run.ts';
import { createEnvironmentRedactor } from './secrets.ts';

/** Stores the redacted handoff `text` of the step `stepId`, unless it is empty or equals `previous`. */
async function recordNewerHandoff(
  run: StoredRun,
  stepId: string,
  text: string,
  previous: HandoffRecord | undefined,
): Promise<HandoffRecord | undefined> {
  const previousText = previous ? String(await run.texts.read(previous.text.file)) : '';
  if (!text.trim() || parseHandoff(text).body === parseHandoff(previousText).body) return undefined;
  const storeText = (directory: string, extension: string, content: string): HandoffRecord['text'] =>
    run.storeText(`${directory}/${stepId}-recovered.${extension}`, content);
  return recordHandoff({ host: { redact: (redactedText) => redactedText }, storeText }, text, 'interim');
}

/** Appends the edits and the handoff of each parallel worker whose process was killed in the middle of a leg. */
export async function recoverWorkerEdits(run: StoredRun, options: WorkspaceOptions): Promise<void> {
  const state = foldJournal(run.readEvents());
  const redact = createEnvironmentRedactor(options.environment);
  for (const { step } of state.running) {
    if (step.kind !== 'leg' || !step.worker) continue;
    const brief = findBrief(state, step.brief);
    if (!brief?.position) continue;
    const worktreeName = getWorktreeName(step.worker);
    const position = await snapshotOrphanedCopy(options, worktreeName, brief.position);
    const handoffText = redact(readOrphanedHandoff(options, worktreeName, brief.position));
    const handoff = await recordNewerHandoff(run, step.id, handoffText, brief.handoff);
    if (!position && !handoff) continue;
    const snapshot = { type: 'snapshot', brief: step.brief, position: position ?? brief.position, handoff } as const;
    // The time since the last event was not spent on the run.
    run.appendEvents(appendEvent(state, snapshot, { at: state.updatedAt, redact }));
  }
}
