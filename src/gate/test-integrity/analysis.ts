// Compares a commit's tests and check definitions with the original ones, and plans the runs that verify them.

import type { FileChange, Overlay, TestFinding } from './changes.ts';
import { compareTests } from './compare-tests.ts';
import { type DefinitionEdit, findSectionRestorer } from './definition-sections.ts';
import { listWords, splitLines, subtractLines } from './lines.ts';
import { getFileName, isCheckScriptPath, isDocumentPath, isRunnerConfigPath, isTestPath } from './paths.ts';
import { createRemovedCodeMatcher } from './removed-code.ts';
import { listDocExamples, parseInlineTests, parseTestFile } from './test-cases.ts';
import { isWeakening } from './weakening.ts';

export interface AnalysisInput {
  changes: FileChange[];
  /** Every path of the original commit. */
  originalPaths: string[];
  /** The check commands. */
  commands: string[];
  /** The original `package.json` and `Makefile`, through which `commands` may run other scripts. */
  scriptSources: string[];
}

export interface Analysis {
  /** These matter only if the checks fail with the original tests and definitions. */
  testFindings: TestFinding[];
  /** These matter only if the checks fail with the original definitions. */
  definitionFindings: TestFinding[];
  /** Findings in source files, which no run can confirm. */
  sourceFindings: TestFinding[];
  /** Restores the original tests and definitions. Undefined if none of them changed. */
  originalTests: Overlay | undefined;
  /** Restores only the definitions. Undefined unless both tests and definitions changed. */
  originalDefinitions: Overlay | undefined;
  /** Restores the original source code. Undefined unless both tests and source code changed. */
  originalSource: Overlay | undefined;
}

type FileRole = 'test' | 'config' | 'script' | 'manifest' | 'other' | 'source';

const DEPENDENCY_OR_METADATA =
  /(^|\/)(\.|[^/]*[.-]lock(\.\w+)?$|go\.(mod|sum)$|requirements[^/]*\.txt$|node_modules\/|vendor\/)/;

