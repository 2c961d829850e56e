import { buildLegPrompt, buildNoteMessage, buildRecoveryHandoff } from '../../prompts/leg.ts';
import { STEERING_MESSAGES, SYSTEM_PROMPTS } from '../../prompts/system.ts';
import { getJobTimes } from '../../run/deadline.ts';
import type { HandoffRecord, StepOf } from '../../run/journal/schemas.ts';
import { findBrief } from '../../run/reducers/briefs.ts';
import { isBehindHead } from '../../run/selectors.ts';
import type { Brief } from '../../run/state.ts';
import { sleep } from '../../system/clock.ts';
import type { CommitMessage, Directory } from '../../workspace/workspace.ts';
import { buildCommitMessage } from '../commit-message.ts';
import { HANDOFF_FILE, readLastHandoff, recordHandoff } from '../handoffs.ts';
import { writeReferenceFiles } from '../reference-files.ts';
import { type Session, withAgent } from '../session.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { recordUncommitted, writeUncommittedPatches } from '../uncommitted.ts';
import { needsInstallCommand } from '../verification.ts';
import { commitWork, getWorktreeName, runSetup, storeFilterResult, writeAttachments } from '../worktree-operations.ts';
import { WRAP_UP_REASON_TEXT } from '../wrap-up-policy.ts';

type Context = StepContext<StepOf<'leg'>>;

/** The number of notes delivered to the agent, and the handoff file's version when the last one was delivered. */
interface NoteDelivery {
  noteCount: number;
  staleFileVersion: string | undefined;
}

export async function runLegStep(context: Context): Promise<StepResult> {
  const { state, step, workspace } = context;
  const brief = findBrief(state, step.brief);
  if (!brief?.position) return { type: 'step-aborted' };
  await rebaseOntoHead(context, brief);
  const directory = await workspace.enter(getWorktreeName(step.worker), brief.position);
  const previous = await readLastHandoff(context, brief);
  await Promise.all([
    directory.writeFile(HANDOFF_FILE, previous),
    writeAttachments(context, directory),
    writeUncommittedPatches(context, directory),
    writeReferenceFiles(context, directory, brief),
  ]);
  const failedSetup = await runSetup(context, directory);

  const initialFileVersion = (await directory.readHandoff())?.fileVersion;
  const delivery: NoteDelivery = { noteCount: state.task.guidance.notes.length, staleFileVersion: initialFileVersion };
  const initialNoteCount = delivery.noteCount;
  const prompt = await buildLegPrompt(context, {
    number: step.leg,
    brief,
    handoff: previous,
    failedSetup,
    needsInstallCommand: needsInstallCommand(context),
    template: context.host.pullRequestTemplate,
  });
  const snapshotController = new AbortController();
  const snapshots = runSnapshotLoop(context, directory, brief, initialFileVersion, snapshotController.signal);

  const sessionOptions = {
    role: 'worker' as const,
    directory: directory.path,
    systemPrompt: SYSTEM_PROMPTS.worker,
    env: { MARATHON_WORKER: String(step.worker || 1) },
    wrapUp: (reason: keyof typeof WRAP_UP_REASON_TEXT) => STEERING_MESSAGES.wrapUp(WRAP_UP_REASON_TEXT[reason]),
    onRequest: createCommitPreparer(directory, initialFileVersion),
  };
  const session = await withAgent(context, sessionOptions, async (agent) => {
    const stopNoteDelivery = startNoteDelivery(context, agent, directory, delivery);
    const { end } = await agent.ask(prompt);
    await stopNoteDelivery();
    const fileVersion = (await directory.readHandoff())?.fileVersion;
    // An interrupted agent has worked since its last handoff, unless its last action wrote that file.
    const workedAfterHandoff = end === 'interrupted' && !agent.actions.at(-1)?.includes(HANDOFF_FILE);
    const isFresh = fileVersion !== undefined && fileVersion !== delivery.staleFileVersion && !workedAfterHandoff;
    if (!isFresh && agent.progress.turns > 0) await agent.ask(STEERING_MESSAGES.writeHandoff, { last: true });
  }).finally(() => snapshotController.abort());
  await snapshots;

  const handoffFile = await directory.readHandoff();
  let handoff: HandoffRecord | undefined;
  if (handoffFile && handoffFile.fileVersion !== initialFileVersion)
    handoff = recordHandoff(context, handoffFile.text, 'final');
  else if (session.progress.turns > 0) {
    const recoveryInput = { previous, actions: session.actions, changes: await directory.describeChanges() };
    const text = context.host.redact(buildRecoveryHandoff(recoveryInput));
    await directory.writeFile(HANDOFF_FILE, text);
    handoff = recordHandoff(context, text, 'recovery');
  }

  const message: CommitMessage = (getDiffstat) =>
    buildCommitMessage({
      handoff: handoff && !handoff.recovery ? context.host.redact(handoffFile?.text ?? '') : undefined,
      previousHandoff: previous,
      describeChanges: async () => context.host.redact(await getDiffstat()),
      isMerge: brief.position?.conflict?.merging !== undefined,
    });
  const committed = await commitWork(context, directory, message);
  if (handoff?.replies && committed.diff.files > 0) handoff.commit = committed.position.commit;
  return {
    type: 'leg-ended',
    ending: session.endReason,
    detail: session.detail,
    lastReply: session.lastReply,
    turns: session.progress.turns,
    denied: [...session.denied],
    position: committed.position,
    diff: committed.diff,
    undone: committed.undone,
    handoff,
    notes: handoffFile?.fileVersion === delivery.staleFileVersion ? initialNoteCount : delivery.noteCount,
    ...storeFilterResult(context, committed),
  };
}

