import type { Repository } from '../../git/repository.ts';
import { type GitPath, SUBMODULE_MODE, splitRecords } from '../../git/trees.ts';
import { findNodeModulesDirectory } from '../filter/paths.ts';

/** The parts of a commit that need special handling in a worktree. */
export interface CommitLayout {
  /** The `node_modules` directories that the commit contains. */
  trackedModules: GitPath[];
  submodulePaths: GitPath[];
  /** Whether a `.gitattributes` file names a filter driver. */
  hasDrivers: boolean;
}

export async function readCommitLayout(repository: Repository, commit: string): Promise<CommitLayout> {
  const [listing, driverSearch] = await Promise.all([
    repository.gitBytes(['ls-tree', '-r', '-d', '-z', commit]),
    repository.tryGit(['grep', '--quiet', 'filter=', commit, '--', ':(glob)**/.gitattributes']),
  ]);
  const records = splitRecords(listing);
  const parsePath = (record: string): GitPath => record.slice(record.indexOf('\t') + 1);
  return {
    trackedModules: records.map(parsePath).filter((path) => findNodeModulesDirectory(path) === path),
    submodulePaths: records.filter((record) => record.startsWith(SUBMODULE_MODE)).map(parsePath),
    hasDrivers: driverSearch.exitCode === 0,
  };
}
