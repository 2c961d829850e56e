import type { Doc } from './document.ts';
import { formatMarker } from './markers.ts';
import { toMarkdown } from './renderers/markdown.ts';

/** GitHub rejects a comment or pull request body over 65,536 characters. */
export const MAX_BODY_LENGTH = 60_000;

export const renderCommentBody = (run: string, key: string, doc: Doc, limit = MAX_BODY_LENGTH): string =>
  `${formatMarker(run, key)}\n${toMarkdown(doc, limit)}\n`;
