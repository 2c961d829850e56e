import { existsSync, lstatSync, readdirSync, rmdirSync } from 'node:fs';

export function removeDirectoryIfEmpty(directory: string): void {
  if (existsSync(directory) && lstatSync(directory).isDirectory() && readdirSync(directory).length === 0)
    rmdirSync(directory);
}
