// Derives a toolchain from the jobs that test the repository in its own CI.
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { type CommandKind, classifyCommand, removeSuccessFallback, splitScript } from './ci-commands.ts';
import { type CiJob, type CiStep, listCiJobs } from './ci-jobs.ts';
import { isPortable } from './ci-portability.ts';
import { detectToolchain, mergeToolchains, type Toolchain, type WorkflowStep } from './toolchain.ts';

const TOOLCHAIN_ACTION = /setup|toolchain|install|mise-action|flutter-action|get-cmake/i;
/** Matches the name of a job or workflow that does something other than the main tests. */
const SPECIAL_PURPOSE =
  /e2e|end-to-end|(?<!continuous.)integration|playwright|cypress|browser|docs?\b|bench|fuzz|nightly|release|publish|deploy|miri|loom|[at]san\b|wasm|cross|cover|(?<!test.*)lint(?!.*test)|typing|types|mypy|example|msrv|min(?:im|[_-]ver)|sanitiz|smoke|docker|compat|legacy|(?<![a-z])old|codeql|downstream|no.?std|android/i;

/** The setup command for each action that installs dependencies into the work tree, which relay jobs do not keep. */
function getActionSetup({ uses, with: inputs }: Extract<CiStep, { uses: string }>): string | undefined {
  if (inputs['bundler-cache'] === 'true') return 'bundle install';
  if (inputs.run_install && inputs.run_install !== 'false') return 'pnpm install';
  if (uses.includes('composer-install')) return 'composer install --no-interaction';
  return /\/npm-install@/.test(uses) ? 'npm install --no-package-lock' : undefined;
}

/** Sandboxed commands reach a server on the runner through its loopback port, not through its Unix socket. */
const getServerVariables = (steps: readonly WorkflowStep[]): Record<string, string> =>
  steps.some((step) =>
    'uses' in step ? /setup-postgres/.test(step.uses) : /\bstart postgresql|postgresql\S* start/.test(step.run),
  )
    ? { PGHOST: 'localhost' }
    : {};

function convertAction(step: Extract<CiStep, { uses: string }>): WorkflowStep[] {
  if (!TOOLCHAIN_ACTION.test(step.uses) || /composer-install|\/npm-install@/.test(step.uses)) return [];
  // A cache would be filled before `setup` runs, and so be saved empty or fail the job.
  const inputs = Object.entries(step.with).filter(([name]) => !/cache|^run_install$/.test(name));
  return [{ uses: step.uses, ...(inputs.length > 0 && { with: Object.fromEntries(inputs) }) }];
}

interface CiCommand {
  kind: CommandKind;
  text: string;
}

