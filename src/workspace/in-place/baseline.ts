// The baseline: the state of the user's directory at the start of a run.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Repository } from '../../git/repository.ts';
import { type GitPath, splitRecords } from '../../git/trees.ts';
import { writeInside } from '../../system/nofollow-fs.ts';
import { createPreexistingMatcher, NO_PREEXISTING_FILES } from '../worktree/preexisting-files.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

export interface Baseline {
  /** Commits the baseline. `stageFiles` stages the directory and returns its tree id. */
  record(stageFiles: () => Promise<string>): Promise<string>;
  /** Files ignored at the baseline are never staged, even if `.gitignore` changes: a restore would delete them. */
  wasIgnored(path: GitPath): boolean;
}

const IGNORED_PATHS_FILE = 'ignored-at-start.json';

export function openBaseline(repository: Repository, shadowIndex: ShadowIndex): Baseline {
  const file = join(shadowIndex.gitDirectory, IGNORED_PATHS_FILE);
  function loadIgnoredMatcher(): Baseline['wasIgnored'] {
    const { paths, at } = JSON.parse(readFileSync(file, 'utf8')) as { paths: GitPath[]; at: number };
    return createPreexistingMatcher(shadowIndex.root, paths, at);
  }
  let wasIgnored = existsSync(file) ? loadIgnoredMatcher() : NO_PREEXISTING_FILES.has;

  return {
    wasIgnored: (path) => wasIgnored(path),
    async record(stageFiles) {
      wasIgnored = NO_PREEXISTING_FILES.has;
      if (existsSync(shadowIndex.indexFile)) {
        const newlyIgnored = splitRecords(await shadowIndex.git(['ls-files', '-z', '-c', '-i', '--exclude-standard']));
        await shadowIndex.setEntries(newlyIgnored.map((path) => [path, undefined]));
      }
      const tree = await stageFiles();
      const [commit, paths] = await Promise.all([
        repository.commit({ tree, parents: [], message: 'The directory at the start', internal: true }),
        shadowIndex.listIgnored(),
      ]);
      writeInside(shadowIndex.gitDirectory, IGNORED_PATHS_FILE, JSON.stringify({ paths, at: Date.now() }));
      wasIgnored = loadIgnoredMatcher();
      writeInside(repository.gitDir, `refs/starts/${commit}`, `${commit}\n`);
      shadowIndex.setHead(commit);
      return commit;
    },
  };
}
