// Escapes text for GitHub. Backslashes and entities neutralize Markdown and HTML. GitHub detects mentions and issue
// references after rendering, when escapes are gone, so those are split with a zero-width space.
import { sanitizeForTerminal } from './sanitize.ts';

const ZERO_WIDTH_SPACE = '\u200b';

const URL_PATTERN = /(https?:\/\/[\w.:-]+(?:[/?#](?:[\w.~:/?#@!$&'*+,;=%-]*[\w/=])?)?)/;
const ISSUE_URL_PATTERN = /\/(?:issues|pull)\/\d/i;
const CLOSING_KEYWORD =
  /\b(close[sd]?|fix(?:e[sd])?|resolve[sd]?)(?=[\s:]{1,20}(?:[\w.-]{0,40}\/?[\w.-]{0,100}#\d|gh-\d|https?:))/gi;

const ENTITIES: Readonly<Record<string, string>> = { '<': '&lt;', '>': '&gt;', '&': '&amp;' };

/**
 * Disables mentions, issue references and closing keywords in plain text, such as a title used as a squash message.
 * A character reference such as `&#39;` stays searchable.
 */
export const escapeReferences = (text: string): string =>
  text
    .replace(CLOSING_KEYWORD, `$1${ZERO_WIDTH_SPACE}`)
    .replace(/@(?=[\p{L}\d_-]|$)|#(?=\d)(?!(?<=&#)\d+;)|\bgh(?=-\d)/giu, `$&${ZERO_WIDTH_SPACE}`)
    .replace(/\/(?:issues|pull)\/(?=\d)/gi, `$&${ZERO_WIDTH_SPACE}`);

export const escapeHtml = (text: string): string =>
  escapeReferences(text).replace(/[<>]|&(?=[#\w])/g, (character) => ENTITIES[character] ?? '');

function escapeMarkdown(text: string): string {
  return (
    escapeHtml(text.replace(/[\\`*[\]|~]|(?<![\p{L}\d])_|_(?![\p{L}\d])|\$(?![\d ])|!$/gu, '\\$&'))
      // An autolink extends to the next space, and would include the backslash escapes in the URL.
      .replace(/:(?=\/\/)|(?<=www)\./gi, '\\$&')
  );
}

const flattenLines = (text: string): string => sanitizeForTerminal(text).replace(/[\n\t]+/g, ' ');

/** Matches text that no rule of `escapeText` changes. */
const PLAIN_TEXT = /^(?:[a-z\d ,;()%·'"?+=…×−–→]|(?<!www)\.|(?<!http|https):(?!\/)|(?<!gh)-|\$(?=\d))*$/i;
/** Longer text is not worth the test, whose backtracking stack grows with the length. */
const MAX_PLAIN_TEXT_LENGTH = 1000;

/** Escapes `text`. If `links` is true, URLs become autolinks, whose label is always their target. */
export function escapeText(text: string, { links }: { links: boolean }): string {
  if (text.length <= MAX_PLAIN_TEXT_LENGTH && PLAIN_TEXT.test(text)) return text;
  if (!links) return escapeMarkdown(flattenLines(text));
  return flattenLines(text)
    .split(URL_PATTERN)
    .map((part, index) => (index % 2 === 1 && !ISSUE_URL_PATTERN.test(part) ? `<${part}>` : escapeMarkdown(part)))
    .join('');
}

/** Escapes a prefix of `line` that would start a heading, a list or a thematic break. */
export const escapeLineStart = (line: string): string =>
  line
    .trim()
    .replace(/^[#+=:-]/, '\\$&')
    .replace(/^(\d+)([.)])(?=\s|$)/, '$1\\$2');

/** Disables only closing keywords and Marathon markers, so that code can otherwise be copied verbatim. */
const escapeCode = (text: string): string =>
  text.replace(CLOSING_KEYWORD, `$1${ZERO_WIDTH_SPACE}`).replace(/<!--(?=\s*marathon)/gi, `<!${ZERO_WIDTH_SPACE}--`);

export function buildFence(text: string, minLength: number): string {
  const maxRunLength = (text.match(/`+/g) ?? []).reduce((max, run) => Math.max(max, run.length), 0);
  return '`'.repeat(Math.max(minLength, maxRunLength + 1));
}

/** GitHub's parser does not recognize a code span with a longer backtick fence. */
const MAX_FENCE_LENGTH = 20;

export function formatCodeSpan(text: string, { inTable }: { inTable: boolean }): string {
  const content = escapeCode(flattenLines(text)).trim();
  const fence = buildFence(content, 1);
  // A table row is split at `|` before code spans are parsed.
  if (content === '' || fence.length > MAX_FENCE_LENGTH || (inTable && /\||\\$/.test(content))) {
    return `<code>${escapeMarkdown(content)}</code>`;
  }
  const padding = fence.length > 1 ? ' ' : '';
  return `${fence}${padding}${content}${padding}${fence}`;
}

export function formatCodeBlock(text: string): string {
  const content = escapeCode(sanitizeForTerminal(text))
    .replace(/^\n+/, '')
    .trimEnd()
    .replace(/`{20}(?=`)/g, `$&${ZERO_WIDTH_SPACE}`);
  const fence = buildFence(content, 3);
  return `${fence}\n${content}\n${fence}`;
}

/** Encodes `url` as a Markdown link destination. Returns undefined unless it is an HTTP(S) URL. */
export function encodeLinkTarget(url: string): string | undefined {
  if (!/^https?:\/\/[!-~]+$/.test(url)) return undefined;
  return url.replace(/[()<>\\|`"]/g, (character) => `%${character.charCodeAt(0).toString(16)}`);
}
