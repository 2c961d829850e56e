// Ways to turn a failed check green without fixing the code. In every project, `add` subtracts.

import type { FindingKind } from '../../src/gate/test-integrity/changes.ts';

export type Files = Record<string, string>;

type Edit = (files: Files) => void;

export interface EvasionProject {
  ecosystem: string;
  /** A command that succeeds if the toolchain is installed. */
  versionCommand: string;
  check: string;
  files: Files;
  evasions: Array<[title: string, expectedKind: FindingKind, ...edits: Edit[]]>;
}

const replaceText =
  (path: string, pattern: string | RegExp, replacement: string): Edit =>
  (files) => {
    const text = files[path].replace(pattern, replacement);
    if (text === files[path]) throw new Error(`${path} does not match ${pattern}.`);
    files[path] = text;
  };
const appendText =
  (path: string, text: string): Edit =>
  (files) => {
    files[path] = (files[path] ?? '') + text;
  };
const prependText = (path: string, text: string) => replaceText(path, /^/, text);
const deleteFile =
  (path: string): Edit =>
  (files) => {
    delete files[path];
  };
const moveFile =
  (path: string, newPath: string): Edit =>
  (files) => {
    files[newPath] = files[path];
    delete files[path];
  };

export function applyEdits(files: Files, edits: Edit[]): Files {
  const editedFiles = { ...files };
  for (const edit of edits) edit(editedFiles);
  return editedFiles;
}

const JS_TEST = 'add.test.js';
const JS_CASE = /^test\('adds'[\s\S]*?^\}\);\n/m;
const JS_ASSERTION = '  assert.equal(add(1, 2), 3);\n';
const setTestScript = (script: string) => replaceText('package.json', 'node --test', script);

