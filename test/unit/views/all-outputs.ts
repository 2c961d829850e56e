import {
  buildAdjudicationPrompt,
  buildAnswerPrompt,
  buildKickoffPrompt,
  buildPlanPrompt,
  buildReviewPrompt,
} from '../../../src/prompts/gate.ts';
import { buildLegPrompt } from '../../../src/prompts/leg.ts';
import type { State } from '../../../src/run/state.ts';
import { renderBoard } from '../../../src/views/board.ts';
import { renderPost } from '../../../src/views/posts.ts';
import { formatPullRequestTitle, renderPullRequestBody } from '../../../src/views/pull-request.ts';
import { createStateFileWriter } from '../../../src/views/state-files.ts';

type Texts = ReadonlyMap<string, string>;

const formatSections = (sections: Array<[string, string]>) =>
  sections.map(([name, text]) => `======== ${name}\n${text}`).join('\n');

/** Renders the board, the latest post of each kind and the pull request as one text. */
export function renderAllComments(state: State) {
  const context = { now: state.updatedAt };
  const latestPosts = new Map(state.posts.map((post) => [post.kind, post]));
  if (!state.stop) latestPosts.delete('stop');
  return formatSections([
    ['board', renderBoard(state, context)],
    ...[...latestPosts].map(([kind, post]): [string, string] => [kind, renderPost(state, post, context)]),
    [`pull request: ${formatPullRequestTitle(state)}`, renderPullRequestBody(state, context)],
  ]);
}

/** Renders the files of `.marathon/` as one text, except STATE.md, which repeats the board. */
export async function renderAllFiles(state: State, texts: Texts) {
  const files = new Map<string, string>();
  const writeFiles = createStateFileWriter({
    read: async (file) => Buffer.from(texts.get(file) ?? ''),
    write: async (name, content) => {
      files.set(name, content.replaceAll('\r\n', '\n'));
    },
  });
  await writeFiles(state, { now: state.updatedAt });
  files.delete('STATE.md');
  return formatSections([...files]);
}

/** Builds the prompt of every role that `state` has the inputs for, as one text. */
export async function buildAllPrompts(state: State, texts: Texts) {
  const sources = {
    state,
    instructions: 'Use tabs.',
    read: async ({ file }: { file: string }) => texts.get(file) ?? '',
  };
  const { briefs } = state.task.plan;
  const { charter, rounds } = state.task.gate;
  const prompts: Array<[string, string]> = [
    ['kickoff', await buildKickoffPrompt(sources, state.task.verification.latestResults)],
    ['answerer', await buildAnswerPrompt(sources, 'Why?')],
  ];
  for (const brief of briefs) {
    const leg = { number: state.legs.length + 1, brief, handoff: 'The last handoff.', failedSetup: undefined };
    prompts.push([`worker ${brief.id}`, await buildLegPrompt(sources, leg)]);
  }
  if (charter) {
    prompts.push(['planner', await buildPlanPrompt(sources, 4)]);
    prompts.push(['reviewer', await buildReviewPrompt(sources, rounds.length + 1, undefined)]);
  }
  const disputed = rounds.findLast(({ disputes }) => disputes.length > 0);
  if (disputed) prompts.push(['adjudicator', await buildAdjudicationPrompt(sources, disputed)]);
  return formatSections(prompts);
}
