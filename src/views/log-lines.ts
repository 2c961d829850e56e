import { CLAUDE_DEFAULT_MODEL } from '../models/catalog.ts';
import type { Step } from '../run/journal/schemas.ts';
import { sanitizeForLog } from '../text/sanitize.ts';

const STEP_TITLES = {
  recover: 'Recovery',
  setup: 'Setup',
  kickoff: 'Kickoff',
  plan: 'Planning',
  merge: 'Merge',
  reconcile: 'Fixing the branch',
  sync: 'Base branch',
  checks: 'Checks',
  'test-integrity': 'Test integrity',
  adjudicate: 'Adjudication',
  ci: 'CI',
  confirm: 'Final state',
  revert: 'Revert',
  answer: 'Answer',
} as const;

export const formatReviewerName = (reviewerIndex: number): string => `Reviewer ${reviewerIndex + 1}`;

export function formatStepTitle(step: Step): string {
  if (step.kind === 'leg') return `Leg ${step.leg}`;
  return step.kind === 'review' ? formatReviewerName(step.reviewerIndex) : STEP_TITLES[step.kind];
}

export const formatModelName = (model: string): string =>
  model === CLAUDE_DEFAULT_MODEL ? "Claude Code's model" : model;

/** Prefixes each line with the step's title, since steps share the log. For `begin`, `text` is a model id. */
export function formatLogLine({ step, kind, text }: { step: Step; kind?: string; text: string }): string {
  return sanitizeForLog(kind === 'begin' ? formatModelName(text) : text.trim()).replace(
    /^/gm,
    `[${formatStepTitle(step)}] `,
  );
}