/** Changes the directory or the variables of the commands after it. */
const SHELL_STATE_COMMAND = /^(?:(?:cd|export|source|\.) |\w+=(?:\S*|"[^"]*"|\$\(.*\))$)/;

/** Each line of `setup` and `check` is a command, so a newline in `value` is written as an escape sequence. */
const quoteOnOneLine = (value: string): string =>
  quoteShellArguments([value]).replaceAll('\n', () => String.raw`'$'\n''`);

/** Each command gets the directory and variables that it has in `step`, since it will run in a shell of its own. */
function listCommands({ run, directory, env }: Extract<CiStep, { run: string }>): CiCommand[] {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${quoteOnOneLine(value.replace(/\n$/, ''))}`);
  const prefixes = [
    ...(/^\.\/?$/.test(directory) ? [] : [`cd ${quoteShellArguments([directory])}`]),
    ...(assignments.length > 0 ? [`export ${assignments.join(' ')}`] : []),
  ];
  return splitScript(run).flatMap((command) => {
    const kind = classifyCommand(command);
    const isTestScript = kind === 'test' && /^(?:source|\.) /.test(command);
    if (isTestScript || !SHELL_STATE_COMMAND.test(command) || command.includes('&&'))
      return { kind, text: [...prefixes, kind === 'test' ? removeSuccessFallback(command) : command].join(' && ') };
    prefixes.push(command);
    return [];
  });
}

/** Gives each test command one check, with the builds that precede it. The first also gets the unclassified commands. */
function groupChecks(commands: CiCommand[]): string[] {
  const checks: string[] = [];
  let group: string[] = [];
  for (const { kind, text } of commands) {
    if (kind === 'build' || kind === 'test' || (kind === 'other' && checks.length === 0)) group.push(text);
    if (kind !== 'test') continue;
    const isolate = (part: string): string => (group.length > 1 && /(?:^|&& )cd /.test(part) ? `(${part})` : part);
    checks.push(group.map(isolate).join(' && '));
    group = [];
  }
  return checks;
}

/** Returns `undefined` for a job that runs no test. Steps after its last test are omitted. */
function convertJob(job: CiJob): Toolchain | undefined {
  const steps: WorkflowStep[] = [];
  const commands: CiCommand[] = [];
  const lastTestIndex = job.steps.findLastIndex(
    (step) => 'run' in step && listCommands(step).some(({ kind }) => kind === 'test'),
  );
  if (lastTestIndex < 0) return undefined;
  for (const step of job.steps.slice(0, lastTestIndex + 1)) {
    if ('uses' in step) {
      const setupCommand = getActionSetup(step);
      const directory = step.with['working-directory'] ?? '.';
      if (setupCommand) commands.push(...listCommands({ run: setupCommand, directory, env: {} }));
      steps.push(...convertAction(step));
      continue;
    }
    const stepCommands = listCommands(step);
    steps.push(...stepCommands.filter(({ kind }) => kind === 'system').map(({ text }) => ({ run: text })));
    commands.push(...stepCommands);
  }
  const firstBuildIndex = commands.findIndex(({ kind }) => kind === 'build' || kind === 'test');
  const selectCommands = (kinds: CommandKind[], start: number, end?: number): string[] =>
    commands.slice(start, end).flatMap(({ kind, text }) => (kinds.includes(kind) ? text : []));
  return {
    steps,
    setup: [
      ...selectCommands(['install', 'other'], 0, firstBuildIndex),
      ...selectCommands(['install'], firstBuildIndex),
    ],
    check: groupChecks(commands.slice(firstBuildIndex)),
    services: job.services,
    // These variables would send Marathon's own key elsewhere.
    env: Object.fromEntries(
      Object.entries({ ...getServerVariables(steps), ...job.env }).filter(
        ([name]) => !/^(?:ANTHROPIC|OPENAI)_.*BASE_URL$|^https?_proxy$/i.test(name),
      ),
    ),
    sources: [`${job.path} (job ${job.id})`],
  };
}

const ECOSYSTEM_PATTERNS = [
  /\b(?:npm|npx|pnpm|yarn|bun|node|deno)\b/,
  /\b(?:python3?|pytest|uvx?|tox|nox|poetry|hatch|pdm)\b/,
  /\b(?:go|gotestsum)\b/,
  /\bcargo\b/,
  /\b(?:bundle|rake|rspec|ruby)\b/,
  /\b(?:mvnw?|gradlew?|java)\b/,
  /\bdotnet\b/,
  /\b(?:composer|php|phpunit)\b/,
];

/** Returns the index in `ECOSYSTEM_PATTERNS` that the checks match, or else that the rest matches, or else -1. */
function getEcosystem({ check, setup, steps }: Toolchain): number {
  const indexes = [check, setup, steps].map((part) =>
    ECOSYSTEM_PATTERNS.findIndex((pattern) => pattern.test(JSON.stringify(part))),
  );
  return indexes.find((index) => index >= 0) ?? -1;
}

function scoreJob({ id, path, hasOtherPlatform }: CiJob): number {
  const fileName = path.replace(/^.*\//, '');
  const isMainName = (name: string): boolean =>
    /^(?:(?:unit[-_]?)?tests?|ci|continuous.integration|build|main|linux|ubuntu|stable)(?:\.ya?ml)?$/i.test(name);
  const penalty = Number(SPECIAL_PURPOSE.test(id)) + Number(SPECIAL_PURPOSE.test(fileName)) + Number(hasOtherPlatform);
  return Number(/test/i.test(id)) + Number(isMainName(id)) + Number(isMainName(fileName)) - 4 * penalty;
}

interface Candidate {
  job: CiJob;
  toolchain: Toolchain;
  score: number;
}

/** Lists the jobs that run tests, best first. Of two equal jobs, one that tests at the repository's root is better. */
function listCandidates(jobs: CiJob[]): Candidate[] {
  const isInSubdirectory = ({ toolchain }: Candidate): number => Number(toolchain.check[0]?.startsWith('cd '));
  return jobs
    .flatMap((job) => {
      const toolchain = convertJob(job);
      return toolchain ? { job, toolchain, score: scoreJob(job) } : [];
    })
    .sort((a, b) => b.score - a.score || isInSubdirectory(a) - isInSubdirectory(b));
}

/** Combines the main test job of each ecosystem. A job with a special purpose counts only if there is no other. */
function mergeMainJobs(candidates: Candidate[]): Toolchain {
  const toolchains = candidates
    .filter(({ score }, index) => index === 0 || score >= 0)
    .map(({ toolchain }) => toolchain);
  const ecosystems = toolchains.map(getEcosystem);
  const selected = toolchains.filter((_, index) => {
    const ecosystem = ecosystems[index] ?? -1;
    return index === 0 || (ecosystem >= 0 && ecosystems.indexOf(ecosystem) === index);
  });
  return mergeToolchains(selected);
}

/** Gives `detected` the toolchain versions and the services of `job`, whose commands cannot be used. */
function withJobEnvironment(detected: Toolchain, job: CiJob): Toolchain {
  const getActionName = (step: WorkflowStep): string | false => 'uses' in step && step.uses.replace(/@.*/, '');
  const jobSteps = job.steps.flatMap((step) => ('uses' in step ? convertAction(step) : []));
  const jobActions = new Set(jobSteps.map(getActionName));
  const steps = [...detected.steps.filter((step) => !jobActions.has(getActionName(step))), ...jobSteps];
  return { ...detected, steps, services: job.services };
}

/**
 * Takes the toolchain from the main CI jobs if their commands are portable, and otherwise from the manifests. A job with
 * a special purpose, or with commands that are not portable, is used only if the manifests give no check.
 */
export function selectToolchain(root: string): Toolchain {
  const jobs = listCiJobs(root).sort((a, b) => scoreJob(b) - scoreJob(a));
  const candidates = listCandidates(jobs);
  const portable = candidates.filter(({ job, toolchain }) => isPortable(job, toolchain));
  if ((portable[0]?.score ?? -1) >= Math.max(0, candidates[0]?.score ?? 0)) return mergeMainJobs(portable);
  const detected = detectToolchain(root);
  if (detected.check.length === 0 && candidates.length > 0)
    return mergeMainJobs(portable.length > 0 ? portable : candidates);
  const mainJob = [...candidates.map(({ job }) => job), ...jobs].find((job) => scoreJob(job) > 0);
  return mainJob ? withJobEnvironment(detected, mainJob) : detected;
}
