// Renders how the head compares with the tests that the task started with.

import type { FindingKind } from '../../gate/test-integrity/changes.ts';
import { isCoverageKept, type TestChange } from '../../gate/test-integrity/report.ts';
import { listTasks } from '../../run/pull-request.ts';
import type { State } from '../../run/state.ts';
import { getApprover, getTestChanges, getTestIntegrity, getUnapprovedTestChanges } from '../../run/test-integrity.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { code, codeBlock, type Doc, details, type Inline, joinInline, lines, statusIcon, strong } from '../document.ts';
import { formatInlineText } from '../from-markdown.ts';
import { formatCommandSpan } from './evidence.ts';
import { truncateList } from './truncate-list.ts';

const KIND_LABELS: Readonly<Record<FindingKind, string>> = {
  removed: 'Test or assertion removed',
  disabled: 'Test disabled',
  weakened: 'Check weakened',
  changed: 'Test or check changed',
  moved: 'Test moved',
  obsolete: 'Test removed with the code that it tested',
  suppressed: 'Source code silences a check or detects tests',
};

/** Bounds the size of a comment; the diffs of further changes are in the commits. */
const MAX_VISIBLE_DIFFS = 5;

export function renderTestIntegrityLines(state: State): Inline[] {
  const { originalTests, failure, newTests } = getTestIntegrity(state)?.runs ?? {};
  const isExpected = getTestChanges(state).length > 0 && areTestChangesRoutine(state);
  return [
    originalTests === 'passed' && [statusIcon('good'), 'The original tests pass on the new code'],
    failure && [
      statusIcon(isExpected ? 'good' : 'warn'),
      'With the original tests, ',
      formatCommandSpan(failure.command),
      ' fails',
      isExpected && ', as expected from the test changes that the reviewers accepted',
    ],
    newTests === 'failed' && [statusIcon('good'), 'The new tests fail on the old code'],
    newTests === 'passed' && [statusIcon('warn'), 'The new tests also pass on the old code'],
  ];
}

function formatRulings({ task, head }: State, { id }: TestChange): Inline {
  const reviews = task.gate.rounds.findLast(({ commit }) => commit === head)?.reviews ?? [];
  const rulings = reviews.flatMap((review) => review?.testRulings?.find((ruling) => ruling.id === id) ?? []);
  const acceptedCount = rulings.filter(({ justified }) => justified).length;
  return rulings.length > 0 && `Reviewers who accept it: ${acceptedCount} of ${rulings.length}.`;
}

function formatChangeLines({ kind, paths, names, explanation, quotation, wasAsked }: TestChange): Inline[] {
  const formatList = (items: string[]): Inline =>
    joinInline(
      truncateList(items, 3, (item) => code(truncateEnd(item, 120))),
      ', ',
    );
  return [
    [strong(KIND_LABELS[kind]), ' in ', joinInline([formatList(paths), formatList(names)], ': ')],
    explanation !== undefined && ['The agent explains: ', formatInlineText(explanation, 400)],
    explanation === undefined && wasAsked && 'The agent gave no explanation.',
    quotation !== undefined && `The task asks for it: “${truncateEnd(quotation, 200)}”`,
  ];
}

function renderChange(state: State, change: TestChange): Doc {
  const approver = getApprover(state, change);
  const decisions = [formatRulings(state, change), approver !== undefined && `Approved by ${approver}.`];
  return lines(...formatChangeLines(change), joinInline(decisions, ' '));
}

/** Whether reviewers have passed every test change of the pull request, and none of those loses coverage. */
export const areTestChangesRoutine = (state: State): boolean =>
  state.status === 'complete' &&
  listTasks(state).every(({ gate, verification: { testIntegrity } }) => {
    const wasReviewed = gate.rounds.some(({ commit, verdict }) => verdict && commit === testIntegrity?.commit);
    return testIntegrity?.changes.every((change) => wasReviewed && isCoverageKept(change)) ?? true;
  });

/** Lists the test changes of finished tasks, which are still part of the pull request. */
export const renderEarlierTestChanges = ({ earlierTasks }: State): Doc =>
  earlierTasks
    .flatMap(({ verification }) => verification.testIntegrity?.changes ?? [])
    .map((change) => lines(...formatChangeLines(change)));

/** Lists every change to the original tests. The diff of a change that waits for approval is not collapsed. */
export function renderTestChanges(state: State): Doc {
  const unapproved = getUnapprovedTestChanges(state);
  const changes = [...new Set([...unapproved, ...getTestChanges(state)])];
  return changes.map((change, index) => {
    const diff = index < MAX_VISIBLE_DIFFS && codeBlock(change.diff);
    return [renderChange(state, change), unapproved.includes(change) ? diff : details('Diff', diff)];
  });
}
