import type { Repository } from './repository.ts';
import { type GitPath, splitRecords } from './trees.ts';

/** Returns the submodules that `.gitmodules` in `commit` declares, by path. `git submodule update` skips an optional one. */
export async function readDeclaredSubmodules(
  repository: Repository,
  commit: string,
): Promise<Map<GitPath, { isOptional: boolean }>> {
  const { stdout } = await repository.tryGit([
    'config',
    '--blob',
    `${commit}:.gitmodules`,
    '--no-includes',
    '-z',
    '--list',
  ]);
  const values = new Map(splitRecords(stdout).map((record) => record.split('\n') as [string, string]));
  const pathEntries = values.entries().filter(([key]) => /^submodule\..+\.path$/.test(key));
  return new Map(
    pathEntries.map(([key, path]) => [path, { isOptional: values.get(key.replace(/path$/, 'update')) === 'none' }]),
  );
}
