// A reviewer's rulings on the questioned test changes.

import type { Finding, TestRuling } from '../review.ts';
import type { TestChange } from './report.ts';

export function listUnruledChanges(changes: TestChange[], rulings: TestRuling[] = []): TestChange[] {
  return changes.filter((change) => change.isQuestioned && !rulings.some(({ id }) => id === change.id));
}

/** Returns an error message if `rulings` omits one of the questioned `changes`. */
export function validateTestRulings(changes: TestChange[], rulings: TestRuling[] | undefined): string | undefined {
  const ids = listUnruledChanges(changes, rulings).map(({ id }) => id);
  return ids.length > 0 ? `testRulings has no entry for ${ids.join(', ')}.` : undefined;
}

/** Each rejected change is a critical defect. Its title is the same for every reviewer, so they report one defect. */
export function toRejectionFindings(changes: TestChange[], rulings: TestRuling[] = []): Finding[] {
  return changes.flatMap(({ id, kind, paths }) => {
    const rejection = rulings.find((ruling) => ruling.id === id && !ruling.justified);
    if (!rejection) return [];
    return {
      severity: 'critical' as const,
      title: `Test change ${id} (${kind}) is not justified`,
      location: (paths[0] ?? '').slice(0, 200),
      reproduce: rejection.evidence,
      reopens: null,
      newEvidence: null,
    };
  });
}
