// The sandbox's mounts on a user's own machine. Unlike a runner's, the work tree is neither prepared nor sanitized.
import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../system/paths.ts';
import { listHiddenDirectories, listHiddenFiles } from './hidden-paths.ts';
import { createHomeOverlay } from './home-overlay.ts';
import { createSecretMount } from './launch-mounts.ts';
import { buildCommonMounts, findCredentialFiles, type SandboxLayout } from './layout.ts';
import { createMounts, type Mount } from './mounts.ts';
import { CACHE_CREDENTIAL_PATHS, findToolchains, getPnpmStore } from './toolchains.ts';

export interface LocalLayoutOptions {
  /** Marathon's own environment, and the filtered one that sandboxed processes receive. */
  jobEnv: Environment;
  env: Environment;
  /** The real paths of the project's root and of the user's home directory. */
  workTree: string;
  home: string;
  /** A directory for the sandbox's own files, inside one of `hiddenDirectories`. */
  privateDirectory: string;
  /** Further directories to hide, in case they are outside `home`. */
  hiddenDirectories: Array<string | undefined>;
  /** The real paths of the clouds' logins. Git must ignore those in `workTree`. */
  loginPaths: string[];
}

/** The caches in the home directory that commands may use. They hold programs that the user later runs. */
const PACKAGE_CACHES =
  `.npm .pnpm-store .bun/install/cache .node-gyp .cargo/registry .cargo/git go/pkg .m2/repository .m2/wrapper
  .gradle/caches .gradle/wrapper .gradle/jdks .ivy2/cache .nuget/packages .composer/cache .pub-cache/hosted
  .hex/packages .cabal/packages`.split(/\s+/);
/** The same, in the directory that every application caches in. */
const PACKAGE_CACHE_NAMES =
  `pip uv pypoetry pipenv pdm pre-commit yarn pnpm node node-gyp deno go-build composer coursier ccache ms-playwright
  Cypress puppeteer prisma electron`.split(/\s+/);
/** Yarn loads packages from these archives, so checks and the user need the ones that an agent adds. */
const SHARED_CACHE = '.yarn/berry/cache';

/** Lists the paths of all package caches, whether they exist or not. `cacheDirectory` is relative to `home`. */
export const listPackageCaches = (home: string, cacheDirectory: string): string[] =>
  [...PACKAGE_CACHES, SHARED_CACHE, ...PACKAGE_CACHE_NAMES.map((name) => join(cacheDirectory, name))].map((name) =>
    join(home, name),
  );

/** An agent CLI reads these with its sign-in, so they stay empty. */
export const SHELL_STARTUP_FILES = '.bashrc .bash_profile .bash_login .profile .zshenv .zshrc .zprofile .zlogin'.split(
  ' ',
);

export async function prepareLocalLayout(options: LocalLayoutOptions): Promise<SandboxLayout> {
  const { jobEnv, env, workTree, home, loginPaths } = options;
  const seedDirectory = join(options.privateDirectory, 'seed');
  const [store, emptyFile] = [join(seedDirectory, 'copies'), join(seedDirectory, 'empty')];
  mkdirSync(join(seedDirectory, 'tmp'), { recursive: true });
  writeFileSync(emptyFile, '');

  const hidden = [...listHiddenDirectories(jobEnv), ...resolveRealPaths(options.hiddenDirectories), '/tmp', workTree];
  const isRestricted = (directory: string): boolean =>
    [...hidden, home].some((restrictedPath) => isWithinDirectory(directory, restrictedPath));
  const excludeWorkTree = (paths: string[]): string[] => paths.filter((path) => !isWithinDirectory(workTree, path));
  const resolveInHome = (names: string[]): string[] => resolveRealPaths(names.map((name) => join(home, name)));
  const toolchains = findToolchains(env, home, isRestricted);
  const pnpmStore = getPnpmStore(env, home);
  const overlay = await createHomeOverlay(
    { shown: [], copied: [], settings: excludeWorkTree(toolchains.settings) },
    { home, store, pnpmStore, searchPath: '' },
  );
  const cacheDirectory = join(home, '.cache');
  const configuredCaches = toolchains.copied.filter((path) => /cache[^/]*$/i.test(path) && path !== cacheDirectory);
  const cachePaths = [...listPackageCaches(home, '.cache'), pnpmStore, ...configuredCaches];
  const sharedCaches = excludeWorkTree(resolveInHome([SHARED_CACHE]));
  const caches = excludeWorkTree([...new Set(cachePaths)]).filter((path) => {
    const realPath = resolveRealPath(path);
    return realPath && statSync(realPath).isDirectory() && !isRestricted(realPath) && !sharedCaches.includes(realPath);
  });
  const isCache = (path: string): boolean =>
    path === cacheDirectory || caches.some((cache) => isWithinDirectory(cache, path));
  const shown = excludeWorkTree([
    ...toolchains.shown,
    ...toolchains.copied,
    ...sharedCaches,
    ...resolveRealPaths(['/etc/resolv.conf']),
  ]).filter((path) => !isCache(path));
  return {
    home,
    workTree,
    seedDirectory,
    cacheLayers: caches.map((source) => ({ source, target: relative(seedDirectory, join(store, source)) })),
    mounts: [
      ...buildCommonMounts({ hidden, own: [home, ...caches], shown }, overlay.mounts, store),
      ...createMounts('writable', sharedCaches),
      ...resolveInHome(CACHE_CREDENTIAL_PATHS).map(createSecretMount),
      ...SHELL_STARTUP_FILES.map((name): Mount => ({ kind: 'readable', path: join(home, name), from: emptyFile })),
      { kind: 'writable', path: '/tmp', from: join(seedDirectory, 'tmp') },
    ],
    actionFiles: [],
    secretPaths: [...listHiddenFiles(jobEnv), ...excludeWorkTree([...findCredentialFiles(options), ...loginPaths])],
    workTreeSecrets: loginPaths
      .filter((path) => isWithinDirectory(workTree, path))
      .map((path) => relative(workTree, path)),
    secrets: overlay.secrets,
    notices: [],
  };
}
