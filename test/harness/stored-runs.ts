// Access to the stored runs in test/fixtures/format-N. The bundle of 10731a8 stored those of format 1.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { projectRoot } from './build.ts';

const STATE_REF = 'refs/marathon/runs/1';

export const getFixturePath = (name: string, format = 1) => join(projectRoot, `test/fixtures/format-${format}`, name);

/** Extracts the run `name` into `directory`, and returns the directory that holds its journal and texts. */
function extractRun(name: string, directory: string): string {
  const archive = getFixturePath(`${name}.tar.gz`);
  if (existsSync(archive)) {
    execFileSync('tar', ['xzf', archive, '-C', directory]);
    return join(directory, 'state/runs/1');
  }
  const runGit = (...args: string[]) => execFileSync('git', args, { cwd: directory, stdio: 'pipe' });
  runGit('init', '-q');
  runGit('fetch', '-q', getFixturePath(`${name}.bundle`), STATE_REF);
  runGit('checkout', '-q', 'FETCH_HEAD');
  return directory;
}

/** Returns the journal text of the stored run `name`, and its stored texts by file name. */
export function loadStoredRun(name: string) {
  const directory = mkdtempSync(join(tmpdir(), 'marathon-fixture-'));
  try {
    const root = extractRun(name, directory);
    const paths = readdirSync(root, { recursive: true, encoding: 'utf8' }).sort();
    const readText = (path: string) => readFileSync(join(root, path), 'utf8');
    const textPaths = paths.filter((path) => /^texts\/.*\.\w+$/.test(path));
    return {
      journal: paths
        .filter((path) => /^journal.*\.jsonl$/.test(path))
        .map(readText)
        .join(''),
      texts: new Map(textPaths.map((path) => [path.slice('texts/'.length), readText(path)])),
    };
  } finally {
    rmSync(directory, { recursive: true, force: true });
  }
}
