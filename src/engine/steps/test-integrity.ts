// Verifies the head against the tests that the task started with. It calls no model.

import { createHash } from 'node:crypto';
import { type Analysis, analyzeChanges, isAnalysisEmpty } from '../../gate/test-integrity/analysis.ts';
import type { Overlay } from '../../gate/test-integrity/changes.ts';
import { findDeclaration, findExplanation } from '../../gate/test-integrity/explanations.ts';
import { findTaskQuotation, removeQuotedBlocks } from '../../gate/test-integrity/quotations.ts';
import {
  type ChangeGroup,
  formatDiffExcerpt,
  isCoverageLoss,
  isCoveredBy,
  requiresApproval,
  selectChangeGroups,
  type TestChange,
} from '../../gate/test-integrity/report.ts';
import { readNoteText } from '../../prompts/sections.ts';
import type { CheckResult, TestIntegrity } from '../../run/journal/schemas.ts';
import { LIMITS } from '../../run/limits.ts';
import { getChecks, isFailed } from '../../run/selectors.ts';
import { getTestIntegrity } from '../../run/test-integrity.ts';
import { truncateEnd } from '../../text/truncate.ts';
import type { CommitComparison } from '../../workspace/commit-comparison.ts';
import type { StepContext, StepResult } from '../step-context.ts';
import { checkCommit } from '../verification.ts';

interface AnalyzedCommit {
  comparison: CommitComparison;
  analysis: Analysis;
}

async function analyzeCommit({ state, workspace, host }: StepContext, head: string): Promise<AnalyzedCommit> {
  const comparison = await workspace.compareCommits({
    start: state.task.startCommit,
    head,
    userPushes: state.task.userPushes,
    fetchBaseTip: () => host.fetchBaseTip(),
  });
  const scriptSources = await comparison.readOriginalFiles(['package.json', 'Makefile']);
  return { comparison, analysis: analyzeChanges({ ...comparison, scriptSources, commands: getChecks(state) }) };
}

/** Whether the test integrity step has anything to verify on `commit`. */
export async function detectTestChanges(context: StepContext, commit: string): Promise<boolean> {
  if (commit === context.state.task.startCommit || getChecks(context.state).length === 0) return false;
  return !isAnalysisEmpty((await analyzeCommit(context, commit)).analysis);
}

async function runComparisons(
  context: StepContext,
  { comparison, analysis }: AnalyzedCommit,
  commands: string[],
): Promise<TestIntegrity['runs']> {
  /** Returns the first failure with `overlay` applied. A failed check is retried once, in case it is flaky. */
  async function findFailure(overlay: Overlay): Promise<CheckResult | undefined> {
    const commit = await comparison.commitOverlay(overlay);
    const { failedSetup, results } = await checkCommit(context, commit, commands, () => true);
    return failedSetup ?? results.find(isFailed);
  }

  const runs: TestIntegrity['runs'] = {};
  if (analysis.originalTests) {
    context.log('Running the original tests on the new code');
    runs.failure = await findFailure(analysis.originalTests);
    runs.originalTests = runs.failure ? 'failed' : 'passed';
  }
  if (runs.failure && analysis.originalDefinitions) {
    context.log('Running the new tests with the original check definitions');
    runs.originalDefinitions = (await findFailure(analysis.originalDefinitions)) ? 'failed' : 'passed';
  }
  if (analysis.originalSource) {
    context.log('Running the new tests on the original code');
    const commit = await comparison.commitOverlay(analysis.originalSource);
    const { failedSetup, results } = await checkCommit(context, commit, commands);
    if (!failedSetup) runs.newTests = results.some(isFailed) ? 'failed' : 'passed';
  }
  return runs;
}

/** Returns what people with write access have asked for: the task, their part of the thread, and their notes. */
async function readTaskText({ state, read }: StepContext): Promise<string> {
  const { task, start } = state;
  const thread = start.context && task.number === 1 ? await read(start.context) : '';
  const notes = await Promise.all(task.guidance.notes.map((note) => readNoteText(note, read)));
  return [await read(task.text), ...[thread, ...notes].map(removeQuotedBlocks)].join('\n\n');
}

/** Completes each of `groups` with its diff, and with the id and explanation that it had on an earlier commit. */
async function describeChanges(
  context: StepContext,
  comparison: CommitComparison,
  groups: ChangeGroup[],
): Promise<TestChange[]> {
  const { state, host } = context;
  const { handoff, plan, verification } = state.task;
  const { changes: previousChanges = [], legCount = 0 } = verification.testIntegrity ?? {};
  const [handoffText, taskText] = await Promise.all([handoff ? context.read(handoff.text) : '', readTaskText(context)]);
  const briefHandoffs = await Promise.all(plan.handoffs.map((entry) => context.read(entry.handoff.text)));
  let lastNumber = Math.max(0, ...previousChanges.map(({ id }) => Number(id.slice(1))));
  const changes: TestChange[] = [];
  for (const group of groups) {
    const previous = previousChanges.find((change) => isCoveredBy(group, change));
    const id = previous && !changes.some((change) => change.id === previous.id) ? previous.id : `T${++lastNumber}`;
    const wasAsked =
      group.isQuestioned && previous !== undefined && (previous.wasAsked || state.legs.length > legCount);
    const diff = await comparison.getDiff(group.paths);
    const findQuotation = (text: string | undefined): string | undefined =>
      text && isCoverageLoss(group) ? findTaskQuotation(text, taskText, { ...group, diff }) : undefined;
    const declaredReason = group.isQuestioned ? findDeclaration(briefHandoffs, group.paths) : undefined;
    // A loss of coverage that the task does not ask for goes back to the worker, which may then restore it.
    const declaration = !isCoverageLoss(group) || findQuotation(declaredReason) ? declaredReason : undefined;
    // An entry without an id may be about a later change, so it replaces no explanation that suffices.
    const requiresId = previous?.explanation !== undefined && !requiresApproval(previous, false);
    const explanation =
      (wasAsked ? (findExplanation(handoffText, previous.id, { requiresId }) ?? previous.explanation) : undefined) ??
      declaration;
    const quotation = explanation && (findQuotation(explanation) ?? previous?.quotation);
    changes.push({
      ...group,
      id,
      diff: formatDiffExcerpt(host.redact(diff), group.names),
      fingerprint: createHash('sha256').update(`${group.kind}\n${diff}`).digest('hex').slice(0, 32),
      wasAsked: wasAsked || declaration !== undefined,
      explanation: explanation && truncateEnd(explanation, LIMITS.excerpt),
      quotation: quotation && truncateEnd(quotation, LIMITS.excerpt),
    });
  }
  return changes;
}

export async function runTestIntegrityStep(context: StepContext): Promise<StepResult> {
  const { state } = context;
  const [commit, commands, previous] = [state.head, getChecks(state), getTestIntegrity(state)];
  const analyzed = await analyzeCommit(context, commit);
  // A worker that only explains leaves the commit unchanged, so the runs still hold.
  const runs =
    previous?.commands.join('\n') === commands.join('\n')
      ? previous.runs
      : await runComparisons(context, analyzed, commands);
  if (context.signal.aborted) return { type: 'step-aborted' };
  const changes = await describeChanges(context, analyzed.comparison, selectChangeGroups(analyzed.analysis, runs));
  return { type: 'test-integrity-checked', result: { commit, commands, runs, changes, legCount: state.legs.length } };
}
