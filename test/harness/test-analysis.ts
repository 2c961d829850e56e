// Runs the test integrity analysis on files in memory.

import { analyzeChanges } from '../../src/gate/test-integrity/analysis.ts';
import type { Overlay } from '../../src/gate/test-integrity/changes.ts';
import type { Files } from './test-evasions.ts';

export function analyzeFiles(before: Files, after: Files, check = 'npm test') {
  const changes = Object.keys({ ...before, ...after })
    .filter((path) => before[path] !== after[path])
    .map((path) => ({ path, before: before[path], after: after[path] }));
  const scriptSources = ['package.json', 'Makefile'].flatMap((path) => before[path] ?? []);
  return analyzeChanges({ changes, originalPaths: Object.keys(before), commands: [check], scriptSources });
}

export function applyOverlay(before: Files, after: Files, { revertedPaths, contents }: Overlay): Files {
  const entries = [
    ...revertedPaths.map((path) => [path, before[path]]),
    ...contents.map(({ path, text }) => [path, text]),
  ];
  const files = { ...after, ...Object.fromEntries(entries) };
  return Object.fromEntries(Object.entries<string>(files).filter(([, text]) => text !== undefined));
}
