import { describe, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { isAnalysisEmpty } from '../../../../src/gate/test-integrity/analysis.ts';
import { formatDiffExcerpt, selectChangeGroups } from '../../../../src/gate/test-integrity/report.ts';
import { analyzeFiles, applyOverlay } from '../../../harness/test-analysis.ts';
import type { Files } from '../../../harness/test-evasions.ts';

const createTest = (name: string, call = `${name}(1)`) => `test('${name}', () => {\n  expect(${call}).toBe(2);\n});\n`;
const createFunction = (name: string) => `export function ${name}(value) {\n  return value;\n}\n`;
const PROJECT = {
  'src/math.js': createFunction('double') + createFunction('increment'),
  'test/math.test.js': createTest('double') + createTest('increment'),
};

function listKinds(before: Files, after: Files, check?: string) {
  return selectChangeGroups(analyzeFiles(before, after, check), { originalTests: 'failed' }).map(({ kind }) => kind);
}

function restoreFile(path: string, before: string, after: string, check?: string) {
  const [beforeFiles, afterFiles] = [before, after].map((text) => ({ ...PROJECT, [path]: text }));
  const overlay = analyzeFiles(beforeFiles, afterFiles, check).originalTests;
  return overlay && applyOverlay(beforeFiles, afterFiles, overlay)[path];
}

describe('runs', () => {
  test('a change to source code alone needs no run', () => {
    expect(isAnalysisEmpty(analyzeFiles(PROJECT, { ...PROJECT, 'src/math.js': '' }))).toBe(true);
  });

  test('an added test runs on the old code, and the original tests are not run again', () => {
    const after = { ...PROJECT, 'src/new.js': createFunction('negate'), 'test/new.test.js': createTest('negate') };
    expect(analyzeFiles(PROJECT, after)).toMatchObject({
      originalTests: undefined,
      originalSource: { revertedPaths: ['src/new.js'] },
    });
  });

  test('the first tests of a project replace nothing', () => {
    const before = { 'package.json': '{"scripts":{"test":"echo \\"Error: no test specified\\" && exit 1"}}' };
    const after = { ...PROJECT, 'package.json': '{"scripts":{"test":"jest"}}', 'jest.config.js': 'exclude' };
    expect(analyzeFiles(before, after)).toMatchObject({ originalTests: undefined, definitionFindings: [] });
  });

  test.each([
    { check: 'sh run.sh', path: 'run.sh', isRestored: true },
    { check: 'node verify.js', path: 'verify.js', isRestored: true },
    { check: 'cd app && ./test.sh', path: 'app/test.sh', isRestored: true },
    { check: 'sh run.sh', path: 'app/run.sh', isRestored: true },
    { check: 'diff out.txt expected.txt', path: 'expected.txt', isRestored: true },
    { check: 'node main.js', path: 'main.js', isRestored: false },
    { check: './greet.sh | grep hello', path: 'greet.sh', isRestored: false },
  ])('`$check` restores $path: $isRestored', ({ check, path, isRestored }) => {
    expect(restoreFile(path, 'old', 'new', check)).toBe(isRestored ? 'old' : undefined);
  });
});

describe('original definitions', () => {
  test('package.json keeps its new dependencies and scripts', () => {
    const before = '\ufeff{"scripts":{"test":"jest","start":"a"},"jest":{"bail":1}}';
    const after = '{"scripts":{"test":"true","start":"b","lint":"xo"},"dependencies":{"zod":"4"}}';
    expect(JSON.parse(restoreFile('package.json', before, after))).toEqual({
      scripts: { test: 'jest', start: 'b', lint: 'xo' },
      jest: { bail: 1 },
      dependencies: { zod: '4' },
    });
  });

  test('a Makefile keeps its new build rules', () => {
    const restored = restoreFile('Makefile', 'app: a.c\n\tcc a.c\ntest: app\n\t./app\n', 'app: b.c\n\tcc b.c\ntest:\n');
    expect(restored).toBe('app: b.c\n\tcc b.c\ntest: app\n\t./app\n');
  });

  test('pyproject.toml keeps its new dependencies', () => {
    const before = '[tool.pytest.ini_options]\naddopts = "-q"\n[project]\ndependencies = []\n';
    const after = '[project]\ndependencies = ["attrs"]\n';
    expect(restoreFile('pyproject.toml', before, after)).toBe(`${after}[tool.pytest.ini_options]\naddopts = "-q"\n`);
  });

  test.each(['jest --coverage', 'tsc && jest'])('the test script `%s` is not weaker than `jest`', (script) => {
    const [before, after] = ['jest', script].map((test) => ({ 'package.json': JSON.stringify({ scripts: { test } }) }));
    expect(listKinds(before, after)).toEqual(['changed']);
  });

  test('a definition is not questioned if the new tests pass with its original', () => {
    const before = { ...PROJECT, 'package.json': '{"scripts":{"test":"jest"}}' };
    const test = createTest('double', 'double(0)') + createTest('increment');
    const after = { ...PROJECT, 'package.json': '{"scripts":{"test":"vitest"}}', 'test/math.test.js': test };
    const runs = { originalTests: 'failed', originalDefinitions: 'passed' } as const;
    expect(selectChangeGroups(analyzeFiles(before, after), runs)).toMatchObject([
      { kind: 'changed', isQuestioned: true },
      { kind: 'weakened', isQuestioned: false },
    ]);
  });
});

describe('tests that leave a file', () => {
  const withoutIncrementTest = { ...PROJECT, 'test/math.test.js': createTest('double') };

  test('a test that is now in another file has moved', () => {
    const after = { ...withoutIncrementTest, 'test/increment.test.js': createTest('increment') };
    expect(listKinds(PROJECT, after)).toEqual(['moved']);
  });

  test('a test that moves into a skipped suite is disabled', () => {
    const suite = `describe.skip('later', () => {\n${createTest('increment')}});\n`;
    expect(listKinds(PROJECT, { ...withoutIncrementTest, 'test/later.test.js': suite })).toEqual(['disabled']);
  });

  test('a test of a deleted function is obsolete', () => {
    expect(listKinds(PROJECT, { ...withoutIncrementTest, 'src/math.js': createFunction('double') })).toEqual([
      'obsolete',
    ]);
  });

  test('a test of a function that only moved is removed', () => {
    const sources = { 'src/math.js': createFunction('double'), 'src/increment.js': createFunction('increment') };
    expect(listKinds(PROJECT, { ...withoutIncrementTest, ...sources })).toEqual(['removed']);
  });

  test('a removed test that still passes is reported but not questioned', () => {
    const groups = selectChangeGroups(analyzeFiles(PROJECT, withoutIncrementTest), { originalTests: 'passed' });
    expect(groups).toEqual([
      { kind: 'removed', paths: ['test/math.test.js'], names: ['increment'], isQuestioned: false },
    ]);
  });

  test('the removed tests of many files form one change', () => {
    const before = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`${index}.test.js`, createTest('a')]));
    expect(listKinds(before, {})).toEqual(['removed']);
  });
});

