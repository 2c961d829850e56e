// Finds the package registries of the installed package managers, and those that a commit's lockfiles use.

import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { formatHostRule, parseAuthority } from '../../commands/host-rule.ts';
import type { Repository } from '../../git/repository.ts';
import type { Launcher } from '../../process/launcher.ts';
import { runCommand } from '../../process/run-command.ts';
import { getLiteralAddress } from './policy.ts';
import { buildProxyEnvironment } from './proxy-environment.ts';

export interface RegistryCommit {
  repository: Repository;
  /** A commit that no agent wrote. */
  commit: string;
  /** The project's directory, relative to the repository root. */
  subdirectory: string;
}

const QUERY_TIMEOUT_MS = 15_000;
/** Nothing listens here, so a tool that tries to update itself fails at once and does not wait for its own answer. */
const CLOSED_PORT = 1;
const PYPI_URL = 'https://pypi.org';
const MAVEN_CENTRAL_URLS = 'https://repo.maven.apache.org https://repo1.maven.org';

/** For each executable, a script that prints its registries' URLs. A tool that cannot be asked has its defaults here. */
const REGISTRY_SCRIPTS: Readonly<Record<string, string>> = {
  npm: 'npm config get registry; npm config list | grep "registry = "',
  pnpm: 'pnpm config get registry',
  yarn: 'yarn config get registry; yarn config get npmRegistryServer',
  corepack: 'echo "${COREPACK_NPM_REGISTRY:-https://registry.npmjs.org}" https://repo.yarnpkg.com',
  bun: 'echo https://registry.npmjs.org; grep -v "^ *#" bunfig.toml',
  deno: 'echo https://registry.npmjs.org https://jsr.io',
  python3: `python3 -m pip config list > /tmp/pip; grep -E "index-url|find-links" /tmp/pip; grep -q "[.]index-url" /tmp/pip || echo ${PYPI_URL}`,
  uv: `echo "\${UV_DEFAULT_INDEX:-\${UV_INDEX_URL:-${PYPI_URL}}} $UV_INDEX $UV_EXTRA_INDEX_URL"; grep -hE "^(url|.*index-url) *=" uv.toml ~/.config/uv/uv.toml pyproject.toml`,
  cargo:
    'echo https://index.crates.io; env | grep "^CARGO_REGISTRIES_.*_INDEX="; grep -hE "^(index|registry) *=" .cargo/config.toml "${CARGO_HOME:-$HOME/.cargo}/config.toml"',
  go: 'go env GOPROXY; go env GOSUMDB | sed "/^off$/d; s|^|https://|; s|+.*||"',
  java: `echo ${MAVEN_CENTRAL_URLS} https://plugins.gradle.org; sed -nE "/<(mirror|repository|pluginRepository)>/,/<\\/(mirror|repository|pluginRepository)>/p" ~/.m2/settings.xml pom.xml | grep "<url>"`,
  gem: 'gem sources',
  dotnet: 'dotnet nuget list source',
  composer: 'echo https://repo.packagist.org',
};

/** The hosts from which a registry serves its files. */
const DOWNLOAD_HOSTS: ReadonlyMap<string, string> = new Map([
  ['pypi.org', 'files.pythonhosted.org'],
  ['index.crates.io', 'static.crates.io'],
  ['rubygems.org', 'index.rubygems.org'],
  ['plugins.gradle.org', 'plugins-artifacts.gradle.org'],
]);

/** The files that configure a registry for one project. */
const REGISTRY_CONFIG_PATHS =
  '.npmrc .yarnrc .yarnrc.yml pnpm-workspace.yaml bunfig.toml uv.toml pyproject.toml .cargo/config.toml pom.xml nuget.config NuGet.Config'.split(
    ' ',
  );

/** A shell script that asks every installed package manager, concurrently. */
const REGISTRY_QUERY_SCRIPT = `${Object.entries(REGISTRY_SCRIPTS)
  .map(([executable, script]) => `command -v ${executable} > /dev/null && echo "$(exec 2> /dev/null; ${script})" &`)
  .join('\n')}\nwait`;

/** The text before a download URL in each kind of lockfile. Other URLs, such as npm's `funding`, allow nothing. */
const LOCKFILE_PREFIXES: Readonly<Record<string, string>> = {
  'package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml':
    '(resolved|tarball|resolution|repo)"?:? "?([^" ]+@)?(git\\+)?',
  'uv.lock poetry.lock pdm.lock pylock.toml Pipfile.lock': '(registry|url|git)"? ?[=:] "',
  'requirements*.txt': '^[^#]*(index-url|find-links|-i|-f|@)[ =]*(git\\+)?',
  // Cargo names crates.io by a GitHub URL that it does not contact.
  'Cargo.lock': 'source = "(git|sparse)\\+',
  'Gemfile.lock': 'remote: ',
  'maven-wrapper.properties gradle-wrapper.properties': '^distributionUrl=',
};

/** Returns a rule for the host of each URL in `text`. A loopback registry is a service, and needs none. */
function parseRegistryRules(text: string): string[] {
  const authorities = new Set(
    text.matchAll(/\bhttps?\\?:\/\/(?:[^\s/@]*@)?([\w.:[\]-]+)/g).map(([, authority = '']) => authority),
  );
  const rules = [...authorities].flatMap((authority) => {
    const parsed = parseAuthority(authority);
    return parsed && getLiteralAddress(parsed.host) !== '127.0.0.1' ? formatHostRule(parsed) : [];
  });
  return [...new Set(rules.flatMap((rule) => [rule, DOWNLOAD_HOSTS.get(rule) ?? rule]))];
}

/** Asks the package managers in a new home, in the empty `directory`, which gets the configuration of `source`. */
export async function queryPackageManagers(
  launcher: Launcher,
  directory: string,
  source: RegistryCommit | undefined,
): Promise<string[]> {
  const home = { name: 'package-managers' };
  const outputs: string[] = [];
  for (const subdirectory of new Set(['.', source?.subdirectory || '.'])) {
    const cwd = join(directory, subdirectory);
    mkdirSync(cwd, { recursive: true });
    const configPaths = REGISTRY_CONFIG_PATHS.map((path) => join(subdirectory, path));
    await source?.repository.exportPaths(source.commit, configPaths, directory);
    const launch = { command: REGISTRY_QUERY_SCRIPT, cwd, home, env: buildProxyEnvironment({}, CLOSED_PORT) };
    const options = { signal: new AbortController().signal, timeoutMs: QUERY_TIMEOUT_MS };
    outputs.push((await runCommand(launcher, launch, options)).output);
  }
  launcher.removeHome?.(home).catch(() => {});
  return parseRegistryRules(outputs.join('\n'));
}

export async function findLockfileRules({ repository, commit }: RegistryCommit): Promise<string[]> {
  const outputs: string[] = [];
  for (const [names, prefix] of Object.entries(LOCKFILE_PREFIXES)) {
    const pathspecs = names.split(' ').map((name) => `:(glob)**/${name}`);
    const grep = ['grep', '-hoIE', '-e', `${prefix}https?\\\\?://[^/" ]+`, commit, '--', ...pathspecs];
    outputs.push(String((await repository.tryGit(grep)).stdout));
  }
  return parseRegistryRules(outputs.join('\n'));
}
