import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Environment } from './launcher.ts';

/** Resolves `name` on `PATH`. Skips relative `PATH` entries, because agents could write to them. */
export function findExecutable(
  name: string,
  environment: Environment,
  windowsExtensions = ['.exe', '.cmd', '.bat'],
): string | undefined {
  const extensions = process.platform === 'win32' ? windowsExtensions : [''];
  return (environment.PATH ?? environment.Path ?? '')
    .split(delimiter)
    .filter(isAbsolute)
    .flatMap((directory) => extensions.map((extension) => join(directory, name + extension)))
    .find(isExecutable);
}

/** Resolves an executable that starts without a shell, or throws. Call it once, before any agent runs. */
export function requireExecutable(name: string, environment: Environment): string {
  const executable = findExecutable(name, environment, ['.exe']);
  if (!executable) throw new Error(`Marathon needs \`${name}\`, which is not on PATH. Install it and try again.`);
  return executable;
}

function isExecutable(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
