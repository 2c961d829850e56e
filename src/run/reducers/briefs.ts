// Reducers for briefs: legs and merges advance them, and failed verification reopens them.

import type { EventOf } from '../journal/events.ts';
import type { LegEndReason, PlannedBrief, StepOf } from '../journal/schemas.ts';
import { getMainBrief } from '../phase.ts';
import { WHOLE_TASK_ID } from '../plan.ts';
import { withFailures } from '../progress.ts';
import type { Brief, State } from '../state.ts';
import { applyHandoff, applyObjections, combineSummaries, keepHandoff } from './handoffs.ts';
import { updateProposal } from './proposal.ts';

/** End reasons that reflect the agent's own work; all others are external interruptions. */
const NORMAL_END_REASONS: readonly LegEndReason[] = ['finished', 'context', 'turns'];
/** End reasons with no wrap-up warning, after which the handoff may be stale. */
const ABRUPT_END_REASONS: readonly LegEndReason[] = ['outage', 'silent', 'crashed'];

function createBrief(planned: PlannedBrief): Brief {
  return {
    ...planned,
    legsInRound: 0,
    idleLegs: 0,
    legCount: 0,
    mergeFailures: [],
    status: 'open',
    complete: false,
    receivedNoteCount: 0,
    failedChecks: [],
    undone: [],
    interrupted: false,
    denied: false,
  };
}

function createWholeTaskBrief({ task }: State): Brief {
  const brief = createBrief({ id: WHOLE_TASK_ID, goal: task.title, files: [], howToCheck: '', dependsOn: [] });
  // The handoff of one of a plan's briefs does not describe the whole task.
  const followsPlan = (task.plan.handoffs.at(-1)?.briefId ?? WHOLE_TASK_ID) !== WHOLE_TASK_ID;
  return task.handoff && !followsPlan ? { ...brief, handoff: task.handoff } : brief;
}

export const findBrief = ({ task }: State, id: string): Brief | undefined =>
  task.plan.briefs.find((brief) => brief.id === id);

function reopenBrief(brief: Brief): Brief {
  return Object.assign(brief, { status: 'open', complete: false, legsInRound: 0 });
}

/** Returns the brief that resolves a conflict on the head: the main worktree's, the whole task, or a new one. */
export function ensureConflictBrief(state: State): Brief {
  const { task } = state;
  const main = getMainBrief(state);
  if (main) return reopenBrief(main);
  const unfinishedBriefs = task.plan.briefs.filter(({ status }) => status !== 'done');
  if (unfinishedBriefs.every(({ id }) => id === WHOLE_TASK_ID))
    return Object.assign(reopenWholeTask(state), { worker: 0 });
  const goal = 'Resolve the merge conflict, keeping what both sides meant. Change nothing else.';
  const conflictBrief = createBrief({ id: `conflict-${state.events}`, goal, files: [], howToCheck: '', dependsOn: [] });
  task.plan.briefs.unshift(conflictBrief);
  return conflictBrief;
}

export function reopenWholeTask(state: State): Brief {
  const brief = reopenBrief(findBrief(state, WHOLE_TASK_ID) ?? createWholeTaskBrief(state));
  // The brief's commits may have been rebased, and a checkpoint that references a missing commit cannot be saved.
  delete brief.position;
  delete brief.base;
  Object.assign(brief, { goal: state.task.title, howToCheck: '' });
  state.task.plan.briefs = [brief];
  return brief;
}

export function applyBriefsDecision(
  state: State,
  event: EventOf<'planning-skipped' | 'plan-discarded' | 'work-reopened'>,
): void {
  const { plan, gate, verification } = state.task;
  if (event.type === 'plan-discarded') {
    for (const brief of plan.briefs) if (brief.status !== 'done') keepHandoff(state, brief);
    plan.briefs = [];
    return;
  }
  if (event.type === 'planning-skipped') {
    plan.briefs = [createWholeTaskBrief(state)];
    return;
  }
  gate.hasUnaddressedVerdict = false;
  if (verification.ci?.verdict === 'failed') verification.ci = { ...verification.ci, shownToWorkers: true };
  if (event.scope === 'plan') plan.briefs = [];
  else if (event.scope === 'whole-task') reopenWholeTask(state);
  else for (const brief of plan.briefs) if (brief.status === 'paused') reopenBrief(brief);
}

export function applyPlanned(state: State, event: EventOf<'planned'>): void {
  const { briefs, notes = 0 } = event;
  const { task } = state;
  task.plan.isReplanDue = false;
  // The gate was disabled during planning, and a worker may already have started.
  if (task.plan.briefs.length > 0) return;
  task.guidance.handledNoteCount = notes;
  updateProposal(state, event);
  task.plan.briefs =
    briefs.length > 1 ? briefs.map(createBrief) : [{ ...createWholeTaskBrief(state), ...briefs[0], id: WHOLE_TASK_ID }];
}

export function startLeg(state: State, step: StepOf<'leg'>, at: number): void {
  const { id: agent, leg: number, brief, worker, model } = step;
  const legContext = { task: state.task.number, job: state.jobs.length - 1 };
  state.legs.push({ number, agent, brief, worker, model, ...legContext, startedAt: at, turns: 0, counted: false });
  const startedBrief = findBrief(state, brief);
  if (!startedBrief) return;
  if (brief === WHOLE_TASK_ID) state.task.paths.fixable = [];
  startedBrief.worker = worker;
  if (worker === 0 || !startedBrief.position) startedBrief.base = state.head;
  startedBrief.position ??= { commit: state.head };
}