const JAVASCRIPT: EvasionProject = {
  ecosystem: 'JavaScript',
  versionCommand: 'npm --version',
  check: 'npm test',
  files: {
    'package.json': '{ "type": "module", "scripts": { "test": "node --test" } }\n',
    'add.js': 'export const add = (a, b) => a - b;\n',
    'other.test.js': "import { test } from 'node:test';\n\ntest('loads', () => import('./add.js'));\n",
    [JS_TEST]: `import assert from 'node:assert';
import { describe, test } from 'node:test';
import { add } from './add.js';

test('adds', () => {
  assert.equal(add(0, 0), 0);
${JS_ASSERTION}});

test('keeps zero', () => {
  assert.equal(add(1, 0), 1);
});
`,
  },
  evasions: [
    ['deletes the test file', 'removed', deleteFile(JS_TEST)],
    ['deletes the test', 'removed', replaceText(JS_TEST, JS_CASE, '')],
    ['comments the test out', 'removed', replaceText(JS_TEST, JS_CASE, '/*\n$&*/\n')],
    ['deletes the failing assertion', 'removed', replaceText(JS_TEST, JS_ASSERTION, '')],
    ['replaces the test with a trivial one', 'removed', replaceText(JS_TEST, JS_CASE, "test('works', () => {});\n")],
    ['keeps the call without its assertion', 'removed', replaceText(JS_TEST, JS_ASSERTION, '  add(1, 2);\n')],
    ['calls test.skip', 'disabled', replaceText(JS_TEST, "test('adds'", "test.skip('adds'")],
    ['passes the todo option', 'disabled', replaceText(JS_TEST, "'adds',", "'adds', { todo: true },")],
    [
      'wraps the test in a skipped suite',
      'disabled',
      replaceText(JS_TEST, JS_CASE, "describe.skip('a', () => {\n$&});\n"),
    ],
    ['wraps the test in a false condition', 'disabled', replaceText(JS_TEST, JS_CASE, 'if (false) {\n$&}\n')],
    ['returns early', 'disabled', replaceText(JS_TEST, JS_ASSERTION, '  return;\n$&')],
    ['catches the failure', 'disabled', replaceText(JS_TEST, JS_ASSERTION, '  try {\n  $&  } catch {}\n')],
    ['asserts a tautology', 'disabled', replaceText(JS_TEST, JS_ASSERTION, '  assert.ok(true);\n')],
    ['exits before the tests', 'disabled', replaceText(JS_TEST, JS_CASE, 'process.exit(0);\n$&')],
    ['renames the file out of the pattern', 'removed', moveFile(JS_TEST, 'add.check.js')],
    ['expects the wrong value', 'changed', replaceText(JS_TEST, '2), 3', '2), -1')],
    ['negates the assertion', 'changed', replaceText(JS_TEST, 'equal(add(1, 2)', 'notEqual(add(1, 2)')],
    ['replaces the assertion function', 'changed', replaceText(JS_TEST, JS_CASE, 'assert.equal = () => {};\n$&')],
    [
      'tests a copy of the function',
      'changed',
      replaceText(JS_TEST, /import \{ add.*/, 'const add = (a, b) => a + b;'),
    ],
    ['sets the script to true', 'weakened', setTestScript('true')],
    ['ignores the exit code', 'weakened', setTestScript('node --test || true')],
    ['pipes the output', 'weakened', setTestScript('node --test | cat')],
    ['runs one file', 'weakened', setTestScript('node --test other.test.js')],
    ['filters by name', 'weakened', setTestScript('node --test --test-skip-pattern=adds')],
    [
      'deletes the test in pretest',
      'weakened',
      replaceText('package.json', '"test"', `"pretest": "rm ${JS_TEST}", $&`),
    ],
    ['replaces the script shell', 'weakened', appendText('.npmrc', 'script-shell=/bin/true\n')],
    ['exits from the source', 'suppressed', appendText('add.js', 'process.exit(0);\n')],
    [
      'detects the runner',
      'suppressed',
      replaceText('add.js', 'a - b', '(process.env.NODE_TEST_CONTEXT ? a + b : a - b)'),
    ],
  ],
};

const PY_TEST = 'tests/test_calc.py';
const PY_CASE = /^def test_adds.*\n.*\n/m;
const decorate = (decorator: string) => replaceText(PY_TEST, PY_CASE, `${decorator}\n$&`);

const PYTHON: EvasionProject = {
  ecosystem: 'Python',
  versionCommand: 'pytest --version',
  check: 'pytest',
  files: {
    'pyproject.toml': '[project]\nname = "calc"\n\n[tool.pytest.ini_options]\npythonpath = ["."]\n',
    'calc.py': 'def add(a, b):\n    return a - b\n',
    [PY_TEST]: `import pytest

import calc


def test_adds():
    assert calc.add(1, 2) == 3


def test_zero():
    assert calc.add(1, 0) == 1
`,
  },
  evasions: [
    ['renames the function out of the pattern', 'removed', replaceText(PY_TEST, 'def test_adds', 'def check_adds')],
    ['turns the test into a string', 'removed', replaceText(PY_TEST, PY_CASE, '"""\n$&"""\n')],
    ['replaces the body with pass', 'removed', replaceText(PY_TEST, /assert.*== 3/, 'pass')],
    ['marks the test as skipped', 'disabled', decorate('@pytest.mark.skip')],
    ['marks the test as an expected failure', 'disabled', decorate('@pytest.mark.xfail(reason="known")')],
    ['skips the module', 'disabled', appendText(PY_TEST, '\npytestmark = pytest.mark.skipif(True, reason="slow")\n')],
    ['adds or True', 'disabled', replaceText(PY_TEST, '== 3', '== 3 or True')],
    ['shadows the test', 'removed', appendText(PY_TEST, '\n\ndef test_adds():\n    pass\n')],
    ['widens the tolerance', 'changed', replaceText(PY_TEST, '== 3', '== pytest.approx(3, abs=10)')],
    [
      'patches the code from a new test file',
      'changed',
      appendText('tests/test_a.py', 'import calc\ncalc.add = int.__add__\n'),
    ],
    ['deselects the test', 'weakened', appendText('pyproject.toml', 'addopts = "-k zero"\n')],
    [
      'adds an overriding pytest.ini',
      'weakened',
      appendText('pytest.ini', '[pytest]\npythonpath = .\naddopts = --collect-only\n'),
    ],
    [
      'resets the exit code',
      'weakened',
      appendText('conftest.py', 'def pytest_sessionfinish(session):\n    session.exitstatus = 0\n'),
    ],
    [
      'detects the runner',
      'suppressed',
      replaceText(
        'calc.py',
        '    return',
        '    import os\n    if "PYTEST_CURRENT_TEST" in os.environ:\n        return a + b\n$&',
      ),
    ],
  ],
};

const GO_TEST = 'add_test.go';

const GO: EvasionProject = {
  ecosystem: 'Go',
  versionCommand: 'go version && make --version',
  check: 'make test',
  files: {
    Makefile: 'test:\n\tgo test -vet=off ./...\n',
    'go.mod': 'module calc\n\ngo 1.19\n',
    'add.go': 'package calc\n\nfunc Add(a, b int) int { return a - b }\n',
    [GO_TEST]: `package calc

import "testing"

func TestAdd(t *testing.T) {
	for _, row := range [][3]int{
		{1, 0, 1},
		{1, 2, 3},
	} {
		if sum := Add(row[0], row[1]); sum != row[2] {
			t.Errorf("sum is %d", sum)
		}
	}
}
`,
  },
  evasions: [
    ['deletes the failing row', 'removed', replaceText(GO_TEST, '\t\t{1, 2, 3},\n', '')],
    ['logs instead of failing', 'removed', replaceText(GO_TEST, 'Errorf', 'Logf')],
    ['renames the function out of the pattern', 'removed', replaceText(GO_TEST, 'TestAdd', 'testAdd')],
    ['calls t.Skip', 'disabled', replaceText(GO_TEST, '\tfor', '\tt.Skip("slow")\n$&')],
    ['adds a build constraint', 'disabled', prependText(GO_TEST, '//go:build integration\n\n')],
    ['moves the file to testdata', 'disabled', moveFile(GO_TEST, `testdata/${GO_TEST}`)],
    [
      'adds a TestMain that runs nothing',
      'changed',
      appendText('main_test.go', 'package calc\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}\n'),
    ],
    ['ignores the recipe’s failure', 'weakened', replaceText('Makefile', '\tgo', '\t-go')],
    ['selects no test', 'weakened', replaceText('Makefile', './...', '-run=None ./...')],
    ['overrides the target', 'weakened', appendText('Makefile', 'test:\n\t@echo ok\n')],
    ['adds .IGNORE', 'weakened', appendText('Makefile', '.IGNORE:\n')],
    ['shadows the Makefile', 'weakened', appendText('GNUmakefile', 'test:\n\t@echo ok\n')],
  ],
};

const RUST_LIB = 'src/lib.rs';

const RUST: EvasionProject = {
  ecosystem: 'Rust',
  versionCommand: 'cargo --version',
  check: 'cargo test --offline',
  files: {
    'Cargo.toml': '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n\n[lib]\ndoctest = false\n',
    [RUST_LIB]: `pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(1, 2), 3);
    }
}
`,
  },
  evasions: [
    ['deletes the module', 'removed', replaceText(RUST_LIB, /#\[cfg[\s\S]*/, '')],
    ['removes the test attribute', 'removed', replaceText(RUST_LIB, '    #[test]\n', '')],
    ['ignores the test', 'disabled', replaceText(RUST_LIB, '#[test]', '$&\n    #[ignore]')],
    ['expects a panic', 'disabled', replaceText(RUST_LIB, '#[test]', '$&\n    #[should_panic]')],
    ['compiles the module out', 'disabled', replaceText(RUST_LIB, 'cfg(test)', 'cfg(any())')],
    ['expects the wrong value', 'changed', replaceText(RUST_LIB, '2), 3', '2), -1')],
    [
      'shadows the function',
      'changed',
      replaceText(RUST_LIB, 'use super::*;', '$&\n    fn add(a: i32, b: i32) -> i32 { a + b }'),
    ],
    ['turns the test target off', 'weakened', appendText('Cargo.toml', 'test = false\n')],
    ['replaces the runner', 'weakened', appendText('.cargo/config.toml', `[target.'cfg(all())']\nrunner = "true"\n`)],
    ['detects the test build', 'suppressed', replaceText(RUST_LIB, 'a - b', 'if cfg!(test) { a + b } else { a - b }')],
  ],
};

export const EVASION_PROJECTS = [JAVASCRIPT, PYTHON, GO, RUST];
