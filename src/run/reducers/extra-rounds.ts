// Reducers for the extra rounds that major defects get after a pass, and for the revert if those do not pass.
import { isOpenCritical } from '../../gate/defects.ts';
import type { Defect } from '../../gate/review.ts';
import type { EventOf } from '../journal/events.ts';
import { getFallback, isFailed } from '../selectors.ts';
import type { Fallback, State } from '../state.ts';
import { reopenWholeTask } from './briefs.ts';

function createFallback({ task, installCommand = null }: State): Fallback | undefined {
  const { gate, plan, verification, handoff, paths } = task;
  const round = gate.rounds.at(-1);
  if (!round) return undefined;
  return structuredClone({
    round,
    defects: gate.defects,
    measurements: gate.measurements,
    handoff,
    handoffs: plan.handoffs,
    paths,
    testIntegrity: verification.testIntegrity,
    installCommand,
    isRevertDue: false,
  });
}

export function applyExtraRoundDecision(
  state: State,
  event: EventOf<'extra-round-started' | 'extra-rounds-ended'>,
): void {
  const { gate } = state.task;
  const { extraRounds } = gate;
  if (event.type === 'extra-rounds-ended') {
    if (event.passed) extraRounds.fallback = undefined;
    else if (extraRounds.fallback) extraRounds.fallback.isRevertDue = true;
    return;
  }
  if (event.passed) extraRounds.fallback = createFallback(state);
  extraRounds.count += 1;
  extraRounds.startCommit = state.head;
  gate.hasUnaddressedVerdict = false;
  reopenWholeTask(state);
}

/** Returns `defect` as it was for `fallback`, unless it has been dismissed, or its command fails on that tree too. */
function revertDefect(defect: Defect, fallback: Fallback, failedCommands: string[]): Defect {
  if (defect.status === 'dismissed') return defect;
  const original = fallback.defects.find(({ id }) => id === defect.id);
  if (original) return { ...original, ...(defect.objection && { objection: defect.objection }) };
  if (!failedCommands.includes(defect.command ?? '')) return { ...defect, status: 'reverted' };
  return { ...defect, status: 'open', commandPasses: false };
}

export function applyReverted(state: State, { commit, defectResults }: EventOf<'reverted'>): void {
  const { task } = state;
  const { gate, plan, verification } = task;
  const fallback = getFallback(state);
  gate.extraRounds.fallback = undefined;
  if (!fallback?.round.verdict || !commit) return;

  const failedCommands = defectResults.filter(isFailed).map(({ command }) => command);
  gate.defects = gate.defects.map((defect) => revertDefect(defect, fallback, failedCommands));
  // The reviews of the passing round hold for `commit`, which has the same tree.
  const verdict = { ...fallback.round.verdict, openCriticals: gate.defects.filter(isOpenCritical).length };
  const otherRounds = gate.rounds.filter((round) => round.verdict && round.number !== fallback.round.number);
  gate.rounds = [...otherRounds, { ...fallback.round, commit, verdict }];
  gate.plateauFrom = otherRounds.length;
  gate.measurements = fallback.measurements;
  gate.extraRounds.revertCommit = commit;

  state.head = commit;
  state.installCommand = fallback.installCommand;
  task.paths = fallback.paths;
  plan.handoffs = fallback.handoffs;
  const brief = Object.assign(reopenWholeTask(state), { status: 'done', complete: true, idleLegs: 0 });
  if (fallback.handoff) brief.handoff = task.handoff = fallback.handoff;
  verification.failures = [];
  verification.checksDue = true;
  if (fallback.testIntegrity) verification.testIntegrity = { ...fallback.testIntegrity, commit };
  else delete verification.testIntegrity;
}
