// Tells a worker on GitHub which further sections of its handoff become commits, replies and the description.
import { hasReviewThreads } from '../run/review-threads.ts';
import type { State } from '../run/state.ts';
import { AUTO_FIX_CAUSE_LABELS } from '../views/sections/auto-fix.ts';
import { formatBullets, joinSections, type PromptSection, wrapInTag } from './sections.ts';

export const REPORT_INSTRUCTIONS = {
  commit:
    '"## Commit", in every leg: a subject under 72 characters that says what this leg changed, a blank line, and why. Give any commit that you make yourself a body too.',
  replies:
    '"## Replies": for each numbered review comment that is yours, "Reply <number>: done. <what you did>" or "Reply <number>: declined. <why>"; to a question, "Reply <number>: <the answer>". It is posted in that thread.',
  whatBreaks: '"## What Breaks", when complete: what existing users must change, or "None".',
  readingOrder:
    '"## Reading Order", when complete: the changed files as a reviewer should read them, each as "- path: its role". For a generated or mechanical change, start the role with that word.',
  template:
    '"## Template", when complete: the template below, filled in, inside a ~~~~ fence. Marathon writes the parts on summary, testing and issues. Tick only what you know to be true, and nothing that a person must attest.',
} as const;

export function buildReportSection(state: State, template: string | undefined): PromptSection {
  const { github } = state.start;
  if (!github) return undefined;
  const latestFix = state.task.autoFixes?.at(-1);
  const areAllNotesSettled = latestFix?.settledNoteCount === state.task.guidance.notes.length;
  const filledTemplate = template && state.legs.findLast(({ handoff }) => handoff?.template)?.handoff?.template;
  const { commit, replies, whatBreaks, readingOrder } = REPORT_INSTRUCTIONS;
  const instructions = [
    commit,
    ...(hasReviewThreads(state) && !areAllNotesSettled ? [replies] : []),
    ...(github.ownPullRequest ? [] : [whatBreaks, readingOrder]),
    ...(template ? [REPORT_INSTRUCTIONS.template] : []),
  ];
  return joinSections([
    `End the handoff with these sections, which people read and the word limit does not count:\n${formatBullets(instructions)}`,
    wrapInTag('pull-request-template', filledTemplate ?? template),
    filledTemplate && 'That is the template as last filled in: keep what still holds.',
    latestFix &&
      `This work was complete, and has been reopened for ${AUTO_FIX_CAUSE_LABELS[latestFix.cause]}. The pull request keeps its summary, so summarize only the legs since it was reopened; "What Breaks" still covers the whole task, and is "Withdrawn" if you undo all that broke.`,
  ]);
}
