import type { Step } from '../journal/schemas.ts';

export type DesiredStep = Step extends infer Variant ? (Variant extends Step ? Omit<Variant, 'id'> : never) : never;

/** Returns the identity of `step`, which ignores its model: steps with equal keys are the same step. */
export function getStepKey(step: DesiredStep): string {
  if ('brief' in step) return `${step.kind} ${step.brief}`;
  if (step.kind === 'review') return `review ${step.round} ${step.reviewerIndex}`;
  return step.kind === 'answer' ? `answer ${step.command}` : step.kind;
}
