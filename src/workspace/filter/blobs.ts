import type { Repository } from '../../git/repository.ts';
import { SUBMODULE_MODE, type TreeEntry } from '../../git/trees.ts';

/** GitHub's file size limit. */
export const MAX_FILE_BYTES = 100 * 2 ** 20;

/** Longer than any searched string, so that a match that spans two chunks is found. */
const CHUNK_OVERLAP_BYTES = 4096;

export interface BlobSearchResult {
  size: number;
  matches: Set<string>;
}

export function getBlobIds(entries: ReadonlyArray<TreeEntry | undefined>): string[] {
  return entries.flatMap((entry) => (entry && entry.mode !== SUBMODULE_MODE ? [entry.id] : []));
}

/** Searches the blobs `ids` as a stream, in constant memory. `search` receives latin1-decoded chunks. */
export async function searchBlobs(
  repository: Repository,
  ids: readonly string[],
  search: (text: string) => string[],
): Promise<Map<string, BlobSearchResult>> {
  const blobs = new Map<string, BlobSearchResult>();
  if (ids.length === 0) return blobs;
  let blob: BlobSearchResult = { size: 0, matches: new Set() };
  let header = '';
  let previousTail = '';
  let remainingBytes = 0;

  function consumeChunk(chunk: Buffer): number {
    if (remainingBytes === 0) {
      const end = chunk.indexOf('\n') + 1;
      header += chunk.toString('latin1', 0, end || undefined);
      if (end === 0) return chunk.length;
      const [id = '', , size] = header.trim().split(' ');
      blob = { size: Number(size ?? 0), matches: new Set() };
      blobs.set(id, blob);
      header = '';
      previousTail = '\n';
      remainingBytes = size === undefined ? 0 : blob.size + 1;
      return end;
    }
    const length = Math.min(remainingBytes, chunk.length);
    remainingBytes -= length;
    if (blob.size <= MAX_FILE_BYTES) {
      const text = previousTail + chunk.toString('latin1', 0, length);
      // Copy each match, because a sliced string would retain the whole chunk in memory.
      for (const match of search(text)) blob.matches.add(Buffer.from(match, 'latin1').toString('latin1'));
      previousTail = text.slice(-CHUNK_OVERLAP_BYTES);
    }
    return length;
  }

  await repository.git(['cat-file', '--batch', '--buffer'], {
    input: `${[...new Set(ids)].join('\n')}\n`,
    onOutput(chunk) {
      for (let offset = 0; offset < chunk.length;) offset += consumeChunk(chunk.subarray(offset));
    },
  });
  return blobs;
}
