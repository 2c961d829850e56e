// Classifies paths by the naming conventions of test runners and linters.

const TEST_DIRECTORY =
  /(^|\/)(__(tests?|snapshots|mocks|fixtures)__|tests?|test-d|specs?|e2e|cypress|test[-_]?data|fixtures|\w+[._-]tests)\//i;
const TEST_FILE_NAME =
  /([._-](test|spec|cy|test-d|expected)\.\w+|^(test|spec)s?\.\w+|^(test[_-].*|expected([._-].*)?)\.\w+|[a-z\d](Test|Tests|Spec|IT)\.(java|kt|scala|cs|php|swift)|\.(snap|golden|bats|feature))$/;
const DOCUMENT = /\.(md|mdx|rst|adoc)$/i;
/** Runners do not collect tests from these directories, or from files with these suffixes. */
const UNCOLLECTED_PATH =
  /(^|\/)([._](?!_tests?__)[^/]*|[^/]*(skip|disabled|ignored|quarantine|pending|archive|broken)[^/]*|node_modules|fixtures|test[-_]?data)\/|[._-](bak|old|orig|off|skip|disabled|txt)(\.\w+)?$|(^|\/)_[^/]*$/i;

const RUNNER_CONFIG = new RegExp(
  `^(${[
    String.raw`(jest|vitest|vite|ava|playwright|cypress|karma|eslint|nyc|stryker)\.(config|conf|workspace|setup)\.[\w.]+`,
    String.raw`\.(mocharc|nycrc|c8rc|taprc|eslintrc|oxlintrc|xo-config|golangci|rubocop)(\.\w+)?`,
    String.raw`\.(eslintignore|prettierignore|npmrc|coveragerc|flake8|pylintrc|rspec)`,
    String.raw`tsconfig[\w.-]*\.json|biome\.jsonc?|pyrightconfig\.json|phpunit\.xml(\.dist)?`,
    String.raw`\.?(pytest|tox|mypy)\.ini|\.?(pytest|ruff|clippy|nextest)\.toml`,
    String.raw`(conftest|noxfile|sitecustomize|pytest|unittest)\.py`,
  ].join('|')})$`,
);

/** Words that mark a script, a target or a command as verification rather than as a build step. */
export const VERIFICATION_WORD =
  /test|check|lint|verif|valid|assert|cover|\b(ci|specs?|jest|mocha|ava|tap|xo|tsc|tsd|biome|vet|clippy|mypy|pyright|ruff|flake8|tox|nox|rspec|diff|cmp|grep)\b/i;

export const getFileName = (path: string): string => path.slice(path.lastIndexOf('/') + 1);

export const isDocumentPath = (path: string): boolean => DOCUMENT.test(path);

const hasTestFileName = (path: string): boolean => TEST_FILE_NAME.test(getFileName(path));

/** Whether `path` is a test, or a helper, fixture or snapshot of tests. */
export const isTestPath = (path: string): boolean =>
  TEST_DIRECTORY.test(path) || (hasTestFileName(path) && !isDocumentPath(path) && !path.startsWith('.github/'));

export const isRunnerConfigPath = (path: string): boolean =>
  RUNNER_CONFIG.test(getFileName(path)) || /(^|\/)\.cargo\/config(\.toml)?$/.test(path);

/** Whether a runner that collects tests from `originalPath` can be expected to collect them from `path`. */
export function isCollectedLike(path: string, originalPath: string): boolean {
  if (path === originalPath) return true;
  if (UNCOLLECTED_PATH.test(path) && !UNCOLLECTED_PATH.test(originalPath)) return false;
  if (path.endsWith('.rs') || !hasTestFileName(originalPath) || hasTestFileName(path)) return true;
  // Only JavaScript runners collect a whole directory, whatever its files are called.
  return /\.[cm]?[jt]sx?$/.test(path) && !isTestPath(originalPath.replace(/[^/]*$/, ''));
}

/**
 * Whether `path` is a script that implements a check. Other files that `commands` name, such as the program under
 * test, are source code.
 */
export function isCheckScriptPath(path: string, commands: string[]): boolean {
  const fileName = getFileName(path);
  if (/^(scripts?|bin|tools|ci)\/(run[-_]?)?(tests?|checks?|lint|verify|ci)(\.\w+)?$/.test(path)) return true;
  // A command may run in a subdirectory.
  const pathSuffixes = path.split('/').map((_, index, segments) => segments.slice(index).join('/'));
  const invocation = new RegExp(
    String.raw`(^|[&;"\t]|\b(bash|sh|node|tsx|python3?|ruby|perl))\s?(\./)?(${pathSuffixes.map((suffix) => RegExp.escape(suffix)).join('|')})(?![\w./-])(?!\s*\|[^|])`,
    'm',
  );
  const isScript = VERIFICATION_WORD.test(fileName) || fileName.endsWith('.sh');
  return isScript && !path.startsWith('src/') && commands.some((command) => invocation.test(command));
}
