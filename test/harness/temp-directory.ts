import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll } from '@jest/globals';
import { writeFiles } from './write-files.ts';

const createdDirectories: string[] = [];
afterAll(() => {
  for (const directory of createdDirectories) rmSync(directory, { recursive: true, force: true });
});

export function createTempDirectory(files: Record<string, string> = {}, parent = tmpdir()) {
  const directory = realpathSync(mkdtempSync(join(parent, 'marathon-test-')));
  createdDirectories.push(directory);
  writeFiles(directory, files);
  return directory;
}

export async function waitForFileContent(file: string) {
  while (!existsSync(file) || readFileSync(file, 'utf8') === '') await sleep(10);
  return readFileSync(file, 'utf8').trim();
}

export const COMMAND_LIMITS = { signal: new AbortController().signal, timeoutMs: 120_000 };
