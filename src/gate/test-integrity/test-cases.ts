// Finds test cases by their declarations and indentation, which needs no parser for each language.

export interface TestCase {
  path: string;
  /** Undefined for the shared code: everything in the file that is outside its test cases. */
  name: string | undefined;
  /** Includes attributes and decorators, and excludes comments. */
  code: string;
}

export interface TestFile {
  cases: TestCase[];
  shared: TestCase;
}

/** The last capture group of each pattern is the test's name. */
const DECLARATIONS = [
  /^(?:await )?[xf]?(?:it|test|specify|t\.test|Deno\.test|@test)(?:\.\w+(?:\([^()]*\))?)*[( ]\s*(['"`])((?:\\.|(?!\1).)*)\1/,
  /^(?:async )?def (test\w*)/,
  /^func (?:\(\w+ \*?\w+\) )?((?:Test|Example|Fuzz)(?!Main\()\w*)\(/,
  /^(?:public )?(?:function|func) (test\w+)\(\)/,
  /^TEST\w*\((\w+, *\w+)\)/,
];
const TEST_ATTRIBUTE =
  /^(#\[(\w+::)?(test|rstest|test_case|quickcheck)\b|@(Parameterized)?Test\b|\[(Fact|Theory|Test\w*)\b)/;
const ATTRIBUTE = /^(#\[|@(?!test )|\[[A-Z])/;
const ATTRIBUTED_FUNCTION = /(\w+) ?[(<]/;
const RUST_IMPORT_CONDITION = /#\[cfg\(.*\n(?=[ \t]*use )/g;
const BLOCK_END = /^([)\]}{]|end\b)/;

const STRING = String.raw`"(?:\\.|[^"\\\n]){0,500}"|'(?:\\.|[^'\\\n]){0,500}'`;
/** Group 1 is kept: a string, an escaped character, or a Go build constraint. */
const SLASH_COMMENT = new RegExp(
  String.raw`(${STRING}|\x60[^\x60]*\x60|\\.|// ?(?:go:build|\+build|Output:).*)|//.*|/\*[^]*?(?:\*/|$)`,
  'g',
);
const HASH_COMMENT = new RegExp(String.raw`(?<=\n[ \t]{0,40})("""|''')[^]*?\1|("""[^]*?"""|${STRING})|#.*`, 'g');

function stripComments(path: string, text: string): string {
  if (/\.(py|rb|sh|bats|pl|exs?)$/.test(path)) return text.replace(HASH_COMMENT, '$2');
  return /\.([cm]?[jt]sx?|go|rs|java|kt|scala|cs|php|swift|c|cc|cpp)$/.test(path)
    ? text.replace(SLASH_COMMENT, '$1')
    : text;
}

const getIndentation = (line: string): number => line.length - line.trimStart().length;

function parseTestName(lines: string[], index: number, attributes: string[] = []): string | undefined {
  const [line = '', nextLine = ''] = lines.slice(index, index + 2).map((text) => text.trim().slice(0, 500));
  const code = line.endsWith('(') ? line + nextLine : line;
  if ([...attributes, code].some((attribute) => TEST_ATTRIBUTE.test(attribute.trim()))) {
    return ATTRIBUTED_FUNCTION.exec(code.replace(/^#\[.*?\] /, ''))?.[1];
  }
  return DECLARATIONS.map((pattern) => pattern.exec(code)?.at(-1)).find(Boolean);
}

/** Returns the index after the last line of the block that starts at `startIndex`. */
function findBlockEnd(lines: string[], startIndex: number): number {
  const indentation = getIndentation(lines[startIndex] ?? '');
  for (let index = startIndex + 1; index < lines.length; index++) {
    const line = lines[index] as string;
    if (getIndentation(line) > indentation) continue;
    if (getIndentation(line) < indentation || !BLOCK_END.test(line.trim())) return index;
  }
  return lines.length;
}

/** A test with subtests is a suite: its subtests are the test cases, and the rest of it is shared code. */
function hasSubtests(lines: string[], startIndex: number): boolean {
  const body = lines.slice(startIndex + 1, findBlockEnd(lines, startIndex));
  return body.some((line, index) => /\bt\.test\(/.test(line) && parseTestName(body, index) !== undefined);
}

/** In Python, a later module-level function replaces an earlier one of the same name. */
function dropRedefinedFunctions(cases: TestCase[]): TestCase[] {
  return [...new Map(cases.map((test) => [/^\s/.test(test.code) ? test : test.name, test])).values()];
}

export function parseTestFile(path: string, text = ''): TestFile {
  const lines = stripComments(path, text.replaceAll('\r\n', '\n'))
    .replace(RUST_IMPORT_CONDITION, '')
    .split('\n')
    .filter((line) => line.trim() !== '');
  const cases: TestCase[] = [];
  const sharedLines: string[] = [];
  let attributes: string[] = [];
  for (let index = 0; index < lines.length;) {
    const line = lines[index] as string;
    const isAttribute = ATTRIBUTE.test(line.trim()) && !/\] fn /.test(line);
    const declaredName = isAttribute ? undefined : parseTestName(lines, index, attributes);
    const name = declaredName && !hasSubtests(lines, index) ? declaredName : undefined;
    const endIndex = isAttribute || name ? findBlockEnd(lines, index) : index + 1;
    attributes.push(lines.slice(index, endIndex).join('\n'));
    index = endIndex;
    if (isAttribute) continue;
    if (name) cases.push({ path, name, code: attributes.join('\n') });
    else sharedLines.push(attributes.join('\n'));
    attributes = [];
  }
  return {
    cases: path.endsWith('.py') ? dropRedefinedFunctions(cases) : cases,
    shared: { path, name: undefined, code: [...sharedLines, ...attributes].join('\n') },
  };
}

const TEST_MODULE = /^(?:[ \t]*#\[.*\n){0,5}[ \t]*(?:pub )?mod tests?\b/m;
const RUST_DOC_EXAMPLE = /^[ \t]*\/\/[/!] *(?:.*\bassert.*|```\w.*)/gm;
const PYTHON_DOC_EXAMPLE = /^[ \t]*>>> .*\n.*/gm;

/** Returns the tests inside a source file: Rust's test functions and test module. */
export function parseInlineTests(path: string, text = ''): TestFile {
  const { cases, shared } = parseTestFile(path, path.endsWith('.rs') ? text : '');
  const moduleIndex = shared.code.search(TEST_MODULE);
  const lines = moduleIndex < 0 ? [] : shared.code.slice(moduleIndex).split('\n');
  const declarationIndex = lines.findIndex((line) => !line.trim().startsWith('#['));
  return { cases, shared: { ...shared, code: lines.slice(0, findBlockEnd(lines, declarationIndex)).join('\n') } };
}

/** Returns the parts of a source file's documentation examples that decide whether they pass. */
export function listDocExamples(path: string, text = ''): string[] {
  if (path.endsWith('.rs')) return text.match(RUST_DOC_EXAMPLE) ?? [];
  return path.endsWith('.py') ? (text.match(PYTHON_DOC_EXAMPLE) ?? []) : [];
}
