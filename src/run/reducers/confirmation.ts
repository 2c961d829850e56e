// Reducers for the steps that compare the head with the base branch or with the user's directory.

import type { EventOf } from '../journal/events.ts';
import type { State } from '../state.ts';
import { moveHead } from './branch.ts';

export function applySynced(state: State, { position }: EventOf<'synced'>): void {
  const { verification } = state.task;
  if (!position.conflict) verification.syncedCommit = position.commit;
  verification.conflictCount = position.conflict ? verification.conflictCount + 1 : 0;
  const fix = state.task.autoFixes?.at(-1);
  if (fix && position.conflict) fix.conflictFiles = [...new Set([...fix.conflictFiles, ...position.conflict.files])];
  moveHead(state, position);
}

export function applyConfirmed(state: State, { confirmation }: EventOf<'confirmed'>): void {
  const { verification } = state.task;
  const isRestart = confirmation.outcome === 'merged' || confirmation.outcome === 'edited';
  verification.confirmation = { ...confirmation, isStale: isRestart };
  if (!isRestart) return;
  verification.restartCount += 1;
  moveHead(state, confirmation.position);
}
