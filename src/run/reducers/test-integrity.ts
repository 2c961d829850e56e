import type { EventOf } from '../journal/events.ts';
import { isFailed } from '../selectors.ts';
import type { State } from '../state.ts';
import { getUnapprovedTestChanges } from '../test-integrity.ts';
import { resumeRun } from './status.ts';

/** Schedules the `test-integrity` step after passed checks, or discards its result if no test change remains. */
export function scheduleTestIntegrity({ task }: State, { results, hasTestChanges }: EventOf<'checked'>): void {
  if (results.some(isFailed)) return;
  if (hasTestChanges) {
    task.verification.isTestIntegrityDue = true;
    return;
  }
  delete task.verification.isTestIntegrityDue;
  delete task.verification.testIntegrity;
}

export function applyTestIntegrity({ task }: State, { result }: EventOf<'test-integrity-checked'>): void {
  task.verification.testIntegrity = result;
  task.verification.isTestIntegrityDue = false;
}

/** Approves the test changes that the memo of a stopped run shows. Returns whether there were any. */
export function approveTestChanges(state: State, { by, at }: EventOf<'command-received'>): boolean {
  const changes = state.stop ? getUnapprovedTestChanges(state) : [];
  if (changes.length === 0) return false;
  const approvals = Object.fromEntries(changes.map(({ fingerprint }) => [fingerprint, by]));
  state.task.verification.testApprovals = { ...state.task.verification.testApprovals, ...approvals };
  if (state.stop?.cause === 'tests') resumeRun(state, at);
  return true;
}
