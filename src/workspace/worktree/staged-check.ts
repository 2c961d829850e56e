import { isDeepStrictEqual } from 'node:util';
import type { ScannedFile, ShadowIndex } from './shadow-index.ts';

/**
 * Call right after staging. The returned function takes one scan to tell whether staging again would give the same
 * tree. `hasChanges` decides whether any of the scanned files would be staged.
 */
export function createStagedCheck(
  shadowIndex: ShadowIndex,
  hasChanges: (scannedFiles: ScannedFile[]) => boolean,
): () => Promise<boolean> {
  const ignoredPaths = shadowIndex.getScannedIgnored();
  return async () =>
    ignoredPaths !== undefined &&
    !hasChanges(await shadowIndex.scan()) &&
    shadowIndex.listUnreadable().length === 0 &&
    // A new `.gitignore` that ignores itself appears only here.
    isDeepStrictEqual(shadowIndex.getScannedIgnored(), ignoredPaths);
}
