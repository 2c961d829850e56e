// Selects the toolchains, caches and settings files from earlier workflow steps that the sandbox exposes.

import { existsSync, readdirSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join, relative } from 'node:path';
import type { Environment } from '../process/launcher.ts';
import { isWithinDirectory, resolveRealPath } from '../system/paths.ts';

export interface Toolchains {
  /** Paths mounted read-only. */
  shown: string[];
  /**
   * Directories that package managers write to. Agents get copies, because the originals are executed by later steps,
   * cached for other workflows, and persist on a self-hosted runner.
   */
  copied: string[];
  /** Settings files, copied without their credentials. */
  settings: string[];
}

const splitOnWhitespace = (text: string): string[] => text.trim().split(/\s+/);

/** An allowlist of paths in the home directory, because no denylist of credential locations is complete. */
const HOME_ALLOWLIST = {
  shown: splitOnWhitespace('.nvm .rustup .pyenv .rbenv .rvm .asdf .sdkman .volta .ghcup setup-pnpm'),
  copied: splitOnWhitespace(`
    .npm .cache .pnpm-store .yarn .bun .deno .node-gyp .cargo/bin .cargo/registry .cargo/git go .m2/repository .m2/wrapper
    .gradle/caches .gradle/wrapper .gradle/jdks .ivy2/cache .nuget/packages .dotnet/tools .gem/ruby .composer/cache .mix
    .pub-cache/hosted .hex/packages .stack .cabal/packages .local/bin .local/lib .local/pipx .local/share/pnpm .local/share/uv/python
    .local/share/uv/tools .local/share/pipx .local/share/mise .local/share/virtualenvs .local/share/gem/ruby`),
  settings: splitOnWhitespace(`
    .npmrc .yarnrc .yarnrc.yml .config/pip/pip.conf .pip/pip.conf .config/uv/uv.toml .cargo/config.toml .bundle/config
    .m2/settings.xml .m2/toolchains.xml .config/go/env .config/pnpm/rc .config/mise/config.toml .tool-versions`),
};
/** Credential files that tools store inside their cache directories. */
export const CACHE_CREDENTIAL_PATHS = splitOnWhitespace(
  '.cache/huggingface/token .cache/huggingface/stored_tokens .npm/_logs .stack/upload',
);

/** Toolchains into which packages are installed. */
const WRITABLE_TOOLCHAIN = /^(?:node|Python|PyPy|Ruby)\/[^/]+\/[^/]+/;
const TOOLCHAIN_VARIABLE =
  /^(?!GITHUB_|RUNNER_|XDG_|GNUPG)\w*(?:JAVA|JDK|SDK|NDK|DOTNET|GO|CONDA|FLUTTER|VIRTUAL)\w*?(?:HOME|ROOT|PREFIX|ENV)/;

/** Returns the parent of a `bin` directory, because executables need the sibling `lib`. */
function getInstallationRoot(directory: string): string {
  return /^(?:\.?bin|sbin|shims|condabin)$/.test(basename(directory)) ? dirname(directory) : directory;
}

/** Excludes the top-level files of a tool's directory in `home`, such as `~/.pulumi`, which may hold credentials. */
function withoutTopLevelFiles(directory: string, home: string): string[] {
  if (
    !relative(home, directory).match(/^\.(?:config\/)?\w[^/]*$/) ||
    HOME_ALLOWLIST.shown.includes(basename(directory))
  )
    return [directory];
  const entries = readdirSync(directory, { withFileTypes: true });
  return entries
    .filter((entry) => entry.isDirectory() || entry.name === 'pyvenv.cfg')
    .map(({ name }) => join(directory, name));
}

export function getPnpmStore(env: Environment, home: string): string {
  return join(env.PNPM_HOME ?? join(home, '.local/share/pnpm'), 'store');
}

/** `isRestricted` identifies directories that must not be exposed as a whole, such as `home` itself. */
export function findToolchains(
  env: Environment,
  home: string,
  isRestricted: (directory: string) => boolean,
): Toolchains {
  const resolveExisting = (paths: Array<string | undefined>): string[] => [
    ...new Set(paths.flatMap((path) => (path && isAbsolute(path) ? (resolveRealPath(path) ?? []) : []))),
  ];
  const findInHome = (names: string[]): string[] =>
    names.map((name) => join(home, name)).filter((path) => existsSync(path));
  const resolveVariablePaths = (pattern: RegExp): string[] =>
    resolveExisting(
      Object.keys(env)
        .filter((name) => pattern.test(name))
        .map((name) => env[name]),
    );
  const pathDirectories = resolveExisting(env.PATH?.split(delimiter) ?? []);
  const toolCache = resolveRealPath(env.RUNNER_TOOL_CACHE);
  const writableToolchains = pathDirectories.flatMap((directory) => {
    const version = toolCache && WRITABLE_TOOLCHAIN.exec(relative(toolCache, directory))?.[0];
    return toolCache && version ? [join(toolCache, version)] : [];
  });

  // For a directory such as `~/.cargo`, only the allowlisted entries may be exposed.
  const isPartlyRestricted = (directory: string): boolean =>
    isRestricted(directory) ||
    [...HOME_ALLOWLIST.copied, ...HOME_ALLOWLIST.settings].some(
      (name) => join(home, name) !== directory && isWithinDirectory(directory, join(home, name)),
    );
  const installations = pathDirectories.flatMap((directory) => {
    const installation = getInstallationRoot(directory);
    return installation === directory || isPartlyRestricted(installation)
      ? [directory]
      : withoutTopLevelFiles(installation, home);
  });
  const configuredCaches = [
    ...resolveVariablePaths(/^(?!RUNNER_|XDG_)\w*CACHE(?:_DIR|_FOLDER)?$|^UV_\w+_DIR$|^PLAYWRIGHT_BROWSERS_PATH$/i),
    ...resolveExisting([getPnpmStore(env, home), env.VIRTUAL_ENV]),
  ];
  return {
    shown: [
      ...findInHome(HOME_ALLOWLIST.shown),
      ...resolveExisting([toolCache]),
      ...installations,
      ...resolveVariablePaths(TOOLCHAIN_VARIABLE),
    ]
      .filter((directory) => !isPartlyRestricted(directory))
      .concat(resolveVariablePaths(/^(?:NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(?:REQUESTS|CURL)_CA_BUNDLE)$/)),
    copied: [
      ...new Set([
        ...findInHome(HOME_ALLOWLIST.copied),
        ...writableToolchains,
        ...configuredCaches.filter((directory) => !isPartlyRestricted(directory)),
      ]),
    ],
    settings: [
      ...findInHome(HOME_ALLOWLIST.settings),
      ...resolveVariablePaths(/^(?:NPM_CONFIG_USERCONFIG|PIP_CONFIG_FILE)$/i),
    ],
  };
}
