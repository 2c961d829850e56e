import type { AgentCli } from '../agent-cli.ts';
import { getClaudeConfigDirectory } from '../config-directories.ts';
import { formatOmission } from '../omitted-config.ts';
import { detectClaudeAccounts } from './accounts.ts';
import { buildClaudeArguments } from './arguments.ts';
import { startClaude } from './driver.ts';
import { isReservedVariable } from './launch.ts';

const APPLIED_SETTINGS = ['$schema', 'hooks', 'env', 'permissions'];

export const claudeCli: AgentCli = {
  title: 'Claude Code',
  name: 'claude',
  package: '@anthropic-ai/claude-code',
  version: '2.1.361',
  minVersion: '2.1.0',
  signInHint: 'run "claude auth login", or set ANTHROPIC_API_KEY',
  getConfigDirectory: getClaudeConfigDirectory,
  detectAccounts: detectClaudeAccounts,
  start: startClaude,
  buildCommandLine: (options) =>
    buildClaudeArguments({
      ...options,
      effort: 'normal',
      extraTools: [],
      toolPolicy: 'restricted',
      usesBaseConfig: false,
    }),
  listOmittedConfig: ({ claude }) => [
    ...formatOmission(
      '.claude/settings.json',
      Object.keys(claude).filter((name) => !APPLIED_SETTINGS.includes(name)),
      "Marathon chooses the model and the session's settings, and installs no plugins",
    ),
    ...formatOmission(
      '.claude/settings.json',
      Object.keys(claude.env ?? {}).filter(isReservedVariable),
      'such variables could route requests around the budget',
    ),
  ],
};
