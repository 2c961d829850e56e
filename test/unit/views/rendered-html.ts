// Renders Markdown as GitHub does, and generates adversarial text for the escaping tests.
import * as fc from 'fast-check';
import { micromark } from 'micromark';
import { gfm, gfmHtml } from 'micromark-extension-gfm';

export const renderHtml = (markdown) =>
  micromark(markdown, { allowDangerousHtml: true, extensions: [gfm()], htmlExtensions: [gfmHtml()] });

const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&amp;': '&' };

const extractText = (htmlText) =>
  htmlText
    .replace(/<br>/g, '\n')
    .replace(/<[^>]*>/g, '')
    .replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity);

/** Returns the visible text of `markdown`, without zero-width spaces. */
export const renderVisibleText = (markdown) => extractText(renderHtml(markdown)).replaceAll('\u200b', '').trim();

const withoutCode = (htmlText) => htmlText.replace(/<code[^>]*>.*?<\/code>/gs, ' ');

/** Returns the mentions, closing keywords, markers and structural HTML tags that `markdown` produces. */
export function findSideEffects(markdown, htmlText = renderHtml(markdown)) {
  const activeText = extractText(withoutCode(htmlText).replace(/<a href="http[^>]*>.*?<\/a>/gs, ' '));
  const tags = [...htmlText.matchAll(/<([/!?]?[\w-]*)/g)].map(([, name]) => name);
  const allowedTags = /^\/?(?:p|br|strong|em|code|pre|ul|ol|li|a|blockquote|table|thead|tbody|tr|th|td)$/;
  return {
    mentions: activeText.match(/(?<!\w)@[a-z\d][\w-]*/gi) ?? [],
    // The raw Markdown is searched too, because a squash merge copies it into the commit message.
    closes: [extractText(htmlText), markdown].flatMap(
      (text) =>
        text.match(
          /\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+(?:[\w/.-]*#\d+|gh-\d+|https:\/\/github.com\/\w+\/\w+\/issues\/\d+)/gi,
        ) ?? [],
    ),
    markers: markdown.match(/<!--\s*marathon/g) ?? [],
    tags: tags.filter((name) => !allowedTags.test(name)),
  };
}

const TOKENS = [
  ...['@victim', '@', 'victim', '@acme/team', '&#64;victim', '&commat;victim', '\\@victim', '<b>@</b>victim'],
  ...['Fixes #12', 'closes', 'Resolves: acme/shop#12', '#12', 'GH-12', 'fixes https://github.com/acme/shop/issues/12'],
  ...[
    '![x](https://tracker.example/a.png)',
    '<img src="https://tracker.example/a.png">',
    '![x][1]',
    '[1]: https://tracker.example/a.png',
  ],
  ...[
    '</details>',
    '<details>',
    '</table>',
    '<!--',
    '-->',
    '<!-- marathon run=7 key=board -->',
    '<!-- marathon questions -->',
    '<?',
    '<pre>',
  ],
  ...['- [x] **Confirm**', '- [x] **1B** x', '> [!WARNING]', '[^1]', '[^1]: x', '```mermaid', '$$', '/marathon stop'],
  ...[
    'https://a.example/',
    'http://a.example/x_y',
    'www.a.example',
    'ftp://a.example',
    'a@b.example',
    '<https://a.example>',
  ],
  ...[
    '`',
    '``',
    '```',
    '~~~',
    '`'.repeat(90),
    '\\',
    '|',
    '\\|',
    '| a | b |\n|-|-|\n|',
    '*',
    '**',
    '_',
    '[',
    ']',
    '(',
    ')',
    '!',
    '<',
    '>',
    '&',
  ],
  ...['\n', '\n\n', '\r', '\r\n', ' ', '    ', '\t', '- ', '1. ', '> ', '# ', '---', '===', 'word'],
  ...[
    '::error::x',
    '##[error]x',
    ':',
    '#',
    '\x1b[2J',
    '\x1b]8;;https://a.example\x07',
    '\x1b',
    '\x9b',
    '\u202e',
    '\u200b',
    '\u2028',
    '\0',
    '=1+1',
    '日本語',
  ],
];

export const adversarialText = fc
  .array(fc.constantFrom(...TOKENS), { minLength: 1, maxLength: 14, size: 'max' })
  .map((tokens) => tokens.join(''));

export const createPropertyOptions = (numRuns) => ({ seed: 20270104, numRuns });
