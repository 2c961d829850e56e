// The demo's repository: a small CSV library whose tests fail, and the versions that the scripted worker writes.

const TEST_SOURCE = String.raw`import assert from 'node:assert/strict';
import { test } from 'node:test';
import { read } from './read.js';
import { write } from './write.js';

test('reads plain fields', () => assert.deepEqual(read('a,b\nc,d\n'), [['a', 'b'], ['c', 'd']]));
test('reads a comma inside quotes', () => assert.deepEqual(read('"a,b",c\n'), [['a,b', 'c']]));
test('reads a doubled quote', () => assert.deepEqual(read('"a ""b"""\n'), [['a "b"']]));
test('quotes a field with a comma', () => assert.equal(write([['a,b', 'c']]), '"a,b",c\n'));
test('doubles a quote', () => assert.equal(write([['a "b"']]), '"a ""b"""\n'));
`;

export const PROJECT_FILES = {
  'README.md': '# tiny-csv\n\n`read(text)` gives rows of fields, and `write(rows)` gives the text back.\n',
  'package.json': `${JSON.stringify({ name: 'tiny-csv', type: 'module', scripts: { test: 'node --test' } }, null, 2)}\n`,
  'package-lock.json': `${JSON.stringify({ name: 'tiny-csv', lockfileVersion: 3, packages: {} })}\n`,
  '.gitignore': 'node_modules/\n',
  'read.js': String.raw`export function read(text) {
  return text.trimEnd().split('\n').map((line) => line.split(','));
}
`,
  'write.js': String.raw`export function write(rows) {
  return rows.map((row) => row.join(',') + '\n').join('');
}
`,
  'csv.test.js': TEST_SOURCE,
};

export const READER_SOURCE = String.raw`export function read(text) {
  const field = /(?:"((?:[^"]|"")*)"|([^",\r\n]*))(,|\r?\n|$)/y;
  const rows = [];
  let row = [];
  while (field.lastIndex < text.length) {
    const match = field.exec(text);
    if (!match) throw new SyntaxError('Bad quoting in row ' + (rows.length + 1));
    const [, quoted, plain, end] = match;
    row.push(plain ?? quoted.replaceAll('""', '"'));
    if (end === ',') continue;
    rows.push(row);
    row = [];
  }
  return rows;
}
`;

/** Fixes `READER_SOURCE`, which drops a last row that ends in an empty field. Only the reviewers detect that defect. */
export const FIXED_READER_SOURCE = READER_SOURCE.replace('text.length)', 'text.length || row.length > 0)');
export const FIXED_TEST_SOURCE = `${TEST_SOURCE}test('keeps a last field that is empty', () => assert.deepEqual(read('a,'), [['a', '']]));\n`;

const buildWriterSource = (
  fieldExpression: string,
) => String.raw`const quote = (field) => (/[",\r\n]/.test(field) ? '"' + ${fieldExpression} + '"' : field);

export function write(rows) {
  return rows.map((row) => row.map(quote).join(',') + '\n').join('');
}
`;

export const BUGGY_WRITER_SOURCE = buildWriterSource('field');
export const WRITER_SOURCE = buildWriterSource(`field.replaceAll('"', '""')`);
