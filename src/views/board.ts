import type { State } from '../run/state.ts';
import { MAX_BODY_LENGTH, renderCommentBody } from './comment.ts';
import { heading, link, paragraph } from './document.ts';
import { formatInlineText } from './from-markdown.ts';
import { BOARD_KEY } from './markers.ts';
import type { RenderContext } from './render-context.ts';
import { toMarkdown } from './renderers/markdown.ts';
import { buildBoardDocument } from './sections/board.ts';

export const renderBoard = (state: State, renderContext: RenderContext): string =>
  renderCommentBody(state.start.run, BOARD_KEY, buildBoardDocument(state, renderContext));

/** Renders the run's title and the board at the end of a job. */
export function renderJobSummary(state: State, renderContext: RenderContext): string {
  const { pullRequest, start, task } = state;
  const url = pullRequest && start.github && `${start.github.url}/pull/${pullRequest}`;
  const doc = [
    heading(3, 'Marathon: ', formatInlineText(task.title)),
    paragraph(url ? link('The pull request has the live board.', url) : undefined),
    buildBoardDocument(state, { ...renderContext, nextUpdateAt: undefined }),
  ];
  return `${toMarkdown(doc, MAX_BODY_LENGTH)}\n`;
}
