import type { WorkerReply } from '../run/review-threads.ts';
import type { State } from '../run/state.ts';
import { renderCommentBody } from './comment.ts';
import { type Doc, type Inline, link, paragraph } from './document.ts';
import { parseUntrustedMarkdown } from './from-markdown.ts';
import { renderCommitLink } from './sections/command-hints.ts';

function renderChangesSince(state: State, reviewedCommit: string): Inline {
  if (reviewedCommit === state.head) return 'Nothing has been committed since this comment.';
  const url = `${state.start.github?.url}/compare/${reviewedCommit}...${state.head}`;
  return [
    'See ',
    link('what has changed since this comment', url),
    ', up to ',
    renderCommitLink(state, state.head),
    '.',
  ];
}

function renderReplyText(state: State, reply: WorkerReply | undefined, reviewedCommit: string): Doc {
  const changes = renderChangesSince(state, reviewedCommit);
  if (!reply) return paragraph('The agents were given this comment, and wrote no reply to it. ', changes);
  const text = parseUntrustedMarkdown(reply.text);
  if (reply.outcome === 'declined') return [paragraph('Not changed.'), text];
  if (reply.outcome === 'done' && reply.commit)
    return [paragraph('Done in ', renderCommitLink(state, reply.commit), '.'), text];
  return [text, paragraph(changes)];
}

/** Renders the reply in a review thread that was opened on `reviewedCommit`. */
export function renderThreadReply(
  state: State,
  { key, reply, reviewedCommit }: { key: string; reply: WorkerReply | undefined; reviewedCommit: string },
): string {
  return renderCommentBody(state.start.run, key, [
    renderReplyText(state, reply, reviewedCommit),
    state.status !== 'complete' && paragraph('The run has stopped short of complete, so this is not verified.'),
  ]);
}
