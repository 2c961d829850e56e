import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';

/** Returns the root of the git repository that contains `directory`, if any. */
export function findRepositoryRoot(directory: string): string | undefined {
  if (existsSync(join(directory, '.git'))) return directory;
  return dirname(directory) === directory ? undefined : findRepositoryRoot(dirname(directory));
}
