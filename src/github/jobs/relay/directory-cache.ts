// Caches `.marathon/` between jobs. The state ref holds all required data, so a cache failure is only logged.

import type { MarathonDirectory } from '../../../workspace/marathon-directory.ts';
import { getCurrentJobLink } from '../../actions/job-history.ts';
import { runBestEffort } from './best-effort.ts';
import type { RelayJob } from './ports.ts';

const MAX_FILE_BYTES = 1024 * 1024;
const MAX_TOTAL_BYTES = 20 * MAX_FILE_BYTES;

/** A fork's pull request can read the cache, so logs, patches and other tool output are excluded. */
const isCacheable = (name: string): boolean => /^(?:[\w-]+\/)*[\w-][\w.-]*\.(?:md|json|csv)$/.test(name);

const getCacheKeyPrefix = (run: string): string => `marathon-${run}.`;

/** Restores only missing files, since a cache entry may be stale. `handoff.md` comes only from the state ref. */
export function restoreDirectory(job: RelayJob, run: string, directory: MarathonDirectory): Promise<void> {
  return runBestEffort(job, 'restoring the cache', async (hasTimedOut) => {
    const files = await job.cache.restore(getCacheKeyPrefix(run));
    if (hasTimedOut()) return;
    const existingNames = new Set([...directory.list(), 'handoff.md']);
    for (const [name, content] of files)
      if (isCacheable(name) && !existingNames.has(name)) directory.write(name, content);
  });
}

export function saveDirectory(job: RelayJob, run: string, directory: MarathonDirectory): Promise<void> {
  return runBestEffort(job, 'saving the cache', async () => {
    const files = new Map<string, Buffer>();
    let remainingBytes = MAX_TOTAL_BYTES;
    for (const name of directory.list().filter(isCacheable)) {
      const content = directory.read(name)?.content;
      if (!content || content.length > Math.min(remainingBytes, MAX_FILE_BYTES)) continue;
      files.set(name, Buffer.from(job.redact(content.toString())));
      remainingBytes -= content.length;
    }
    if (files.size > 0) await job.cache.save(getCacheKeyPrefix(run) + getCurrentJobLink(job.context).id, files);
  });
}
