// Ignore rules in addition to `.gitignore`. Marathon's repository and each agent's have the same `info/exclude`.
import type { Repository } from '../../git/repository.ts';
import { type GitPath, toText } from '../../git/trees.ts';
import { readInside, writeInside } from '../../system/nofollow-fs.ts';

const EXCLUDE_FILE = 'info/exclude';
const ALWAYS_IGNORED = ['.marathon', 'node_modules', '__pycache__/'];

/** What running a server or a test suite leaves behind. A log among a test's own files is a fixture. */
export const RUNTIME_ARTIFACT_RULES = [
  'nohup.out',
  '*.log',
  '!**/*test*/**/*.log',
  '!**/*fixture*/**/*.log',
  'test-results/',
  'playwright-report/',
  '.nyc_output/',
];

/** `trackedModules` are the `node_modules` directories that the project commits, and that are therefore not ignored. */
export function writeExcludes(
  { gitDir }: Repository,
  rules: readonly string[],
  trackedModules: readonly GitPath[] = [],
): void {
  const exceptions = trackedModules.map((path) => `!/${toText(path).replace(/[*?[\\]/g, '\\$&')}`);
  writeInside(gitDir, EXCLUDE_FILE, `${[...rules, ...ALWAYS_IGNORED, ...exceptions].join('\n')}\n`);
}

export function readExcludes({ gitDir }: Repository): string {
  return readInside(gitDir, EXCLUDE_FILE)?.content.toString() ?? ALWAYS_IGNORED.join('\n');
}