/** Gives a parallel brief the work that was merged since its last leg. A conflict is left to the brief's own merge. */
async function rebaseOntoHead({ state, workspace, report }: Context, brief: Brief): Promise<void> {
  const { base, position } = brief;
  if (!base || !position || position.unfinished || position.conflict || !isBehindHead(state, brief)) return;
  const onto = state.head;
  const rebased = await workspace.replay({ from: base, to: position.commit }, onto);
  if (!rebased.conflict) report({ type: 'brief-rebased', brief: brief.id, onto, position: rebased });
}

/** Returns a function that prepares the commit if the handoff has changed: what follows is usually the final reply. */
function createCommitPreparer(directory: Directory, initialFileVersion: string | undefined): () => void {
  let lastFileVersion = initialFileVersion;
  async function prepareCommit(): Promise<void> {
    const fileVersion = (await directory.readHandoff())?.fileVersion;
    if (fileVersion === lastFileVersion) return;
    lastFileVersion = fileVersion;
    await directory.prepareCommit?.();
  }
  // After a failure, the commit stages the files itself and reports the error.
  return () => void prepareCommit().catch(() => {});
}

/** Delivers each new note to `session`. The returned function stops delivery, and resolves once `delivery` is final. */
function startNoteDelivery(
  context: Context,
  session: Session,
  directory: Directory,
  delivery: NoteDelivery,
): () => Promise<void> {
  const { state, report, watch } = context;
  let queuedCount = delivery.noteCount;
  let deliveryQueue = Promise.resolve();
  let isActive = true;

  const deliverNotes = async (from: number, to: number): Promise<void> => {
    // `delivery.noteCount` is a prefix length, so no note is delivered after one that was missed.
    if (!isActive || delivery.noteCount !== from) return;
    const text = await buildNoteMessage(context, from, to);
    if (!(await session.steer(text))) return;
    delivery.staleFileVersion = (await directory.readHandoff())?.fileVersion;
    delivery.noteCount = to;
    report({ type: 'notes-delivered', count: to });
  };
  watch(() => {
    const delivered = delivery.noteCount > state.task.guidance.deliveredNoteCount && session.progress.turns > 0;
    if (delivered) report({ type: 'notes-delivered', count: delivery.noteCount });
    const [from, to] = [queuedCount, state.task.guidance.notes.length];
    queuedCount = to;
    // A note that cannot be delivered now is included in the next leg's prompt.
    if (to > from) deliveryQueue = deliveryQueue.then(() => deliverNotes(from, to)).catch(() => {});
  });
  return () => {
    isActive = false;
    return deliveryQueue;
  };
}

async function runSnapshotLoop(
  context: Context,
  directory: Directory,
  brief: Brief,
  initialFileVersion: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  let lastFileVersion = initialFileVersion;
  for (;;) {
    await sleep(context.clock, getJobTimes(context.state).saveIntervalMs, signal);
    if (signal.aborted) return;
    try {
      const [position, handoffFile] = await Promise.all([directory.snapshot(), directory.readHandoff()]);
      // Recorded first, so that no checkpoint has the snapshot without what it omits.
      await recordUncommitted(context, directory, { includeUpdates: false });
      const handoff =
        handoffFile && handoffFile.fileVersion !== lastFileVersion
          ? recordHandoff(context, handoffFile.text, 'interim')
          : undefined;
      lastFileVersion = handoffFile?.fileVersion;
      if (handoff || position.unfinished !== brief.position?.unfinished) {
        context.report({ type: 'snapshot', brief: brief.id, position, handoff });
      }
    } catch (error) {
      context.log(`A snapshot failed, and will be tried again: ${error}`);
    }
  }
}
