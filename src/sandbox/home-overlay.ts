// Builds the sandbox's home directory from copies of caches and settings files.

import { appendFileSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { captureOutput } from '../process/capture-output.ts';
import { withoutCredentials } from '../secrets/credentials.ts';
import { isWithinDirectory, resolveRealPath } from '../system/paths.ts';
import { removeRecursively } from '../system/remove.ts';
import type { Mount } from './mounts.ts';
import { CACHE_CREDENTIAL_PATHS, type Toolchains } from './toolchains.ts';

const COPY_TIMEOUT_MS = 120_000;
const GIT_CONFIG = `[user]
\tname = github-actions[bot]
\temail = 41898282+github-actions[bot]@users.noreply.github.com
[safe]
\tdirectory = *
`;

export interface HomeOverlay {
  mounts: Mount[];
  secrets: string[];
  notices: string[];
}

interface OverlayPaths {
  home: string;
  /** Directory that holds each copy under the absolute path of its original. */
  store: string;
  pnpmStore: string;
  searchPath: string;
}

export async function createHomeOverlay(
  toolchains: Toolchains,
  { home, store, pnpmStore, searchPath }: OverlayPaths,
): Promise<HomeOverlay> {
  const result: HomeOverlay = {
    mounts: [],
    secrets: [],
    notices: [],
  };
  function prepareOverlayPath(path: string): string {
    mkdirSync(dirname(join(store, path)), { recursive: true });
    return join(store, path);
  }
  const addMount = (path: string): number => result.mounts.push({ kind: 'writable', path, from: join(store, path) });

  async function copyDirectory(path: string): Promise<void> {
    const args = [
      '-R',
      '-T',
      '--preserve=mode,timestamps,links',
      '--reflink=auto',
      resolveRealPath(path) ?? path,
      prepareOverlayPath(path),
    ];
    try {
      await captureOutput(['cp', ...args], { env: { PATH: searchPath }, timeout: COPY_TIMEOUT_MS });
      addMount(path);
    } catch {
      result.notices.push(`Agents work without a copy of ${path}, which is too large or cannot be read.`);
      await removeRecursively(prepareOverlayPath(path));
    }
  }
  const { copied } = toolchains;
  await Promise.all(
    copied
      .filter((path) => !copied.some((otherPath) => otherPath !== path && isWithinDirectory(otherPath, path)))
      .map(copyDirectory),
  );
  for (const name of CACHE_CREDENTIAL_PATHS) rmSync(join(store, home, name), { recursive: true, force: true });

  for (const path of toolchains.settings.filter((file) => statSync(file).isFile())) {
    const { text, secrets } = withoutCredentials(readFileSync(path, 'utf8'));
    writeFileSync(prepareOverlayPath(path), text);
    result.secrets.push(...secrets);
    addMount(path);
  }
  writeFileSync(prepareOverlayPath(join(home, '.gitconfig')), GIT_CONFIG);
  // By default, pnpm creates a new store inside a project that is on a different mount than its usual store.
  const pnpmSettings = prepareOverlayPath(join(home, '.config/pnpm/rc'));
  appendFileSync(pnpmSettings, '');
  if (!readFileSync(pnpmSettings, 'utf8').includes('store-dir'))
    appendFileSync(pnpmSettings, `\nstore-dir=${pnpmStore}\n`);
  writeFileSync(prepareOverlayPath(join(home, '.config/pnpm/config.yaml')), `storeDir: ${JSON.stringify(pnpmStore)}\n`);
  return result;
}
