// Finds the files and directories of the clouds' logins, which agents may neither read nor change.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { DEFAULT_LOGIN_DIRECTORIES, LOGIN_PATH_VARIABLES, WORKSPACE_LOGIN_FILE } from '../secrets/cloud-logins.ts';
import { isDistinctive, withoutCredentials } from '../secrets/credentials.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../system/paths.ts';

const MAX_CREDENTIAL_FILE_BYTES = 100_000;

interface LoginSearch {
  /** The unfiltered environment, and the one that sandboxed processes receive. */
  jobEnv: Environment;
  env: Environment;
  /** Real paths. */
  workTree: string;
  home: string;
  /** The base of a variable's relative path. */
  cwd: string;
}

/** Returns the real path that each login variable of `env` names, if it exists, by the variable's name. */
export function resolveLoginVariables(env: Environment, cwd: string): Map<string, string> {
  return new Map(
    LOGIN_PATH_VARIABLES.flatMap((name): Array<[string, string]> => {
      const path = resolveRealPath(env[name] && resolve(cwd, env[name]));
      return path ? [[name, path]] : [];
    }),
  );
}

/** Lists the real paths of the logins, except those that a variable in `pass-env` names. */
export function findLoginPaths({ jobEnv, env, workTree, home, cwd }: LoginSearch): string[] {
  const workspaceFiles = readdirSync(workTree, { withFileTypes: true })
    .filter((entry) => entry.isFile() && WORKSPACE_LOGIN_FILE.test(entry.name))
    .map(({ name }) => join(workTree, name));
  const paths = new Set([
    ...resolveLoginVariables(jobEnv, cwd).values(),
    ...resolveRealPaths(DEFAULT_LOGIN_DIRECTORIES.map((name) => join(home, name))),
    ...workspaceFiles,
  ]);
  const passedPaths = new Set(resolveLoginVariables(env, cwd).values());
  // `AWS_CONFIG_FILE=/dev/null` turns that file off.
  const isHideable = (path: string): boolean =>
    statSync(path).isFile() || (statSync(path).isDirectory() && !isWithinDirectory(path, workTree));
  return [...paths.difference(passedPaths)].filter(isHideable);
}

export function isCredentialFile(path: string): boolean {
  const stats = statSync(path);
  return stats.isFile() && stats.size < MAX_CREDENTIAL_FILE_BYTES;
}

/** Returns the secrets in the files among `paths`. A setting such as `credential_source = Environment` is none. */
export const readFileSecrets = (paths: readonly string[]): string[] =>
  [...new Set(paths)]
    .filter(isCredentialFile)
    .flatMap((path) => withoutCredentials(readFileSync(path, 'utf8')).secrets)
    .filter(isDistinctive);

/**
 * Copies the logins in `workTree` to `directory`, and returns the variables that name the copies. The sandbox empties
 * the originals, and an agent can then write them, although a login can name a command to run.
 */
export async function copyWorkTreeLogins(env: Environment, workTree: string, directory: string): Promise<Environment> {
  const realWorkTree = resolveRealPath(workTree) ?? workTree;
  const copyPaths: Record<string, string> = {};
  for (const [name, path] of resolveLoginVariables(env, workTree)) {
    if (!isWithinDirectory(realWorkTree, path)) continue;
    copyPaths[name] = join(directory, name);
    await cp(path, join(directory, name), { recursive: true, dereference: true });
  }
  return copyPaths;
}
