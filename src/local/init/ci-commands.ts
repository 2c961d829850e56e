// Classifies the shell commands of a CI job.

/**
 * `system` needs root or changes the runner, so it stays a workflow step. `build` depends on the sources, so it runs
 * before each test. `other` is anything else that the tests may need.
 */
export type CommandKind = 'ignored' | 'system' | 'install' | 'test' | 'build' | 'other';

const SCRIPT_RUNNER = String.raw`(?:npm|pnpm|yarn|bun|deno|composer|make|just|task|rake|mix|poe|hatch|pdm|turbo|nx|cargo|go|dotnet|swift|meson|zig|bazel|sbt|stack|cabal|dart|flutter|artisan|manage\.py)`;

/** The first match decides. */
const COMMAND_PATTERNS: ReadonlyArray<readonly [CommandKind, RegExp]> = [
  [
    'system',
    /\bsudo\b|\bapt(?:-get)? |GITHUB_(?:ENV|PATH)|\b(?:pipx install|corepack|rustup|vcpkg install|uv (?:python|tool) install|(?:go|cargo) b?install)\b/,
  ],
  [
    'system',
    /\bnpm (?:i|install)\b.* (?:-g|--global)\b|^(?:curl|wget)\b.*\| *(?:ba)?sh\b|^docker[ -]compose\b.* (?:up|build|pull)\b|^docker run\b.* (?:-d|--detach)\b/,
  ],
  [
    'ignored',
    /^(?:echo|printf|cat)\b[^>]*$|^(?:ls|pwd|date|which|set|brew|git (?:config|diff|status))\b|\s(?:--?version|--info)$|^(?:node|npm|pnpm|yarn|php|ruby|gcc) -v$|GITHUB_(?:OUTPUT|STEP_SUMMARY)|::set-output|^(?:go )?env$|^(?:npm|pip3?|composer|python -m pip)(?: -\S+)* (?:ls|list|show|freeze)\b|^docker[ -]compose down/,
  ],
  [
    'install',
    /\b(?:npm (?:ci|i|install|clean-install)|pnpm (?:ci|i|install)|(?:yarn|bun|bundle|poetry|pdm|pipenv|pip3?|deno) install|uv sync|composer (?:install|update|require)|go (?:mod download|get)|cargo fetch|dotnet (?:tool )?restore|mix deps\.get|pub get)\b|^yarn(?: --.*)?$/,
  ],
  [
    'test',
    /\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|pest|paratest|ctest|nextest|gotestsum)\b(?![.-]\w)|\bnode --test\b|\brake$/,
  ],
  [
    'test',
    /\b(?:mvnw?\b.* (?:test|verify|package|install)|gradlew?\b.* \S*(?:[tT]est|check|build))(?: |$)(?!.*(?:skipTests|-x test))/,
  ],
  [
    'test',
    new RegExp(
      String.raw`\b${SCRIPT_RUNNER}(?: \S+)*? (?:(?:unit|ci|run)[:_-])?(?:tests?|spec|coverage|llvm-cov)(?:[:_-](?!types?\b|lint|format|e2e|perf|bench)\S+)?(?: |$)|\b(?:make|just|poe)(?: -\S+)* check$`,
    ),
  ],
  [
    'test',
    /^(?:(?:\w+ run )?(?:ba)?sh |\. |source |\.\/|(?:scripts?|\.?ci|bin)\/)\S*(?<![a-z])(?:run)?tests?(?![a-z])\S*(?: |$)/,
  ],
  // A tool that no pattern above names mostly follows this convention.
  ['test', /^[\w-]+ (?:run )?test(?: |$)/],
  ['build', /^cmake /],
  [
    'ignored',
    /lint|clippy|fmt\b|format|prettier|\bruff\b|\bmypy\b|rubocop|vet\b|audit|codecov|coveralls|pre-commit|\bcoverage (?:report|xml|html|combine)|publish|deploy|bench|perf\b|--check\b|run check$|validate|\bdocs?\b|^\S*\/check(?:\.sh)?$/,
  ],
  ['build', /\b(?:build|compile|cmake|make|ninja|meson|configure|tsc|generate|types|type-?check)\b/],
];

export const classifyCommand = (command: string): CommandKind =>
  COMMAND_PATTERNS.find(([, pattern]) => pattern.test(command))?.[0] ?? 'other';

const QUOTED_TEXT = /\\.|'[^']*'|"(?:\\.|[^"\\])*"/g;
const QUOTED_TEXT_OR_COMMENT = new RegExp(String.raw`(${QUOTED_TEXT.source})|(?:^|\s)#.*`, 'g');

const hasOpenQuote = (line: string): boolean => /['"]/.test(line.replace(QUOTED_TEXT, ''));

/** Removes a fallback such as `|| true`, with which a check would pass whatever its tests do. */
export const removeSuccessFallback = (command: string): string =>
  command.replace(/\s*\|\|\s*(?:true|:|exit 0|echo\b[^;&|]*)(?=$|;| &&)/g, '');

/** Splits `script` into one-line commands. A script with control flow is one command; text over several lines gives none. */
export function splitScript(script: string): string[] {
  const lines = script
    .replace(/[ \t]*(?:\\|(&&|\|\|?))\n\s*/g, ' $1 ')
    .split('\n')
    .map((line) =>
      line
        .replace(QUOTED_TEXT_OR_COMMENT, '$1')
        .replace(/ {2,}(?=[^'"]*$)/g, ' ')
        .trim(),
    )
    // A `cd` lasts for the rest of the script, so it must be a command of its own.
    .flatMap((line) => line.split(/(?<=^[^'"()|;]*) && (?=cd [^&|;]+$)/))
    .filter(Boolean);
  if (/<<|^\s*case\b/m.test(script) || lines.some(hasOpenQuote)) return [];
  if (!lines.some((line) => /^(?:if|for|while|until)\b|[{(]$/.test(line))) return lines;
  return [
    `(set -e; ${lines.map((line) => (/(?:\b(?:then|do|else)|[{(])$/.test(line) ? line : `${line};`)).join(' ')})`,
  ];
}
