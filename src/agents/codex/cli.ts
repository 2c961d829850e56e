import type { AgentCli } from '../agent-cli.ts';
import { getCodexConfigDirectory } from '../config-directories.ts';
import { isPlainCommandHook } from '../hooks.ts';
import { formatOmission } from '../omitted-config.ts';
import type { BaseBranchConfig } from '../project-config.ts';
import { detectCodexAccounts } from './accounts.ts';
import { CODEX_ARGUMENTS } from './config.ts';
import { startCodex } from './driver.ts';
import { requireCodexSandbox } from './sandbox-check.ts';

function listUnsupportedHookEvents({ codexHooks, claude }: BaseBranchConfig): string[] {
  if (codexHooks) return [];
  return Object.entries(claude.hooks ?? {})
    .filter(([, groups]) => !groups.every(({ hooks }) => hooks.every(isPlainCommandHook)))
    .map(([event]) => `some ${event} hooks`);
}

export const codexCli: AgentCli = {
  title: 'Codex',
  name: 'codex',
  package: '@openai/codex',
  version: '0.183.0',
  minVersion: '0.160.0',
  signInHint: 'run "codex login", or set OPENAI_API_KEY',
  getConfigDirectory: getCodexConfigDirectory,
  detectAccounts: detectCodexAccounts,
  start: startCodex,
  buildCommandLine: () => [...CODEX_ARGUMENTS],
  verifyRestrictedMode: requireCodexSandbox,
  listOmittedConfig: (base) => [
    ...formatOmission(
      '.codex/config.toml',
      Object.keys(base.codex).filter((name) => name !== 'mcp_servers'),
      "Marathon chooses the model, the sandbox and the session's settings",
    ),
    ...formatOmission('.claude/settings.json', listUnsupportedHookEvents(base), 'Codex runs only plain command hooks'),
  ],
};
