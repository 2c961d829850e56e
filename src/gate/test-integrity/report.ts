// The stored result of the test integrity step, and the rules that decide what it requires.

import * as z from 'zod';
import { pluralize } from '../../text/format.ts';
import { truncateEnd } from '../../text/truncate.ts';
import type { Analysis } from './analysis.ts';
import { FINDING_KINDS, type FindingKind, type TestFinding } from './changes.ts';

/** One kind of change to one file or, if many files have it, to all of them. */
export const testChangeSchema = z.object({
  /** `T1`, `T2`…, stable across the commits of a task. */
  id: z.string(),
  kind: z.enum(FINDING_KINDS),
  paths: z.array(z.string()),
  /** The tests, scripts or sections concerned. */
  names: z.array(z.string()),
  /** An excerpt of the diff. */
  diff: z.string(),
  /** A hash of the whole diff, so that an approval does not extend to a later edit. */
  fingerprint: z.string(),
  /** The checks may depend on this change to pass, so a worker must restore or explain it. */
  isQuestioned: z.boolean(),
  /** A worker has claimed completion again since it was asked about this change, or explained it unasked. */
  wasAsked: z.boolean(),
  explanation: z.string().optional(),
  /** The sentences of the task that `explanation` quotes, and that ask for this loss of coverage. */
  quotation: z.string().optional(),
});
export type TestChange = z.infer<typeof testChangeSchema>;

const outcomeSchema = z.enum(['passed', 'failed']).optional();

/** The outcome of the checks with each overlay of `Analysis`. Absent if that run was not needed. */
export const runOutcomesSchema = z.object({
  originalTests: outcomeSchema,
  originalDefinitions: outcomeSchema,
  /** The new tests on the original source code. */
  newTests: outcomeSchema,
});

export type ChangeGroup = Pick<TestChange, 'kind' | 'paths' | 'names' | 'isQuestioned'>;

/** Above this many files, the findings of one kind form one change, which bounds prompts and descriptions. */
const MAX_FILES_PER_KIND = 5;

const MAX_DIFF_LENGTH = 1500;

const COVERAGE_LOSSES: readonly FindingKind[] = ['removed', 'disabled', 'weakened'];
const EXEMPT_KINDS: readonly FindingKind[] = ['moved', 'obsolete'];

export const isCoverageLoss = ({ kind }: Pick<TestFinding, 'kind'>): boolean => COVERAGE_LOSSES.includes(kind);
const isExempt = ({ kind }: Pick<TestFinding, 'kind'>): boolean => EXEMPT_KINDS.includes(kind);

function groupFindings(findings: TestFinding[], isQuestioned: boolean): ChangeGroup[] {
  return FINDING_KINDS.flatMap((kind) => {
    const findingsOfKind = findings.filter((finding) => finding.kind === kind);
    const byPath = Map.groupBy(findingsOfKind, ({ path }) => path);
    const groups = byPath.size > MAX_FILES_PER_KIND ? [findingsOfKind] : [...byPath.values()];
    return groups.map((group) => ({
      kind,
      paths: [...new Set(group.map(({ path }) => path))],
      names: [...new Set(group.flatMap(({ name }) => name?.slice(0, 200) ?? []))],
      isQuestioned,
    }));
  });
}

/** Returns the changes to question, given the outcomes of the runs, and then those that are only reported. */
export function selectChangeGroups(analysis: Analysis, runs: z.infer<typeof runOutcomesSchema>): ChangeGroup[] {
  const { testFindings, definitionFindings, sourceFindings } = analysis;
  const hasFailed = runs.originalTests === 'failed';
  const questioned = new Set([
    ...(hasFailed ? testFindings : []),
    ...(hasFailed && runs.originalDefinitions !== 'passed' ? definitionFindings : []),
    ...sourceFindings.filter((finding) => finding.kind === 'changed' || isCoverageLoss(finding)),
  ]);
  const reported = [...[...testFindings, ...definitionFindings].filter(isCoverageLoss), ...sourceFindings].filter(
    (finding) => !questioned.has(finding),
  );
  return [...groupFindings([...questioned], true), ...groupFindings(reported, false)];
}

/** Returns the hunks of `diff` that fit an excerpt. Those that remove a line or mention one of `names` come first. */
export function formatDiffExcerpt(diff: string, names: string[]): string {
  const text = diff.replace(/^(diff --git|index) .*\n/gm, '');
  if (text.length <= MAX_DIFF_LENGTH) return text;
  const hunks = text.split(/^(?=--- .*\n\+\+\+ )/m).flatMap((file) => {
    const [header = '', ...bodies] = file.split(/^(?=@@ )/m);
    return (bodies.length > 0 ? bodies : ['']).map((body) => ({ header, body }));
  });
  const getRank = (body: string): number =>
    Number(/^-/m.test(body)) + Number(names.slice(0, 20).some((name) => body.includes(name)));
  const parts = hunks
    .toSorted((a, b) => getRank(b.body) - getRank(a.body))
    .map(({ header, body }, index, sorted) => (header === sorted[index - 1]?.header ? body : header + body));
  const sortedDiff = parts.join('');
  const excerpt = truncateEnd(sortedDiff, MAX_DIFF_LENGTH);
  if (excerpt === sortedDiff) return excerpt;
  const keptLines = excerpt.split('\n').slice(0, -1);
  const omittedCount = sortedDiff.trimEnd().split('\n').length - keptLines.length;
  return [...keptLines, `… ${pluralize(omittedCount, 'more line')} in the full diff`].join('\n');
}

/** Whether `group` concerns nothing beyond `previous`, so that a question about `previous` has covered it. */
export function isCoveredBy(group: ChangeGroup, previous: ChangeGroup): boolean {
  return (
    group.kind === previous.kind &&
    group.isQuestioned === previous.isQuestioned &&
    new Set(group.paths).isSubsetOf(new Set(previous.paths)) &&
    new Set(group.names).isSubsetOf(new Set(previous.names))
  );
}

/** Whether `change` takes nothing from what the tests and checks verify. */
export const isCoverageKept = (change: TestChange): boolean => change.kind === 'changed' || isExempt(change);

/** Whether only a person can accept `change`. With the gate on, the reviewers decide on an unexplained edit. */
export function requiresApproval(change: TestChange, isGated: boolean): boolean {
  if (!change.isQuestioned || isExempt(change)) return false;
  return isCoverageLoss(change) ? change.quotation === undefined : !isGated && change.explanation === undefined;
}