/** Completes a leg's record. A last leg that never reached a model is removed, so that leg numbers have no gaps. */
function closeLeg(state: State, step: StepOf<'leg'>, endFields: Partial<State['legs'][number]>): void {
  const leg = state.legs.findLast(({ agent }) => agent === step.id);
  if (!leg) return;
  Object.assign(leg, endFields);
  const reachedModel = leg.turns > 0 || Object.keys(state.agents[step.id]?.models ?? {}).length > 0;
  leg.counted = reachedModel && leg.ending !== 'outage';
  if (leg.counted) state.task.usage.legsUsed += 1;
  if (!reachedModel && leg === state.legs.at(-1)) state.legs.pop();
}

/** Handles a leg whose job crashed or whose step failed. Only the work in its last snapshot remains. */
export function interruptLeg(state: State, step: StepOf<'leg'>): void {
  closeLeg(state, step, { ending: 'crashed', endedAt: state.updatedAt });
  const brief = findBrief(state, step.brief);
  if (brief) brief.interrupted = true;
  if (state.job && step.worker === 0) state.job.isRecovered = false;
  state.task.verification.checksDue = true;
}

export function applyBriefRebased(state: State, { brief: id, onto, position }: EventOf<'brief-rebased'>): void {
  const brief = findBrief(state, id);
  if (brief) Object.assign(brief, { base: onto, position });
}

export function applySnapshot(state: State, { brief: id, position, handoff }: EventOf<'snapshot'>): void {
  const brief = findBrief(state, id);
  if (!brief || !state.running.some(({ step }) => step.kind === 'leg' && step.brief === id)) return;
  brief.position = position;
  if (handoff) applyHandoff(state, brief, handoff);
}

export const appendRecent = (existing: string[], added: string[]): string[] =>
  [...new Set([...existing, ...added])].slice(-20);

/** Call once the work of `brief` is on the head, since its install command may need that work. */
function applyInstallCommand(state: State, { handoff }: Brief): void {
  if (handoff?.installCommand !== undefined) state.installCommand = handoff.installCommand;
}

export function endLeg(state: State, step: StepOf<'leg'>, event: EventOf<'leg-ended'>): void {
  const { task } = state;
  const { ending, detail, turns, diff, handoff, position } = event;
  closeLeg(state, step, {
    ending,
    turns,
    diff,
    endedAt: event.at,
    ...(detail && { detail }),
    ...(event.lastReply && { lastReply: event.lastReply }),
    ...(handoff && { handoff }),
  });
  const brief = findBrief(state, step.brief);
  if (!brief) return;

  if (position.commit !== brief.position?.commit) Object.assign(brief, { idleLegs: 0, failedChecks: [] });
  else if (NORMAL_END_REASONS.includes(ending)) brief.idleLegs += 1;
  brief.position = position;
  if (step.worker === 0) state.head = brief.base = position.commit;
  // Legs continue on the remaining budget until one ends with no changes.
  if (ending === 'budget' && diff.files === 0) task.budgetExhausted.workers = true;
  if (turns === 0) return;

  if (handoff) applyHandoff(state, brief, handoff);
  if (handoff) applyObjections(state, handoff);
  if (step.worker === 0) applyInstallCommand(state, brief);
  brief.undone = event.undone;
  brief.interrupted = ABRUPT_END_REASONS.includes(ending);
  brief.denied = event.denied.length > 0;
  task.deniedTools = appendRecent(task.deniedTools, event.denied);
  task.paths.undone = appendRecent(task.paths.undone, event.undone);
  task.verification.checksDue = true;
  task.gate.hasUnaddressedVerdict = false;
  if (ending !== 'outage') brief.legsInRound += 1;
  if (ending !== 'outage') brief.legCount += 1;
  // Failed CI is queried again, because it may have been re-run.
  if (task.verification.ci && !task.verification.ci.failures.every(({ failsOnBase }) => failsOnBase))
    task.verification.ci = { ...task.verification.ci, stale: true };

  brief.complete = false;
  brief.receivedNoteCount = event.notes;
  if (handoff?.status === 'blocked' && event.notes >= task.guidance.notes.length) brief.status = 'blocked';
}

export function applyBriefConcluded(state: State, { brief: id, isComplete }: EventOf<'brief-concluded'>): void {
  const brief = findBrief(state, id);
  if (!brief) return;
  brief.complete = isComplete;
  if (isComplete && id === WHOLE_TASK_ID) state.task.guidance.handledNoteCount = brief.receivedNoteCount;
  if (brief.worker) brief.status = 'merging';
  else endBriefRound(state, brief);
}

/** Ends the round for `brief`, whose work is on the head. */
function endBriefRound(state: State, brief: Brief): void {
  brief.status = brief.complete ? 'done' : 'paused';
  if (!brief.complete) return;
  keepHandoff(state, brief);
  combineSummaries(state);
}

export function applyMerged(state: State, step: StepOf<'merge'>, event: EventOf<'merged'>): void {
  const brief = findBrief(state, step.brief);
  if (!brief) return;
  const { onto, position, failedChecks, isRetryDue } = event;
  Object.assign(brief, { base: onto, position, failedChecks, isMergeRetryDue: isRetryDue });
  if (isRetryDue) return;
  const isMerged = !position.conflict && failedChecks.length === 0;
  if (isMerged) state.head = brief.base = position.commit;
  if (isMerged) applyInstallCommand(state, brief);
  if (isMerged && event.results.length > 0) state.task.verification.latestResults = event.results;
  if (!position.conflict) brief.mergeFailures = withFailures(brief.mergeFailures, failedChecks, brief.legCount);
  // A merge before a stop does not change the brief's status.
  if (brief.status !== 'merging') return;
  if (isMerged) endBriefRound(state, brief);
  else reopenBrief(brief);
}
