// Marathon runs no git filter drivers, so it cannot commit a file that requires one, such as Git LFS or encryption.

import { type GitPath, joinRecords, splitRecords } from '../../git/trees.ts';
import type { WithholdReason } from '../filter/filter.ts';
import type { ShadowIndex } from '../worktree/shadow-index.ts';

export async function findPathsRequiringDrivers(
  shadowIndex: ShadowIndex,
  paths: readonly GitPath[],
): Promise<Map<GitPath, WithholdReason>> {
  const reasons = new Map<GitPath, WithholdReason>();
  const fields = splitRecords(
    await shadowIndex.git(['check-attr', '-z', '--stdin', 'filter'], { input: joinRecords(paths) }),
  );
  for (const [index, path] of paths.entries()) {
    const driver = fields[3 * index + 2] ?? '';
    if (driver === 'lfs') reasons.set(path, 'rejected');
    else if (/crypt|sops|secret/.test(driver)) reasons.set(path, 'secret');
  }
  return reasons;
}

/** Lists tracked files that require a filter driver. An earlier step may have replaced them with smudged content. */
export async function listFilesWithDrivers(shadowIndex: ShadowIndex): Promise<GitPath[]> {
  return [
    ...(await findPathsRequiringDrivers(shadowIndex, splitRecords(await shadowIndex.git(['ls-files', '-z'])))).keys(),
  ];
}