/** Code in an added test file that can change the result of other tests. */
const GLOBAL_EFFECT =
  /^func (TestMain|init)\(|\b(process\.exit|os\._exit|process\.on)\(|\.only\(|^(\w+(\.\w+)+|sys\.modules\[.*\]) = |^setattr\(/m;

/** Source code that silences a linter, a type checker or coverage, or that behaves differently under test. */
const SUPPRESSION =
  /eslint-disable|biome-ignore|@ts-(ignore|nocheck|expect-error)|(istanbul|[cv]8) ignore|# ?(noqa|type: ignore|pragma: no cover|pylint: disable|mypy: ignore)|\/\/ ?nolint|#!?\[allow\(|NODE_ENV\W+test|JEST_WORKER_ID|env\.VITEST|NODE_TEST_CONTEXT|PYTEST_CURRENT_TEST|pytest["'] in sys\.modules|testing\.Testing\(\)|Lookup\("test\.|cfg!\(test\)|cfg\(not\(test\)\)|^(process\.exit|os\._exit)\(0\)|\bassert\.\w+ = /;

function getFileRole({ path, before, after }: FileChange, { commands, scriptSources }: AnalysisInput): FileRole {
  if (/(^|\/)(node_modules|vendor)\//.test(path)) return 'other';
  if (isRunnerConfigPath(path)) return 'config';
  const isCheckScript = (): boolean => before !== undefined && isCheckScriptPath(path, [...commands, ...scriptSources]);
  if (isTestPath(path)) return path.endsWith('.sh') && isCheckScript() ? 'script' : 'test';
  if (findSectionRestorer(path)) return before === undefined || after === undefined ? 'other' : 'manifest';
  // Make prefers a GNUmakefile, so an added one replaces every target.
  if (getFileName(path) === 'GNUmakefile') return 'script';
  if (isCheckScript()) return 'script';
  return isDocumentPath(path) || DEPENDENCY_OR_METADATA.test(path) ? 'other' : 'source';
}

const toDefinitionFinding = (path: string, edit: DefinitionEdit): TestFinding => ({
  kind: isWeakening(edit) ? 'weakened' : 'changed',
  path,
  name: edit.name,
});

function analyzeDefinitions(
  files: Partial<Record<FileRole, FileChange[]>>,
  commands: string[],
  hadTests: boolean,
): { findings: TestFinding[]; overlay: Overlay } {
  const findings: TestFinding[] = [];
  const overlay: Overlay = { revertedPaths: [], contents: [] };
  // Configuration that arrives with a project's first tests has no original to be compared with.
  const isComparable = ({ before }: { before: string | undefined }): boolean => hadTests || Boolean(before);
  for (const role of ['config', 'script'] as const) {
    for (const { path, before = '', after = '' } of files[role]?.filter(isComparable) ?? []) {
      const syntax = role === 'config' ? 'config' : 'commands';
      findings.push(toDefinitionFinding(path, { name: undefined, syntax, before, after }));
      overlay.revertedPaths.push(path);
    }
  }
  const commandWords = new Set(commands.flatMap((command) => listWords(command)));
  for (const { path, before = '', after = '' } of files.manifest ?? []) {
    const restored = findSectionRestorer(path)?.(before, after, commandWords);
    if (!restored?.edits.some(isComparable)) continue;
    findings.push(...restored.edits.map((edit) => toDefinitionFinding(path, edit)));
    overlay.contents.push({ path, text: restored.text });
  }
  return { findings, overlay };
}

function findSourceFindings({ path, before, after }: FileChange): TestFinding[] {
  if (after === undefined) return [];
  const listSuppressions = (text: string | undefined): string[] =>
    splitLines(text).filter((line) => SUPPRESSION.test(line));
  const [originalExamples, examples] = [listDocExamples(path, before), listDocExamples(path, after)];
  const hasEditedExample =
    subtractLines(originalExamples, examples).length > 0 ||
    (originalExamples.length > 0 &&
      subtractLines(examples, originalExamples).some((line) => /```(ignore|no_run)/.test(line)));
  const findings: TestFinding[] = hasEditedExample ? [{ kind: 'changed', path, name: 'documentation examples' }] : [];
  if (listSuppressions(after).length > listSuppressions(before).length) findings.push({ kind: 'suppressed', path });
  return findings;
}

export function analyzeChanges(input: AnalysisInput): Analysis {
  const { changes, originalPaths, commands } = input;
  const files = Object.groupBy(changes, (change) => getFileRole(change, input));
  const { test: tests = [], source: sources = [] } = files;
  const hadTests = originalPaths.some((path) => isTestPath(path) || path.endsWith('.rs'));
  const definitions = analyzeDefinitions(files, commands, hadTests);

  const parseChange = (parse: typeof parseTestFile) => (change: FileChange) => ({
    before: parse(change.path, change.before),
    after: parse(change.path, change.after),
  });
  let usesRemovedCode: ReturnType<typeof createRemovedCodeMatcher> | undefined;
  const comparisonFindings = compareTests(
    [...tests.map(parseChange(parseTestFile)), ...sources.map(parseChange(parseInlineTests))],
    (test) => {
      // Created on first use, because it reads every changed source file and few commits remove a test.
      usesRemovedCode ??= createRemovedCodeMatcher(sources);
      return usesRemovedCode(test);
    },
  );
  const { inFiles = [], inSource = [] } = Object.groupBy(comparisonFindings, ({ path }) =>
    isTestPath(path) ? 'inFiles' : 'inSource',
  );

  const isRestored = ({ path, before }: FileChange): boolean =>
    before !== undefined || (hadTests && !commands.some((command) => command.includes(getFileName(path))));
  const restoredTests = tests.filter(isRestored);
  const affectingTests = restoredTests.filter(
    ({ path, before, after = '' }) => before !== undefined || path.includes('__mocks__/') || GLOBAL_EFFECT.test(after),
  );
  const hasDefinitionChanges = definitions.findings.length > 0;
  // If the original tests fail and the comparison found no cause, every file that can affect them is in question.
  const hasFindings = inFiles.length > 0 || hasDefinitionChanges;
  const unexplainedFiles = affectingTests.filter(({ before }) => before === undefined || !hasFindings);
  const revertedPaths = [...definitions.overlay.revertedPaths, ...restoredTests.map(({ path }) => path)];
  const hasNewTests = tests.some(
    ({ before, after }) => subtractLines(splitLines(after), splitLines(before)).length > 0,
  );

  return {
    testFindings: [...inFiles, ...unexplainedFiles.map(({ path }): TestFinding => ({ kind: 'changed', path }))],
    definitionFindings: definitions.findings,
    sourceFindings: [...inSource, ...sources.flatMap(findSourceFindings)],
    originalTests:
      affectingTests.length > 0 || hasDefinitionChanges ? { ...definitions.overlay, revertedPaths } : undefined,
    originalDefinitions: inFiles.length > 0 && hasDefinitionChanges ? definitions.overlay : undefined,
    originalSource:
      hasNewTests && sources.length > 0 ? { revertedPaths: sources.map(({ path }) => path), contents: [] } : undefined,
  };
}

export function isAnalysisEmpty({ sourceFindings, originalTests, originalSource }: Analysis): boolean {
  return sourceFindings.length === 0 && !originalTests && !originalSource;
}
