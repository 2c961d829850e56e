import { AGENT_CLIS } from '../../agents/clis.ts';
import { readProjectConfig } from '../../agents/project-config.ts';
import type { SettingsOverrides, SettingsRequest } from '../../commands/command.ts';
import { withOverrides } from '../../run/reducers/task.ts';
import { getProvider } from '../../settings/run-settings.ts';
import { toSingleLine } from '../../text/sanitize.ts';
import { quoteShellArguments } from '../../text/shell-quote.ts';
import { truncateEnd } from '../../text/truncate.ts';
import { renderTerminalSettings } from '../../views/terminal.ts';
import { EXIT_CODES, printLines } from '../invocation.ts';
import { detectClis } from '../job/detect-credentials.ts';
import { planJob } from '../job/plan.ts';
import { createEnvironmentRedactor } from '../job/secrets.ts';
import { withUserTools } from '../job/user-tools.ts';
import { parseFlags } from '../raw-settings.ts';
import { getScreen } from '../terminal/screen.ts';
import type { CommandRequest } from './command-request.ts';

export async function printDryRun(
  { invocation, project, flags }: CommandRequest,
  task: string,
  settingsRequest: SettingsRequest,
  explicitFlags: SettingsOverrides,
): Promise<number> {
  const inputSettings = parseFlags(flags);
  readProjectConfig(inputSettings, undefined);
  const [claude, codex] = await detectClis(invocation.env, inputSettings);
  // Only the CLI can read a credential in the system keychain, and a dry run spawns no process.
  const assumesSubscription =
    claude.accounts.length === 0 && !claude.refusal && (claude.executable !== undefined || codex.accounts.length === 0);
  if (assumesSubscription)
    claude.accounts.push({ name: 'a Claude subscription', billing: 'subscription', credential: {} });
  const plan = planJob(inputSettings, [claude, codex], settingsRequest, explicitFlags);
  const settings = withOverrides(plan.settings, plan.overrides);
  const model = settings.workers.find((worker) => plan.access[getProvider(worker, plan.access)]) ?? '';
  const provider = getProvider(model, plan.access);
  const executable = (provider === 'openai' ? codex : claude).executable ?? 'claude';
  const redact = createEnvironmentRedactor(invocation.env);
  const isSandboxed = inputSettings.sandbox !== false && process.platform !== 'win32';
  const agentSettings = withUserTools(plan, invocation.env, isSandboxed);
  const lines = [
    'Dry run: nothing is started or written.',
    `Task: ${truncateEnd(toSingleLine(redact(task)), 200)}`,
    `Directory: ${project.path}`,
    ...plan.notices,
    ...(assumesSubscription
      ? ['No sign-in was seen, so a Claude subscription is assumed; "marathon doctor" checks.']
      : []),
    '',
    renderTerminalSettings(settings, getScreen(invocation)),
    '',
    `The first leg${settings.gate.length > 0 ? ', after the kickoff' : ''}:`,
    quoteShellArguments([
      executable,
      ...AGENT_CLIS[provider].buildCommandLine({ model, commands: settings.check, settings: agentSettings }),
    ]),
    ...(isSandboxed ? ['Agents may run any command only if the sandbox starts.'] : []),
  ];
  printLines(invocation, redact(lines.join('\n')));
  return EXIT_CODES.ok;
}
