import type { Post, State } from '../run/state.ts';
import type { RunSettings } from '../settings/run-settings.ts';
import { renderCommentBody } from './comment.ts';
import { heading, joinInline, link, list, paragraph } from './document.ts';
import { parseUntrustedMarkdown } from './from-markdown.ts';
import type { RenderContext } from './render-context.ts';
import { buildHelpDocument, buildPostDocument } from './sections/posts.ts';
import { renderSettingLines } from './sections/settings.ts';

/** For an `answer` post, pass its stored text as `fullAnswer`. */
export const renderPost = (state: State, post: Post, renderContext: RenderContext, fullAnswer?: string): string =>
  renderCommentBody(state.start.run, post.key, buildPostDocument(state, post, renderContext, fullAnswer));

/** Renders a host's message, such as a configuration error. `markdown` is untrusted; only `links` are trusted. */
export function renderNotice(
  run: string,
  key: string,
  markdown: string,
  links: ReadonlyArray<{ text: string; url: string }> = [],
): string {
  return renderCommentBody(run, key, [
    parseUntrustedMarkdown(markdown, 10_000),
    paragraph(joinInline(links.map(({ text, url }) => link(text, url)))),
  ]);
}

export const renderHelp = (run: string, key: string): string => renderCommentBody(run, key, buildHelpDocument(true));

export const renderDryRun = (run: string, key: string, settings: RunSettings): string =>
  renderCommentBody(run, key, [
    heading(3, 'Dry run'),
    paragraph('Nothing was started. A run would have these settings:'),
    list(renderSettingLines(settings, true)),
  ]);
