import { existsSync, globSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../errors.ts';
import { readBytesIfExists } from '../../system/text-file.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import type { Service } from './ci-jobs.ts';

export type WorkflowStep =
  { readonly uses: string; readonly with?: Readonly<Record<string, string>> } | { readonly run: string };

/** What a workflow needs to build and test a repository on a hosted Ubuntu runner. */
export interface Toolchain {
  readonly steps: readonly WorkflowStep[];
  readonly setup: readonly string[];
  readonly check: readonly string[];
  readonly services?: Readonly<Record<string, Service>>;
  readonly env?: Readonly<Record<string, string>>;
  /** The CI jobs that it was taken from. */
  readonly sources?: readonly string[];
}

interface ProjectFiles {
  /** The project's directory relative to the repository root: empty, or ending in `/`. */
  prefix: string;
  /** Returns the first entry of the directory that matches one of `names`. */
  find(...names: (string | RegExp)[]): string | undefined;
  read(name: string): string;
  glob(pattern: string): string[];
}

type ToolchainDetector = (project: ProjectFiles) => Toolchain | undefined;

const detectNode: ToolchainDetector = ({ prefix, find, read }) => {
  if (!find('package.json')) return undefined;
  const { scripts, engines, packageManager = '' } = parseManifest(read('package.json'));
  const versionFile = find('.nvmrc', '.node-version') ?? (engines?.node && 'package.json');
  const steps: WorkflowStep[] = versionFile
    ? [{ uses: 'actions/setup-node@v7', with: { 'node-version-file': prefix + versionFile } }]
    : [];
  const hasTests = scripts?.test !== undefined && !scripts.test.includes('no test specified');
  const createToolchain = (extraSteps: WorkflowStep[], install: string, test: string): Toolchain => ({
    steps: [...steps, ...extraSteps],
    setup: [install],
    check: hasTests ? [test] : [],
  });
  if (find('pnpm-lock.yaml')) {
    const pnpm = {
      uses: 'pnpm/action-setup@v6',
      with: { version: /^pnpm@([\d.]+)/.exec(packageManager)?.[1] ?? '10' },
    };
    return createToolchain([pnpm], 'pnpm install --frozen-lockfile', 'pnpm test');
  }
  if (find('bun.lock', 'bun.lockb'))
    return createToolchain([{ uses: 'oven-sh/setup-bun@v2' }], 'bun install --frozen-lockfile', 'bun run test');
  if (find('yarn.lock')) {
    return /^yarn@(?!1\.)/.test(packageManager)
      ? createToolchain([{ run: 'corepack enable' }], 'yarn install --immutable', 'yarn test')
      : createToolchain([], 'yarn install --frozen-lockfile', 'yarn test');
  }
  return createToolchain(
    [],
    find('package-lock.json', 'npm-shrinkwrap.json') ? 'npm ci' : 'npm install --no-package-lock',
    'npm test',
  );
};

function parseManifest(text: string): {
  scripts?: { test?: string };
  engines?: { node?: string };
  packageManager?: string;
} {
  try {
    return JSON.parse(text) ?? {};
  } catch (error) {
    throw new UsageError(`package.json is not valid JSON (${(error as Error).message}). Fix it, then run this again.`);
  }
}

function detectPythonTestCommand({ find, glob }: ProjectFiles, usesPytest: boolean): string | undefined {
  if (usesPytest) return 'python -m pytest';
  if (find('manage.py')) return 'python manage.py test';
  // Where unittest finds no test, it may still exit with 0.
  if (find(/^test.*\.py$/)) return 'python -m unittest';
  const testDirectory = ['tests', 'test'].find((name) => glob(`${name}/**/test*.py`).length > 0);
  return testDirectory && `python -m unittest discover -s ${testDirectory}`;
}

/** Returns pip's arguments for the package in the current directory, with its extra or its group for tests. */
function getPackageWithTestDependencies(manifest: string): string {
  const findName = (table: string): string | undefined => {
    const body = manifest.split(/^(?=\[[\w.-]+\])/m).find((section) => section.startsWith(`[${table}]`)) ?? '';
    return ['test', 'tests', 'testing', 'dev'].find((name) => new RegExp(`^${name} *=`, 'm').test(body));
  };
  const [extra, group] = ['project.optional-dependencies', 'dependency-groups'].map(findName);
  if (extra) return `'.[${extra}]'`;
  return group ? `. --group ${group}` : '.';
}

const detectPython: ToolchainDetector = (project) => {
  const { find, read, glob } = project;
  const requirements = glob(
    '{,requirements/}{requirements,requirements[-_]{dev,test,tests},{dev,test,tests}{,[-_]requirements}}.txt',
  ).sort();
  const isPackage = find('pyproject.toml', 'setup.py') !== undefined;
  if (!isPackage && requirements.length === 0) return undefined;
  const usesPytest =
    find('pytest.ini', 'conftest.py') !== undefined ||
    ['pyproject.toml', 'setup.cfg', 'tox.ini', ...requirements].some((name) => read(name).includes('pytest'));
  const test = detectPythonTestCommand(project, usesPytest);
  const getCheck = (runner = ''): string[] => (test ? [runner + test] : []);
  if (find('uv.lock') || (read('../pyproject.toml').includes('[tool.uv.workspace]') && project.prefix))
    return { steps: [{ uses: 'astral-sh/setup-uv@v7' }], setup: ['uv sync --locked'], check: getCheck('uv run ') };
  const version: Record<string, string> = find('.python-version')
    ? { 'python-version-file': `${project.prefix}.python-version` }
    : { 'python-version': '3.x' };
  const steps: WorkflowStep[] = [{ uses: 'actions/setup-python@v7', with: version }];
  if (find('poetry.lock')) {
    return {
      steps: [...steps, { run: 'pipx install poetry' }],
      setup: ['poetry install'],
      check: getCheck('poetry run '),
    };
  }
  const packages = [
    ...requirements.map((name) => `-r ${name}`),
    ...(isPackage ? [`-e ${getPackageWithTestDependencies(read('pyproject.toml'))}`] : []),
    ...(usesPytest ? ['pytest'] : []),
  ];
  return { steps, setup: [`python -m pip install ${packages.join(' ')}`], check: getCheck() };
};

const detectGo: ToolchainDetector = ({ prefix, find }) => {
  if (!find('go.mod')) return undefined;
  return {
    steps: [{ uses: 'actions/setup-go@v7', with: { 'go-version-file': `${prefix}go.mod` } }],
    setup: ['go mod download'],
    check: ['go test ./...'],
  };
};

const detectRust: ToolchainDetector = ({ find }) => {
  // Toolchains are read-only in the sandbox, so a pinned toolchain must be installed in an earlier step.
  const steps = find('rust-toolchain.toml', 'rust-toolchain') ? [{ run: 'rustup toolchain install' }] : [];
  return find('Cargo.toml') ? { steps, setup: ['cargo fetch'], check: ['cargo test'] } : undefined;
};

const detectRuby: ToolchainDetector = ({ find }) => {
  if (!find('Gemfile')) return undefined;
  const version = find('.ruby-version', '.tool-versions') ? {} : { with: { 'ruby-version': 'ruby' } };
  const rakeCheck = find('Rakefile') ? ['bundle exec rake test'] : [];
  const check = find('.rspec', 'spec') ? ['bundle exec rspec'] : rakeCheck;
  return { steps: [{ uses: 'ruby/setup-ruby@v1', ...version }], setup: ['bundle install'], check };
};

const MIN_JAVA_VERSION = 21;
const JAVA_VERSION =
  /(?:<(?:java\.version|release|maven\.compiler\.(?:release|source|target))>|JavaVersion\.VERSION_)(\d+)/g;

/** A newer JDK compiles for an older release, but a Gradle toolchain or `.java-version` asks for exactly one. */
function detectJavaVersion({ read }: ProjectFiles): string {
  const buildText = ['pom.xml', 'build.gradle', 'build.gradle.kts'].map(read).join('\n');
  const exactVersion =
    /^\d{2}/.exec(read('.java-version'))?.[0] ?? /(?:Version\.of|jvmToolchain)\((\d+)/.exec(buildText)?.[1];
  const releases = [...buildText.matchAll(JAVA_VERSION)].map(([, version]) => Number(version));
  return exactVersion ?? String(Math.max(MIN_JAVA_VERSION, ...releases));
}

const detectJava: ToolchainDetector = (project) => {
  const { find } = project;
  const maven = find('pom.xml') && `${find('mvnw') ? './mvnw' : 'mvn'} --batch-mode verify`;
  const gradle =
    find(/^(build|settings)\.gradle(\.kts)?$/) && `${find('gradlew') ? './gradlew' : 'gradle'} --no-daemon check`;
  const check = maven || gradle;
  const steps = [
    { uses: 'actions/setup-java@v6', with: { distribution: 'temurin', 'java-version': detectJavaVersion(project) } },
  ];
  return check ? { steps, setup: [], check: [check] } : undefined;
};

const detectDotnet: ToolchainDetector = ({ prefix, find }) => {
  if (!find(/\.(slnx?|csproj|fsproj)$/)) return undefined;
  const steps = find('global.json')
    ? [{ uses: 'actions/setup-dotnet@v6', with: { 'global-json-file': `${prefix}global.json` } }]
    : [];
  return { steps, setup: ['dotnet restore'], check: ['dotnet test'] };
};

const detectPhp: ToolchainDetector = ({ find, read }) => {
  if (!find('composer.json')) return undefined;
  const manifest = read('composer.json');
  const testCommands = [
    /"test"\s*:/.test(manifest) && 'composer test',
    manifest.includes('pestphp/pest') && 'vendor/bin/pest',
    find(/^phpunit\..*(?:xml|dist)$/) && 'vendor/bin/phpunit',
  ];
  const check = testCommands.find(Boolean);
  return {
    steps: [{ uses: 'shivammathur/setup-php@v2' }],
    setup: ['composer install --no-interaction'],
    check: check ? [check] : [],
  };
};

/** A general build system often wraps or accompanies a language's own, so it counts only if that has no tests. */
function detectBuildSystemCheck({ read }: ProjectFiles): string[] {
  if (/enable_testing|\bCTest\b|add_subdirectory\(\s*tests?\b/i.test(read('CMakeLists.txt')))
    return ['cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure --no-tests=error'];
  if (/\btest\(|subdir\('tests?'/.test(read('meson.build')))
    return ['meson setup --reconfigure build && meson test -C build'];
  const target = /^(test|check)\s*:/m.exec(read('Makefile'))?.[1];
  return target ? [`make ${target}`] : [];
}

const detectElixir: ToolchainDetector = ({ find }) => {
  const steps = [{ uses: 'erlef/setup-beam@v1', with: { 'otp-version': 'latest', 'elixir-version': 'latest' } }];
  return find('mix.exs') ? { steps, setup: ['mix deps.get'], check: ['mix test'] } : undefined;
};

const detectSwift: ToolchainDetector = ({ read }) =>
  read('Package.swift').includes('.testTarget(')
    ? { steps: [], setup: ['swift package resolve'], check: ['swift test'] }
    : undefined;

const detectDart: ToolchainDetector = ({ find, read }) => {
  if (!find('pubspec.yaml') || !find('test')) return undefined;
  const [tool, uses] = /sdk:\s*flutter/.test(read('pubspec.yaml'))
    ? ['flutter', 'subosito/flutter-action@v2']
    : ['dart', 'dart-lang/setup-dart@v1'];
  return { steps: [{ uses }], setup: [`${tool} pub get`], check: [`${tool} test`] };
};

const DETECTORS = [
  detectNode,
  detectPython,
  detectGo,
  detectRust,
  detectRuby,
  detectJava,
  detectDotnet,
  detectPhp,
  detectElixir,
  detectSwift,
  detectDart,
];
const NON_PROJECT_DIRECTORY =
  /^(?:[._]|(?:node_modules|vendor|third.?party|external|deps|examples?|samples?|docs?|website|tests?|fixtures|bench\w*|build|dist|target)$)/i;
const MAX_PROJECT_DEPTH = 2;

const removeDuplicates = <Item>(items: Item[]): Item[] => [
  ...new Map(items.map((item) => [JSON.stringify(item), item])).values(),
];

export function mergeToolchains(toolchains: readonly Toolchain[]): Toolchain {
  return {
    steps: removeDuplicates(toolchains.flatMap(({ steps }) => steps)),
    setup: removeDuplicates(toolchains.flatMap(({ setup }) => setup)),
    check: removeDuplicates(toolchains.flatMap(({ check }) => check)),
    services: Object.assign({}, ...toolchains.map(({ services }) => services)),
    env: Object.assign({}, ...toolchains.map(({ env }) => env)),
    sources: toolchains.flatMap(({ sources = [] }) => sources),
  };
}

/** Detects the project in `prefix`. If that has no tests, the projects below it that have some are added. */
function detectProjects(root: string, prefix: string, depth: number): Toolchain {
  const entries = readdirSync(join(root, prefix), { withFileTypes: true });
  const files = entries.map(({ name }) => name);
  const project: ProjectFiles = {
    prefix,
    find: (...names) =>
      files.find((file) => names.some((name) => (typeof name === 'string' ? name === file : name.test(file)))),
    glob: (pattern) => globSync(pattern, { cwd: join(root, prefix) }),
    read: (name) => new TextDecoder().decode(readBytesIfExists(join(root, prefix, name))),
  };
  const detected = mergeToolchains(DETECTORS.flatMap((detect) => detect(project) ?? []));
  const inDirectory = (command: string): string =>
    prefix ? `cd ${quoteShellArguments([`./${prefix.slice(0, -1)}`])} && ${command}` : command;
  const check = (detected.check.length > 0 ? detected.check : detectBuildSystemCheck(project)).map(inDirectory);
  const toolchain = { ...detected, setup: detected.setup.map(inDirectory), check };
  if (check.length > 0 || depth === MAX_PROJECT_DEPTH) return toolchain;
  const subprojects = entries
    .filter((entry) => entry.isDirectory() && !NON_PROJECT_DIRECTORY.test(entry.name))
    // A nested repository is another project, and its code may not be the user's.
    .filter(({ name }) => !existsSync(join(root, prefix, name, '.git')))
    .flatMap(({ name }) => tryDetectProjects(root, `${prefix}${name}/`, depth + 1) ?? []);
  return mergeToolchains([toolchain, ...subprojects.filter((subproject) => subproject.check.length > 0)]);
}

/** An unreadable subdirectory, or one with an invalid manifest, is no project. */
function tryDetectProjects(root: string, prefix: string, depth: number): Toolchain | undefined {
  try {
    return detectProjects(root, prefix, depth);
  } catch {
    return undefined;
  }
}

/** Guesses the toolchain from manifests alone, so its commands suit any machine. */
export const detectToolchain = (root: string): Toolchain => detectProjects(root, '', 0);
