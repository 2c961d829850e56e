// What commands may read and write where the sandbox can only allow and deny paths, and cannot replace them.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { LaunchOptions } from '../../process/launcher.ts';
import { withoutCredentials } from '../../secrets/credentials.ts';
import { isWithinDirectory, resolveRealPath, resolveRealPaths } from '../../system/paths.ts';
import { listPackageCaches, SHELL_STARTUP_FILES } from '../local-layout.ts';
import { CACHE_CREDENTIAL_PATHS } from '../toolchains.ts';

/** Absolute paths without symlinks. `read` lists read-only paths inside those of `write`. */
export type FileRules = Record<'write' | 'read' | 'deny', string[]>;

const CREDENTIAL_PATHS = [
  ...`.ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .pgpass .pypirc .vault-token .terraform.d
  .password-store .config/gh .config/gcloud .config/op .config/git/credentials .cargo/credentials
  .cargo/credentials.toml .gem/credentials .bash_history .zsh_history Library/Keychains Library/Cookies`.split(/\s+/),
  ...['Google', 'Firefox'].map((name) => `Library/Application Support/${name}`),
  ...SHELL_STARTUP_FILES,
  ...CACHE_CREDENTIAL_PATHS,
];

/** Package managers need these files, so only one that holds a credential is denied. */
const REGISTRY_SETTINGS =
  '.npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .bundle/config .m2/settings.xml .gradle/gradle.properties'.split(
    ' ',
  );

/** The caches from which the user's own tools run programs. */
const PROGRAM_CACHE =
  /\/(?:\.npm|wrapper|jdks|uv|pypoetry|pre-commit|node|ms-playwright|Cypress|puppeteer|prisma|electron)$/;

const holdsCredential = (path: string): boolean =>
  statSync(path).isFile() && withoutCredentials(readFileSync(path, 'utf8')).secrets.length > 0;

/** Returns the rules for the user's `home` directory. */
export function getHomeRules(home: string): FileRules {
  const resolveInHome = (names: string[]): string[] => resolveRealPaths(names.map((name) => join(home, name)));
  const caches = ['.cache', 'Library/Caches'].flatMap((directory) => listPackageCaches(home, directory));
  return {
    write: [...new Set([...caches, join(home, 'Library/pnpm/store')])]
      .filter((path) => !PROGRAM_CACHE.test(path))
      .flatMap((path) => resolveRealPath(path) ?? []),
    read: [],
    deny: [...resolveInHome(CREDENTIAL_PATHS), ...resolveInHome(REGISTRY_SETTINGS).filter(holdsCredential)],
  };
}

/** Adds the paths of `launch` to `rules`. */
export function withLaunchPaths(rules: FileRules, { cwd, writable = [], readable = [] }: LaunchOptions): FileRules {
  const launchPaths = resolveRealPaths([cwd, ...writable]);
  // These settings can name programs that a CLI runs outside the sandbox.
  const settingsPaths = launchPaths.flatMap((path) => ['.claude', '.codex'].map((name) => join(path, name)));
  const excludesLaunchPaths = (path: string): boolean => !launchPaths.some((inner) => isWithinDirectory(path, inner));
  return {
    write: [...rules.write, ...launchPaths],
    read: [...rules.read, ...settingsPaths, ...resolveRealPaths(readable)].filter(excludesLaunchPaths),
    deny: rules.deny.filter(excludesLaunchPaths),
  };
}
