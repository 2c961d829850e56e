// Selectors on the result of the test integrity step.

import { requiresApproval, type TestChange } from '../gate/test-integrity/report.ts';
import type { TestIntegrity } from './journal/schemas.ts';
import { isGated } from './selectors.ts';
import type { State } from './state.ts';

/** Returns the latest result if it is for the head. */
export function getTestIntegrity({ task, head }: State): TestIntegrity | undefined {
  const { testIntegrity } = task.verification;
  return testIntegrity?.commit === head ? testIntegrity : undefined;
}

export const getTestChanges = (state: State): TestChange[] => getTestIntegrity(state)?.changes ?? [];

/** Returns the changes that a worker has yet to restore or explain. They may be those of an earlier head. */
export function getUnaskedTestChanges({ task }: State): TestChange[] {
  const changes = task.verification.testIntegrity?.changes ?? [];
  return changes.filter(({ isQuestioned, wasAsked }) => isQuestioned && !wasAsked);
}

/** Returns the user who approved `change`, if any. */
export function getApprover({ task }: State, { fingerprint }: TestChange): string | undefined {
  return task.verification.testApprovals?.[fingerprint];
}

export function getUnapprovedTestChanges(state: State): TestChange[] {
  return getTestChanges(state).filter(
    (change) => requiresApproval(change, isGated(state)) && getApprover(state, change) === undefined,
  );
}
