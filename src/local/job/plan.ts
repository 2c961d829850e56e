import { AGENT_CLIS, formatInstallCommand } from '../../agents/clis.ts';
import type { SettingsOverrides, SettingsRequest } from '../../commands/command.ts';
import { UsageError } from '../../errors.ts';
import type { Provider } from '../../models/catalog.ts';
import { resolveTaskSettings } from '../../settings/precedence.ts';
import { type Access, getProvider, type RunSettings } from '../../settings/run-settings.ts';
import type { Settings } from '../../settings/schema.ts';
import type { DetectedCli } from './detect-credentials.ts';

/** A job's configuration, resolved before anything is written or spent. */
export interface JobPlan {
  inputSettings: Settings;
  settings: RunSettings;
  /** The task's settings that apply. */
  overrides: SettingsOverrides;
  access: Access;
  clis: readonly DetectedCli[];
  /** The providers of the first worker model and of the reviewers. */
  providers: Provider[];
  notices: string[];
}

export function formatUnusableReason({ provider, executable, refusal }: DetectedCli): string {
  const { title, signInHint } = AGENT_CLIS[provider];
  if (refusal) return `${title} is not started, because it ${refusal.reason}: ${refusal.fix}.`;
  return executable
    ? `${title} is not signed in: ${signInHint}.`
    : `${title} is not on PATH: ${formatInstallCommand(AGENT_CLIS[provider])}`;
}

/** `request` holds the settings in the task, which cannot loosen `flags`. */
export function planJob(
  inputSettings: Settings,
  clis: readonly DetectedCli[],
  request: SettingsRequest,
  flags?: SettingsOverrides,
): JobPlan {
  const access: Access = Object.fromEntries(
    clis.flatMap(({ provider, accounts: [first] }) => (first ? [[provider, first.billing]] : [])),
  );
  const unusableReasons = clis.filter(({ accounts }) => accounts.length === 0).map(formatUnusableReason);
  if (unusableReasons.length === clis.length)
    throw new UsageError(['Marathon needs one of these.', ...unusableReasons].join('\n'));

  let resolved: ReturnType<typeof resolveTaskSettings>;
  try {
    resolved = resolveTaskSettings(inputSettings, access, request, flags);
  } catch (error) {
    throw error instanceof UsageError ? new UsageError([error.message, ...unusableReasons].join('\n')) : error;
  }
  const { settings, overrides } = resolved;
  const firstWorker = settings.workers.filter((model) => access[getProvider(model, access)]).slice(0, 1);
  const providers = [...new Set([...firstWorker, ...settings.gate].map((model) => getProvider(model, access)))];
  const notices = clis.filter(({ refusal }) => refusal).map(formatUnusableReason);
  return { inputSettings, settings, overrides, access, clis, providers, notices: [...resolved.notices, ...notices] };
}
