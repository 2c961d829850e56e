import { createPatches } from '../../git/patches.ts';
import type { Repository } from '../../git/repository.ts';
import { type Change, toText } from '../../git/trees.ts';
import { isUnstorable } from '../../run/selectors.ts';
import type { FilterResult } from '../workspace.ts';
import type { ChangeFilter, WithholdReason } from './filter.ts';

const MAX_PATCH_LENGTH = 10 << 20;

export interface RejectedChange {
  change: Change;
  reason: WithholdReason;
}

export async function reportWithheld(
  { repository, filter }: { repository: Repository; filter: ChangeFilter },
  rejected: readonly RejectedChange[],
): Promise<FilterResult['withheld']> {
  const storable = rejected.filter((entry) => !isUnstorable(entry) && (entry.change.before || entry.change.after));
  const patches = await createPatches(
    repository,
    storable.map(({ change }) => change),
  );
  return rejected.map(({ change, reason }) => {
    const path = filter.redact(toText(change.path));
    const patch = patches.get(change.path);
    return patch && patch.length <= MAX_PATCH_LENGTH ? { path, reason, patch } : { path, reason };
  });
}
