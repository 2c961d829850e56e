import { CLAUDE_DEFAULT_MODEL } from '../../models/catalog.ts';
import type { AgentLaunchConfig } from '../driver.ts';

export interface ClaudeOptions
  extends Pick<AgentLaunchConfig, 'model' | 'effort' | 'schema' | 'commands' | 'settings' | 'toolPolicy'> {
  /** Tools required by the project's skills and subagents. */
  extraTools: string[];
  /** The base branch's configuration replaces the work tree's. */
  usesBaseConfig: boolean;
}

/** Whether every tool call that triggers a Claude Code permission request is approved. */
export function shouldAllowAllTools({ settings, toolPolicy }: Pick<ClaudeOptions, 'settings' | 'toolPolicy'>): boolean {
  const mode = settings.permissionMode ?? 'acceptEdits';
  return mode === 'bypassPermissions' || (toolPolicy === 'allow-all' && mode === 'acceptEdits');
}

function getPermissionMode({ settings, schema, toolPolicy }: ClaudeOptions): string {
  const mode = settings.permissionMode ?? 'acceptEdits';
  // Claude Code rejects `bypassPermissions` for root, so the driver approves each permission request instead.
  if (mode === 'bypassPermissions') return 'acceptEdits';
  return mode === 'acceptEdits' && schema && toolPolicy === 'restricted' ? 'default' : mode;
}

/** Lists only the tools that the agent can use, because each tool description costs tokens on every turn. */
function listTools({ schema, settings, extraTools }: ClaudeOptions): string[] {
  const requestedTools = (settings.allowedTools ?? []).map((rule) => rule.replace(/\(.*/s, ''));
  const allTools = ['Bash', 'Read', 'Glob', 'Grep', 'Edit', 'Write', ...extraTools, ...requestedTools];
  const isEditTool = (tool: string): boolean => /^(?:Edit|Write|NotebookEdit)$/.test(tool);
  return [...new Set(allTools)].filter((tool) => !tool.startsWith('mcp__') && !(schema && isEditTool(tool)));
}

export function buildClaudeArguments(options: ClaudeOptions): string[] {
  const { model, effort, schema, commands, settings, usesBaseConfig } = options;
  // An allow rule also permits piping. A command with rule metacharacters is approved by the driver instead.
  const plainCommands = commands.filter((command) => /^[\w ./:=@-]+$/.test(command));
  const allowRules = [...plainCommands.map((command) => `Bash(${command})`), ...(settings.allowedTools ?? [])];
  return [
    ...['-p', '--verbose', '--input-format', 'stream-json', '--output-format', 'stream-json'],
    ...['--replay-user-messages', '--no-session-persistence', '--permission-prompt-tool', 'stdio'],
    ...['--tools', listTools(options).join(','), '--permission-mode', getPermissionMode(options)],
    ...(allowRules.length > 0 ? ['--allowedTools', ...allowRules] : []),
    ...(model === CLAUDE_DEFAULT_MODEL ? [] : ['--model', model]),
    ...(effort === 'low' ? ['--effort', 'low'] : []),
    ...(schema ? ['--json-schema', JSON.stringify(schema)] : []),
    ...(usesBaseConfig ? ['--setting-sources', 'user', '--strict-mcp-config'] : []),
  ];
}
