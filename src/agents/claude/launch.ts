import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CLOUDS } from '../../models/catalog.ts';
import type { LaunchOptions } from '../../process/launcher.ts';
import { SYSTEM_PROMPT_SUFFIXES } from '../../prompts/system.ts';
import { getCommandTimeouts } from '../command-timeouts.ts';
import type { AgentLaunchConfig } from '../driver.ts';
import { withBaseScripts } from '../hooks.ts';
import { readAgentsFile, readBaseInstructions } from '../instructions.ts';
import { findFirstExisting } from '../project-config.ts';
import { getOutputDirectory } from '../tool-output.ts';
import { buildClaudeArguments, shouldAllowAllTools } from './arguments.ts';
import { buildCloudEnv, ROUTE_VARIABLES } from './cloud-modes.ts';

const FEATURE_ENV = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  DISABLE_AUTOUPDATER: '1',
  CLAUDE_CODE_DISABLE_BUNDLED_SKILLS: '1',
  // Marathon selects fallback models itself.
  CLAUDE_CODE_NO_MODEL_FALLBACK: '1',
  // A leg ends with its final reply, so a background task could never return its result.
  CLAUDE_CODE_DISABLE_BACKGROUND_TASKS: '1',
  // Claude Code reads only this many characters of a command's output, so the default of 30,000 drops a long test
  // run's summary. This is its maximum. The model gets an excerpt either way.
  BASH_MAX_OUTPUT_LENGTH: '150000',
};

/** Variables that route requests to the proxy. Also passed in `--settings`, to override user and project `env`. */
function buildRoutingEnv({ route }: AgentLaunchConfig): Record<string, string> {
  const clearedVariables = Object.fromEntries(ROUTE_VARIABLES.map((name) => [name, '']));
  const cloud = CLOUDS.find((name) => name === route.credential.upstream);
  const cloudEnv = cloud && buildCloudEnv(cloud, route.credential, route.grant);
  return { ...route.env, ...clearedVariables, ANTHROPIC_BASE_URL: route.grant.baseUrl, ...cloudEnv };
}

/** Bash timeouts. They are long because background tasks are disabled. */
function buildTimeoutEnv(config: AgentLaunchConfig): Record<string, string> {
  const { defaultMs, maxMs } = getCommandTimeouts(config);
  return {
    BASH_MAX_TIMEOUT_MS: String(maxMs),
    BASH_DEFAULT_TIMEOUT_MS: String(defaultMs),
  };
}

function buildProxyKeyEnv({ route }: AgentLaunchConfig): LaunchOptions['env'] {
  if (!route.credential.credentials) return {};
  const { apiKey, bearerToken, oauthToken, tokenSource } = route.credential.credentials;
  const name = oauthToken && !apiKey && !bearerToken && !tokenSource ? 'CLAUDE_CODE_OAUTH_TOKEN' : 'ANTHROPIC_API_KEY';
  const unsetVariables = {
    ANTHROPIC_API_KEY: undefined,
    ANTHROPIC_AUTH_TOKEN: undefined,
    CLAUDE_CODE_OAUTH_TOKEN: undefined,
  };
  return { ...unsetVariables, [name]: route.grant.key };
}

export const isReservedVariable = (name: string): boolean => /^(?:ANTHROPIC_|CLAUDE_CO)/.test(name);

function buildSettings(config: AgentLaunchConfig): object {
  const { base, mcpServers } = config.projectConfig;
  const { hooks, env, permissions } = base?.claude ?? {};
  const projectEnv = Object.entries(env ?? {}).filter(([name]) => !isReservedVariable(name));
  const servers = Object.keys(mcpServers).map((name) => `mcp__${name.replace(/[^\w-]/g, '_')}`);
  return {
    // Git status would precede the task in the prompt and differ between legs. The handoff is the only memory.
    includeGitInstructions: false,
    autoMemoryEnabled: false,
    // Fast mode costs more than the list price at which requests are metered.
    fastMode: false,
    // The network filter decides which hosts WebFetch may reach, and denies the host that this check would ask.
    ...(config.launcher.network && { skipWebFetchPreflight: true }),
    skillOverrides: { 'plugin-authoring': 'off' },
    env: { ...Object.fromEntries(projectEnv), ...FEATURE_ENV, ...buildRoutingEnv(config) },
    permissions: {
      ...permissions,
      allow: [...(permissions?.allow ?? []), ...servers],
      ...(!shouldAllowAllTools(config) && { additionalDirectories: [getOutputDirectory(config)] }),
    },
    hooks: base && hooks && withBaseScripts(hooks, base.directory, config.directory),
  };
}

/** Returns the tools required by the project's skills and subagents. On a runner, also symlinks them into `home`. */
function linkProjectExtensions({ projectConfig: { base }, directory, home }: AgentLaunchConfig): string[] {
  const sourceDirectory = base?.directory ?? directory;
  const extensionPaths = {
    skills: findFirstExisting(sourceDirectory, '.claude/skills', ...(base ? ['.agents/skills'] : [])),
    commands: findFirstExisting(sourceDirectory, '.claude/commands'),
    agents: findFirstExisting(sourceDirectory, '.claude/agents'),
  };
  for (const [name, path] of Object.entries(extensionPaths))
    if (base && path) symlinkSync(path, join(home, name), 'junction');
  return [
    ...(extensionPaths.skills || extensionPaths.commands ? ['Skill'] : []),
    ...(extensionPaths.agents ? ['Agent'] : []),
  ];
}

/** Builds the launch options, and writes the agent's prompt and config files into `home`. */
export function prepareClaudeLaunch(config: AgentLaunchConfig): LaunchOptions {
  const { executable, directory, home, systemPrompt, env, schema } = config;
  const { base, mcpServers } = config.projectConfig;
  const baseBranchInstructions = readBaseInstructions(config);
  const isRestricted = !shouldAllowAllTools(config) && !config.settings.allowedTools?.includes('Bash');
  const rolePrompt = schema && isRestricted ? systemPrompt + SYSTEM_PROMPT_SUFFIXES.restrictedCommands : systemPrompt;
  mkdirSync(getOutputDirectory(config));
  const writeFlagFile = (flag: string, content: string): string[] => {
    writeFileSync(join(home, flag), content);
    return [`--${flag}`, join(home, flag)];
  };
  return {
    file: executable,
    args: [
      ...buildClaudeArguments({
        ...config,
        extraTools: linkProjectExtensions(config),
        usesBaseConfig: base !== undefined,
      }),
      // The work tree's settings are not loaded; `--add-dir` still loads its CLAUDE.md and rules.
      ...(base && baseBranchInstructions === undefined ? ['--add-dir', '.'] : []),
      ...writeFlagFile(
        'append-system-prompt-file',
        base ? rolePrompt + (baseBranchInstructions ?? readAgentsFile(directory)) : rolePrompt,
      ),
      ...writeFlagFile('settings', JSON.stringify(buildSettings(config))),
      ...(Object.keys(mcpServers).length > 0 ? writeFlagFile('mcp-config', JSON.stringify({ mcpServers })) : []),
    ],
    cwd: directory,
    env: {
      ...buildTimeoutEnv(config),
      ...env,
      ...FEATURE_ENV,
      ...buildProxyKeyEnv(config),
      ...buildRoutingEnv(config),
      ...(base && { CLAUDE_CONFIG_DIR: home, CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD: '1' }),
      // Inherited if Marathon was started from Claude Code. Unset, because agents are not nested in that session.
      CLAUDECODE: undefined,
      CLAUDE_CODE_ENTRYPOINT: undefined,
    },
    writable: [home],
    readable: base ? [base.directory] : [],
  };
}
