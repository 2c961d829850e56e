// Exports the base branch's agent configuration, which agents cannot change.
import { mkdirSync } from 'node:fs';
import type { Repository } from '../git/repository.ts';
import { listBaseInstructionFiles } from './instructions.ts';
import { formatOmission } from './omitted-config.ts';

/** Claude Code follows imports to this depth. */
const MAX_IMPORT_DEPTH = 5;

/**
 * Writes `paths` of `commit`, and the files that its instructions import, to `directory`. Returns a notice that names
 * the instruction files in subdirectories.
 */
export async function exportBaseConfig(
  repository: Repository,
  { commit, paths, directory }: { commit: string; paths: string[]; directory: string },
): Promise<string[]> {
  mkdirSync(directory, { recursive: true });
  const listing = await repository.git(['ls-tree', '-r', '-z', '--name-only', commit]);
  const pendingFiles = new Set(listing.split('\0'));
  let batch = paths;
  for (let depth = 0; depth <= MAX_IMPORT_DEPTH && batch.length > 0; depth++) {
    for (const file of await repository.exportPaths(commit, batch, directory)) pendingFiles.delete(file);
    batch = listBaseInstructionFiles(directory).filter((file) => pendingFiles.delete(file));
  }
  const nestedFiles = [...pendingFiles].filter((file) => /\/(?:CLAUDE|AGENTS)\.md$/.test(file));
  return formatOmission("reviewers' instructions", nestedFiles, 'a CLI loads those from files that workers can change');
}
