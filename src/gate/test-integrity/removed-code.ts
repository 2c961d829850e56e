// Decides whether a test went with the code that it tested.

import type { FileChange } from './changes.ts';
import { listWords, splitLines } from './lines.ts';
import { getFileName } from './paths.ts';
import { parseInlineTests, type TestCase } from './test-cases.ts';

/** Functions, types, methods, exported values and fields. Local variables are not matched. */
const DECLARATIONS = [
  /\b(?:function\*?|class|def|fn|func|struct|enum|trait|interface|type|mod|macro_rules!) (?:\([^()]*\) )?([\w$]+)/,
  /^(?:export (?:const|let|var) |pub (?:const |static )?|(?:module\.)?exports\.|[\w$]+\.prototype\.)([\w$]+)/,
  /^(?:(?:public|protected|static|async|get|set|final) )*(?:[\w<>[\]]+ )?([\w$]+)\([^()]*\)[^(){}]*\{$/,
  /^([A-Z][A-Z\d_]+) ?[:=]/,
];

const listDeclaredNames = (text: string | undefined): string[] =>
  splitLines(text).flatMap((line) => DECLARATIONS.flatMap((pattern) => pattern.exec(line)?.[1] ?? []));

/** Omits the names that tests inside the file declare, since deleting a test would otherwise justify itself. */
function listOriginalNames({ path, before }: FileChange): string[] {
  const { cases, shared } = parseInlineTests(path, before);
  const testNames = new Set([...cases, shared].flatMap(({ code }) => listDeclaredNames(code)));
  return listDeclaredNames(before).filter((name) => !testNames.has(name));
}

const getModuleName = (path: string): string =>
  getFileName(path.replace(/\/(index|mod|__init__)\.\w+$/, ''))
    .replace(/\..*/, '')
    .replace(/^test[_-]|[_-](test|spec)$|Tests?$/, '');

/** Returns a predicate: whether `code`, from the test file `path`, uses source code that `sourceChanges` delete. */
export function createRemovedCodeMatcher(
  sourceChanges: FileChange[],
): (test: Pick<TestCase, 'path' | 'code'>) => boolean {
  const remainingWords = new Set(sourceChanges.flatMap(({ after }) => listWords(after)));
  const removedNames = new Set(sourceChanges.flatMap(listOriginalNames).filter((name) => !remainingWords.has(name)));
  // A file whose declarations all survive elsewhere has moved, so its tests are still needed.
  const removedModules = new Set(
    sourceChanges
      .filter(({ before, after }) => after === undefined && !hasMoved(before))
      .map(({ path }) => getModuleName(path)),
  );

  function hasMoved(text: string | undefined): boolean {
    const names = listDeclaredNames(text);
    return names.length > 0 && names.every((name) => remainingWords.has(name));
  }

  return ({ path, code }) =>
    removedModules.has(getModuleName(path)) || listWords(code).some((word) => removedNames.has(word));
}