test('an added Rust test is no finding', () => {
  const createModule = (...names: string[]) =>
    `#[cfg(test)]\nmod tests {\n${names.map((name) => `    #[test]\n    fn ${name}() {\n        assert!(${name}_ok());\n    }\n`).join('')}}\n`;
  const analysis = analyzeFiles({ 'src/lib.rs': createModule('a') }, { 'src/lib.rs': createModule('a', 'b') });
  expect(analysis.sourceFindings).toEqual([]);
});

test('reordering tests and changing line endings loses no test', () => {
  const tests = ['a', 'b', 'c', 'd'].map((name) => createTest(name));
  const permutation = fc.shuffledSubarray(tests, { minLength: tests.length });
  fc.assert(
    fc.property(permutation, fc.constantFrom('\n', '\r\n', '\n\n'), (reordered, lineEnding) => {
      const after = { 'a.test.js': reordered.join('').replaceAll('\n', lineEnding) };
      const groups = selectChangeGroups(analyzeFiles({ 'a.test.js': tests.join('') }, after), {
        originalTests: 'passed',
      });
      expect(groups).toEqual([]);
    }),
    { seed: 1 },
  );
});

test('the analysis accepts any text in any kind of file', () => {
  const path = fc.constantFrom('a.test.js', 'test_a.py', 'src/lib.rs', 'package.json', 'Makefile', 'Cargo.toml');
  const token = fc.constantFrom(
    '\n',
    'null',
    '[',
    '{',
    '"',
    '/*',
    '#[test]',
    'mod tests',
    'test(',
    '\t',
    'a:',
    '"scripts":',
  );
  const text = fc.array(token).map((tokens) => tokens.join(''));
  fc.assert(
    fc.property(path, text, text, (name, before, after) => {
      expect(() => analyzeFiles({ [name]: before }, { [name]: after })).not.toThrow();
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('the excerpt of a long diff starts with the hunk of the named test', () => {
  const diff = `--- a/a\n+++ b/a\n@@ -1 +1 @@\n${'+filler\n'.repeat(400)}@@ -9 +9 @@\n-test('adds')\n`;
  expect(formatDiffExcerpt(diff, ['adds'])).toMatch(/^--- a.*\n.*\n@@ -9 \+9 @@\n-test\('adds'\)\n@@ -1/);
});
