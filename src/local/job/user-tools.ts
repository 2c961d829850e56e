import { globSync } from 'node:fs';
import { join } from 'node:path';
import { readClaudeSettings } from '../../agents/claude/user-settings.ts';
import { getClaudeConfigDirectory, getCodexConfigDirectory } from '../../agents/config-directories.ts';
import { readTomlConfig } from '../../agents/project-config.ts';
import type { Environment } from '../../process/launcher.ts';
import type { JobPlan } from './plan.ts';

function listClaudeTools(env: Environment): string[] {
  const cwd = getClaudeConfigDirectory(env);
  const { permissions, enabledPlugins } = readClaudeSettings(env);
  const hasPlugins = Object.values(enabledPlugins).some(Boolean);
  // Agents may not use Marathon's own skill, so it alone is not worth the tool's tokens.
  const skills = globSync(['skills/*', 'commands/*'], { cwd }).filter((path) => !/^skills[\\/]marathon$/.test(path));
  return [
    ...(hasPlugins || skills.length > 0 ? ['Skill'] : []),
    ...(hasPlugins || globSync('agents/*', { cwd }).length > 0 ? ['Agent'] : []),
    ...permissions.allow.filter((rule) => /^Web(?:Fetch|Search)\b/.test(rule)),
  ];
}

function listCodexTools(env: Environment): string[] {
  const cwd = getCodexConfigDirectory(env);
  const configPath = join(cwd, 'config.toml');
  const { web_search: searchMode = 'disabled' } = readTomlConfig(configPath, configPath);
  return [
    ...(globSync('agents/*', { cwd }).length > 0 ? ['Agent'] : []),
    ...(searchMode === 'disabled' ? [] : ['WebSearch']),
  ];
}

/**
 * Returns the plan's settings with the tools for the user's own skills and subagents, and the web tools that they allow.
 * In a sandbox, every command is allowed too that their `deny` and `ask` rules do not cover.
 */
export function withUserTools(
  { inputSettings, providers }: JobPlan,
  env: Environment,
  isSandboxed: boolean,
): JobPlan['inputSettings'] {
  const { allowedTools = [], permissionMode = 'acceptEdits' } = inputSettings;
  const addedTools = [
    ...listClaudeTools(env),
    ...(providers.includes('openai') ? listCodexTools(env) : []),
    ...(isSandboxed && permissionMode === 'acceptEdits' ? ['Bash'] : []),
  ];
  return { ...inputSettings, allowedTools: [...new Set([...allowedTools, ...addedTools])] };
}
