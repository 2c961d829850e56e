import { isOlderVersion, parseVersion } from '../../agents/cli-version.ts';
import { AGENT_CLIS, formatInstallCommand } from '../../agents/clis.ts';
import { getErrorMessage } from '../../errors.ts';
import type { CommandRequest } from '../commands/command-request.ts';
import { formatDocsLine } from '../help.ts';
import { AUTO_MODE_DESCRIPTIONS, getAutoModeState } from '../install/auto-mode.ts';
import { hasSkill } from '../install/skill.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { type DetectedCli, detectClis } from '../job/detect-credentials.ts';
import { createProbe, type Probe } from '../job/probe.ts';
import { parseFlags } from '../raw-settings.ts';
import { createErrorDiagnostic, createNoteDiagnostic, createOkDiagnostic, type Diagnostic } from './diagnostic.ts';
import { checkWorkflows } from './workflow-diagnostics.ts';

const MIN_GIT_VERSION = '2.34';

async function checkGit(probe: Probe): Promise<Diagnostic> {
  const version = parseVersion((await probe('git', ['version']))?.stdout);
  const fix = `install git ${MIN_GIT_VERSION} or later from https://git-scm.com/downloads`;
  if (!version) return createErrorDiagnostic('git is not on PATH', fix);
  return isOlderVersion(version, MIN_GIT_VERSION)
    ? createErrorDiagnostic(`git ${version} is too old`, fix)
    : createOkDiagnostic(`git ${version}`);
}

/** One working CLI is enough, so a missing or signed-out CLI is only a note when `hasWorkingCli` is true. */
async function checkCli(
  { provider, executable, accounts, refusal }: DetectedCli,
  hasWorkingCli: boolean,
  probe: Probe,
): Promise<Diagnostic> {
  const { title, signInHint, minVersion, version: testedVersion } = AGENT_CLIS[provider];
  const install = formatInstallCommand(AGENT_CLIS[provider]);
  const createProblem = hasWorkingCli ? createNoteDiagnostic : createErrorDiagnostic;
  if (!executable) return createProblem(`${title} is not on PATH`, install);
  const version = parseVersion((await probe(executable, ['--version']))?.stdout);
  if (!version) return createErrorDiagnostic(`${executable} does not start`, install);
  if (refusal) return createProblem(`${title} ${version} ${refusal.reason}`, refusal.fix);
  if (accounts.length === 0) return createProblem(`${title} ${version} is not signed in`, signInHint);
  const description = `${title} ${version}, with ${accounts.map(({ name }) => name).join(', then ')}`;
  if (isOlderVersion(version, minVersion))
    return createErrorDiagnostic(`${description}; Marathon needs ${minVersion} or later`, `${install}@latest`);
  try {
    for (const { credential } of accounts) await credential.credentials?.tokenSource?.getToken();
  } catch (error) {
    return createErrorDiagnostic(`${description}, cannot log in`, getErrorMessage(error));
  }
  if (isOlderVersion(version, testedVersion))
    return createNoteDiagnostic(`${description}; Marathon is tested with ${testedVersion}`, `${install}@latest`);
  return createOkDiagnostic(description);
}

function checkInstallation({ invocation }: CommandRequest, clis: readonly DetectedCli[]): Diagnostic[] {
  const state = getAutoModeState(invocation);
  const [description = '', fix = ''] = AUTO_MODE_DESCRIPTIONS[state].split('; ');
  const createProblem = state === 'off' ? createNoteDiagnostic : createErrorDiagnostic;
  const hooks =
    state === 'on' ? createOkDiagnostic('Auto mode is on') : createProblem(`Auto mode is ${description}`, fix);
  const skills = clis
    .filter(({ executable }) => executable)
    .map(({ provider }) => {
      const { title, getConfigDirectory } = AGENT_CLIS[provider];
      const isInstalled = hasSkill(getConfigDirectory(invocation.env));
      return isInstalled
        ? createOkDiagnostic(`${title} has the skill`)
        : createNoteDiagnostic(`${title} lacks the skill`, 'run "marathon install"');
    });
  return [hooks, ...skills];
}

export async function runDoctorCommand(request: CommandRequest): Promise<number> {
  const { invocation, project, flags } = request;
  const probe = createProbe(invocation.env);
  const clis = await detectClis(invocation.env, parseFlags(flags), probe);
  const hasWorkingCli = clis.some(({ accounts }) => accounts.length > 0);
  const diagnostics = [
    createOkDiagnostic(`Node ${process.versions.node}`),
    ...(await Promise.all([checkGit(probe), ...clis.map((cli) => checkCli(cli, hasWorkingCli, probe))])),
    ...checkInstallation(request, clis),
    ...checkWorkflows(project.path),
  ];
  const errorCount = diagnostics.filter(({ level }) => level === 'FIX').length;
  printLines(
    invocation,
    ...diagnostics.map(({ level, text, fix }) => `${level.padEnd(5)}${text}${fix ? `\n       ${fix}` : ''}`),
    '',
    formatDocsLine(invocation),
    errorCount === 0 ? 'Ready.' : `${errorCount} to fix.`,
  );
  return errorCount === 0 ? EXIT_CODES.ok : EXIT_CODES.failure;
}
