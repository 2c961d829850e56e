import { mkdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { MARATHON_DIRECTORY, openMarathonDirectory } from '../../../workspace/marathon-directory.ts';
import type { Cache } from './ports.ts';

/**
 * Archives are created and extracted in `stagingDirectory`, which agents cannot access, never in the work tree. The
 * path is part of a cache entry's version, so it must be identical in every job.
 */
export function createActionsCache(stagingDirectory: string): Cache {
  const path = join(stagingDirectory, MARATHON_DIRECTORY);
  const directory = openMarathonDirectory(stagingDirectory);
  async function prepareCache(): Promise<typeof import('@actions/cache') | undefined> {
    await rm(stagingDirectory, { recursive: true, force: true });
    mkdirSync(stagingDirectory, { recursive: true });
    const cache = await import('@actions/cache');
    return cache.isFeatureAvailable() ? cache : undefined;
  }
  return {
    async restore(prefix) {
      const key = await (await prepareCache())?.restoreCache([path], prefix, [prefix]);
      const names = key === undefined ? [] : directory.list();
      return new Map(names.map((name) => [name, directory.read(name)?.content ?? Buffer.alloc(0)]));
    },
    async save(key, files) {
      const cache = await prepareCache();
      for (const [name, content] of files) directory.write(name, content);
      await cache?.saveCache([path], key);
    },
  };
}
