// Shorthands for tests that follow a pull request through several rounds or tasks.
import { buildLegPrompt } from '../../../src/prompts/leg.ts';
import { renderPost } from '../../../src/views/posts.ts';
import { createReviewAnswer, type StateDriver } from './state-driver.ts';

export const createFinding = (severity: string, title: string, overrides: object = {}) =>
  ({
    severity,
    title,
    location: 'pay.js:2',
    reproduce: 'Pay 0.',
    reopens: null,
    newEvidence: null,
    ...overrides,
  }) as never;

/** The text of a stored file is its excerpt, so `text` is also the name that prompts read. */
export const createText = (text: string) => ({ file: `${text.replace(/\W+/g, '-')}.md`, excerpt: text });

export const createHandoff = (statement: string, overrides: object = {}) => ({
  text: createText(`Handoff of ${statement}`),
  status: 'complete',
  recovery: false,
  statement,
  progress: '',
  nextSteps: '',
  ...overrides,
});

export const createPromptContext = ({ state }: StateDriver) => ({
  state,
  instructions: '',
  read: async ({ excerpt }: { excerpt: string }) => excerpt,
});

export function buildWorkerPrompt(run: StateDriver, briefId = 'task') {
  const brief = run.state.task.plan.briefs.find(({ id }) => id === briefId) as never;
  return buildLegPrompt(createPromptContext(run), { number: 1, brief, handoff: undefined, failedSetup: undefined });
}

/** Ends a complete leg, passing checks and one review with `score` for each key. Needs a gate of one reviewer. */
export const endRound = (run: StateDriver, score: number, review: object = {}, leg: object = {}) =>
  run
    .endLeg('complete', { ...leg })
    .endChecks()
    .endReview(0, createReviewAnswer([score, score, score], review));

export const renderLatestPost = ({ state, now }: StateDriver, kind: string) =>
  renderPost(state, state.posts.findLast((post) => post.kind === kind) as never, { now });
