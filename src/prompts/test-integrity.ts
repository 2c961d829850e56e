// Prompt sections on changes to the tests that the task started with.

import { EXPLANATIONS_HEADING } from '../gate/test-integrity/explanations.ts';
import type { TestChange } from '../gate/test-integrity/report.ts';
import type { State } from '../run/state.ts';
import { getApprover, getTestIntegrity, getUnaskedTestChanges } from '../run/test-integrity.ts';
import { truncateStart } from '../text/truncate.ts';
import { joinSections, type PromptContext, type PromptSection, wrapInTag } from './sections.ts';

const MAX_LISTED_NAMES = 20;
const MAX_REVIEW_OUTPUT_LENGTH = 2000;

function formatChange({ id, kind, paths, names, diff }: TestChange): string {
  const nameList = names.slice(0, MAX_LISTED_NAMES).map((name) => JSON.stringify(name));
  const pathList = paths.slice(0, MAX_LISTED_NAMES).join(', ');
  return joinSections([`${id} (${kind}) in ${pathList}`, nameList.join(', '), diff], '\n');
}

/** Asks a worker to restore or explain each questioned change. */
export async function buildTestQuestionSection({ state, read }: PromptContext): Promise<PromptSection> {
  const changes = getUnaskedTestChanges(state);
  if (changes.length === 0) return undefined;
  const failure = state.task.verification.testIntegrity?.runs.failure;
  const output = failure?.output && (await read(failure.output));
  return joinSections([
    `This work changes tests or checks that the task started with. Restore each one below and fix the code, or, if the change is right, explain it in the handoff under "${EXPLANATIONS_HEADING}", as "- ${changes[0]?.id}: why". If the task asks for the change, quote its exact words in double quotes. Otherwise a removed or disabled test or a weakened check waits for a person.`,
    ...changes.map((change) => wrapInTag('test-change', formatChange(change))),
    failure && wrapInTag('original-tests', `With the original tests, \`${failure.command}\` fails:\n${output ?? ''}`),
  ]);
}

function formatChangeForReview(state: State, change: TestChange): PromptSection {
  const explanation = `The worker's explanation, unverified: ${change.explanation ?? 'none'}`;
  const approval = getApprover(state, change) !== undefined && 'The person has approved it.';
  return wrapInTag(
    'test-change',
    joinSections([formatChange(change), change.isQuestioned && explanation, approval], '\n'),
  );
}

export async function buildTestReviewSection({ state, read }: PromptContext): Promise<PromptSection> {
  const { changes = [], runs } = getTestIntegrity(state) ?? {};
  const questionedIds = changes.filter(({ isQuestioned }) => isQuestioned).map(({ id }) => id);
  const output = runs?.failure?.output && truncateStart(await read(runs.failure.output), MAX_REVIEW_OUTPUT_LENGTH);
  return joinSections([
    runs?.originalTests === 'passed' && 'The original tests also pass on this commit.',
    runs?.failure && `With the original tests, \`${runs.failure.command}\` fails on this commit.`,
    wrapInTag('original-tests', output),
    runs?.newTests === 'passed' && 'The new tests also pass on the original code, so they may not test the change.',
    ...changes.map((change) => formatChangeForReview(state, change)),
    questionedIds.length > 0 &&
      `In testRulings, rule on whether the task justifies each change: ${questionedIds.join(', ')}.`,
  ]);
}
