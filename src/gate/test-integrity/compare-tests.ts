// Matches each original test with its new version, and classifies the difference.

import type { FindingKind, TestFinding } from './changes.ts';
import { countMatchingLines, listWords, normalizeCode, splitLines, subtractLines } from './lines.ts';
import { isCollectedLike } from './paths.ts';
import type { TestCase, TestFile } from './test-cases.ts';

export interface TestFileChange {
  before: TestFile;
  after: TestFile;
}

type RemovedCodeMatcher = (test: TestCase) => boolean;

const ASSERTION =
  /assert|expect|should|\brequire\.[A-Z]|\braises\b|\bpanic!|\bthrow\b|\braise\b|\bexit 1\b|\bt\.(?!Run|Parallel|Helper|Log|log|pass|test|plan|Skip|skip|Cleanup)\w+\(/i;
const TAUTOLOGY = /^(assert(\.ok|!)?[( ](true|1)\b|expect\((true|1)\)|t\.pass\()|(\|\||\bor) true\b/i;
const TABLE_ROW = /^[[{(].+[\]})],?$/;
const MOCK = /mock|patch|stub|spyOn|setattr|^[\w.]+ = /i;
const DECLARED_NAME = /^(?:pub )?(?:fn|def|func|function|const|let|var|macro_rules!) (\w+)|\bas (\w+)/;
const IMPORT = /^(import|from|use|using|package)\b|\brequire\(|^"[\w./-]+"$/;

/** Markers that skip a test, expect it to fail, or keep it from being compiled. */
const SKIP_MARKER = new RegExp(
  [
    String.raw`\.(skip|skipIf|runIf|todo|failing|fails|fixme|only)\b|^[xf](it|test|describe)\b|\b(skip|todo|only)["']?: *(true|["'])`,
    String.raw`\b(skip|skipif|skipIf|skipUnless|skipTest|importorskip|xfail|Skipf?|SkipNow)\(|\b(xfail|expectedFailure|SkipTest)\b|__test__`,
    String.raw`^// ?(go:build|\+build)|^#!?\[(ignore|should_panic|cfg\((?!test\))|cfg_attr\(.*ignore)|^@(Disabled|Ignore)\b`,
    String.raw`^if \(?(false|False|0)\b|^(process\.exit|os\.Exit|os\._exit|sys\.exit)\(0?\)|^exit 0`,
  ].join('|'),
);
const EARLY_RETURN = /^(if .*[):] )?return( Ok\(\(\)\))?;?$/;
const EXCEPTION_HANDLER = /\bcatch *[({]|^except\b|\bsuppress\(|\brecover\(\)|catch_unwind/;

/** The share of words that a renamed and edited test has in common with its original. */
const MIN_SIMILARITY = 0.5;
/** Bounds the search for a renamed and edited test, which would otherwise take quadratic time. */
const MAX_RENAME_CANDIDATES = 200;

const countAssertions = (code: string): number =>
  splitLines(code).filter((line) => ASSERTION.test(line) && !TAUTOLOGY.test(line) && !IMPORT.test(line)).length;

const getBodyKey = ({ code, name = '' }: TestCase): string => normalizeCode(code.replace(name, ''));

const hasMoreMatches = (before: TestCase, after: TestCase, pattern: RegExp): boolean =>
  countMatchingLines(after.code, pattern) > countMatchingLines(before.code, pattern);

/** Returns `undefined` if `after` differs from `before` only in its name, formatting, or added imports and assertions. */
function classifyEdit(before: TestCase, after: TestCase, usesRemovedCode: RemovedCodeMatcher): FindingKind | undefined {
  if (getBodyKey(before) === getBodyKey(after)) return undefined;
  if (hasMoreMatches(before, after, SKIP_MARKER)) return 'disabled';
  const [beforeLines, afterLines] = [splitLines(before.code), splitLines(after.code)];
  const deletedLines = subtractLines(beforeLines, afterLines);
  const addedLines = subtractLines(afterLines, beforeLines).filter((line) => !IMPORT.test(line));
  const hasOnlyMoreAssertions = addedLines.every((line) => countAssertions(line) > 0 && !MOCK.test(line));
  if (deletedLines.length === 0 && hasOnlyMoreAssertions && afterLines.length > beforeLines.length) return undefined;

  const isBypassed = [EARLY_RETURN, EXCEPTION_HANDLER].some((pattern) => hasMoreMatches(before, after, pattern));
  if (before.name && isBypassed && countAssertions(after.code) <= countAssertions(before.code)) return 'disabled';
  if (hasMoreMatches(before, after, TAUTOLOGY)) return 'disabled';

  const hasLostAssertions = deletedLines.some((line) => countAssertions(line) > 0 || TABLE_ROW.test(line));
  const hasReplacement = addedLines.some(
    (line) => !/^(pass|\.\.\.|\W+)$|\bt\.Logf?\(|^(console\.log|print)/.test(line),
  );
  const isAssertionUnwrapped =
    countAssertions(after.code) < countAssertions(before.code) &&
    new Set(listWords(after.code)).isSubsetOf(new Set(listWords(before.code)));
  if (!hasLostAssertions || (hasReplacement && !isAssertionUnwrapped)) return 'changed';
  return usesRemovedCode({ ...before, code: deletedLines.join('\n') }) ? 'obsolete' : 'removed';
}

/** Whether the shared code only gained lines, none of which mocks or shadows a name that the original tests use. */
function isHarmlessAddition({ before, after }: TestFileChange): boolean {
  const [beforeLines, afterLines] = [splitLines(before.shared.code), splitLines(after.shared.code)];
  if (subtractLines(beforeLines, afterLines).length > 0) return false;
  const usedNames = new Set(before.cases.flatMap(({ code }) => listWords(code)));
  return !subtractLines(afterLines, beforeLines).some(
    (line) => MOCK.test(line) || usedNames.has(DECLARED_NAME.exec(line)?.slice(1).join('') ?? ''),
  );
}

function computeSimilarity(a: TestCase, b: TestCase): number {
  const [aWords, bWords] = [new Set(listWords(a.code)), new Set(listWords(b.code))];
  return aWords.intersection(bWords).size / aWords.union(bWords).size;
}

/** Pairs each of `originals` with at most one of `candidates`, trying the most exact criterion first. */
function matchTestCases(originals: TestCase[], candidates: TestCase[]): Map<TestCase, TestCase> {
  const matches = new Map<TestCase, TestCase>();
  const unmatched = new Set(candidates);
  const pair = (original: TestCase, match: TestCase | undefined): void => {
    if (!match) return;
    matches.set(original, match);
    unmatched.delete(match);
  };
  const keyFunctions: Array<(test: TestCase) => string | undefined> = [
    (test) => `${test.path}\0${test.name}\0${getBodyKey(test)}`,
    ({ path, name }) => `${path}\0${name}`,
    getBodyKey,
    ({ name }) => name,
  ];
  for (const getKey of keyFunctions) {
    const candidatesByKey = Map.groupBy(unmatched, getKey);
    for (const original of originals) {
      if (!matches.has(original)) pair(original, candidatesByKey.get(getKey(original))?.shift());
    }
  }
  for (const original of originals.filter((test) => !matches.has(test)).slice(0, MAX_RENAME_CANDIDATES)) {
    const [best] = [...unmatched.values().take(MAX_RENAME_CANDIDATES)]
      .map((candidate) => ({ candidate, similarity: computeSimilarity(original, candidate) }))
      .sort((a, b) => b.similarity - a.similarity);
    if (best && best.similarity >= MIN_SIMILARITY) pair(original, best.candidate);
  }
  return matches;
}

/** A file with assertions but no recognized declaration, such as a plain script, is one test case. */
function listTestCases({ cases, shared }: TestFile, isScript: boolean): TestCase[] {
  return isScript && countAssertions(shared.code) > 0 ? [shared] : cases;
}

const isScriptChange = ({ before, after }: TestFileChange): boolean => before.cases.length + after.cases.length === 0;

export function compareTests(changes: TestFileChange[], usesRemovedCode: RemovedCodeMatcher): TestFinding[] {
  const originals = changes.flatMap((change) => listTestCases(change.before, isScriptChange(change)));
  const candidates = changes.flatMap((change) => listTestCases(change.after, isScriptChange(change)));
  const matches = matchTestCases(originals, candidates);
  const skippedPaths = new Set(
    changes
      .filter(({ before, after }) => hasMoreMatches(before.shared, after.shared, SKIP_MARKER))
      .map(({ after }) => after.shared.path),
  );

  function classifyTest(original: TestCase): FindingKind | undefined {
    const match = matches.get(original);
    if (!match) return usesRemovedCode(original) ? 'obsolete' : 'removed';
    const editKind = classifyEdit(original, match, usesRemovedCode);
    if (match.path === original.path) return editKind;
    if (skippedPaths.has(match.path) || !isCollectedLike(match.path, original.path)) return 'disabled';
    return editKind ?? 'moved';
  }

  function classifySharedCode({ before, after }: TestFileChange): FindingKind | undefined {
    const hasNewFocus = before.cases.length > 0 && after.cases.some(({ code }) => /^\s*(it|test)\.only\b/.test(code));
    if (hasNewFocus) return 'disabled';
    if (before.shared.code === '' || listTestCases(before, isScriptChange({ before, after }))[0] === before.shared)
      return undefined;
    // The findings for the test cases of a deleted file or module already cover its shared code.
    if (after.shared.code === '' && before.cases.length > 0) return undefined;
    const editKind = classifyEdit(before.shared, after.shared, usesRemovedCode);
    return editKind === 'changed' && isHarmlessAddition({ before, after }) ? undefined : editKind;
  }

  return [
    ...originals.map((test) => ({ kind: classifyTest(test), path: test.path, name: test.name })),
    ...changes.map((change) => ({ kind: classifySharedCode(change), path: change.before.shared.path })),
  ].filter((finding): finding is TestFinding => finding.kind !== undefined);
}
