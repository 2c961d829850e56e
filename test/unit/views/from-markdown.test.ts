import { expect, test } from '@jest/globals';
import { flattenBlocks, flattenSpans } from '../../../src/views/document.ts';
import { parseUntrustedMarkdown } from '../../../src/views/from-markdown.ts';

const parseSpans = (text: string) => flattenSpans(flattenBlocks(parseUntrustedMarkdown(text))[0].lines);

test.each(['Use &#x27; instead of &#39;, and keep &amp;.', 'Export it from __init__.py in __all__.'])(
  'keeps %j verbatim',
  (text) => expect(parseSpans(text)).toEqual([text]),
);

test.each(['**Note**', '__Take note__'])('reads %j as strong text', (text) => {
  expect(parseSpans(text)).toMatchObject([{ kind: 'strong' }]);
});
