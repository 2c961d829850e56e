import { describe, expect, test } from '@jest/globals';
import { extractVisibleText } from '../../../src/text/untrusted-text.ts';

describe.each([
  ['short', 'Fix it.\n\n'],
  ['long', 'Fix the parser.\n\n'.repeat(1000)],
])('a %s text', (_, prefix) => {
  test.each([
    '```php\n<?php\necho 1;\n```',
    '- Run:\n  ~~~\n  <!-- a -->\n\n  <![CDATA[ b\n  ~~~',
    '<?php\n$user->save();',
    'It starts with `<?xml ?>` or ``<!-- ` -->``.',
    '    <!-- indented code -->',
    'An open <!-- in a sentence.',
    '[ERROR]: the build failed twice',
    'See [the guide][1].\n\n[1]: https://example.com/guide',
    '👩\u200d💻 ❤\ufe0f می\u200cخواهم',
  ])('keeps %j', (visible) => {
    const text = `${prefix}${visible}\n\nThe end.`;
    expect(extractVisibleText(text)).toBe(text);
  });

  test.each([
    '<!--\n\nhidden\n-->',
    'a <!-- hidden -->',
    'a <? hidden ?>',
    '[//]: # (hidden)',
    '```\ncode\n```\n<!-- hidden -->',
  ])('loses only the hidden part of %j', (markup) => {
    const text = extractVisibleText(`${prefix}${markup}\n\nThe end.`);
    expect(text).not.toContain('hidden');
    expect(text).toMatch(/The end\.$/);
  });
});
